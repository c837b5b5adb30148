#include "report.h"

#include "common/text.h"
#include "table.h"

typedef struct report {
    const totals *sums;
    const hd_profile_host *profile;
    uint64_t tasks, busy, overhead; /* of all workers */
} report;

static uint64_t mean(uint64_t total, uint64_t count)
{
    return count ? (total + count / 2) / count : 0;
}

static uint64_t overhead_of(const worker_totals *worker)
{
    return span_length(worker->seen) - worker->busy - worker->idle;
}

static void fill_summary(const report *self, table *rows)
{
    uint64_t active = span_length(self->sums->active);
    table_add_name(rows, "scheduler", self->profile->scheduler);
    table_add_count(rows, "workers", self->sums->worker_count);
    table_add_count(rows, "tasks", self->tasks);
    table_add_time(rows, "span", active);
    table_add_time(rows, "busy", self->busy);
    table_add_share(rows, "utilisation", self->busy, active * self->sums->worker_count);
    table_add_time(rows, "overhead", self->overhead);
    table_add_time(rows, "overhead_per_task", mean(self->overhead, self->tasks));
}

static bool was_used(const kernel_totals *kernel)
{
    bool used = kernel->blocks != 0;
    for (outcome which = 0; which < OUTCOME_COUNT; which++)
        used |= kernel->outcomes[which] != 0;
    return used;
}

static void fill_kernels(const report *self, table *rows)
{
    /* Text leaves out the columns that would say nothing. */
    bool show_blocks = rows->json;
    bool show_outcome[OUTCOME_COUNT] = {true, true, rows->json, rows->json};
    const GArray *kernels = self->sums->kernels;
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
        table_add_name(rows, "kernel", self->profile->kernel_name(self->profile, kernel->kernel));
        table_add_count(rows, "tasks", kernel->tasks);
        if (show_blocks)
            table_add_count(rows, "blocks", kernel->blocks);
        table_add_time(rows, "total", kernel->time);
        table_add_time(rows, "mean", mean(kernel->time, kernel->blocks));
        table_add_time(rows, "min", kernel->shortest);
        table_add_time(rows, "max", kernel->longest);
        table_add_share(rows, "share", kernel->time, self->busy);
        for (outcome which = 0; which < OUTCOME_COUNT; which++)
            if (show_outcome[which])
                table_add_count(rows, outcome_name(which), kernel->outcomes[which]);
    }
}

static void fill_workers(const report *self, table *rows)
{
    for (size_t i = 0; i < self->sums->worker_count; i++) {
        const worker_totals *worker = &self->sums->workers[i];
        char *name = text_of_worker(i, self->profile->lanes[i]);
        table_add_name(rows, "worker", name);
        g_free(name);
        table_add_count(rows, "tasks", worker->tasks);
        table_add_share(rows, "share", worker->tasks, self->tasks);
        table_add_time(rows, "busy", worker->busy);
        table_add_share(rows, "utilisation", worker->busy, span_length(self->sums->active));
        table_add_time(rows, "idle", worker->idle);
        table_add_time(rows, "overhead", overhead_of(worker));
        table_add_time(rows, "overhead_per_task", mean(overhead_of(worker), worker->tasks));
    }
}

static void add_phases(const report *self, table *rows, const char *lane, const GArray *phases)
{
    for (guint i = 0; i < phases->len; i++) {
        const phase_totals *phase = &g_array_index(phases, phase_totals, i);
        if (phase->count == 0)
            continue;
        table_add_name(rows, "phase", self->profile->phase_name(self->profile, i));
        table_add_name(rows, "lane", lane);
        table_add_count(rows, "count", phase->count);
        table_add_time(rows, "total", phase->time);
        table_add_time(rows, "mean", mean(phase->time, phase->count));
    }
}

static void fill_phases(const report *self, table *rows)
{
    add_phases(self, rows, "program", self->sums->program_phases);
    add_phases(self, rows, "workers", self->sums->worker_phases);
}

static int costliest_first(const void *left, const void *right)
{
    const kernel_totals *a = left;
    const kernel_totals *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

GString *report_create(totals *sums, const hd_profile_host *profile, bool json)
{
    static const struct {
        const char *key;
        void (*fill)(const report *self, table *rows);
    } sections[] = {{"summary", fill_summary},
                    {"kernels", fill_kernels},
                    {"workers", fill_workers},
                    {"phases", fill_phases}};

    g_array_sort(sums->kernels, costliest_first);
    report self = {.sums = sums, .profile = profile};
    for (size_t i = 0; i < sums->worker_count; i++) {
        self.tasks += sums->workers[i].tasks;
        self.busy += sums->workers[i].busy;
        self.overhead += overhead_of(&sums->workers[i]);
    }

    GString *text = g_string_new(json ? "{" : "Heddle statistics\n");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (json)
            g_string_append_printf(text, "%s\"%s\": ", i ? ",\n " : "", sections[i].key);
        table rows = table_create(json);
        sections[i].fill(&self, &rows);
        table_finish(&rows, text);
    }
    return g_string_append(text, json ? "}\n" : "");
}
