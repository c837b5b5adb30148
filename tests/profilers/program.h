/* A real runtime with two workers, under `stats` and `trace`. */
#ifndef HEDDLE_TESTS_PROFILERS_PROGRAM_H
#define HEDDLE_TESTS_PROFILERS_PROGRAM_H

#include "reading.h"

#include <heddle/tools.h>

#define assert_ok(call) check_ok(call, #call)
void check_ok(hd_status status, const char *call);

typedef struct program {
    hd_runtime *runtime;
    hd_kernel *add, *broken;
    uint64_t values[3];
    hd_buffer *a, *b, *c;
} program;

/* Adds one to operand 0, if any, and takes long enough for any clock to give it a duration. */
hd_status add(const hd_call *call);

/* `stats` and `trace` are their outputs; `more` continues the list of profilers. */
hd_status try_open(hd_runtime **runtime, const char *stats, const char *trace, const char *more);
void start_with(program *self, const char *stats, const char *trace, const char *more);
/* With stats.json and trace.json. */
void start(program *self);

/* The kernel is `add` unless one is given. */
hd_task submit(const program *self, hd_task_desc desc);
#define SUBMIT(self, ...) submit(self, (hd_task_desc){__VA_ARGS__})

int64_t stat_of(const char *path, const char *kernel, const char *key);

int run_under_every_scheduler(const struct CMUnitTest *tests, size_t count);

#endif
