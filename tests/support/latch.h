/* A count that any thread may raise or wait for. All zero is not valid: start from LATCH. */
#ifndef HEDDLE_TESTS_LATCH_H
#define HEDDLE_TESTS_LATCH_H

#include <pthread.h>

typedef struct latch {
    pthread_mutex_t lock;
    pthread_cond_t raised;
    unsigned count;
} latch;

#define LATCH                                                  \
    {                                                          \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 \
    }

void latch_raise(latch *self);
/* It has no time limit, so that no timer can hide a lost wake-up. */
void latch_await(latch *self, unsigned count);
unsigned latch_count(latch *self);

#endif
