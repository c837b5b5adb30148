/* Records of chosen events, written by the real profiler. */
#ifndef HEDDLE_TESTS_LAB_READ_EVENTS_H
#define HEDDLE_TESTS_LAB_READ_EVENTS_H

#include "support.h"

#include <profilers/host_double.h>

#define TERMS(blocks, time) EVENT_(TERMS, PROGRAM_LANE, blocks, terms, time, 1, HD_NO_WORKER)
/* A task of kernel 0 and one block, with any uses. */
#define CHILD(id, parent, time, ...) TASK(0, id, parent), ##__VA_ARGS__, TERMS(1, time)
#define SUBMIT(id, time, ...) CHILD(id, 0, time, ##__VA_ARGS__)
#define WAIT(begin, end) PHASE(PROGRAM_LANE, WAIT, 0, begin, end)
#define EVENTS(...) \
    (const hd_profile_event[]){__VA_ARGS__}, G_N_ELEMENTS(((hd_profile_event[]){__VA_ARGS__}))

/* `host` may be NULL. Each needs a folder to write in. */
GString *record_of(host_double *host, const hd_profile_event *events, size_t count);
dag *try_events(host_double *host, const hd_profile_event *events, size_t count);
/* It must give no warning, and a valid schedule. */
dag *read_events(const hd_profile_event *events, size_t count);

int run_file_tests(void);
int run_flattening_tests(void);

#endif
