/* Chains and nests can be as long as the limit allows, so nothing here recurses. */
#include "critical.h"

static task *sibling_before(const tasks *all, const task *self, guint index)
{
    task *start = tasks_find(all, g_array_index(self->edges, edge, index).predecessor);
    return start->parent == self->parent ? start : NULL;
}

static void extend_longest_path(const tasks *all, task *self)
{
    for (guint i = 0; i < self->edges->len; i++) {
        task *start = sibling_before(all, self, i);
        if (!start)
            continue;
        start->has_successor = true;
        if (start->finish > (self->previous ? self->previous->finish : 0))
            self->previous = start;
    }
    self->finish = self->length + (self->previous ? self->previous->finish : 0);
}

typedef struct visit {
    task *task;
    guint next_edge;
} visit;

static void begin_visit(GArray *stack, task *next)
{
    if (!next || next->visited)
        return;
    next->visited = true;
    visit added = {next, 0};
    g_array_append_val(stack, added);
}

/* Predecessors first, whatever their ids. */
static void find_paths_to(const tasks *all, task *goal, GArray *stack)
{
    begin_visit(stack, goal);
    while (stack->len) {
        visit *current = &g_array_index(stack, visit, stack->len - 1);
        if (current->next_edge < current->task->edges->len) {
            begin_visit(stack, sibling_before(all, current->task, current->next_edge++));
        } else {
            extend_longest_path(all, current->task);
            g_array_set_size(stack, stack->len - 1);
        }
    }
}

/* A parent lasts until its children end, but not for the time that they queued. Where they ran
 * beside it, the sum would exceed what was measured. */
static void measure(const tasks *all, task *self, GArray *stack)
{
    uint64_t inner = 0;
    self->lifetime = self->active;
    for (task *child = self->first_child; child; child = child->next_sibling) {
        span_cover(&self->lifetime, child->lifetime.begin, child->lifetime.end);
        find_paths_to(all, child, stack);
        if (child->finish > inner) {
            inner = child->finish;
            self->last_child = child;
        }
    }
    self->length = MIN(task_run_time(self) + inner, span_length(self->lifetime));
}

void critical_mark(tasks *all)
{
    GArray *stack = g_array_new(FALSE, FALSE, sizeof(visit));
    for (guint i = all->linked->len; i-- > 0;)
        measure(all, all->linked->pdata[i], stack);
    g_array_unref(stack);

    all->top.critical = true;
    for (guint i = 0; i < all->linked->len; i++) {
        const task *parent = all->linked->pdata[i];
        if (!parent->critical)
            continue;
        for (task *step = parent->last_child; step; step = step->previous)
            step->critical = true;
    }
}
