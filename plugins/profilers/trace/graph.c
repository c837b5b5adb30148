#include "graph.h"

typedef struct node {
    uint64_t begin, end;
    uint64_t first_link; /* links count from 1 */
    uint32_t mark;       /* during a visit, one more than the lowest hazard to the visited task */
    uint16_t lane;
    bool ran;
} node;

enum {
    LINK_HAZARD_BITS = 8
};

typedef struct edge_link {
    uint64_t predecessor;
    uint64_t next_and_hazard;
} edge_link;

_Static_assert(PAGE_BYTES % sizeof(node) == 0 && PAGE_BYTES % sizeof(edge_link) == 0,
               "whole items");

void graph_init(graph *self)
{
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

static node *node_at(graph *self, uint64_t task, bool will_change)
{
    return paged_item(&self->tasks, task, sizeof(node), will_change);
}

static edge_link *link_at(graph *self, uint64_t index, bool will_change)
{
    return paged_item(&self->links, index, sizeof(edge_link), will_change);
}

static placement placement_of(const node *task)
{
    return (placement){task->begin, task->end, task->lane, task->ran};
}

void graph_add(void *context, const hd_profile_event *event)
{
    graph *self = context;
    if (event->kind == HD_PROFILE_RUN) {
        node *task = node_at(self, event->run.task, true);
        task->begin = event->run.begin;
        task->end = event->run.end;
        task->lane = event->lane;
        task->ran = true;
    } else if (event->kind == HD_PROFILE_EDGE) {
        node *task = node_at(self, event->edge.task, true);
        uint8_t hazard = event->detail < UINT8_MAX ? (uint8_t)event->detail : UINT8_MAX;
        *link_at(self, ++self->link_count, true) =
            (edge_link){event->edge.predecessor, task->first_link << LINK_HAZARD_BITS | hazard};
        task->first_link = self->link_count;
    }
}

placement graph_placement(graph *self, uint64_t task)
{
    return placement_of(node_at(self, task, false));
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
        if (predecessor->ran && (!predecessor->mark || hazard < predecessor->mark))
            predecessor->mark = hazard + 1;
    }
    for (uint64_t index = first; index;) {
        node *predecessor = follow(self, &index, &hazard);
        if (predecessor->mark) {
            placement place = placement_of(predecessor);
            hazard = predecessor->mark - 1;
            predecessor->mark = 0;
            visit(context, &place, hazard);
        }
    }
}
