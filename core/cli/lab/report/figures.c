#include "figures.h"

#include "tracks.h"

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

/* The times are reals, since their sum over many workers can pass 64 bits. */
static json_t *with_states(json_t *object, const double times[WORKER_STATES])
{
    json_object_update_new(object, json_pack("{sf s{sf sf sf}}", "busy", times[STATE_BUSY] / 1e9,
                                             "idle", "no_ready_task", times[STATE_NO_TASK] / 1e9,
                                             "waiting_for_data", times[STATE_DATA] / 1e9,
                                             "scheduler", times[STATE_SCHEDULER] / 1e9));
    return object;
}

/* Adds each worker's times to `totals`. */
static json_t *worker_figures(const analysis *self, double totals[WORKER_STATES])
{
    const timeline *run = self->graph->run;
    json_t *workers = json_array();
    for (uint32_t w = 0; w < run->worker_count; w++) {
        uint64_t times[WORKER_STATES] = {0};
        track_add_times(self->tracks[w], times);
        double own[WORKER_STATES];
        for (size_t state = 0; state < WORKER_STATES; state++) {
            own[state] = (double)times[state];
            totals[state] += own[state];
        }
        json_int_t tasks = 0;
        for (size_t i = self->first_runs[w]; i < self->first_runs[w + 1]; i++)
            tasks += first_run_of(self, self->runs[i].task) == &self->runs[i];
        const hd_worker_info *info = &run->lanes[w].info;
        json_t *worker = json_pack("{so so sI}", "device", text_to_json(info->device_name),
                                   "engine", text_to_json(info->engine), "tasks", tasks);
        json_array_append_new(workers, with_states(worker, own));
    }
    return workers;
}

static uint64_t add_bytes(uint64_t sum, uint64_t more)
{
    return MIN(sum + more, (uint64_t)INT64_MAX);
}

/* Adds each lane's bytes to `total`. */
static json_t *copy_figures(const timeline *run, uint64_t *total)
{
    json_t *copies = json_array();
    for (uint32_t i = 0; i < run->lane_count; i++) {
        const lane *each = &run->lanes[i];
        uint64_t count = 0, bytes = 0, time = 0;
        for (guint s = 0; s < each->slices->len; s++) {
            const slice *copy = &g_array_index(each->slices, slice, s);
            if (copy->kind == SLICE_COPY) {
                count++;
                bytes = add_bytes(bytes, copy->subject);
                time += copy->end - copy->begin;
            }
        }
        *total = add_bytes(*total, bytes);
        if (count)
            json_array_append_new(copies, json_pack("{so so sI sI sf}", "device",
                                                    text_to_json(each->info.device_name), "engine",
                                                    text_to_json(each->info.engine), "copies",
                                                    (json_int_t)count, "bytes", (json_int_t)bytes,
                                                    "time", seconds(time)));
    }
    return copies;
}

typedef struct tally {
    uint64_t tasks, total, least, most;
} tally;

typedef struct device_tally {
    const hd_worker_info *worker; /* any of the device's */
    tally times;
} device_tally;

typedef struct kernel_tally {
    const char *name;
    tally times;
    GArray *devices; /* of device_tally, in the devices' order; NULL if it never ran */
} kernel_tally;

static void count_task(tally *self, uint64_t time)
{
    self->least = self->tasks ? MIN(self->least, time) : time;
    self->most = MAX(self->most, time);
    self->total += time;
    self->tasks++;
}

static tally *tally_on(kernel_tally *kernel, const hd_worker_info *worker)
{
    if (!kernel->devices)
        kernel->devices = g_array_new(FALSE, FALSE, sizeof(device_tally));
    GArray *devices = kernel->devices;
    guint i = 0;
    while (i < devices->len &&
           g_array_index(devices, device_tally, i).worker->device < worker->device)
        i++;
    if (i == devices->len ||
        g_array_index(devices, device_tally, i).worker->device != worker->device)
        g_array_insert_vals(devices, i, &(device_tally){.worker = worker}, 1);
    return &g_array_index(devices, device_tally, i).times;
}

static json_t *tally_figures(const char *key, const char *name, const tally *self)
{
    return json_pack("{so sI sf sf sf sf}", key, text_to_json(name), "tasks",
                     (json_int_t)self->tasks, "total", seconds(self->total), "mean",
                     seconds(self->total) / (double)self->tasks, "min", seconds(self->least), "max",
                     seconds(self->most));
}

static int costliest_first(const void *left, const void *right)
{
    const kernel_tally *a = left, *b = right;
    if (a->times.total != b->times.total)
        return a->times.total > b->times.total ? -1 : 1;
    return g_strcmp0(a->name, b->name);
}

static json_t *kernel_figures(const analysis *self)
{
    const dag *graph = self->graph;
    guint count = graph->kernels->len;
    g_autofree kernel_tally *kernels = g_new0(kernel_tally, count + (size_t)1);
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const block_run *first = first_run_of(self, t);
        if (!first)
            continue;
        uint64_t time = 0;
        for (size_t r = self->tasks[t].first_run; r < self->tasks[t + 1].first_run; r++)
            time += self->runs_by_task[r]->end - self->runs_by_task[r]->begin;
        kernel_tally *kernel = &kernels[graph->tasks[t].kernel];
        kernel->name = graph->kernels->pdata[graph->tasks[t].kernel];
        count_task(&kernel->times, time);
        count_task(tally_on(kernel, &graph->run->lanes[first->worker].info), time);
    }
    qsort(kernels, count, sizeof *kernels, costliest_first);
    json_t *list = json_array();
    for (guint k = 0; k < count; k++) {
        g_autoptr(GArray) tallies = kernels[k].devices;
        if (!tallies)
            continue;
        json_t *devices = json_array();
        for (guint i = 0; i < tallies->len; i++) {
            const device_tally *each = &g_array_index(tallies, device_tally, i);
            json_array_append_new(devices,
                                  tally_figures("device", each->worker->device_name, &each->times));
        }
        json_t *kernel = tally_figures("kernel", kernels[k].name, &kernels[k].times);
        json_object_set_new(kernel, "devices", devices);
        json_array_append_new(list, kernel);
    }
    return list;
}

json_t *run_figures(const analysis *self, const char *path)
{
    const timeline *run = self->graph->run;
    json_int_t tasks = 0, unsuccessful = 0;
    for (uint32_t t = 0; t < self->graph->task_count; t++) {
        tasks += first_run_of(self, t) != NULL;
        uint32_t status = run->tasks[t].status;
        unsuccessful += status != HD_OK && status != HD_ELIDED && status != STATUS_CUT_OFF;
    }
    double totals[WORKER_STATES] = {0};
    uint64_t bytes = 0;
    json_t *workers = worker_figures(self, totals), *copies = copy_figures(run, &bytes);
    double capacity = (double)self->span * run->worker_count;
    json_t *figures = json_pack(
        "{so so so sb sI sI sf sf sI sf sI}", "file", text_to_json(path), "scheduler",
        text_to_json(run->scheduler), "simulated_machine", text_to_json(run->simulated_machine),
        "cut_off", run->is_cut_off, "tasks", tasks, "unsuccessful_tasks", unsuccessful, "makespan",
        seconds(self->span), "critical_path", seconds(self->critical_length), "critical_tasks",
        (json_int_t)self->critical_tasks->len, "utilisation",
        capacity > 0 ? totals[STATE_BUSY] / capacity : 0.0, "bytes_moved", (json_int_t)bytes);
    json_object_update_new(with_states(figures, totals),
                           json_pack("{so so so}", "workers", workers, "kernels",
                                     kernel_figures(self), "copies", copies));
    return figures;
}
