/* Threads that are made when first needed, are each handed one job at a time, and sleep between
 * jobs. Hold the owner's lock for every call but pool_stop. */
#ifndef HEDDLE_ASCEND_SIM_POOL_H
#define HEDDLE_ASCEND_SIM_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy, or one part of one block. */
typedef struct job {
    struct operation *operation;
    uint32_t core, block, part;
} job;

typedef struct pool {
    pthread_mutex_t *lock;
    void *owner;
    /* Called without the lock. */
    void (*work)(void *owner, job piece);
    /* Called next with the lock, which it may let go of for a while. The thread counts as idle, and
     * is the first to be handed a job. */
    void (*done)(void *owner, job piece);

    /* These start as zero. */
    struct runner *all, *idle;
    uint32_t count, idle_count;
    bool stopping;
} pool;

/* Makes sure that so many threads are idle. Returns an errno. */
int pool_reserve(pool *self, uint32_t count);
/* There is an idle thread. */
void pool_start(pool *self, job piece);
/* Joins every thread. No job is waiting or running. */
void pool_stop(pool *self);

#endif
