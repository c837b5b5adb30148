/* The time that a cache line takes to reach the other core and come back. */
#include "system.h"
#include "workload.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCHES = 101,
    TRIPS = 200
};
enum {
    RETURNED,
    SERVED,
    FINISHED
};

static struct {
    _Alignas(2 * CACHE_LINE) atomic_int state;
} ball;

static void *return_serves(void *unused)
{
    pin_thread();
    for (int state; (state = atomic_load_explicit(&ball.state, memory_order_acquire)) != FINISHED;)
        if (state == SERVED)
            atomic_store_explicit(&ball.state, RETURNED, memory_order_release);
    return unused;
}

static double time_batch(void)
{
    double begin = wall_seconds();
    for (int trip = 0; trip < TRIPS; trip++) {
        atomic_store_explicit(&ball.state, SERVED, memory_order_release);
        while (atomic_load_explicit(&ball.state, memory_order_acquire) != RETURNED) {
        }
    }
    return (wall_seconds() - begin) / TRIPS;
}

int main(void)
{
    pthread_t partner;
    int error = pthread_create(&partner, NULL, return_serves, NULL);
    if (error)
        die("cannot start a thread: %s", strerror(error));
    pin_thread();

    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        times[batch] = time_batch();
    atomic_store(&ball.state, FINISHED);
    pthread_join(partner, NULL);

    printf("{\"round_trip_ns\": %.1f}\n", 1e9 * median(times, BATCHES));
    return EXIT_SUCCESS;
}
