/* Copies, room and eviction. */
#include "memories.h"

#define PROGRAM_MEMORY 0

static uint64_t bytes_of(const world *self, uint32_t datum)
{
    return self->graph->data[datum].bytes;
}

static const dag_use *first_use(const world *self, uint32_t index)
{
    return self->graph->uses + self->graph->tasks[index].first_use;
}

#define FOR_EACH_USE(use, self, index)                                                       \
    for (const dag_use *(use) = first_use(self, index), *end = first_use(self, (index) + 1); \
         (use) < end; (use)++)

static bool can_fill(const world *self, uint32_t memory)
{
    return self->memories->can_fill & BIT(memory);
}

static bool is_resident(const world *self, uint32_t datum, uint32_t memory)
{
    return self->memories->copies[datum].resident & BIT(memory);
}

/* Least recently used */

static void unlist(tenancy *all, uint32_t datum)
{
    all[all[datum].older].newer = all[datum].newer;
    all[all[datum].newer].older = all[datum].older;
}

static void list_after(tenancy *all, uint32_t older, uint32_t datum)
{
    all[datum].older = older;
    all[datum].newer = all[older].newer;
    all[all[older].newer].older = datum;
    all[older].newer = datum;
}

static void vacate(world *self, uint32_t datum, uint32_t memory)
{
    copies *known = &self->memories->copies[datum];
    known->valid &= ~BIT(memory);
    known->resident &= ~BIT(memory);
    self->memories->rooms[memory].free += bytes_of(self, datum);
    self->memories->to_serve |= BIT(memory);
}

/* It is pinned, and there is room. */
static void move_in(world *self, uint32_t datum, uint32_t memory)
{
    if (!can_fill(self, memory) || is_resident(self, datum, memory))
        return;
    self->memories->copies[datum].resident |= BIT(memory);
    self->memories->rooms[memory].free -= bytes_of(self, datum);
}

void pin(world *self, uint32_t datum, uint32_t memory)
{
    tenancy *all = self->memories->rooms[memory].tenancies;
    if (all && !all[datum].pins++ && is_resident(self, datum, memory))
        unlist(all, datum);
}

void unpin(world *self, uint32_t datum, uint32_t memory, bool was_written_back)
{
    room *space = &self->memories->rooms[memory];
    tenancy *all = space->tenancies;
    if (!all)
        return;
    self->memories->to_serve |= BIT(memory);
    if (was_written_back)
        space->leaving -= bytes_of(self, datum);
    if (--all[datum].pins)
        return;
    uint32_t ring = self->graph->datum_count;
    if (self->memories->copies[datum].valid & BIT(memory))
        list_after(all, was_written_back ? ring : all[ring].older, datum);
    else
        vacate(self, datum, memory);
}

/* True once that much is free. Otherwise write-backs or running tasks must end first. */
static bool make_room(world *self, uint32_t memory, uint64_t bytes)
{
    room *space = &self->memories->rooms[memory];
    uint32_t ring = self->graph->datum_count;
    while (space->free + space->leaving < bytes && space->tenancies[ring].newer != ring) {
        uint32_t oldest = space->tenancies[ring].newer;
        if (self->memories->copies[oldest].valid == BIT(memory)) {
            space->leaving += bytes_of(self, oldest);
            write_back(self, oldest);
        } else {
            unlist(space->tenancies, oldest);
            vacate(self, oldest, memory);
            self->outcome.evictions++;
        }
    }
    return space->free >= bytes;
}

/* Jobs */

static void fetch_operands(world *self, job *work)
{
    FOR_EACH_USE(use, self, work->task)
    {
        move_in(self, use->datum, work->memory);
        if (use->mode == HD_WRITE || self->memories->copies[use->datum].valid & BIT(work->memory))
            continue;
        work->missing++;
        fetch(self, use->datum, work->memory, NEEDED, work);
    }
    job_has_operand(self, work);
}

/* Jobs get all their room at once and in turn, so none can wait for another in a circle. */
static void serve(world *self, uint32_t memory)
{
    job_queue *line = &self->memories->rooms[memory].line;
    for (job *work; (work = line->first);) {
        uint64_t wanted = 0;
        FOR_EACH_USE(use, self, work->task)
        {
            if (!work->has_pinned)
                pin(self, use->datum, memory);
            if (!is_resident(self, use->datum, memory))
                wanted += bytes_of(self, use->datum);
        }
        work->has_pinned = true;
        if (!make_room(self, memory, wanted))
            return;
        line->first = work->next_in_line;
        fetch_operands(self, work);
    }
}

void memories_admit(world *self, job *work)
{
    if (!can_fill(self, work->memory)) {
        fetch_operands(self, work);
        return;
    }
    job_queue *line = &self->memories->rooms[work->memory].line;
    *(line->first ? &line->last->next_in_line : &line->first) = work;
    line->last = work;
    serve(self, work->memory);
}

static void overwrite(world *self, uint32_t datum, uint32_t memory)
{
    copies *known = &self->memories->copies[datum];
    if (known->first_transfer)
        cancel_transfers(self, datum);
    known->valid = BIT(memory);
    for (uint64_t stale = known->resident & ~BIT(memory); stale; stale &= stale - 1) {
        uint32_t other = (uint32_t)__builtin_ctzll(stale);
        tenancy *all = self->memories->rooms[other].tenancies;
        if (all[datum].pins)
            continue;
        unlist(all, datum);
        vacate(self, datum, other);
    }
}

void memories_release(world *self, const job *work)
{
    FOR_EACH_USE(use, self, work->task)
    {
        if (use->mode != HD_READ)
            overwrite(self, use->datum, work->memory);
        unpin(self, use->datum, work->memory, false);
    }
}

void memories_pass_join(world *self, uint32_t index)
{
    FOR_EACH_USE(use, self, index)
    {
        if (use->mode != HD_READ)
            overwrite(self, use->datum, PROGRAM_MEMORY);
    }
}

static bool has_room_to_spare(const world *self, uint32_t datum, uint32_t memory)
{
    const room *space = &self->memories->rooms[memory];
    return !can_fill(self, memory) || is_resident(self, datum, memory) ||
           (!space->line.first && space->free >= bytes_of(self, datum));
}

void memories_prefetch(world *self, uint32_t index, uint32_t memory, uint64_t needed_at)
{
    /* In a large graph each of these is a cache miss, so let them overlap. */
    __builtin_prefetch(&self->problem->last_writers[self->graph->tasks[index].first_use]);
    FOR_EACH_USE(use, self, index)
    {
        __builtin_prefetch(&self->memories->copies[use->datum]);
    }
    FOR_EACH_USE(use, self, index)
    {
        if (use->mode == HD_WRITE || self->memories->copies[use->datum].valid & BIT(memory))
            continue;
        uint32_t writer = self->problem->last_writers[use - self->graph->uses];
        if ((writer != DAG_NONE && self->tasks[writer].state != TASK_FINISHED) ||
            !has_room_to_spare(self, use->datum, memory))
            continue;
        fetch(self, use->datum, memory, MIN(needed_at, NEVER - 1) + 1, NULL);
        move_in(self, use->datum, memory);
    }
}

void memories_move(world *self)
{
    memories *all = self->memories;
    while (all->to_serve) {
        uint32_t memory = (uint32_t)__builtin_ctzll(all->to_serve);
        serve(self, memory);
        all->to_serve &= ~BIT(memory);
    }
    start_transfers(self);
}

void memories_open(world *self)
{
    uint32_t count = self->graph->datum_count;
    memories *all = self->memories = g_new0(memories, 1);
    all->copies = large_array(count, sizeof(copies));
    for (uint32_t i = 0; i < count; i++)
        all->copies[i] = (copies){.valid = BIT(PROGRAM_MEMORY)};
    for (uint32_t i = 0; i < self->machine->memory_count; i++) {
        uint64_t size = self->machine->memories[i].size;
        if (!size || size >= self->problem->total_bytes)
            continue;
        all->can_fill |= BIT(i);
        all->rooms[i] = (room){.free = size, .tenancies = g_new0(tenancy, (size_t)count + 1)};
        all->rooms[i].tenancies[count] = (tenancy){count, count, 0};
    }
    traffic_open(self);
}

void memories_close(world *self)
{
    traffic_close(self);
    for (uint32_t i = 0; i < self->machine->memory_count; i++)
        g_free(self->memories->rooms[i].tenancies);
    g_free(self->memories->copies);
    g_free(self->memories);
}
