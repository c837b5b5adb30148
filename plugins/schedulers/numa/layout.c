#include "layout.h"

#include <stdlib.h>

enum distance {
    SAME_PACKAGE,
    SAME_MEMORY,
    FAR,
    DISTANCES
};

static enum distance distance_between(const node *a, const node *b)
{
    if (a->package >= 0 && a->package == b->package)
        return SAME_PACKAGE;
    return a->memory == b->memory ? SAME_MEMORY : FAR;
}

static bool is_same_node(const node *a, const node *b)
{
    return a->memory == b->memory && a->numa_node == b->numa_node &&
           (a->numa_node >= 0 || a->package == b->package);
}

static void add_worker(layout *self, const hd_sched_host *host, uint32_t worker)
{
    const hd_worker_info *info = host->workers[worker];
    node place = {.numa_node = info->numa_node,
                  .package = info->package,
                  .memory = host->memory_of(host, worker)};
    uint32_t index = 0;
    while (index < self->node_count && !is_same_node(&self->nodes[index], &place))
        index++;
    if (index == self->node_count)
        self->nodes[self->node_count++] = place;
    self->nodes[index].worker_count++;
    self->nodes[index].devices |= UINT64_C(1) << info->device;
    self->node_of[worker] = index;
    if (place.memory >= self->memory_count)
        self->memory_count = place.memory + 1;
}

/* Equally near nodes come in a ring from this one, so that thieves do not all go to the first. */
static void list_neighbours(layout *self, uint32_t index)
{
    node *own = &self->nodes[index];
    uint32_t *listed = &self->orders[(size_t)index * self->node_count];
    own->nearest = listed;
    for (enum distance distance = 0; distance < DISTANCES; distance++) {
        for (uint32_t step = 1; step < self->node_count; step++) {
            uint32_t other = (index + step) % self->node_count;
            own->shares_memory |= self->nodes[other].memory == own->memory;
            if (distance_between(own, &self->nodes[other]) == distance)
                *listed++ = other;
        }
    }
}

bool layout_make(layout *self, const hd_sched_host *host)
{
    *self = (layout){.nodes = calloc(host->worker_count, sizeof *self->nodes),
                     .node_of = calloc(host->worker_count, sizeof *self->node_of)};
    if (!self->nodes || !self->node_of)
        return false;
    for (uint32_t worker = 0; worker < host->worker_count; worker++)
        add_worker(self, host, worker);
    self->orders = calloc((size_t)self->node_count * self->node_count, sizeof *self->orders);
    if (!self->orders)
        return false;
    for (uint32_t index = 0; index < self->node_count; index++)
        list_neighbours(self, index);
    return true;
}

void layout_free(layout *self)
{
    free(self->nodes);
    free(self->node_of);
    free(self->orders);
}
