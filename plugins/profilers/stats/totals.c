#include "totals.h"

#include <heddle-plugin/device.h>

void totals_init(totals *self, const hd_profile_host *profile)
{
    *self = (totals){.profile = profile,
                     .kernels = g_array_new(FALSE, TRUE, sizeof(kernel_totals)),
                     .worker_phases = g_array_new(FALSE, TRUE, sizeof(phase_totals)),
                     .program_phases = g_array_new(FALSE, TRUE, sizeof(phase_totals)),
                     .lanes = g_new(lane_totals, profile->lane_count),
                     .active = EMPTY_SPAN};
    for (size_t i = 0; i < profile->lane_count; i++) {
        uint32_t device = profile->lanes[i]->device;
        self->lanes[i] =
            (lane_totals){.role = lane_role_of(profile, i), .device = device, .seen = EMPTY_SPAN};
        self->device_count = MAX(self->device_count, device + 1);
    }
    self->devices = g_new(device_totals, self->device_count);
    for (uint32_t i = 0; i < self->device_count; i++)
        self->devices[i] = (device_totals){
            .name = "", .placements = g_array_new(FALSE, TRUE, sizeof(placement_totals))};
    for (size_t i = 0; i < profile->lane_count; i++)
        self->devices[self->lanes[i].device].name = profile->lanes[i]->device_name;
}

void totals_free(totals *self)
{
    g_array_unref(self->kernels);
    g_array_unref(self->worker_phases);
    g_array_unref(self->program_phases);
    for (uint32_t i = 0; i < self->device_count; i++)
        g_array_unref(self->devices[i].placements);
    g_free(self->devices);
    g_free(self->lanes);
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

static device_totals *device_of(const totals *self, const hd_profile_event *event)
{
    return &self->devices[self->lanes[event->lane].device];
}

static void add_placement(const totals *self, const hd_profile_event *event, uint64_t way)
{
    GArray *placements = device_of(self, event)->placements;
    make_room(placements, event->detail);
    g_array_index(placements, placement_totals, event->detail).tasks[way < WAY_COUNT ? way : 0]++;
}

static void add_busy(totals *self, lane_totals *lane, uint64_t begin, uint64_t end)
{
    lane->runs++;
    lane->busy += end - begin;
    span_cover(&lane->seen, begin, end);
    span_cover(&self->active, begin, end);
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

    lane_totals *lane = &self->lanes[event->lane];
    lane->tasks += starts_task;
    add_busy(self, lane, event->run.begin, event->run.end);
    if (starts_task && lane->role == LANE_HOST_ENGINE)
        add_placement(self, event, HD_WAY_CPU);
}

static void add_copy(totals *self, const hd_profile_event *event)
{
    device_totals *device = device_of(self, event);
    copy_totals *copies = event->detail == HD_QUEUE_IN ? &device->in : &device->out;
    copies->count++;
    copies->bytes += event->copy.bytes;
    add_busy(self, &self->lanes[event->lane], event->copy.begin, event->copy.end);
}

static void add_launch(totals *self, const hd_profile_event *event)
{
    kernel_at(self, event->detail);
    device_totals *device = device_of(self, event);
    device->launches++;
    device->chained += event->launch.chained != 0;
    add_placement(self, event, event->launch.way);
}

static void add_phase(totals *self, const hd_profile_event *event)
{
    uint64_t time = event->phase.end - event->phase.begin;
    bool on_worker = event->lane < self->profile->worker_count;

    GArray *phases = on_worker ? self->worker_phases : self->program_phases;
    make_room(phases, event->detail);
    phase_totals *phase = &g_array_index(phases, phase_totals, event->detail);
    phase->count++;
    phase->time += time;

    if (on_worker) {
        lane_totals *worker = &self->lanes[event->lane];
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
        else if (event->kind == HD_PROFILE_COPY)
            add_copy(self, event);
        else if (event->kind == HD_PROFILE_LAUNCH)
            add_launch(self, event);
        else if (event->kind == HD_PROFILE_FAULT)
            kernel_at(self, event->detail)->outcomes[outcome_of(event)]++;
    }
}
