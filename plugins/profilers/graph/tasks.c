#include "tasks.h"

/* Top-level tasks take their ids thousands at a time, ahead of the first children. Without this
 * much room beyond the limit, the first parents would be drawn empty. */
#define SPARE_TASKS 16384

/* For anything that starts with an id. */
static int compare_ids(const void *left, const void *right, void *unused)
{
    (void)unused;
    uint64_t one = *(const uint64_t *)left;
    uint64_t other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static void task_free(void *data)
{
    task *self = data;
    g_array_unref(self->uses);
    g_array_unref(self->edges);
    g_free(self);
}

void tasks_init(tasks *self, size_t limit, size_t lane_count)
{
    *self = (tasks){.by_id = g_tree_new_full(compare_ids, NULL, NULL, task_free),
                    .limit = limit,
                    .highest_id = UINT64_MAX,
                    .describing = g_new0(uint64_t, lane_count),
                    .top.active = EMPTY_SPAN,
                    .linked = g_ptr_array_new()};
}

void tasks_free(tasks *self)
{
    g_tree_destroy(self->by_id);
    g_ptr_array_unref(self->linked);
    g_free(self->describing);
}

task *tasks_find(const tasks *self, uint64_t id)
{
    return id <= self->highest_id ? g_tree_lookup(self->by_id, &id) : NULL;
}

static void note_child_left_out(const tasks *self, uint64_t parent_id)
{
    task *parent = tasks_find(self, parent_id);
    if (parent)
        parent->children_left_out++;
}

static void drop_highest(tasks *self)
{
    task *highest = g_tree_node_value(g_tree_node_last(self->by_id));
    note_child_left_out(self, highest->parent_id);
    self->highest_id = highest->id - 1;
    g_tree_remove(self->by_id, &highest->id);
}

/* NULL if there is no room for it. Valid until the next call. */
static task *keep(tasks *self, uint64_t id)
{
    task *found = tasks_find(self, id);
    if (found || id == 0 || id > self->highest_id)
        return found;
    found = g_new(task, 1);
    *found = (task){.id = id,
                    .active = EMPTY_SPAN,
                    .uses = g_array_new(FALSE, FALSE, sizeof(use)),
                    .edges = g_array_new(FALSE, FALSE, sizeof(edge))};
    g_tree_insert(self->by_id, &found->id, found);
    if ((size_t)g_tree_nnodes(self->by_id) > self->limit + SPARE_TASKS)
        drop_highest(self);
    return tasks_find(self, id);
}

static task *keep_with_kernel(tasks *self, uint64_t id, uint32_t kernel)
{
    task *kept = keep(self, id);
    if (kept) {
        kept->kernel = kernel;
        kept->has_kernel = true;
    }
    return kept;
}

static void add_submission(tasks *self, const hd_profile_event *event)
{
    self->submitted++;
    self->describing[event->lane] = event->task.id;
    keep(self, event->task.parent);
    task *added = keep_with_kernel(self, event->task.id, event->detail);
    if (added)
        added->parent_id = event->task.parent;
    else
        note_child_left_out(self, event->task.parent);
}

static void add_to_uses(const tasks *self, const hd_profile_event *event)
{
    task *user = tasks_find(self, self->describing[event->lane]);
    if (!user)
        return;
    if (event->kind == HD_PROFILE_USE) {
        use added = {
            event->use.buffer, event->detail, {event->use.offset, event->use.width, 1, 0, 1, 0}};
        g_array_append_val(user->uses, added);
    } else if (user->uses->len) {
        box *shape = &g_array_index(user->uses, use, user->uses->len - 1).shape;
        bool of_rows = event->kind == HD_PROFILE_ROWS;
        *(of_rows ? &shape->rows : &shape->planes) = event->extent.count;
        *(of_rows ? &shape->pitch : &shape->plane_pitch) = event->extent.pitch;
    }
}

static void add_run(tasks *self, const hd_profile_event *event)
{
    task *runner = keep_with_kernel(self, event->run.task, event->detail);
    if (!runner)
        return;
    runner->ran = true;
    runner->busy += event->run.end - event->run.begin;
    span_cover(&runner->active, event->run.begin, event->run.end);
}

static void add_fault(tasks *self, const hd_profile_event *event)
{
    task *troubled = keep_with_kernel(self, event->fault.task, event->detail);
    if (!troubled)
        return;
    troubled->has_fault = true;
    troubled->fault = outcome_of(event);
    troubled->cause = event->fault.cause;
}

static void add_edge(tasks *self, const hd_profile_event *event)
{
    bool has_start = keep(self, event->edge.predecessor) != NULL;
    task *successor = keep(self, event->edge.task);
    edge added = {event->edge.predecessor, UINT32_C(1) << MIN(event->detail, 31)};
    if (has_start && successor)
        g_array_append_val(successor->edges, added);
}

void tasks_add(tasks *self, const hd_profile_event *event)
{
    switch (event->kind) {
    case HD_PROFILE_TASK:
        add_submission(self, event);
        break;
    case HD_PROFILE_USE:
    case HD_PROFILE_ROWS:
    case HD_PROFILE_PLANES:
        add_to_uses(self, event);
        break;
    case HD_PROFILE_RUN:
    case HD_PROFILE_BLOCK:
        add_run(self, event);
        break;
    case HD_PROFILE_FAULT:
        add_fault(self, event);
        break;
    case HD_PROFILE_EDGE:
        add_edge(self, event);
        break;
    default:
        break;
    }
}

static void tidy_edges(const tasks *self, GArray *edges)
{
    g_array_sort_with_data(edges, compare_ids, NULL);
    guint count = 0;
    for (guint i = 0; i < edges->len; i++) {
        edge one = g_array_index(edges, edge, i);
        const task *start = tasks_find(self, one.predecessor);
        if (count && g_array_index(edges, edge, count - 1).predecessor == one.predecessor)
            g_array_index(edges, edge, count - 1).hazards |= one.hazards;
        else if (start && start->parent)
            g_array_index(edges, edge, count++) = one;
    }
    g_array_set_size(edges, count);
}

static void link_in_serial_order(tasks *self)
{
    g_ptr_array_add(self->linked, &self->top);
    for (task *parent = &self->top, *next = parent->first_child; parent;) {
        if (!next) {
            next = parent->next_sibling;
            parent = parent->parent;
        } else if (self->linked->len > self->limit) {
            parent->children_left_out++;
            next = next->next_sibling;
        } else {
            g_ptr_array_add(self->linked, next);
            next->parent = parent;
            parent = next;
            next = parent->first_child;
        }
    }
}

static task *if_linked(task *one)
{
    return one && one->parent ? one : NULL;
}

void tasks_link(tasks *self)
{
    for (GTreeNode *at = g_tree_node_last(self->by_id); at; at = g_tree_node_previous(at)) {
        task *child = g_tree_node_value(at);
        task *parent = child->parent_id ? tasks_find(self, child->parent_id) : &self->top;
        if (parent) {
            child->next_sibling = parent->first_child;
            parent->first_child = child;
        }
    }
    link_in_serial_order(self);
    for (guint i = 1; i < self->linked->len; i++) {
        task *one = self->linked->pdata[i];
        one->first_child = if_linked(one->first_child);
        one->next_sibling = if_linked(one->next_sibling);
        tidy_edges(self, one->edges);
    }
}
