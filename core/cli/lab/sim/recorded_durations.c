/* How long a record's tasks would take on each of its devices. */
#include "recorded.h"

#include "../read/keyed.h"

#include <math.h>
#include <stdio.h>

/* The runs of one kernel on one class. */
typedef struct sample {
    double time, count;
} sample;

typedef struct estimator {
    const rebuilder *from;
    uint32_t classes;
    uint64_t *measured; /* for each task */
    sample *samples;    /* by kernel, then by class */
    /* How much longer the second class takes than the first, or 0 if they share no kernel. */
    double ratios[MOST_DEVICES][MOST_DEVICES];
    uint64_t unknown; /* classes that are denied a task for lack of a ratio */
} estimator;

static uint32_t class_that_ran(const rebuilder *self, uint32_t task)
{
    uint32_t ran_on = self->graph->tasks[task].ran_on;
    return ran_on == DAG_NONE ? DAG_NONE : self->class_of_lane[ran_on];
}

/* By time. A value is twice the task, and one more for an end. */
static keyed_list ends_of_engine_runs(const rebuilder *self, uint32_t class)
{
    keyed_list ends = {0};
    for (uint32_t i = self->run->worker_count; i < self->run->lane_count; i++) {
        const GArray *slices = self->run->lanes[i].slices;
        for (guint j = 0; self->class_of_lane[i] == class && j < slices->len; j++) {
            const slice *one = &g_array_index(slices, slice, j);
            if (one->kind != SLICE_RUN)
                continue;
            list_add(&ends, (keyed){one->begin, 2 * (uint64_t)one->subject});
            list_add(&ends, (keyed){one->end, 2 * (uint64_t)one->subject + 1});
        }
    }
    sort_keyed(ends.at, ends.count);
    return ends;
}

/* A driver runs one task at a time, so runs that overlapped on its engines split that time. */
static void share_engine_time(estimator *self, uint32_t class)
{
    keyed_list ends = ends_of_engine_runs(self->from, class);
    uint64_t shared = 0; /* the clock of a run that lasted all along */
    int64_t running = 0;
    for (size_t i = 0; i < ends.count; i++) {
        const keyed *one = &ends.at[i];
        if (running > 0)
            shared += (one->key - one[-1].key) / (uint64_t)running;
        uint64_t lost = one->key - shared;
        bool is_end = one->value % 2;
        self->measured[one->value / 2] += is_end ? -lost : lost;
        running += is_end ? -1 : 1;
    }
    g_free(ends.at);
}

static void take_samples(estimator *self)
{
    const dag *graph = self->from->graph;
    for (uint32_t i = 0; i < graph->task_count; i++)
        self->measured[i] = graph->tasks[i].duration;
    for (uint32_t i = 0; i < self->classes; i++)
        share_engine_time(self, i);
    for (uint32_t i = 0; i < graph->task_count; i++) {
        uint32_t home = class_that_ran(self->from, i);
        if (home == DAG_NONE)
            continue;
        sample *one = &self->samples[(size_t)graph->tasks[i].kernel * self->classes + home];
        one->time += (double)self->measured[i];
        one->count++;
    }
}

static double mean_of(const sample *self)
{
    return MAX(self->time / self->count, 1);
}

/* The geometric mean over the kernels that ran on both. */
static void find_ratios(estimator *self, uint32_t home)
{
    double shared[MOST_DEVICES] = {0};
    double logs[MOST_DEVICES] = {0};
    for (size_t k = 0; k < self->from->graph->kernels->len; k++) {
        const sample *kernel = &self->samples[k * self->classes];
        for (uint32_t i = 0; kernel[home].count && i < self->classes; i++) {
            if (!kernel[i].count)
                continue;
            logs[i] += log(mean_of(&kernel[i]) / mean_of(&kernel[home]));
            shared[i]++;
        }
    }
    for (uint32_t i = 0; i < self->classes; i++)
        self->ratios[home][i] = shared[i] ? exp(logs[i] / shared[i]) : 0;
}

static uint64_t duration_on(estimator *self, uint32_t task, uint32_t class)
{
    const sample *kernel =
        &self->samples[(size_t)self->from->graph->tasks[task].kernel * self->classes];
    uint32_t home = class_that_ran(self->from, task);
    if (home == DAG_NONE || home == class)
        return self->measured[task];
    double ratio = kernel[class].count ? mean_of(&kernel[class]) / mean_of(&kernel[home])
                                       : self->ratios[home][class];
    if (ratio > 0)
        return scale_time(self->measured[task], ratio);
    self->unknown |= UINT64_C(1) << class;
    return DAG_NO_TIME;
}

static void warn_of_unknown(const estimator *self)
{
    g_autoptr(GString) names = g_string_new("");
    for (uint32_t i = 0; i < self->classes; i++)
        if (self->unknown >> i & 1)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   self->from->result->classes[i].name);
    if (names->len)
        (void)fprintf(
            stderr,
            "heddle: warning: the record does not show how long some tasks would take on %s, "
            "which shared no kernel with the device that ran them; they may not run there\n",
            names->str);
}

void fill_durations(const rebuilder *self, problem *result)
{
    const dag *graph = self->graph;
    uint32_t classes = self->result->class_count;
    g_autofree uint64_t *measured = large_array(graph->task_count, sizeof(uint64_t));
    g_autofree sample *samples = large_array((size_t)graph->kernels->len * classes, sizeof(sample));
    estimator times = {.from = self, .classes = classes, .measured = measured, .samples = samples};
    take_samples(&times);
    for (uint32_t i = 0; i < classes; i++)
        find_ratios(&times, i);
    result->only_worker = g_new(uint32_t, graph->task_count);
    for (uint32_t task = 0; task < graph->task_count; task++) {
        const task_history *terms = &self->run->tasks[task];
        uint32_t only =
            terms->worker < self->run->worker_count ? self->class_of_lane[terms->worker] : DAG_NONE;
        result->only_worker[task] =
            only == DAG_NONE ? HD_NO_WORKER : self->worker_of_lane[terms->worker];
        for (uint32_t i = 0; i < classes; i++) {
            bool is_allowed = only != DAG_NONE ? i == only
                                               : i == class_that_ran(self, task) ||
                                                     terms->devices >> self->device_of_class[i] & 1;
            problem_durations(result, task)[i] =
                is_allowed ? duration_on(&times, task, i) : DAG_NO_TIME;
        }
    }
    warn_of_unknown(&times);
}
