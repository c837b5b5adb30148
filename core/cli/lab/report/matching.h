/* Pairs as many ready tasks as possible with free workers that may run them. Tasks that may run on
 * the same devices are interchangeable, and so are a device's workers: this is a small flow. */
#ifndef HEDDLE_CLI_LAB_REPORT_MATCHING_H
#define HEDDLE_CLI_LAB_REPORT_MATCHING_H

#include <stddef.h>
#include <stdint.h>

#define MATCHED_DEVICES 64

typedef struct task_class {
    uint64_t devices;
    int64_t ready;
    uint32_t placed[MATCHED_DEVICES]; /* working space */
} task_class;

/* `spare` has the number of each device's free workers, and is left with those that got no task.
 * `devices` has a bit for each device that has any. */
void match_tasks(task_class *const *classes, size_t count, uint64_t devices, uint32_t *spare);

#endif
