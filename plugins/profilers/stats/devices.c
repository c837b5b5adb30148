#include "devices.h"

static void add_lane(lane_sums *self, const lane_totals *lane)
{
    self->count++;
    self->used += lane->runs != 0;
    self->tasks += lane->tasks;
    self->runs += lane->runs;
    self->busy += lane->busy;
    self->most_busy = MAX(self->most_busy, lane->busy);
}

lane_sums devices_sum_engines(const totals *sums, uint32_t device)
{
    lane_sums engines = {0};
    for (size_t i = 0; i < sums->profile->lane_count; i++) {
        const lane_totals *lane = &sums->lanes[i];
        if (lane->device == device && (lane->role == LANE_HOST_ENGINE || lane->role == LANE_ENGINE))
            add_lane(&engines, lane);
    }
    return engines;
}

double devices_mean_utilisation(const totals *sums)
{
    double sum = 0;
    for (uint32_t i = 0; i < sums->device_count; i++) {
        lane_sums engines = devices_sum_engines(sums, i);
        sum += share_of(engines.busy, span_length(sums->active) * engines.count);
    }
    return sums->device_count ? sum / sums->device_count : 0;
}

static bool is_shown(const totals *sums, const table *rows)
{
    return rows->json || sums->profile->lane_count > sums->profile->worker_count;
}

void devices_fill(const totals *sums, table *rows)
{
    for (uint32_t i = 0; is_shown(sums, rows) && i < sums->device_count; i++) {
        const device_totals *device = &sums->devices[i];
        lane_sums engines = devices_sum_engines(sums, i);
        table_add_name(rows, "device", device->name);
        table_add_count(rows, "engines", engines.count);
        table_add_count(rows, "tasks", engines.tasks);
        table_add_time(rows, "busy", engines.busy);
        table_add_share(rows, "utilisation",
                        share_of(engines.busy, span_length(sums->active) * engines.count));
        table_add_count(rows, "launches", device->launches);
        table_add_count(rows, "chained", device->chained);
        table_add_count(rows, "copies_in", device->in.count);
        table_add_bytes(rows, "bytes_in", device->in.bytes);
        table_add_count(rows, "copies_out", device->out.count);
        table_add_bytes(rows, "bytes_out", device->out.bytes);
    }
}

static bool is_first_of_its_kind(const hd_profile_host *profile, size_t lane)
{
    size_t first = profile->worker_count;
    while (!lanes_are_alike(profile, first, lane))
        first++;
    return first == lane;
}

void devices_fill_engines(const totals *sums, table *rows)
{
    const hd_profile_host *profile = sums->profile;
    uint64_t active = span_length(sums->active);
    for (size_t first = profile->worker_count; first < profile->lane_count; first++) {
        if (!is_first_of_its_kind(profile, first))
            continue;
        lane_sums kind = {0};
        for (size_t i = first; i < profile->lane_count; i++)
            if (lanes_are_alike(profile, first, i))
                add_lane(&kind, &sums->lanes[i]);
        table_add_name(rows, "device", profile->lanes[first]->device_name);
        table_add_name(rows, "engine", profile->lanes[first]->engine);
        table_add_count(rows, "count", kind.count);
        table_add_count(rows, "used", kind.used);
        table_add_count(rows, "runs", kind.runs);
        table_add_time(rows, "busy", kind.busy);
        table_add_share(rows, "utilisation", share_of(kind.busy, active * kind.count));
        table_add_share(rows, "busiest", share_of(kind.most_busy, active));
    }
}

static void add_placements(const totals *sums, table *rows, uint32_t kernel, uint32_t device)
{
    const GArray *placements = sums->devices[device].placements;
    for (size_t way = 0; kernel < placements->len && way < WAY_COUNT; way++) {
        uint64_t tasks = g_array_index(placements, placement_totals, kernel).tasks[way];
        if (tasks == 0)
            continue;
        table_add_name(rows, "kernel", sums->profile->kernel_name(sums->profile, kernel));
        table_add_name(rows, "device", sums->devices[device].name);
        table_add_name(rows, "way", way_name(way));
        table_add_count(rows, "tasks", tasks);
    }
}

void devices_fill_placements(const totals *sums, table *rows)
{
    for (guint i = 0; is_shown(sums, rows) && i < sums->kernels->len; i++)
        for (uint32_t device = 0; device < sums->device_count; device++)
            add_placements(sums, rows, g_array_index(sums->kernels, kernel_totals, i).kernel,
                           device);
}
