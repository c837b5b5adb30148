/* Sorts a timeline's runs by worker and by task, and finds when each task was ready, and the
 * critical path. */
#include "analysis.h"

#include "blame.h"
#include "tracks.h"

static void assign_lanes(analysis *self)
{
    const timeline *run = self->graph->run;
    self->lane_workers = g_new(uint32_t, run->lane_count);
    for (uint32_t i = 0; i < run->lane_count; i++) {
        uint32_t owner = i < run->worker_count ? i : HD_NO_WORKER;
        for (uint32_t w = 0; owner == HD_NO_WORKER && w < run->worker_count; w++)
            if (run->lanes[w].info.device == run->lanes[i].info.device)
                owner = w;
        self->lane_workers[i] = owner;
    }
}

static int compare_runs(const void *left, const void *right)
{
    const block_run *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    if (a->task != b->task)
        return a->task < b->task ? -1 : 1;
    return (a->worker > b->worker) - (a->worker < b->worker);
}

static int compare_run_pointers(const void *left, const void *right)
{
    return compare_runs(*(block_run *const *)left, *(block_run *const *)right);
}

static size_t copy_runs(analysis *self, uint32_t lane_index, size_t count)
{
    const GArray *slices = self->graph->run->lanes[lane_index].slices;
    for (guint i = 0; i < slices->len; i++) {
        const slice *each = &g_array_index(slices, slice, i);
        uint64_t begin = analysis_time(self, each->begin);
        if (each->kind == SLICE_RUN)
            self->runs[count++] = (block_run){.begin = begin,
                                              .end = analysis_time(self, each->end),
                                              .taken = begin,
                                              .task = (uint32_t)each->subject,
                                              .worker = self->lane_workers[lane_index]};
    }
    return count;
}

static void gather_runs(analysis *self)
{
    const timeline *run = self->graph->run;
    size_t most = 1, count = 0;
    for (uint32_t i = 0; i < run->lane_count; i++)
        most += run->lanes[i].slices->len;
    self->runs = g_new(block_run, most);
    self->first_runs = g_new0(size_t, run->worker_count + (size_t)1);
    for (uint32_t w = 0; w < run->worker_count; w++) {
        size_t first = count;
        count = copy_runs(self, w, count);
        size_t end_of_own = count;
        for (uint32_t i = run->worker_count; i < run->lane_count; i++)
            if (self->lane_workers[i] == w)
                count = copy_runs(self, i, count);
        if (count > end_of_own)
            qsort(self->runs + first, count - first, sizeof(block_run), compare_runs);
        self->first_runs[w + 1] = count;
    }
}

/* A counting sort, which fills each task's list from its end. */
static void index_runs_by_task(analysis *self)
{
    size_t count = self->first_runs[self->graph->run->worker_count];
    self->tasks = g_new0(task_times, self->graph->task_count + (size_t)1);
    self->runs_by_task = g_new(block_run *, count + 1);
    for (size_t i = 0; i < count; i++)
        self->tasks[self->runs[i].task].first_run++;
    for (uint32_t t = 0; t < self->graph->task_count; t++)
        self->tasks[t + 1].first_run += self->tasks[t].first_run;
    for (size_t i = count; i-- > 0;)
        self->runs_by_task[--self->tasks[self->runs[i].task].first_run] = &self->runs[i];
}

static bool is_driver(const timeline *run, uint32_t worker)
{
    return g_strcmp0(run->lanes[worker].info.engine, "driver") == 0;
}

static void time_task(analysis *self, uint32_t task)
{
    const dag *graph = self->graph;
    task_times *times = &self->tasks[task];
    times->ready = analysis_time(self, graph->run->tasks[task].submitted);
    for (uint32_t i = graph->tasks[task].first_predecessor;
         i < graph->tasks[task + 1].first_predecessor; i++)
        times->ready = MAX(times->ready, self->tasks[graph->predecessors[i]].end);

    block_run **runs = self->runs_by_task + times->first_run;
    size_t count = times[1].first_run - times->first_run;
    if (count > 1)
        qsort(runs, count, sizeof(block_run *), compare_run_pointers);
    /* A predecessor may give up a region early, or be ahead on the same queue. */
    if (count > 0)
        times->ready = MIN(times->ready, runs[0]->begin);
    /* Nobody knows when a task ended whose run a cut took, so its successors blame no one. */
    bool is_lost = count == 0 && graph->run->tasks[task].status == STATUS_CUT_OFF;
    times->end = is_lost ? self->span : times->ready;
    for (size_t i = 0; i < count; i++) {
        runs[i]->was_awaited =
            i == 0 || (i < graph->tasks[task].blocks && !is_driver(graph->run, runs[i]->worker));
        if (runs[i]->end > times->end) {
            times->run_time += runs[i]->end - MAX(runs[i]->begin, times->end);
            times->end = runs[i]->end;
        }
    }
}

/* The predecessor that ends the longest chain, or DAG_NONE. */
static uint32_t longest_before(const dag *graph, const uint64_t *lengths, uint32_t task)
{
    uint32_t best = DAG_NONE;
    for (uint32_t i = graph->tasks[task].first_predecessor;
         i < graph->tasks[task + 1].first_predecessor; i++)
        if (best == DAG_NONE || lengths[graph->predecessors[i]] > lengths[best])
            best = graph->predecessors[i];
    return best;
}

static void find_critical_path(analysis *self)
{
    const dag *graph = self->graph;
    uint64_t *lengths = g_new0(uint64_t, graph->task_count + (size_t)1);
    uint32_t last = DAG_NONE;
    for (uint32_t t = 0; t < graph->task_count; t++) {
        uint32_t before = longest_before(graph, lengths, t);
        lengths[t] = self->tasks[t].run_time + (before == DAG_NONE ? 0 : lengths[before]);
        if (lengths[t] > self->critical_length) {
            self->critical_length = lengths[t];
            last = t;
        }
    }
    GArray *path = self->critical_tasks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t t = last; t != DAG_NONE; t = longest_before(graph, lengths, t))
        if (first_run_of(self, t))
            g_array_append_val(path, t);
    g_free(lengths);
    for (guint i = 0; i < path->len / 2; i++) {
        uint32_t *early = &g_array_index(path, uint32_t, i);
        uint32_t *late = &g_array_index(path, uint32_t, path->len - 1 - i), moved = *early;
        *early = *late;
        *late = moved;
    }
}

analysis *analyse(const dag *graph)
{
    const timeline *run = graph->run;
    analysis *self = g_new0(analysis, 1);
    self->graph = graph;
    self->span = run->end > run->begin ? run->end - run->begin : 0;
    assign_lanes(self);
    gather_runs(self);
    index_runs_by_task(self);
    for (uint32_t t = 0; t < graph->task_count; t++)
        time_task(self, t);
    find_critical_path(self);
    lay_tracks(self);
    blame_scheduler(self);
    return self;
}

void analysis_free(analysis *self)
{
    for (uint32_t i = 0; i < self->graph->run->lane_count; i++)
        g_array_unref(self->tracks[i]);
    g_free(self->tracks);
    g_array_unref(self->critical_track);
    g_array_unref(self->critical_tasks);
    g_free(self->tasks);
    g_free(self->runs_by_task);
    g_free(self->first_runs);
    g_free(self->runs);
    g_free(self->lane_workers);
    g_free(self);
}
