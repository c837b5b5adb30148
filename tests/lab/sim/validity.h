/* Judges a schedule from the workflow's own JSON and the `log` profiler's lines. It shares no code
 * with the simulator or with its readers. Times are seconds. */
#ifndef HEDDLE_TESTS_LAB_SIM_VALIDITY_H
#define HEDDLE_TESTS_LAB_SIM_VALIDITY_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Cores of speed 1 on the program's memory, and then GPUs on memories g0, g1 and so on. */
typedef struct hardware {
    int cores, gpus;
    double gpu_speed, gpu_overhead;
    double memory_size;
    double bandwidth, latency;
    double peer_bandwidth; /* 0 where GPUs have no links to each other */
} hardware;

/* The file of that machine. The caller frees it. */
char *hardware_text(const hardware *model);

/* NULL if the schedule is valid and the result agrees with it; otherwise why not, which the caller
 * frees. With `checks_data`, every input must have reached its task, as its last writer left it. */
char *find_violation(const json_t *workflow, const hardware *model, const char *log,
                     const json_t *result, bool checks_data);

double total_work(const json_t *workflow);
double longest_path(const json_t *workflow);

#endif
