/* Rebuilds the machine that made a record from its lanes, runs and copies. */
#include "recorded.h"

#include "../../cli.h"

#define DRIVER_DEPTH 2
#define MOST_GAPS 100000

static bool is_engine(const lane *one, const char *engine)
{
    return g_str_equal(one->info.engine, engine);
}

static bool is_for_copies(const lane *one)
{
    return is_engine(one, "copy in") || is_engine(one, "copy out");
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

/* A scheduler sees a queued device as its driver, so the runs of its engines count for that. */
static void add_class(rebuilder *self, uint32_t first_lane)
{
    machine *result = self->result;
    const hd_worker_info *model = &self->run->lanes[first_lane].info;
    self->device_of_class[result->class_count] = model->device;
    worker_class *class = machine_add_class(result, model->device_name);
    machine_add_device(result, model->device_name, self->memory_of_device[model->device]);
    for (uint32_t i = first_lane; i < self->run->lane_count; i++) {
        const lane *one = &self->run->lanes[i];
        if (one->info.device != model->device || is_for_copies(one))
            continue;
        self->class_of_lane[i] = result->class_count - 1;
        if (i >= self->run->worker_count)
            continue;
        self->worker_of_lane[i] = result->workers->len;
        machine_add_worker(result, one->info);
    }
    if (g_str_equal(model->engine, "driver"))
        class->depth = DRIVER_DEPTH;
}

static bool add_classes(rebuilder *self)
{
    for (uint32_t i = 0; i < self->run->lane_count; i++)
        self->class_of_lane[i] = self->worker_of_lane[i] = DAG_NONE;
    for (uint32_t i = 0; i < self->run->worker_count; i++)
        if (self->class_of_lane[i] == DAG_NONE && !is_for_copies(&self->run->lanes[i]))
            add_class(self, i);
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

/* The median pause between two tasks on a worker, where the second was ready in time. An engine's
 * pauses say nothing, since the others work meanwhile. */
static uint64_t overhead_of(const rebuilder *self, uint32_t class, const uint64_t *ready)
{
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint32_t i = 0; i < self->run->worker_count; i++) {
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
