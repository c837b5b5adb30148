/* One timed run of a pattern. Every runtime's program is called as
 *
 *     PROGRAM PATTERN [TASKS [GRAIN_NS [VARIANT]...]]
 *
 * and prints one line of JSON, or fails if its checksum differs from a serial loop's. */
#ifndef HEDDLE_BENCH_JOB_H
#define HEDDLE_BENCH_JOB_H

#include "system.h"
#include "workload.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    THREADS = 2,
    WINDOW = 1024,             /* tasks in flight, for peers that submit as they go */
    GRAPH_TASKS = 1024,        /* in a graph that is built once and replayed */
    LARGE_GRAPH_TASKS = 262144 /* the same, with the variant "large" */
};

typedef struct job {
    pattern work;
    /* Tasks 0 to tasks - 1 run `rounds` times over. Only the variant "replay" has several rounds.
     */
    uint64_t tasks;
    uint64_t rounds;
    char **variants; /* ends with NULL */
    double started, stopped;
} job;

/* `variants` lists the words that the program takes, with spaces between them. */
job job_parse(int argc, char **argv, const char *variants);
bool job_has(const job *self, const char *variant);
/* Refuses a pattern that comes without edges. */
void job_need_edges(const job *self);

/* Call just before the first submission, and just after the last completion. */
void job_start(job *self);
void job_stop(job *self);

/* Call once the runtime is shut down, which is timed too. Returns the exit status. */
int job_report(job *self);

#ifdef __cplusplus
}
#endif
#endif
