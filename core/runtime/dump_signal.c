/* `runtime.dump_signal`. Signal handlers belong to the process, so the runtimes share this one.
 * Each has a thread that does the printing, which the handler wakes through a pipe. */
#include "dump.h"
#include "error.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

typedef struct dump_signal {
    hd_runtime *runtime;
    int signal, pipe[2];
    unsigned fork_generation;
    struct sigaction displaced; /* what the program had, before any runtime asked */
    pthread_t thread;
    _Atomic(struct dump_signal *) next;
} dump_signal;

static pthread_mutex_t listeners_lock = PTHREAD_MUTEX_INITIALIZER; /* for changing the list */
static _Atomic(dump_signal *) listeners;
static atomic_uint handlers_running;

static void wake_listeners(int signal_number)
{
    int interrupted = errno;
    atomic_fetch_add(&handlers_running, 1);
    for (dump_signal *one = listeners; one; one = one->next) {
        if (one->signal == signal_number && one->fork_generation == fork_generation)
            (void)!write(one->pipe[1], "", 1);
    }
    atomic_fetch_sub(&handlers_running, 1);
    errno = interrupted;
}

static void *listen_for_signal(void *argument)
{
    dump_signal *self = argument;
    char wakes[64];
    for (ssize_t count; (count = read(self->pipe[0], wakes, sizeof wakes)) != 0;) {
        /* A forked child may keep the pipe open, so the last byte is one that says to stop. */
        if (count > 0 ? wakes[count - 1] != '\0' : errno != EINTR)
            break;
        if (count > 0)
            dump_report(self->runtime, "the unfinished tasks, as the signal asked", DUMP_FULLY);
    }
    return NULL;
}

static const dump_signal *first_listener_for(int signal_number)
{
    const dump_signal *one = listeners;
    while (one && one->signal != signal_number)
        one = one->next;
    return one;
}

static void enlist(dump_signal *self)
{
    pthread_mutex_lock(&listeners_lock);
    const dump_signal *earlier = first_listener_for(self->signal);
    self->next = listeners;
    listeners = self;
    struct sigaction ours = {.sa_handler = wake_listeners, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(self->signal, &ours, &self->displaced);
    if (earlier)
        self->displaced = earlier->displaced;
    pthread_mutex_unlock(&listeners_lock);
}

static void unlist(dump_signal *self)
{
    pthread_mutex_lock(&listeners_lock);
    _Atomic(dump_signal *) *link = &listeners;
    while (*link != self)
        link = &atomic_load(link)->next;
    *link = self->next;
    struct sigaction present;
    if (!first_listener_for(self->signal) && sigaction(self->signal, NULL, &present) == 0 &&
        present.sa_handler == wake_listeners)
        sigaction(self->signal, &self->displaced, NULL);
    pthread_mutex_unlock(&listeners_lock);
    for (unsigned rounds = 0; atomic_load(&handlers_running);)
        back_off(&rounds);
}

void dump_signal_forked(void)
{
    listeners_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_store(&handlers_running, 0);
}

static void destroy(dump_signal *self)
{
    close(self->pipe[0]);
    close(self->pipe[1]);
    free(self);
}

hd_status dump_signal_start(hd_runtime *runtime)
{
    if (!runtime->options.dump_signal)
        return HD_OK;
    dump_signal *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory("runtime.dump_signal");
    *self =
        (dump_signal){runtime, runtime->options.dump_signal, .fork_generation = fork_generation};
    if (pipe(self->pipe) != 0) {
        free(self);
        return error_set(HD_UNAVAILABLE, "runtime.dump_signal: no pipe: %s", strerror(errno));
    }
    fcntl(self->pipe[0], F_SETFD, FD_CLOEXEC);
    fcntl(self->pipe[1], F_SETFD, FD_CLOEXEC);
    fcntl(self->pipe[1], F_SETFL, O_NONBLOCK);
    hd_status status = thread_start(&self->thread, listen_for_signal, self);
    if (status)
        destroy(self);
    else
        enlist(runtime->dump_signal = self);
    return status;
}

void dump_signal_stop(hd_runtime *runtime)
{
    dump_signal *self = runtime->dump_signal;
    if (!self)
        return;
    unlist(self);
    for (unsigned rounds = 0; write(self->pipe[1], ".", 1) != 1;)
        back_off(&rounds);
    pthread_join(self->thread, NULL);
    destroy(self);
}
