/* Rebuilds the machine that made a record from its lanes, runs and copies. */
#include "../../cli.h"
#include "../timeline.h"
#include "problem.h"

#define DRIVER_DEPTH 2
#define MOST_GAPS 100000

/* The lanes of one kind of engine of one device become a class. */
typedef struct origin {
    uint32_t device;
    const char *engine;
} origin;

/* The runs of one kernel on one class. */
typedef struct sample {
    double time, count;
} sample;

typedef struct rebuilder {
    const dag *graph;
    const timeline *run;
    machine *result;
    origin origins[MOST_DEVICES];
    uint32_t *class_of_lane, *worker_of_lane; /* or DAG_NONE */
    uint32_t memory_of_device[MOST_DEVICES];
} rebuilder;

static bool is_engine(const lane *one, const char *engine)
{
    return g_str_equal(one->info.engine, engine);
}

static bool is_for_copies(const lane *one)
{
    return is_engine(one, "copy in") || is_engine(one, "copy out");
}

/* A queued device's tasks run on its engines, not on the worker that drives it. */
static bool runs_tasks(const timeline *run, uint32_t index)
{
    const lane *one = &run->lanes[index];
    if (index >= run->worker_count)
        return !is_for_copies(one);
    for (uint32_t i = run->worker_count; is_engine(one, "driver") && i < run->lane_count; i++)
        if (run->lanes[i].info.device == one->info.device && !is_for_copies(&run->lanes[i]))
            return false;
    return true;
}

/* Least squares of time on bytes; with one size, or a fit that makes no sense, the mean rate. */
static channel fit_channel(const timeline *run, uint32_t device, const char *engine)
{
    double count = 0;
    double bytes = 0;
    double time = 0;
    double squares = 0;
    double products = 0;
    for (uint32_t i = run->worker_count; i < run->lane_count; i++) {
        const lane *one = &run->lanes[i];
        for (guint j = 0;
             one->info.device == device && is_engine(one, engine) && j < one->slices->len; j++) {
            const slice *copy = &g_array_index(one->slices, slice, j);
            double size = (double)copy->subject;
            count++;
            bytes += size;
            time += (double)(copy->end - copy->begin);
            squares += size * size;
            products += size * (double)(copy->end - copy->begin);
        }
    }
    channel way = {.ns_per_byte = bytes > 0 ? time / bytes : 0, .exists = count > 0};
    double spread = count * squares - bytes * bytes;
    double slope = spread > 1e-6 * bytes * bytes ? (count * products - bytes * time) / spread : 0;
    if (slope > 0 && slope < way.ns_per_byte) {
        way.ns_per_byte = slope;
        way.latency = scale_time(1, (time - slope * bytes) / count);
    }
    return way;
}

/* A direction that nothing took is like the other. */
static void add_memories(rebuilder *self)
{
    machine *result = self->result;
    machine_add_memory(result, "host", 0);
    for (uint32_t i = self->run->worker_count; i < self->run->lane_count; i++) {
        const hd_worker_info *info = &self->run->lanes[i].info;
        if (!is_for_copies(&self->run->lanes[i]) || self->memory_of_device[info->device] ||
            result->memory_count == HD_MAX_MEMORIES)
            continue;
        uint32_t memory = machine_add_memory(result, info->device_name, info->memory_size);
        channel in = fit_channel(self->run, info->device, "copy in");
        channel out = fit_channel(self->run, info->device, "copy out");
        result->channels[0][memory] = in.exists ? in : out;
        result->channels[memory][0] = out.exists ? out : in;
        result->channels[0][memory].exists = result->channels[memory][0].exists = true;
        self->memory_of_device[info->device] = memory;
    }
    machine_find_routes(result);
}

static void add_class(rebuilder *self, uint32_t first_lane)
{
    machine *result = self->result;
    const hd_worker_info *model = &self->run->lanes[first_lane].info;
    uint32_t memory = self->memory_of_device[model->device];
    bool is_queued = first_lane >= self->run->worker_count;
    g_autofree char *name =
        g_strconcat(model->device_name, is_queued ? " " : NULL, model->engine, NULL);
    self->origins[result->class_count] = (origin){model->device, model->engine};
    worker_class *class = machine_add_class(result, name);
    machine_add_device(result, model->device_name, memory);
    for (uint32_t i = first_lane; i < self->run->lane_count; i++) {
        const lane *one = &self->run->lanes[i];
        if (one->info.device != model->device || !is_engine(one, model->engine))
            continue;
        self->class_of_lane[i] = result->class_count - 1;
        self->worker_of_lane[i] = result->workers->len;
        machine_add_worker(result, one->info);
    }
    /* Where a device has several engines, one can fetch while the others compute. */
    if (class->worker_count == 1 && (is_queued || g_str_equal(model->engine, "driver")))
        class->depth = DRIVER_DEPTH;
}

static bool add_classes(rebuilder *self)
{
    for (uint32_t i = 0; i < self->run->lane_count; i++)
        self->class_of_lane[i] = self->worker_of_lane[i] = DAG_NONE;
    for (uint32_t i = 0; i < self->run->lane_count; i++) {
        if (self->class_of_lane[i] != DAG_NONE || !runs_tasks(self->run, i))
            continue;
        if (self->result->class_count == MOST_DEVICES)
            return false;
        add_class(self, i);
    }
    return self->result->class_count && self->result->workers->len <= MOST_WORKERS;
}

/* Overhead */

/* When each task's last run ended, or for a join its predecessors'; then, when it was ready. */
static uint64_t *find_ready_times(const dag *graph)
{
    g_autofree uint64_t *ends = large_array(graph->task_count, sizeof(uint64_t));
    for (uint32_t i = 0; i < graph->run->lane_count; i++)
        for (guint j = 0; j < graph->run->lanes[i].slices->len; j++) {
            const slice *one = &g_array_index(graph->run->lanes[i].slices, slice, j);
            if (one->kind == SLICE_RUN)
                ends[one->subject] = MAX(ends[one->subject], one->end);
        }
    uint64_t *ready = large_array(graph->task_count, sizeof(uint64_t));
    for (uint32_t i = 0; i < graph->task_count; i++) {
        ready[i] = graph->run->tasks[i].submitted;
        for (uint32_t edge = graph->tasks[i].first_predecessor;
             edge < graph->tasks[i + 1].first_predecessor; edge++)
            ready[i] = MAX(ready[i], ends[graph->predecessors[edge]]);
        ends[i] = MAX(ends[i], ready[i]);
    }
    return ready;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The median pause between two tasks on a worker, where the second was ready in time. */
static uint64_t overhead_of(const rebuilder *self, uint32_t class, const uint64_t *ready)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint32_t i = 0; i < self->run->lane_count; i++) {
        const GArray *slices = self->run->lanes[i].slices;
        guint stride = slices->len / MOST_GAPS + 1;
        for (guint j = 1; self->class_of_lane[i] == class && j < slices->len; j += stride) {
            const slice *one = &g_array_index(slices, slice, j);
            uint64_t gap = one->begin - MIN(one[-1].end, one->begin);
            if (one->kind == SLICE_RUN && one[-1].kind == SLICE_RUN &&
                one->subject != one[-1].subject && ready[one->subject] <= one[-1].end)
                g_array_append_val(gaps, gap);
        }
    }
    g_array_sort(gaps, compare_times);
    return gaps->len ? MIN(g_array_index(gaps, uint64_t, gaps->len / 2), END_OF_TIME) : 0;
}

/* Durations */

static uint32_t class_that_ran(const rebuilder *self, uint32_t task)
{
    uint32_t ran_on = self->graph->tasks[task].ran_on;
    return ran_on == DAG_NONE ? DAG_NONE : self->class_of_lane[ran_on];
}

/* By kernel, then by class. */
static sample *take_samples(const rebuilder *self)
{
    size_t classes = self->result->class_count;
    sample *samples = large_array(self->graph->kernels->len * classes, sizeof(sample));
    for (uint32_t i = 0; i < self->graph->task_count; i++) {
        if (class_that_ran(self, i) == DAG_NONE)
            continue;
        sample *one = &samples[self->graph->tasks[i].kernel * classes + class_that_ran(self, i)];
        one->time += (double)self->graph->tasks[i].duration;
        one->count++;
    }
    return samples;
}

/* Of a device's kinds of engine, only those that ran a kernel may, if any did. */
static bool may_run(const rebuilder *self, const sample *kernel, uint32_t task, uint32_t class)
{
    uint32_t device = self->origins[class].device;
    if (class == class_that_ran(self, task))
        return true;
    if (!(self->run->tasks[task].devices >> device & 1))
        return false;
    for (uint32_t i = 0; !kernel[class].count && i < self->result->class_count; i++)
        if (self->origins[i].device == device && kernel[i].count)
            return false;
    return true;
}

/* Elsewhere a task takes longer by the ratio of its kernel's means, or as long if that is unknown.
 */
static uint64_t duration_on(const rebuilder *self, const sample *kernel, uint32_t task,
                            uint32_t class)
{
    uint64_t measured = self->graph->tasks[task].duration;
    uint32_t home = class_that_ran(self, task);
    if (home == DAG_NONE || home == class || !kernel[class].count || kernel[home].time <= 0)
        return measured;
    return scale_time(measured, kernel[class].time / kernel[class].count /
                                    (kernel[home].time / kernel[home].count));
}

static void fill_durations(const rebuilder *self, problem *result)
{
    uint32_t classes = self->result->class_count;
    g_autofree sample *samples = take_samples(self);
    result->only_worker = g_new(uint32_t, self->graph->task_count);
    for (uint32_t task = 0; task < self->graph->task_count; task++) {
        const sample *kernel = &samples[(size_t)self->graph->tasks[task].kernel * classes];
        uint32_t only = self->run->tasks[task].worker;
        uint32_t only_class = only < self->run->worker_count ? self->class_of_lane[only] : DAG_NONE;
        result->only_worker[task] =
            only_class == DAG_NONE ? HD_NO_WORKER : self->worker_of_lane[only];
        for (uint32_t class = 0; class < classes; class ++) {
            bool is_allowed =
                only_class == DAG_NONE ? may_run(self, kernel, task, class) : class == only_class;
            if (only < self->run->worker_count)
                is_allowed &= self->origins[class].device == self->run->lanes[only].info.device;
            problem_durations(result, task)[class] =
                is_allowed ? duration_on(self, kernel, task, class) : DAG_NO_TIME;
        }
    }
}

static bool has_too_many_devices(const timeline *run)
{
    for (uint32_t i = 0; i < run->lane_count; i++)
        if (run->lanes[i].info.device >= MOST_DEVICES)
            return true;
    return false;
}

problem *problem_on_recorded_machine(const dag *graph)
{
    const timeline *run = graph->run;
    g_autofree char *name = g_strconcat(
        run->simulated_machine ? run->simulated_machine : "the machine", ", as recorded", NULL);
    g_autoptr(machine) model = machine_new(name);
    g_autofree uint32_t *class_of_lane = large_array(run->lane_count, sizeof(uint32_t));
    g_autofree uint32_t *worker_of_lane = large_array(run->lane_count, sizeof(uint32_t));
    rebuilder self = {graph, run, model, .class_of_lane = class_of_lane,
                      .worker_of_lane = worker_of_lane};
    bool fits = !has_too_many_devices(run);
    if (fits)
        add_memories(&self);
    if (!fits || !add_classes(&self)) {
        bad_input("the recorded machine has no workers, or more workers or kinds of them than can "
                  "be simulated; give --machine or --workers");
        return NULL;
    }
    g_autofree uint64_t *ready = find_ready_times(graph);
    for (uint32_t i = 0; i < model->class_count; i++)
        model->classes[i].overhead = overhead_of(&self, i, ready);
    problem *result = problem_begin(graph, g_steal_pointer(&model));
    fill_durations(&self, result);
    return problem_complete(result);
}
