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

/* Slurm's srun is as often used for processes that have nothing to do with each other, so it counts
 * only if a transport is configured. */
static void warn_if_launched(const ranks *self)
{
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                               {"PMI_SIZE", "PMI_RANK"},
                                               {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
    for (size_t i = 0; i < G_N_ELEMENTS(variables) - !self->transport; i++) {
        const char *size = g_getenv(variables[i][0]);
        if (!size)
            continue;
        if (!g_str_equal(size, "1") && g_strcmp0(g_getenv(variables[i][1]), "0") == 0)
            warning("%s ranks were launched, but each runs alone: %s", size,
                    self->transport ? "is that the launcher that the transport was built for?"
                                    : "no transport joins them; set transport = \"mpi\";");
        return;
    }
}

static hd_status open_transport(ranks *self, plugin *chosen)
{
    const hd_transport_table *table = &chosen->table.transport;
    uint32_t rank = 0;
    uint32_t count = 0;
    unsigned errors = *error_counter();
    hd_status status = table->open(&chosen->host, &chosen->state, &rank, &count);
    if (!status && rank >= count) {
        table->close(chosen->state);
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
    ranks *self = runtime->ranks = g_new0(ranks, 1);
    self->runtime = runtime;
    self->count = 1;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->work_lock, NULL);
    condition_init(&self->news);
    plugin *chosen = runtime->setup->transport;
    hd_status status = chosen ? open_transport(self, chosen) : HD_OK;
    if (!status && self->count == 1)
        warn_if_launched(self);
    if (self->count > 1) {
        setup_name_outputs(runtime->setup, self->rank);
        runtime->options.stall_graph = runtime->setup->options.stall_graph;
    }
    self->links = g_new0(rank_link, self->count);
    channels_init(self);
    meetings_init(self);
    return status;
}

hd_status ranks_greet(hd_runtime *runtime, hd_status status)
{
    ranks *self = runtime->ranks;
    if (self->count > 1) {
        self->fault = status ? failure_copy(hd_last_error(), NULL, 0) : NULL;
        if ((status = courier_start(self)))
            return status;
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
    g_hash_table_destroy(self->meetings);
    g_hash_table_destroy(self->channels);
    failure_drop(self->fault);
    failure_drop(self->loss);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->work_lock);
    pthread_cond_destroy(&self->news);
    g_free(self->links);
    g_free(self);
}
