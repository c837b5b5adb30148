#include "thread.h"

#include "dump.h"
#include "error.h"
#include "support.h"

#include <glib.h>
#include <signal.h>

#define NS_PER_SECOND 1000000000U

hd_status thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    static const int own_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(own_signals); i++)
        sigdelset(&blocked, own_signals[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#ifndef __GLIBC__
    /* macOS would give 512 KiB, on which a kernel that is fine on the main thread may overflow. */
    pthread_attr_setstacksize(&attributes, (size_t)8 << 20);
#endif
    int fault = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fault ? error_set(HD_UNAVAILABLE, "cannot start a thread: %s", strerror(fault)) : HD_OK;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifdef HAVE_PTHREAD_CONDATTR_SETCLOCK
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline)
{
    if (deadline == HD_FOREVER) {
        pthread_cond_wait(condition, lock);
        return;
    }
#ifdef HAVE_PTHREAD_CONDATTR_SETCLOCK
    struct timespec until = as_timespec(deadline);
    pthread_cond_timedwait(condition, lock, &until);
#else
    uint64_t now = clock_ns();
    struct timespec left = as_timespec(deadline > now ? deadline - now : 0);
    pthread_cond_timedwait_relative_np(condition, lock, &left);
#endif
}

int current_cpu(void)
{
#ifdef HAVE_SCHED_GETCPU
    return sched_getcpu();
#else
    return -1;
#endif
}

unsigned fork_generation;

static void count_fork(void)
{
    fork_generation++;
    dump_signal_forked();
}

static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

void forks_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handler);
}
