/* Checks a workflow as a whole, and puts its tasks in order. */
#include "workflow.h"

static bool refuse_unknown(const workflow *self, GError **error, place where, const char *role,
                           const char *id, const char *list)
{
    if (where.part != PART_TASKS)
        return refuse_at(error, where, "unknown %s %s: it is missing from %s", role, quote(id).text,
                         list);
    const char *user = self->tasks.at[self->declared.at[where.index]].id;
    return refuse_at(error, where, "task %s has the unknown %s %s, which is missing from %s",
                     quote(user).text, role, quote(id).text, list);
}

static bool check_names(const workflow *self, const char *path, GError **error)
{
    for (size_t t = 0; t < self->tasks.count; t++) {
        const workflow_task *task = &self->tasks.at[t];
        if (!task->is_declared)
            return refuse_unknown(self, error, task->declared, task->first_role, task->id,
                                  "workflow.specification.tasks");
    }
    for (size_t f = 0; f < self->files.count; f++) {
        const workflow_file *file = &self->files.at[f];
        if (file->is_declared)
            continue;
        if (self->lists_files)
            return refuse_unknown(self, error, file->declared, "file", file->id,
                                  "workflow.specification.files");
        warn_about(path, "workflow.specification.files is missing, so every file counts as empty");
        break;
    }
    return true;
}

static bool refuse_sum(GError **error, place where, const char *id)
{
    return refuse_at(error, where,
                     "with %s the durations add up to more than 292 years, which would overflow "
                     "the clock",
                     id ? quote(id).text : "this edge");
}

/* A task that has only costs lasts their mean. */
static bool settle_durations(workflow *self, GError **error)
{
    uint64_t time = 0, bytes = 0;
    for (size_t first = 0, end = 0; first < self->costs.count; first = end) {
        workflow_task *task = &self->tasks.at[self->costs.at[first].task];
        uint64_t sum = 0;
        for (; end < self->costs.count && self->costs.at[end].task == self->costs.at[first].task;
             end++)
            if (!add_up(&sum, self->costs.at[end].duration) ||
                !add_up(&time, self->costs.at[end].duration))
                return refuse_sum(error, task->declared, task->id);
        if (task->duration == DAG_NO_TIME)
            task->duration = sum / MAX(end - first, 1);
    }
    for (size_t i = 0; i < self->declared.count; i++) {
        const workflow_task *task = &self->tasks.at[self->declared.at[i]];
        if (task->duration == DAG_NO_TIME)
            return refuse_at(error, task->declared,
                             "task %s has no duration: its runtimeInSeconds is missing from "
                             "workflow.execution.tasks",
                             quote(task->id).text);
        if (!add_up(&time, task->duration))
            return refuse_sum(error, task->declared, task->id);
    }
    for (size_t f = 0; f < self->files.count; f++) {
        const workflow_file *file = &self->files.at[f];
        if (file->datum.delay != DAG_NO_TIME && !add_up(&time, file->datum.delay))
            return refuse_sum(error, file->declared, NULL);
        if (!add_up(&bytes, file->datum.bytes))
            return refuse_at(error, file->declared, "here the sizes add up to 8 EiB, and overflow");
    }
    return true;
}

/* Until they are linked, the dag has the tasks in the file's order. */
static uint32_t place_of(const workflow *self, uint32_t task)
{
    return self->tasks.at[task].declared.index;
}

static void fill_tasks(const workflow *self, dag *graph)
{
    uint32_t *kernel_numbers = g_new0(uint32_t, self->kernels.count); /* plus one */
    graph->task_count = (uint32_t)self->tasks.count;
    graph->tasks = g_new0(dag_task, self->tasks.count + 1);
    graph->task_names = g_new(const char *, self->tasks.count);
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const workflow_task *task = &self->tasks.at[self->declared.at[t]];
        uint32_t kernel = task->program != DAG_NONE ? task->program : task->kernel;
        if (!kernel_numbers[kernel]) {
            g_ptr_array_add(graph->kernels, g_strdup(self->kernels.at[kernel]));
            kernel_numbers[kernel] = graph->kernels->len;
        }
        graph->task_names[t] = task->id;
        graph->tasks[t] = (dag_task){.id = t + 1,
                                     .duration = task->duration,
                                     .kernel = kernel_numbers[kernel] - 1,
                                     .blocks = 1,
                                     .priority = task->priority,
                                     .ran_on = DAG_NONE};
    }
    for (size_t i = 0; i < self->costs.count; i++) {
        dag_cost cost = self->costs.at[i];
        cost.task = place_of(self, cost.task);
        g_array_append_val(graph->costs, cost);
    }
    g_free(kernel_numbers);
}

static void fill_uses(const workflow *self, dag *graph)
{
    uint32_t *ends = g_new0(uint32_t, self->tasks.count + 1);
    dag_use *uses = graph->uses = g_new0(dag_use, self->uses.count + 1);
    for (size_t i = 0; i < self->uses.count; i++)
        ends[place_of(self, self->uses.at[i].task) + 1]++;
    for (uint32_t t = 0; t < graph->task_count; t++)
        ends[t + 1] += ends[t];
    for (size_t i = 0; i < self->uses.count; i++)
        uses[ends[place_of(self, self->uses.at[i].task)]++] = self->uses.at[i].use;

    /* A task may name a file more than once. */
    uint32_t *last_use = g_new0(uint32_t, self->files.count + 1); /* plus one */
    for (uint32_t t = 0, i = 0, kept = 0; t < graph->task_count; t++) {
        for (; i < ends[t]; i++) {
            uint32_t *last = &last_use[uses[i].datum];
            if (*last > graph->tasks[t].first_use) {
                uses[*last - 1].mode |= uses[i].mode;
            } else {
                uses[kept++] = uses[i];
                *last = kept;
            }
        }
        graph->tasks[t + 1].first_use = kept;
    }
    graph->datum_count = (uint32_t)self->files.count;
    graph->data = g_new0(dag_datum, self->files.count + 1);
    for (size_t f = 0; f < self->files.count; f++)
        graph->data[f] = self->files.at[f].datum;
    g_free(ends);
    g_free(last_use);
}

static bool link_tasks(workflow *self, dag *graph, GError **error)
{
    for (size_t i = 0; i < self->edges.count; i++) {
        edge *one = &self->edges.at[i];
        *one = (edge){place_of(self, one->from), place_of(self, one->to)};
    }
    index_list cycle = {0};
    if (dag_link(graph, &self->edges, &cycle))
        return true;
    g_autofree char *names = describe_cycle(graph, &cycle);
    place where = self->tasks.at[self->declared.at[cycle.at[0]]].declared;
    g_free(cycle.at);
    return refuse_at(error, where, "the tasks form a cycle: %s", names);
}

bool workflow_to_dag(workflow *self, dag *graph, const char *path, GError **error)
{
    if (!check_names(self, path, error) || !settle_durations(self, error))
        return false;
    fill_tasks(self, graph);
    fill_uses(self, graph);
    return link_tasks(self, graph, error);
}
