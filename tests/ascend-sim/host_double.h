/* A double of the host, which drives the plugin's table and keeps what it reports. */
#ifndef HEDDLE_TESTS_ASCEND_SIM_HOST_DOUBLE_H
#define HEDDLE_TESTS_ASCEND_SIM_HOST_DOUBLE_H

#include "chips.h"
#include "support/harness.h"
#include "support/latch.h"

#include <heddle-plugin/device.h>
#include <stdatomic.h>

typedef struct trial trial;

typedef struct host_double {
    hd_device_host services;
    hd_host *host;
    const hd_device_table *table;
    void *state;
    latch rings;
    _Atomic uint64_t clock; /* it ticks whenever it is read */
    pthread_mutex_t lock;
    GArray *runs;             /* of reported_run */
    uint64_t outcomes[2][16]; /* taken so far, by device and queue */
} host_double;

typedef struct reported_run {
    const trial *of;
    uint32_t engine, block, part;
    uint64_t begin, end;
} reported_run;

/* A launch. What must start together waits until it all has. */
struct trial {
    hd_launch launch;
    /* Set before launching */
    const char *parts; /* a letter for each: c for cube, v for vector, a for any */
    uint32_t blocks;   /* 0 means 1 */
    bool together;
    uint32_t device, queue; /* launch queues count from 0 */
    latch *held_until;      /* or NULL */
    hd_status gives;

    hd_call call;
    const char *kinds[8];
    latch started;
};

/* `options` are as in a configuration. */
void double_open(host_double *self, const chip_facts *chip, const char *options);
void double_close(host_double *self);

/* Fills in the launch. */
const hd_launch *trial_prepare(trial *self);
hd_status double_launch(host_double *self, trial *one);
/* Sleeps until the queue's oldest operation has ended, with no timer. */
hd_status double_await(host_double *self, uint32_t device, uint32_t queue);
hd_status double_finish(host_double *self, const trial *one);
/* When the first of its runs began. Nothing may be running. */
uint64_t double_start_of(const host_double *self, const trial *one);

#endif
