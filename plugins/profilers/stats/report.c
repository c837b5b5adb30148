#include "report.h"

#include "devices.h"

/* The sums of every lane that runs kernels. */
typedef struct overall {
    uint64_t tasks, busy, overhead;
} overall;

static uint64_t mean(uint64_t total, uint64_t count)
{
    return count ? (total + count / 2) / count : 0;
}

static uint64_t overhead_of(const lane_totals *worker)
{
    return span_length(worker->seen) - worker->busy - worker->idle;
}

static overall sum_lanes(const totals *sums)
{
    overall all = {0};
    for (size_t i = 0; i < sums->profile->lane_count; i++) {
        const lane_totals *lane = &sums->lanes[i];
        all.tasks += lane->tasks;
        all.busy += lane->role == LANE_COPIES ? 0 : lane->busy;
        all.overhead += i < sums->profile->worker_count ? overhead_of(lane) : 0;
    }
    return all;
}

static void fill_summary(const totals *sums, table *rows)
{
    overall all = sum_lanes(sums);
    if (sums->profile->rank_count > 1)
        table_add_count(rows, "rank", sums->profile->rank);
    table_add_name(rows, "scheduler", sums->profile->scheduler);
    table_add_count(rows, "workers", sums->profile->worker_count);
    table_add_count(rows, "tasks", all.tasks);
    table_add_time(rows, "span", span_length(sums->active));
    table_add_time(rows, "busy", all.busy);
    table_add_share(rows, "utilisation", devices_mean_utilisation(sums));
    table_add_time(rows, "overhead", all.overhead);
    table_add_time(rows, "overhead_per_task", mean(all.overhead, all.tasks));
}

static bool was_used(const kernel_totals *kernel)
{
    bool used = kernel->blocks != 0;
    for (outcome which = 0; which < OUTCOME_COUNT; which++)
        used |= kernel->outcomes[which] != 0;
    return used;
}

static void fill_kernels(const totals *sums, table *rows)
{
    overall all = sum_lanes(sums);
    /* Text leaves out the columns that would say nothing. */
    bool show_blocks = rows->json;
    bool show_outcome[OUTCOME_COUNT] = {true, true, rows->json, rows->json};
    const GArray *kernels = sums->kernels;
    for (guint i = 0; i < kernels->len; i++) {
        const kernel_totals *kernel = &g_array_index(kernels, kernel_totals, i);
        show_blocks |= kernel->blocks != kernel->tasks;
        for (outcome which = 0; which < OUTCOME_COUNT; which++)
            show_outcome[which] |= kernel->outcomes[which] != 0;
    }

    for (guint i = 0; i < kernels->len; i++) {
        const kernel_totals *kernel = &g_array_index(kernels, kernel_totals, i);
        if (!was_used(kernel))
            continue;
        table_add_name(rows, "kernel", sums->profile->kernel_name(sums->profile, kernel->kernel));
        table_add_count(rows, "tasks", kernel->tasks);
        if (show_blocks)
            table_add_count(rows, "blocks", kernel->blocks);
        table_add_time(rows, "total", kernel->time);
        table_add_time(rows, "mean", mean(kernel->time, kernel->blocks));
        table_add_time(rows, "min", kernel->shortest);
        table_add_time(rows, "max", kernel->longest);
        table_add_share(rows, "share", share_of(kernel->time, all.busy));
        for (outcome which = 0; which < OUTCOME_COUNT; which++)
            if (show_outcome[which])
                table_add_count(rows, outcome_name(which), kernel->outcomes[which]);
    }
}

/* A driver stands for the engines that it feeds. */
static lane_sums work_of(const totals *sums, const lane_totals *worker)
{
    lane_sums work = {.count = 1, .busy = worker->busy};
    if (worker->role == LANE_DRIVER)
        work = devices_sum_engines(sums, worker->device);
    work.tasks += worker->tasks;
    return work;
}

static void fill_workers(const totals *sums, table *rows)
{
    overall all = sum_lanes(sums);
    for (size_t i = 0; i < sums->profile->worker_count; i++) {
        const lane_totals *worker = &sums->lanes[i];
        lane_sums work = work_of(sums, worker);
        char *name = lane_label(sums->profile, i);
        table_add_name(rows, "worker", name);
        g_free(name);
        table_add_count(rows, "tasks", work.tasks);
        table_add_share(rows, "share", share_of(work.tasks, all.tasks));
        table_add_time(rows, "busy", work.busy);
        table_add_share(rows, "utilisation",
                        share_of(work.busy, span_length(sums->active) * work.count));
        table_add_time(rows, "idle", worker->idle);
        table_add_time(rows, "overhead", overhead_of(worker));
        table_add_time(rows, "overhead_per_task", mean(overhead_of(worker), work.tasks));
    }
}

static void add_phases(const totals *sums, table *rows, const char *lane, const GArray *phases)
{
    for (guint i = 0; i < phases->len; i++) {
        const phase_totals *phase = &g_array_index(phases, phase_totals, i);
        if (phase->count == 0)
            continue;
        table_add_name(rows, "phase", sums->profile->phase_name(sums->profile, i));
        table_add_name(rows, "lane", lane);
        table_add_count(rows, "count", phase->count);
        table_add_time(rows, "total", phase->time);
        table_add_time(rows, "mean", mean(phase->time, phase->count));
    }
}

static void fill_phases(const totals *sums, table *rows)
{
    add_phases(sums, rows, "program", sums->program_phases);
    add_phases(sums, rows, "workers", sums->worker_phases);
}

static int costliest_first(const void *left, const void *right)
{
    const kernel_totals *a = left;
    const kernel_totals *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

GString *report_create(totals *sums, bool json)
{
    static const struct {
        const char *key;
        void (*fill)(const totals *sums, table *rows);
    } sections[] = {{"summary", fill_summary},
                    {"kernels", fill_kernels},
                    {"placements", devices_fill_placements},
                    {"devices", devices_fill},
                    {"engines", devices_fill_engines},
                    {"workers", fill_workers},
                    {"phases", fill_phases}};

    g_array_sort(sums->kernels, costliest_first);
    GString *text = g_string_new(json ? "{" : "Heddle statistics\n");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (json)
            g_string_append_printf(text, "%s\"%s\": ", i ? ",\n " : "", sections[i].key);
        table rows = table_create(json);
        sections[i].fill(sums, &rows);
        table_finish(&rows, text);
    }
    return g_string_append(text, json ? "}\n" : "");
}
