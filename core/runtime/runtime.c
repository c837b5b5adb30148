#include "runtime.h"

#include "acquire.h"
#include "checker.h"
#include "device/tenure.h"
#include "dump.h"
#include "error.h"
#include "event.h"
#include "graph.h"
#include "nest.h"
#include "ranks/ranks.h"
#include "scheduling/estimates.h"
#include "scheduling/host.h"
#include "wait.h"

#include <heddle/tools.h>

hd_status runtime_refuse(const hd_runtime *self)
{
    if (!self)
        return error_set(HD_INVALID, "the runtime is NULL");
    return error_set(HD_FORKED, "this runtime was opened before a fork, and its workers are in the "
                                "parent process; open a new one in the child");
}

hd_status descriptor_copy(void *ours, size_t our_size, const void *theirs, size_t their_size,
                          const char *what)
{
    if (!theirs)
        return error_set(HD_INVALID, "the %s is NULL", what);
    for (size_t i = our_size; i < their_size; i++) {
        if (((const unsigned char *)theirs)[i])
            return error_set(HD_INVALID, "the %s sets a field that Heddle %s does not have", what,
                             hd_version());
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, MIN(our_size, their_size));
    return HD_OK;
}

static uint64_t sum_counter(hd_runtime *self, size_t offset)
{
    uint64_t sum = 0;
    for (size_t lane = 0; lane <= self->worker_count; lane++)
        sum += atomic_load((_Atomic uint64_t *)((char *)runtime_agent(self, lane) + offset));
    return sum;
}

uint64_t runtime_finished_count(hd_runtime *self)
{
    return sum_counter(self, offsetof(agent, finished));
}

uint64_t runtime_progress(hd_runtime *self)
{
    return runtime_finished_count(self) + sum_counter(self, offsetof(agent, inner_finished));
}

/* In both differences the smaller total is read first, so that neither can be negative. */
uint64_t runtime_in_flight(hd_runtime *self)
{
    uint64_t finished = runtime_finished_count(self);
    return load_relaxed(&self->domain.submitted) - finished;
}

uint64_t runtime_ready_count(hd_runtime *self)
{
    uint64_t started = sum_counter(self, offsetof(agent, started));
    return sum_counter(self, offsetof(agent, announced)) - started;
}

hd_status runtime_plugin_failed(hd_runtime *self, plugin *failed, hd_status status,
                                unsigned errors_before)
{
    error_set(status, "%s", error_since(errors_before, status));
    return setup_plugin_failed(self->setup, failed);
}

/* The first failure is the one to report, whatever goes wrong afterwards. */
static hd_status after_failure(hd_runtime *self, hd_status status, hd_status (*step)(hd_runtime *))
{
    if (!status)
        return step(self);
    held_error first = error_take();
    if (step(self))
        warning("%s", hd_last_error()->message);
    error_restore(first);
    return status;
}

/* Also takes apart one that is half open. Returns a failure of the transport, or to write back, or
 * a profiler's. */
static hd_status destroy(hd_runtime *self)
{
    hd_status status = ranks_close(self);
    dump_signal_stop(self);
    park_stop_threads(self);
    scheduler_close(self);
    status = after_failure(self, after_failure(self, status, tenures_end), profile_close);
    ranks_free(self);
    estimates_close(self);
    kernels_free_states(self);
    graphs_leave_devices(self);
    devices_close(self);
    park_free(&self->park);
    checker_free(self);
    pauses_free(self);
    graphs_free(self);
    nests_free(self);
    domain_free(&self->events);
    domain_free(&self->domain);
    chunk_pool_free(&self->chunks);
    past_free(&self->past);
    kernels_free(self);
    pthread_mutex_destroy(&self->memory_lock);
    pthread_cond_destroy(&self->memory_news);
    setup_free(self->setup);
    free(self);
    return status;
}

static hd_status start(hd_runtime *self)
{
    hd_status status;
    if ((status = ranks_open(self)) || (status = kernels_init(self)) ||
        (status = checker_init(self)) || (status = devices_open(self)) ||
        (status = scheduler_open(self)) || (status = profile_open(self)) ||
        (status = park_start_threads(self)))
        return status;
    return dump_signal_start(self);
}

hd_status hd_open_with(const hd_config *config, hd_runtime **runtime)
{
    if (!config || !runtime)
        return error_set(HD_INVALID,
                         "hd_open_with needs a configuration and a place for the runtime");
    *runtime = NULL;
    setup *plugins;
    hd_status status = setup_create(config, &plugins);
    if (status)
        return status;
    hd_runtime *self = allocate_apart(sizeof *self);
    if (!self) {
        setup_free(plugins);
        return error_no_memory("a runtime");
    }
    forks_watch();
    self->fork_generation = fork_generation;
    self->setup = plugins;
    self->options = plugins->options;
    domain_init(&self->domain, self, DOMAIN_TOP, &self->outside);
    domain_init(&self->events, self, DOMAIN_EVENTS, &self->outside);
    self->domain.window_size = self->options.window;
    park_init(&self->park);
    pthread_mutex_init(&self->registry_lock, NULL);
    pthread_mutex_init(&self->memory_lock, NULL);
    pthread_cond_init(&self->memory_news, NULL);
    if (plugins->profiler_count)
        stopwatch_start(&self->clock);

    if ((status = ranks_greet(self, start(self))))
        return after_failure(self, status, destroy);
    self->runs_with_care = self->checker || self->queued_count;
    self->domain.no_quick_path =
        self->options.backtraces || profiling(&self->outside, HD_PROFILE_TASK);
    *runtime = self;
    return HD_OK;
}

hd_status hd_close(hd_runtime *runtime)
{
    if (!runtime)
        return HD_OK;
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (seat_of_caller(runtime))
        return error_set(HD_INVALID, "a kernel may not close its own runtime");
    runtime->closing = true;
    courier_enter(runtime->ranks, RANKS_CLOSING);
    do
        status = wait_for_all(&runtime->domain, HD_FOREVER);
    while (status == HD_STALLED && acquires_release_all(runtime));
    return after_failure(runtime, status, destroy);
}

size_t hd_worker_count(const hd_runtime *runtime)
{
    return runtime ? runtime->worker_count : 0;
}

const hd_worker_info *hd_worker(const hd_runtime *runtime, size_t index)
{
    return index < hd_worker_count(runtime) ? runtime->worker_infos[index] : NULL;
}

const hd_setup *hd_runtime_setup(const hd_runtime *runtime)
{
    return runtime ? (const hd_setup *)runtime->setup : NULL;
}

const char *hd_skip_reason(const hd_runtime *runtime, const char *plugin_name)
{
    return runtime && plugin_name ? setup_skip_reason(runtime->setup, plugin_name) : NULL;
}
