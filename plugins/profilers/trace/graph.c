#include "graph.h"

typedef struct node {
    uint64_t id; /* zero in a free slot */
    placement first, last;
    uint64_t first_link; /* links count from 1 */
    uint32_t mark;       /* during a visit, one more than the lowest hazard to the visited task */
    launch_note launch;
} node;

enum {
    LINK_HAZARD_BITS = 8
};

typedef struct edge_link {
    uint64_t predecessor;
    uint64_t next_and_hazard;
} edge_link;

static uint64_t prime_above(uint64_t number)
{
    uint64_t candidate = number + 1;
    for (uint64_t divisor = 2; divisor * divisor <= candidate; divisor++) {
        if (candidate % divisor == 0) {
            candidate++;
            divisor = 1;
        }
    }
    return candidate;
}

void graph_init(graph *self, uint64_t most_events)
{
    self->slot_count = prime_above(2 * most_events + 1);
    paged_init(&self->tasks);
    paged_init(&self->links);
}

void graph_free(const graph *self)
{
    paged_free(&self->tasks);
    paged_free(&self->links);
}

int graph_error(const graph *self)
{
    return self->tasks.file.error ? self->tasks.file.error : self->links.file.error;
}

/* The task's node, or the free slot where it belongs. Ids may lie anywhere, so this is a hash
 * table, but one in which neighbouring ids take neighbouring slots and so share pages. */
static node *node_at(graph *self, uint64_t task, bool will_change)
{
    uint64_t slot = task % self->slot_count;
    for (;;) {
        const node *found = paged_item(&self->tasks, slot, sizeof(node), false);
        if (found->id == task || found->id == 0)
            return paged_item(&self->tasks, slot, sizeof(node), will_change);
        uint64_t scrambled = (task / self->slot_count + 1) * UINT64_C(0x9e3779b97f4a7c15);
        slot = (slot + 1 + scrambled % (self->slot_count - 1)) % self->slot_count;
    }
}

static node *add_node(graph *self, uint64_t task)
{
    node *added = node_at(self, task, true);
    added->id = task;
    return added;
}

static edge_link *link_at(graph *self, uint64_t index, bool will_change)
{
    return paged_item(&self->links, index, sizeof(edge_link), will_change);
}

static void add_run(node *task, const hd_profile_event *event)
{
    placement run = {event->run.begin, event->run.end, event->lane, true};
    if (event->kind == HD_PROFILE_RUN)
        task->first = run;
    if (run.end >= task->last.end)
        task->last = run;
}

void graph_add(void *context, const hd_profile_event *event)
{
    graph *self = context;
    if (event->kind == HD_PROFILE_RUN || event->kind == HD_PROFILE_BLOCK) {
        add_run(add_node(self, event->run.task), event);
    } else if (event->kind == HD_PROFILE_LAUNCH) {
        uint8_t way = event->launch.way < UINT8_MAX ? (uint8_t)event->launch.way : UINT8_MAX;
        add_node(self, event->launch.task)->launch = (launch_note){way, event->launch.chained != 0};
    } else if (event->kind == HD_PROFILE_EDGE) {
        node *task = add_node(self, event->edge.task);
        uint8_t hazard = event->detail < UINT8_MAX ? (uint8_t)event->detail : UINT8_MAX;
        *link_at(self, ++self->link_count, true) =
            (edge_link){event->edge.predecessor, task->first_link << LINK_HAZARD_BITS | hazard};
        task->first_link = self->link_count;
    }
}

placement graph_last_run(graph *self, uint64_t task)
{
    return node_at(self, task, false)->last;
}

launch_note graph_launch(graph *self, uint64_t task)
{
    return node_at(self, task, false)->launch;
}

/* Gives the predecessor at `*index` and its hazard, and moves `*index` to the next link. */
static node *follow(graph *self, uint64_t *index, uint32_t *hazard)
{
    const edge_link *edge = link_at(self, *index, false);
    *index = edge->next_and_hazard >> LINK_HAZARD_BITS;
    *hazard = (uint8_t)edge->next_and_hazard;
    return node_at(self, edge->predecessor, true);
}

/* One walk marks the predecessors and a second unmarks them, which finds repeats in linear time. */
void graph_visit_predecessors(graph *self, uint64_t task, predecessor_visitor *visit, void *context)
{
    uint64_t first = node_at(self, task, false)->first_link;
    uint32_t hazard = 0;
    for (uint64_t index = first; index;) {
        node *predecessor = follow(self, &index, &hazard);
        if (predecessor->last.ran && (!predecessor->mark || hazard < predecessor->mark))
            predecessor->mark = hazard + 1;
    }
    for (uint64_t index = first; index;) {
        node *predecessor = follow(self, &index, &hazard);
        if (predecessor->mark) {
            hazard = predecessor->mark - 1;
            predecessor->mark = 0;
            visit(context, &predecessor->first, &predecessor->last, hazard);
        }
    }
}
