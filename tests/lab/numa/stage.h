/* A host for the numa scheduler, in which the test makes every call. */
#ifndef HEDDLE_TESTS_NUMA_STAGE_H
#define HEDDLE_TESTS_NUMA_STAGE_H

#include <heddle-plugin/scheduler.h>
#include <support/harness.h>

#define OUTSIDE HD_NO_WORKER

typedef struct place {
    int32_t numa_node, package;
    uint32_t device, memory;
} place;

typedef struct datum_use {
    hd_mode mode;
    uint64_t datum, bytes;
    uint64_t holders; /* 0 stands for memory 0 alone */
} datum_use;

typedef struct order {
    datum_use uses[4]; /* up to the first without a datum */
    uint64_t devices;  /* 0 stands for all */
    int32_t priority;
    bool is_pinned;
    uint32_t worker;
} order;

typedef struct stage stage;

/* One worker for each place. */
#define STAGE(...) \
    stage_open((const place[]){__VA_ARGS__}, sizeof((const place[]){__VA_ARGS__}) / sizeof(place))
stage *stage_open(const place *places, size_t count);
void stage_close(stage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stage, stage_close)

/* Gives the task's id. Ids count from 1. */
#define announce(self, by, ...) stage_announce(self, by, (order){__VA_ARGS__})
uint64_t stage_announce(stage *self, uint32_t by, order wanted);
/* The id of what one call of `next` gives, or 0. */
uint64_t ask(stage *self, uint32_t worker);
/* The same, but it asks again while the worker is woken. */
uint64_t insist(stage *self, uint32_t worker);
/* The latest worker that was woken by name since the last call, or HD_NO_WORKER. */
uint32_t woken(stage *self);

/* Has the worker run a task that writes the datum. It is busy afterwards. */
void write_on(stage *self, uint32_t worker, uint64_t datum);

#endif
