/* Checks a workflow as a whole, and puts its tasks in order. */
#include "workflow.h"

#include <stdlib.h>

#define MOST_NAMES_IN_CYCLE 12

/* Belongings by task: those of task t are at[first[t]] up to at[first[t + 1]]. */
typedef struct grouping {
    uint32_t *first;
    belonging *at;
} grouping;

/* Empties the list. */
static grouping group(belonging_list *list, size_t task_count)
{
    grouping result = {g_new0(uint32_t, task_count + 2), g_new0(belonging, list->count + 1)};
    for (size_t i = 0; i < list->count; i++)
        result.first[list->at[i].task + 2]++;
    for (size_t t = 0; t < task_count; t++)
        result.first[t + 2] += result.first[t + 1];
    for (size_t i = 0; i < list->count; i++)
        result.at[result.first[list->at[i].task + 1]++] = list->at[i];
    g_free(list->at);
    *list = (belonging_list){0};
    return result;
}

static void grouping_clear(grouping *self)
{
    g_free(self->first);
    g_free(self->at);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(grouping, grouping_clear)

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

static bool add_up(uint64_t *sum, uint64_t more)
{
    return !__builtin_add_overflow(*sum, more, sum) && *sum <= GREATEST_SUM;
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

typedef struct visit {
    uint32_t task, next_parent;
} visit;

/* Each task of the trail is a parent of the one before it, and `start` a parent of the last. */
static bool refuse_cycle(const workflow *self, const visit *trail, size_t depth, uint32_t start,
                         GError **error)
{
    const workflow_task *tasks = self->tasks.at;
    g_autoptr(GString) names = g_string_new(quote(tasks[start].id).text);
    size_t length = 1;
    for (; trail[depth - length].task != start; length++)
        if (length < MOST_NAMES_IN_CYCLE)
            g_string_append_printf(names, " -> %s",
                                   quote(tasks[trail[depth - length].task].id).text);
    if (length > MOST_NAMES_IN_CYCLE)
        g_string_append_printf(names, " -> %zu more", length - MOST_NAMES_IN_CYCLE);
    return refuse_at(error, tasks[start].declared, "the tasks form a cycle: %s -> %s", names->str,
                     quote(tasks[start].id).text);
}

/* The file's order, except that a parent listed too late is brought forward. */
static bool put_in_order(const workflow *self, const grouping *parents, uint32_t *order,
                         uint32_t *position, GError **error)
{
    const uint32_t unseen = DAG_NONE, on_trail = DAG_NONE - 1;
    g_autofree visit *trail = g_new(visit, self->tasks.count);
    for (size_t t = 0; t < self->tasks.count; t++)
        position[t] = unseen;
    uint32_t placed = 0;
    for (size_t i = 0; i < self->declared.count; i++) {
        uint32_t next = self->declared.at[i];
        size_t depth = 0;
        do {
            if (position[next] == on_trail && depth > 0)
                return refuse_cycle(self, trail, depth, next, error);
            if (position[next] == unseen) {
                position[next] = on_trail;
                trail[depth++] = (visit){next, parents->first[next]};
            }
            for (; depth > 0; depth--) {
                visit *top = &trail[depth - 1];
                if (top->next_parent < parents->first[top->task + 1]) {
                    next = parents->at[top->next_parent++].item;
                    break;
                }
                order[placed] = top->task;
                position[top->task] = placed++;
            }
        } while (depth > 0);
    }
    return true;
}

static void fill_tasks(const workflow *self, const uint32_t *order, dag *graph)
{
    g_autofree uint32_t *kernel_numbers = g_new0(uint32_t, self->kernels.count); /* plus one */
    graph->task_count = (uint32_t)self->tasks.count;
    graph->tasks = g_new0(dag_task, self->tasks.count + 1);
    graph->task_names = g_new(const char *, self->tasks.count);
    for (uint32_t t = 0; t < graph->task_count; t++) {
        const workflow_task *task = &self->tasks.at[order[t]];
        uint32_t kernel = task->program != DAG_NONE ? task->program : task->kernel;
        if (!kernel_numbers[kernel]) {
            g_ptr_array_add(graph->kernels, g_strdup(self->kernels.at[kernel]));
            kernel_numbers[kernel] = graph->kernels->len;
        }
        graph->task_names[t] = task->id;
        graph->tasks[t] = (dag_task){.id = task->declared.index + 1,
                                     .duration = task->duration,
                                     .kernel = kernel_numbers[kernel] - 1,
                                     .blocks = 1,
                                     .priority = task->priority,
                                     .ran_on = DAG_NONE};
    }
}

static void fill_predecessors(const grouping *parents, const uint32_t *order,
                              const uint32_t *position, dag *graph)
{
    g_autofree uint32_t *last_child = g_new0(uint32_t, graph->task_count); /* never task 0 */
    index_list all = {0};
    for (uint32_t t = 0; t < graph->task_count; t++) {
        for (uint32_t i = parents->first[order[t]]; i < parents->first[order[t] + 1]; i++) {
            uint32_t parent = position[parents->at[i].item];
            if (last_child[parent] != t)
                list_add(&all, parent);
            last_child[parent] = t;
        }
        graph->tasks[t + 1].first_predecessor = (uint32_t)all.count;
    }
    graph->predecessors = list_take(&all);
}

static void fill_uses(workflow *self, const uint32_t *order, dag *graph)
{
    g_auto(grouping) uses = group(&self->uses, self->tasks.count);
    g_autofree uint32_t *last_use = g_new0(uint32_t, self->files.count + 1); /* plus one */
    graph->uses = g_new0(dag_use, uses.first[graph->task_count] + 1);
    uint32_t count = 0;
    for (uint32_t t = 0; t < graph->task_count; t++) {
        for (uint32_t i = uses.first[order[t]]; i < uses.first[order[t] + 1]; i++) {
            uint32_t file = uses.at[i].item;
            if (last_use[file] <= graph->tasks[t].first_use) {
                graph->uses[count++].datum = file;
                last_use[file] = count;
            }
            graph->uses[last_use[file] - 1].mode |= uses.at[i].mode;
        }
        graph->tasks[t + 1].first_use = count;
    }
    graph->datum_count = (uint32_t)self->files.count;
    graph->data = g_new0(dag_datum, self->files.count + 1);
    for (size_t f = 0; f < self->files.count; f++)
        graph->data[f] = self->files.at[f].datum;
}

static int compare_costs(const void *a, const void *b)
{
    const dag_cost *x = a, *y = b;
    return x->task != y->task ? (x->task > y->task) - (x->task < y->task)
                              : (x->class_name > y->class_name) - (x->class_name < y->class_name);
}

bool workflow_to_dag(workflow *self, dag *graph, const char *path, GError **error)
{
    if (!check_names(self, path, error))
        return false;
    g_auto(grouping) parents = group(&self->parents, self->tasks.count);
    g_autofree uint32_t *order = g_new0(uint32_t, self->tasks.count);
    g_autofree uint32_t *position = g_new(uint32_t, self->tasks.count);
    if (!put_in_order(self, &parents, order, position, error) || !settle_durations(self, error))
        return false;
    fill_tasks(self, order, graph);
    fill_predecessors(&parents, order, position, graph);
    fill_uses(self, order, graph);
    for (size_t i = 0; i < self->costs.count; i++) {
        dag_cost cost = self->costs.at[i];
        cost.task = position[cost.task];
        g_array_append_val(graph->costs, cost);
    }
    g_array_sort(graph->costs, compare_costs);
    return true;
}
