#include "order.h"

#include "../timeline.h"

#include <inttypes.h>

#define MOST_NAMES_IN_CYCLE 12

/* The predecessors of task t are at[first[t]] up to at[first[t + 1]]. They may repeat. */
typedef struct links {
    uint32_t *first, *at;
} links;

static links gather_links(const dag *self, const edge_list *edges)
{
    const dag_task *tasks = self->tasks;
    links all = {g_new0(uint32_t, (size_t)self->task_count + 2),
                 g_new0(uint32_t, tasks[self->task_count].first_predecessor + edges->count + 1)};
    for (size_t i = 0; i < edges->count; i++)
        all.first[edges->at[i].to + 2]++;
    for (uint32_t t = 0; t < self->task_count; t++)
        all.first[t + 2] +=
            all.first[t + 1] + tasks[t + 1].first_predecessor - tasks[t].first_predecessor;
    for (uint32_t t = 0; t < self->task_count; t++)
        for (uint32_t i = tasks[t].first_predecessor; i < tasks[t + 1].first_predecessor; i++)
            all.at[all.first[t + 1]++] = self->predecessors[i];
    for (size_t i = 0; i < edges->count; i++)
        all.at[all.first[edges->at[i].to + 1]++] = edges->at[i].from;
    return all;
}

typedef struct visit {
    uint32_t task, next_link;
} visit;

/* Each task of the trail precedes the one before it, and `start` precedes the last. */
static void take_cycle(const visit *trail, size_t depth, uint32_t start, index_list *cycle)
{
    list_add(cycle, start);
    for (; depth > 0 && trail[depth - 1].task != start; depth--)
        list_add(cycle, trail[depth - 1].task);
}

static bool find_order(uint32_t count, const links *all, uint32_t *order, uint32_t *position,
                       index_list *cycle)
{
    const uint32_t unseen = DAG_NONE, on_trail = DAG_NONE - 1;
    visit *trail = g_new(visit, (size_t)count + 1);
    for (uint32_t t = 0; t < count; t++)
        position[t] = unseen;
    for (uint32_t root = 0, placed = 0; root < count; root++) {
        uint32_t next = root;
        size_t depth = 0;
        do {
            if (position[next] == on_trail) {
                take_cycle(trail, depth, next, cycle);
                g_free(trail);
                return false;
            }
            if (position[next] == unseen) {
                position[next] = on_trail;
                trail[depth++] = (visit){next, all->first[next]};
            }
            for (; depth > 0; depth--) {
                visit *top = &trail[depth - 1];
                if (top->next_link < all->first[top->task + 1]) {
                    next = all->at[top->next_link++];
                    break;
                }
                order[placed] = top->task;
                position[top->task] = placed++;
            }
        } while (depth > 0);
    }
    g_free(trail);
    return true;
}

static void replace_links(dag *self, const links *all, const uint32_t *order,
                          const uint32_t *position)
{
    uint32_t *last_successor = g_new0(uint32_t, (size_t)self->task_count + 1);
    g_free(self->predecessors);
    self->predecessors = g_new(uint32_t, (size_t)all->first[self->task_count] + 1);
    uint32_t count = 0;
    for (uint32_t t = 0; t < self->task_count; t++) {
        self->tasks[t].first_predecessor = count;
        for (uint32_t i = all->first[order[t]]; i < all->first[order[t] + 1]; i++) {
            uint32_t earlier = position[all->at[i]];
            if (last_successor[earlier] != t) /* task 0 is nobody's */
                self->predecessors[count++] = earlier;
            last_successor[earlier] = t;
        }
    }
    self->tasks[self->task_count].first_predecessor = count;
    g_free(last_successor);
}

static void move_tasks(dag *self, const uint32_t *order)
{
    g_autofree dag_task *tasks = self->tasks;
    g_autofree dag_use *uses = self->uses;
    g_autofree const char **names = self->task_names;
    self->tasks = g_new0(dag_task, (size_t)self->task_count + 1);
    self->uses = g_new(dag_use, (size_t)tasks[self->task_count].first_use + 1);
    self->task_names = names ? g_new(const char *, self->task_count) : NULL;
    uint32_t count = 0;
    for (uint32_t t = 0; t < self->task_count; t++) {
        const dag_task *moved = &tasks[order[t]];
        self->tasks[t] = *moved;
        self->tasks[t].first_use = count;
        for (uint32_t i = moved->first_use; i < moved[1].first_use; i++)
            self->uses[count++] = uses[i];
        if (names)
            self->task_names[t] = names[order[t]];
    }
    self->tasks[self->task_count].first_use = count;
}

static void move_history(timeline *run, uint32_t count, const uint32_t *order,
                         const uint32_t *position)
{
    g_autofree task_history *histories = run->tasks;
    run->tasks = g_new(task_history, (size_t)count + 1);
    for (uint32_t t = 0; t < count; t++)
        run->tasks[t] = histories[order[t]];
    for (uint32_t l = 0; l < run->lane_count; l++) {
        for (guint i = 0; i < run->lanes[l].slices->len; i++) {
            slice *one = &g_array_index(run->lanes[l].slices, slice, i);
            if (one->kind != SLICE_COPY)
                one->subject = position[one->subject];
        }
    }
}

static int compare_costs(const void *a, const void *b)
{
    const dag_cost *x = a, *y = b;
    return (x->task > y->task) - (x->task < y->task);
}

static void move_costs(GArray *costs, const uint32_t *position)
{
    for (guint i = 0; i < costs->len; i++) {
        dag_cost *cost = &g_array_index(costs, dag_cost, i);
        cost->task = position[cost->task];
    }
    g_array_sort(costs, compare_costs);
}

bool dag_link(dag *self, const edge_list *edges, index_list *cycle)
{
    links all = gather_links(self, edges);
    uint32_t *order = g_new0(uint32_t, (size_t)self->task_count + 1);
    uint32_t *position = g_new0(uint32_t, (size_t)self->task_count + 1);
    bool has_order = find_order(self->task_count, &all, order, position, cycle);
    if (has_order) {
        uint32_t unmoved = 0;
        while (unmoved < self->task_count && order[unmoved] == unmoved)
            unmoved++;
        if (unmoved < self->task_count)
            move_tasks(self, order);
        if (unmoved < self->task_count && self->run)
            move_history(self->run, self->task_count, order, position);
        move_costs(self->costs, position);
        replace_links(self, &all, order, position);
    }
    g_free(all.first);
    g_free(all.at);
    g_free(order);
    g_free(position);
    return has_order;
}

static void append_task(GString *text, const dag *self, uint32_t task)
{
    if (self->task_names && self->task_names[task])
        g_string_append(text, quote(self->task_names[task]).text);
    else
        g_string_append_printf(text, "%" PRIu64, self->tasks[task].id);
}

char *describe_cycle(const dag *self, const index_list *cycle)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(cycle->count, MOST_NAMES_IN_CYCLE); i++) {
        append_task(text, self, cycle->at[i]);
        g_string_append(text, " -> ");
    }
    if (cycle->count > MOST_NAMES_IN_CYCLE)
        g_string_append_printf(text, "%zu more -> ", cycle->count - MOST_NAMES_IN_CYCLE);
    append_task(text, self, cycle->at[0]);
    return g_string_free(text, false);
}
