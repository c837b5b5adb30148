#include "totals.h"

void totals_init(totals *self, size_t worker_count)
{
    *self = (totals){.kernels = g_array_new(FALSE, TRUE, sizeof(kernel_totals)),
                     .worker_phases = g_array_new(FALSE, TRUE, sizeof(phase_totals)),
                     .program_phases = g_array_new(FALSE, TRUE, sizeof(phase_totals)),
                     .workers = g_new0(worker_totals, worker_count),
                     .worker_count = worker_count,
                     .active = EMPTY_SPAN};
    for (size_t i = 0; i < worker_count; i++)
        self->workers[i].seen = EMPTY_SPAN;
}

void totals_free(totals *self)
{
    g_array_unref(self->kernels);
    g_array_unref(self->worker_phases);
    g_array_unref(self->program_phases);
    g_free(self->workers);
}

static void make_room(GArray *array, uint32_t index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
}

static kernel_totals *kernel_at(totals *self, uint32_t index)
{
    make_room(self->kernels, index);
    kernel_totals *kernel = &g_array_index(self->kernels, kernel_totals, index);
    kernel->kernel = index;
    return kernel;
}

static void add_run(totals *self, const hd_profile_event *event)
{
    uint64_t time = event->run.end - event->run.begin;
    bool starts_task = event->kind == HD_PROFILE_RUN;

    kernel_totals *kernel = kernel_at(self, event->detail);
    kernel->shortest = kernel->blocks ? MIN(kernel->shortest, time) : time;
    kernel->longest = MAX(kernel->longest, time);
    kernel->time += time;
    kernel->blocks++;
    kernel->tasks += starts_task;

    worker_totals *worker = &self->workers[event->lane];
    worker->busy += time;
    worker->tasks += starts_task;
    span_cover(&worker->seen, event->run.begin, event->run.end);
    span_cover(&self->active, event->run.begin, event->run.end);
}

static void add_phase(totals *self, const hd_profile_event *event)
{
    uint64_t time = event->phase.end - event->phase.begin;
    bool on_worker = event->lane < self->worker_count;

    GArray *phases = on_worker ? self->worker_phases : self->program_phases;
    make_room(phases, event->detail);
    phase_totals *phase = &g_array_index(phases, phase_totals, event->detail);
    phase->count++;
    phase->time += time;

    if (on_worker) {
        worker_totals *worker = &self->workers[event->lane];
        worker->idle += event->detail == HD_PHASE_IDLE ? time : 0;
        span_cover(&worker->seen, event->phase.begin, event->phase.end);
    }
}

void totals_add(totals *self, const hd_profile_event *events, size_t count)
{
    for (const hd_profile_event *event = events; event < events + count; event++) {
        if (event->kind == HD_PROFILE_RUN || event->kind == HD_PROFILE_BLOCK)
            add_run(self, event);
        else if (event->kind == HD_PROFILE_PHASE)
            add_phase(self, event);
        else if (event->kind == HD_PROFILE_FAULT)
            kernel_at(self, event->detail)->outcomes[outcome_of(event)]++;
    }
}
