#include "walk.h"

typedef struct axis {
    size_t extent;
    size_t strides[MOST_WALKED];
} axis;

typedef struct route {
    const walk *plan;
    axis loops[HD_MAX_RANK]; /* innermost first; a task is submitted for each index */
    size_t loop_count;
    axis levels[LEVELS]; /* those that are not free have an extent of 1 */
    size_t offsets[MOST_WALKED];
    bool is_revisited[MOST_WALKED];
} route;

hd_region first_element(const hd_tensor *tensor)
{
    return hd_range(tensor->buffer, tensor->offset, hd_type_size(tensor->type));
}

static void remove_loop(route *self, size_t index)
{
    self->loop_count--;
    memmove(&self->loops[index], &self->loops[index + 1],
            (self->loop_count - index) * sizeof(axis));
}

/* In the order in which the result lies. */
static void list_loops(route *self)
{
    const walk *plan = self->plan;
    size_t last = plan->count - 1;
    for (uint32_t index = 0; index < plan->tensors[last].tensor.rank; index++) {
        axis one = {.extent = plan->tensors[last].tensor.shape[index]};
        if (!(plan->axes >> index & 1) || one.extent == 1)
            continue;
        for (size_t i = 0; i < plan->count; i++) {
            const hd_tensor *tensor = &plan->tensors[i].tensor;
            bool stays = tensor->shape[index] == 1 || tensor_is_empty(tensor);
            one.strides[i] = stays ? 0 : tensor->strides[index];
        }
        size_t at = self->loop_count++;
        for (; at && self->loops[at - 1].strides[last] > one.strides[last]; at--)
            self->loops[at] = self->loops[at - 1];
        self->loops[at] = one;
    }
}

static void join_loops(route *self)
{
    for (size_t at = self->loop_count; at > 1; at--) {
        axis *inner = &self->loops[at - 2];
        bool even = true;
        for (size_t i = 0; i < self->plan->count; i++)
            even &= inner[1].strides[i] == inner->strides[i] * inner->extent;
        if (even) {
            inner->extent *= inner[1].extent;
            remove_loop(self, at - 1);
        }
    }
}

/* False if the levels make no box of this tensor. */
static bool region_of(const route *self, size_t index, hd_region *region)
{
    const walked *one = &self->plan->tensors[index];
    *region = one->inner;
    region->offset += self->offsets[index];
    for (size_t level = 0; level < LEVELS; level++) {
        size_t extent = self->levels[level].extent;
        size_t stride = self->levels[level].strides[index];
        if (extent == 1 || (!stride && one->broadcasts))
            continue;
        if (level == COLUMNS && region->rows && stride != region->width)
            return false;
        if (level == COLUMNS)
            region->width *= extent;
        else if (level == ROWS)
            *region = hd_box(region->buffer, region->offset, region->width, extent, stride);
        else
            *region = hd_box3(region->buffer, region->offset, region->width, region->rows,
                              region->pitch, extent, stride);
    }
    return region_is_box(region);
}

/* Gives a level the innermost loop that it can take. */
static void fill_level(route *self, size_t level)
{
    for (size_t at = 0; at < self->loop_count; at++) {
        self->levels[level] = self->loops[at];
        bool fits = true;
        hd_region region;
        for (size_t i = 0; i < self->plan->count; i++)
            fits &= region_of(self, i, &region);
        if (fits) {
            remove_loop(self, at);
            return;
        }
    }
    self->levels[level] = (axis){.extent = 1};
}

static void advance(route *self, const axis *along, size_t steps)
{
    for (size_t i = 0; i < self->plan->count; i++) {
        self->offsets[i] += steps * along->strides[i];
        self->is_revisited[i] |= !along->strides[i];
    }
}

static hd_status submit_boxes(job *task, route self)
{
    for (size_t i = 0; i < self.plan->count; i++) {
        const walked *one = &self.plan->tensors[i];
        task->uses[one->operand].mode =
            one->mode == HD_WRITE && self.is_revisited[i] ? HD_READWRITE : one->mode;
        region_of(&self, i, &task->uses[one->operand].region);
    }
    axis *outer = &self.levels[LEVELS - 1];
    while (outer > self.levels && outer->extent == 1)
        outer--;
    if (outer->extent == 1 || !job_is_large(task))
        return self.plan->submit(task);
    size_t extent = outer->extent;
    outer->extent /= 2;
    hd_status status = submit_boxes(task, self);
    advance(&self, outer, outer->extent);
    outer->extent = extent - outer->extent;
    return status == HD_OK ? submit_boxes(task, self) : status;
}

static hd_status submit_loops(job *task, route self)
{
    if (!self.loop_count)
        return submit_boxes(task, self);
    const axis *outer = &self.loops[--self.loop_count];
    hd_status status = HD_OK;
    for (size_t step = 0; step < outer->extent && status == HD_OK; step++) {
        status = submit_loops(task, self);
        advance(&self, outer, 1);
    }
    return status;
}

static route route_of(const walk *plan)
{
    route self = {plan, .levels = {{.extent = 1}, {.extent = 1}, {.extent = 1}}};
    list_loops(&self);
    join_loops(&self);
    for (size_t level = 0; level < LEVELS; level++)
        if (plan->levels >> level & 1)
            fill_level(&self, level);
    return self;
}

hd_status walk_run(job *self, const walk *plan)
{
    if (tensor_is_empty(&plan->tensors[plan->count - 1].tensor))
        return HD_OK;
    return submit_loops(self, route_of(plan));
}

hd_status hd_tensor_region(hd_tensor tensor, hd_region *region)
{
    const char *flaw = region ? tensor_flaw(&tensor) : "the place for it is NULL";
    if (flaw)
        return hd_set_error(HD_INVALID, "a tensor has no region: %s", flaw);
    if (tensor_as_box(tensor, region))
        return HD_OK;
    *region = hd_range(tensor.buffer, 0, 0);
    if (tensor_is_empty(&tensor))
        return HD_OK;
    if (tensor.rank)
        tensor.shape[tensor.rank - 1] = tensor_steps(&tensor, tensor.rank - 1);
    walk plan = {{{.tensor = tensor, .broadcasts = true, .inner = first_element(&tensor)}},
                 1,
                 ANY,
                 ANY,
                 NULL};
    route found = route_of(&plan);
    if (found.loop_count || !region_of(&found, 0, region))
        return hd_set_error(HD_INVALID, "a tensor has no region: its elements are not one box");
    return HD_OK;
}
