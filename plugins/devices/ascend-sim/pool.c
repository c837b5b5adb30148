#include "pool.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

typedef struct runner {
    pool *home;
    struct runner *next, *next_idle;
    pthread_t thread;
    pthread_cond_t wake;
    job piece; /* has no operation while it is idle */
} runner;

static void make_idle(runner *self)
{
    self->piece.operation = NULL;
    self->next_idle = self->home->idle;
    self->home->idle = self;
    self->home->idle_count++;
}

static void *run_jobs(void *argument)
{
    runner *self = argument;
    pool *home = self->home;
    pthread_mutex_lock(home->lock);
    while (!home->stopping) {
        job piece = self->piece;
        if (!piece.operation) {
            pthread_cond_wait(&self->wake, home->lock);
            continue;
        }
        pthread_mutex_unlock(home->lock);
        home->work(home->owner, piece);
        pthread_mutex_lock(home->lock);
        make_idle(self);
        home->done(home->owner, piece);
    }
    pthread_mutex_unlock(home->lock);
    return NULL;
}

/* The program's signals are for its own threads; those that a kernel raises stay deliverable. */
static int start_thread(runner *self)
{
    static const int raised[] = {SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t others, usual;
    sigfillset(&others);
    for (const int *number = raised; number < raised + sizeof raised / sizeof *raised; number++)
        sigdelset(&others, *number);
    pthread_sigmask(SIG_SETMASK, &others, &usual);
    int error = pthread_create(&self->thread, NULL, run_jobs, self);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return error;
}

static void free_runner(runner *self)
{
    pthread_cond_destroy(&self->wake);
    free(self);
}

int pool_reserve(pool *self, uint32_t count)
{
    while (self->idle_count < count) {
        runner *added = malloc(sizeof *added);
        if (!added)
            return ENOMEM;
        *added = (runner){.home = self, .next = self->all};
        pthread_cond_init(&added->wake, NULL);
        int error = start_thread(added);
        if (error) {
            free_runner(added);
            return error;
        }
        self->all = added;
        self->count++;
        make_idle(added);
    }
    return 0;
}

void pool_start(pool *self, job piece)
{
    runner *chosen = self->idle;
    self->idle = chosen->next_idle;
    self->idle_count--;
    chosen->piece = piece;
    pthread_cond_signal(&chosen->wake);
}

void pool_stop(pool *self)
{
    pthread_mutex_lock(self->lock);
    self->stopping = true;
    for (runner *one = self->all; one; one = one->next)
        pthread_cond_signal(&one->wake);
    pthread_mutex_unlock(self->lock);
    while (self->all) {
        runner *one = self->all;
        self->all = one->next;
        pthread_join(one->thread, NULL);
        free_runner(one);
    }
}
