/* A double of the host, which gives a built profiler events with chosen times and order. */
#ifndef HEDDLE_TESTS_PROFILERS_HOST_DOUBLE_H
#define HEDDLE_TESTS_PROFILERS_HOST_DOUBLE_H

#include "reading.h"

#include <heddle-plugin/profiler.h>

/* There are two workers, and kernels "k0", "k1" and so on. Two buffers have names. */
enum {
    PROGRAM_LANE = 2,
    BUFFER_A = 0,
    BUFFER_B = 1
};

typedef struct host_double {
    hd_host services;
    /* Set before opening */
    const char *plugin;
    const char *output;
    bool text;               /* for `format` */
    bool no_arrows;          /* for `arrows` */
    int max_tasks;           /* or 0 for plenty */
    const char *name;        /* if not NULL, the name of every kernel and buffer */
    hd_profile_host profile; /* its lanes and their counts, if two workers will not do */

    const hd_profiler_table *table;
    void *state;
    char failure[512];
    char warning[512];
} host_double;

hd_status double_try_open(host_double *self);
void double_open(host_double *self);
/* In batches of one lane, until one fails. */
hd_status double_send(host_double *self, const hd_profile_event *events, size_t count);
hd_status double_close(host_double *self);
/* All of the above, which must succeed. */
void double_run(host_double *self, const hd_profile_event *events, size_t count);

#define EVENT_(kind_, lane_, detail_, member, ...)     \
    ((hd_profile_event){.kind = HD_PROFILE_##kind_,    \
                        .lane = (uint16_t)(lane_),     \
                        .detail = (uint32_t)(detail_), \
                        .member = {__VA_ARGS__}})
#define RUN(lane, kernel, task, begin, end) EVENT_(RUN, lane, kernel, run, task, begin, end)
#define BLOCK(lane, kernel, task, begin, end) EVENT_(BLOCK, lane, kernel, run, task, begin, end)
#define FAULT(kernel, task, cause, status) EVENT_(FAULT, 0, kernel, fault, task, cause, status)
#define EDGE(hazard, from, to) EVENT_(EDGE, PROGRAM_LANE, HD_HAZARD_##hazard, edge, to, from, 0)
#define QUEUE(time, ready, in_flight) EVENT_(QUEUE, 0, 0, queue, time, ready, in_flight)
#define PHASE(lane, which, count, begin, end) \
    EVENT_(PHASE, lane, HD_PHASE_##which, phase, count, begin, end)
#define TASK(kernel, id, parent) EVENT_(TASK, PROGRAM_LANE, kernel, task, id, parent, 0)
#define USE(mode, buffer, offset, width) \
    EVENT_(USE, PROGRAM_LANE, HD_##mode, use, buffer, offset, width)
#define ROWS(count, pitch) EVENT_(ROWS, PROGRAM_LANE, 0, extent, count, pitch, 0)
#define PLANES(count, pitch) EVENT_(PLANES, PROGRAM_LANE, 0, extent, count, pitch, 0)

#endif
