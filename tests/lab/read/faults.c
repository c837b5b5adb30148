#include "faults.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see g_autofree. */
static const char *lists_fault(const dag *graph)
{
    g_autofree uint32_t *last_successor = g_new0(uint32_t, graph->task_count + 1);
    g_autofree uint32_t *last_user = g_new0(uint32_t, graph->datum_count + 1);
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const dag_task *task = &graph->tasks[t];
        if (task->first_predecessor > task[1].first_predecessor ||
            task->first_use > task[1].first_use)
            return "a list ends before it begins";
        for (uint32_t i = task->first_predecessor; i < task[1].first_predecessor; i++) {
            uint32_t earlier = graph->predecessors[i];
            if (earlier >= t || last_successor[earlier] == t)
                return "a predecessor comes too late, or twice";
            last_successor[earlier] = t;
        }
        for (uint32_t i = task->first_use; i < task[1].first_use; i++) {
            dag_use use = graph->uses[i];
            if (use.datum >= graph->datum_count || last_user[use.datum] == t + 1)
                return "a datum is unknown, or used twice";
            if (use.mode < HD_READ || use.mode > HD_READWRITE)
                return "a mode is unknown";
            last_user[use.datum] = t + 1;
        }
    }
    return NULL;
}

static const char *tasks_fault(const dag *graph)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t work = 0;
    for (uint32_t t = 0; t < graph->task_count; t++) {
        dag_task *task = &graph->tasks[t];
        if (!g_hash_table_add(ids, &task->id))
            return "two tasks have one id";
        if (task->kernel >= graph->kernels->len ||
            !g_utf8_validate(graph->kernels->pdata[task->kernel], -1, NULL))
            return "a kernel has no proper name";
        if (task->blocks == 0 && task->duration > 0)
            return "a join takes time";
        if (__builtin_add_overflow(work, task->duration, &work))
            return "the work overflows";
    }
    for (guint i = 0; i < graph->costs->len; i++) {
        const dag_cost *cost = &g_array_index(graph->costs, dag_cost, i);
        if (cost->task >= graph->task_count || cost->class_name >= graph->class_names->len ||
            (i > 0 && cost[-1].task > cost->task))
            return "a cost is out of range, or out of order";
    }
    return NULL;
}

static const char *timeline_fault(const dag *graph)
{
    const timeline *run = graph->run;
    g_autofree uint64_t *durations = g_new0(uint64_t, graph->task_count + 1);
    for (uint32_t l = 0; l < run->lane_count; l++) {
        uint64_t time = run->begin;
        for (guint i = 0; i < run->lanes[l].slices->len; i++) {
            const slice *one = &g_array_index(run->lanes[l].slices, slice, i);
            if (one->begin < time || one->end < one->begin || one->end > run->end)
                return "slices overlap, or lie outside the run";
            if (one->kind != SLICE_COPY && one->subject >= graph->task_count)
                return "a slice has an unknown task";
            if (one->kind == SLICE_RUN)
                durations[one->subject] += one->end - one->begin;
            time = one->end;
        }
    }
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const dag_task *task = &graph->tasks[t];
        if (task->duration != durations[t])
            return "a duration is not that of the task's slices";
        if (task->blocks ? task->ran_on >= run->lane_count : task->ran_on != DAG_NONE)
            return "a task ran on an unknown lane";
        if (run->tasks[t].worker != HD_NO_WORKER && run->tasks[t].worker >= run->worker_count)
            return "a task is tied to an unknown worker";
    }
    return NULL;
}

const char *dag_fault(const dag *graph)
{
    const char *fault = lists_fault(graph);
    if (!fault)
        fault = tasks_fault(graph);
    return fault || !graph->run ? fault : timeline_fault(graph);
}

const char *schedule_fault(const dag *graph, uint64_t skew)
{
    g_autofree uint64_t *begins = g_new0(uint64_t, graph->task_count + 1);
    g_autofree uint64_t *ends = g_new0(uint64_t, graph->task_count + 1);
    for (uint32_t t = 0; t < graph->task_count; t++)
        begins[t] = DAG_NO_TIME;
    for (uint32_t l = 0; l < graph->run->lane_count; l++) {
        const GArray *slices = graph->run->lanes[l].slices;
        for (guint i = 0; i < slices->len; i++) {
            const slice *one = &g_array_index(slices, slice, i);
            if (one->kind != SLICE_RUN)
                continue;
            begins[one->subject] = MIN(begins[one->subject], one->begin);
            ends[one->subject] = MAX(ends[one->subject], one->end);
        }
    }
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const dag_task *task = &graph->tasks[t];
        for (uint32_t i = task->first_predecessor; i < task[1].first_predecessor; i++) {
            if (begins[t] != DAG_NO_TIME && ends[graph->predecessors[i]] > begins[t] + skew)
                return "a task began before its predecessor ended";
            if (begins[t] == DAG_NO_TIME)
                ends[t] = MAX(ends[t], ends[graph->predecessors[i]]);
        }
    }
    return NULL;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
