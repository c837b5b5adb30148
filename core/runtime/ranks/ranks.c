#include "ranks.h"

#include "error.h"
#include "meeting.h"
#include "thread.h"

uint32_t hd_rank(const hd_runtime *runtime)
{
    return runtime ? runtime->ranks->rank : 0;
}

uint32_t hd_rank_count(const hd_runtime *runtime)
{
    return runtime ? runtime->ranks->count : 0;
}

/* The one that is configured, even if it was skipped; or NULL. */
static const hd_section *transport_section(const hd_runtime *runtime)
{
    const hd_section *one;
    for (size_t i = 0; (one = hd_setup_section(hd_runtime_setup(runtime), i)); i++) {
        if (g_str_equal(one->kind, "transport"))
            break;
    }
    return one;
}

static void warn_of_solitude(const hd_section *chosen, const char *launched)
{
    AUTO_WORDS char *why =
        !chosen ? words_copy("no transport joins them; set transport = \"mpi\"; or, if that is "
                             "meant, runtime.warn_if_alone to false")
        : chosen->skip_reason
            ? words_format("transport \"%s\" was skipped: %s", chosen->name, chosen->skip_reason)
            : words_copy("is that the launcher that the transport was built for?");
    warning("%s ranks were launched, but each runs alone: %s", launched, why);
}

/* Slurm's srun is as often used for processes that have nothing to do with each other, so it counts
 * only if a transport is configured. */
static void warn_if_launched(const ranks *self)
{
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                               {"PMI_SIZE", "PMI_RANK"},
                                               {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
    const hd_section *chosen = transport_section(self->runtime);
    for (size_t i = 0; i < G_N_ELEMENTS(variables) - !chosen; i++) {
        const char *size = g_getenv(variables[i][0]);
        if (!size)
            continue;
        if (!g_str_equal(size, "1") && g_strcmp0(g_getenv(variables[i][1]), "0") == 0)
            warn_of_solitude(chosen, size);
        return;
    }
}

static void *watch_joining(void *argument)
{
    ranks *self = argument;
    uint64_t patience = self->runtime->options.stall_timeout_ns;
    uint64_t report_at = add_saturating(clock_ns(), patience);
    pthread_mutex_lock(&self->lock);
    while (self->is_joining && clock_ns() < report_at)
        condition_wait_until(&self->news, &self->lock, report_at);
    bool is_late = self->is_joining;
    pthread_mutex_unlock(&self->lock);
    if (is_late)
        warning("transport \"%s\" has waited %g s for the other ranks to open their runtime",
                self->runtime->setup->transport->name, (double)patience / 1e9);
    return NULL;
}

/* Its `open` may block for a rank that never comes, so another thread has to say so. */
static hd_status join_under_watch(ranks *self, plugin *chosen, uint32_t *rank, uint32_t *count,
                                  unsigned *errors_before)
{
    pthread_t watcher;
    self->is_joining = true;
    bool is_watched = self->runtime->options.stall_timeout_ns &&
                      thread_start(&watcher, watch_joining, self) == HD_OK;
    *errors_before = *error_counter();
    hd_status status = headroom_check(0);
    if (!status)
        status = chosen->table.transport.open(&chosen->host, &chosen->state, rank, count);
    pthread_mutex_lock(&self->lock);
    self->is_joining = false;
    pthread_cond_broadcast(&self->news);
    pthread_mutex_unlock(&self->lock);
    if (is_watched)
        pthread_join(watcher, NULL);
    return status;
}

static hd_status open_transport(ranks *self, plugin *chosen)
{
    uint32_t rank = 0;
    uint32_t count = 0;
    unsigned errors = 0;
    hd_status status = join_under_watch(self, chosen, &rank, &count, &errors);
    if (!status && rank >= count) {
        chosen->table.transport.close(chosen->state);
        status = error_set(HD_BAD_PLUGIN, "it calls this process rank %u of %u", rank, count);
    }
    if (status)
        return runtime_plugin_failed(self->runtime, chosen, status, errors);
    self->transport = chosen;
    self->rank = rank;
    self->count = count;
    return HD_OK;
}

hd_status ranks_open(hd_runtime *runtime)
{
    ranks *self = runtime->ranks = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("a runtime");
    self->runtime = runtime;
    self->count = 1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->work_lock, NULL);
    condition_init(&self->news);
    plugin *chosen = runtime->setup->transport;
    hd_status status = chosen ? open_transport(self, chosen) : HD_OK;
    if (!status && self->count == 1 && runtime->options.warn_if_alone)
        warn_if_launched(self);
    if (self->count > 1) {
        setup_name_outputs(runtime->setup, self->rank);
        runtime->options.stall_graph = runtime->setup->options.stall_graph;
    }
    if (!links_init(self) || !channels_init(self))
        return error_no_memory("a runtime");
    return status;
}

/* The transport is about to close with these transfers pending, so the others do not wait. */
static hd_status greet_without_courier(ranks *self)
{
    if (!self->fault)
        self->fault = failure_copy(hd_last_error(), NULL, 0);
    links_greet(self);
    return failure_report(self->fault);
}

hd_status ranks_greet(hd_runtime *runtime, hd_status status)
{
    ranks *self = runtime->ranks;
    if (!self)
        return status;
    if (self->count > 1) {
        self->fault = status ? failure_copy(hd_last_error(), NULL, 0) : NULL;
        if (courier_start(self))
            return greet_without_courier(self);
        courier_await(self);
        pthread_mutex_lock(&self->work_lock);
        status = failure_report(self->fault ? self->fault : self->loss);
        pthread_mutex_unlock(&self->work_lock);
    }
    courier_enter(self, RANKS_OPEN);
    return status;
}

static hd_status check_parting(const ranks *self)
{
    if (self->fault || self->loss_is_reported)
        return HD_OK;
    for (uint32_t peer = 0; peer < self->count && !self->loss; peer++) {
        if (self->links[peer].has_left && self->links[peer].signature != self->signature)
            return error_set(HD_FAILED, "rank %u and rank %u did not submit the same program",
                             self->rank, peer);
    }
    return failure_report(self->loss);
}

hd_status ranks_close(hd_runtime *runtime)
{
    ranks *self = runtime->ranks;
    if (!self || !self->links)
        return HD_OK;
    if (self->has_courier) {
        courier_enter(self, RANKS_LEAVING);
        courier_await(self);
        pthread_join(self->courier, NULL);
    }
    links_close(self);
    return check_parting(self);
}

void ranks_free(hd_runtime *runtime)
{
    ranks *self = runtime->ranks;
    if (!self)
        return;
    hashtable_free_all(&self->meetings, meeting_free);
    channels_free(self);
    failure_drop(self->fault);
    failure_drop(self->loss);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->work_lock);
    pthread_cond_destroy(&self->news);
    free(self->links);
    free(self);
}
