/* Threads and timed waits, the same on every system. */
#ifndef HEDDLE_RUNTIME_THREAD_H
#define HEDDLE_RUNTIME_THREAD_H

#include <heddle/heddle.h>
#include <pthread.h>

/* The new thread leaves asynchronous signals to the program's own threads. */
hd_status thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

void condition_init(pthread_cond_t *condition);
/* `deadline` is on clock_ns, or HD_FOREVER. It may return early, like any such wait. */
void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);

/* The processor that this thread is on, or -1. */
int current_cpu(void);

/* Rises in the child at each fork, once forks_watch has been called. */
extern unsigned fork_generation;
void forks_watch(void);

#endif
