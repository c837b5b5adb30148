/* Transfers, and the links that they queue for. */
#include "memories.h"

typedef enum transfer_state {
    AWAITING_SOURCE, /* another transfer is bringing the datum to `at` */
    QUEUED,
    MOVING,
    ABANDONED /* it moves, but its bytes are stale */
} transfer_state;

/* Transfers and waiters are named by their place in an array, where 0 is none. */
typedef struct transfer {
    uint64_t urgency;
    uint32_t datum;
    uint32_t next;   /* of its datum's, or of the spare ones */
    uint32_t ticket; /* of its one valid entry in a link's queue */
    uint32_t first_waiter;
    uint8_t source, at, to;
    bool is_write_back;
    transfer_state state;
} transfer;

typedef struct waiter {
    job *job;
    uint32_t next;
} waiter;

/* One direction. */
typedef struct link_state {
    heap queue;
    bool is_busy, is_listed;
} link_state;

typedef struct traffic {
    GArray *transfers, *waiters;
    uint32_t spare_transfer, spare_waiter;
    uint32_t tickets;
    link_state *links;   /* by source, then by destination */
    uint32_t *startable; /* links that may be free and wanted */
    uint32_t startable_count;
} traffic;

static transfer *transfer_at(const world *self, uint32_t index)
{
    return &g_array_index(self->memories->traffic->transfers, transfer, index);
}

static waiter *waiter_at(const world *self, uint32_t index)
{
    return &g_array_index(self->memories->traffic->waiters, waiter, index);
}

static uint32_t link_towards(const world *self, uint32_t from, uint32_t to)
{
    return from * self->machine->memory_count + self->machine->next_hop[from][to];
}

static bool has_own_delay(const world *self, uint32_t datum)
{
    return self->graph->data[datum].delay != DAG_NO_TIME;
}

/* Links */

static void list_link(traffic *all, uint32_t index)
{
    link_state *link = &all->links[index];
    if (link->is_busy || link->is_listed || !link->queue.count)
        return;
    link->is_listed = true;
    all->startable[all->startable_count++] = index;
}

static void set_off(world *self, uint32_t index, uint64_t span)
{
    transfer *moving = transfer_at(self, index);
    moving->state = MOVING;
    self->outcome.transfers++;
    self->outcome.bytes_moved += (double)self->graph->data[moving->datum].bytes;
    schedule(self, self->now + MIN(span, END_OF_TIME), EVENT_ARRIVAL, index);
}

static void queue_up(world *self, uint32_t index)
{
    traffic *all = self->memories->traffic;
    transfer *waiting = transfer_at(self, index);
    if (has_own_delay(self, waiting->datum)) {
        set_off(self, index, self->graph->data[waiting->datum].delay);
        if (self->plan.observer)
            observe_copy(self->plan.observer, waiting->at,
                         self->machine->next_hop[waiting->at][waiting->to],
                         self->graph->data[waiting->datum].bytes, self->now, self->now);
        waiting->at = waiting->to;
        return;
    }
    uint32_t link = link_towards(self, waiting->at, waiting->to);
    waiting->state = QUEUED;
    waiting->ticket = ++all->tickets;
    heap_push(&all->links[link].queue, (heap_entry){waiting->urgency, waiting->ticket, index});
    list_link(all, link);
}

static void start_link(world *self, uint32_t index)
{
    link_state *link = &self->memories->traffic->links[index];
    while (link->queue.count && !link->is_busy) {
        heap_entry first = heap_pop(&link->queue);
        transfer *chosen = transfer_at(self, first.subject);
        if (chosen->state != QUEUED || chosen->ticket != first.rank)
            continue;
        uint32_t from = chosen->at;
        chosen->at = self->machine->next_hop[from][chosen->to];
        const channel *way = &self->machine->channels[from][chosen->at];
        uint64_t bytes = self->graph->data[chosen->datum].bytes;
        uint64_t occupancy = scale_time(bytes, way->ns_per_byte);
        link->is_busy = occupancy > 0;
        if (link->is_busy)
            schedule(self, self->now + occupancy, EVENT_LINK_FREE, index);
        set_off(self, first.subject, occupancy + way->latency);
        if (self->plan.observer)
            observe_copy(self->plan.observer, from, chosen->at, bytes, self->now,
                         self->now + occupancy);
    }
}

void start_transfers(world *self)
{
    traffic *all = self->memories->traffic;
    for (uint32_t i = 0; i < all->startable_count; i++) {
        all->links[all->startable[i]].is_listed = false;
        start_link(self, all->startable[i]);
    }
    all->startable_count = 0;
}

void link_is_free(world *self, uint32_t index)
{
    self->memories->traffic->links[index].is_busy = false;
    list_link(self->memories->traffic, index);
}

/* Beginnings */

/* The holder with the quickest route, and among equals the one with the shortest queue. */
static uint32_t best_source(const world *self, uint32_t datum, uint32_t to)
{
    uint32_t best = 0;
    heap_entry least = {NEVER, 0, 0};
    for (uint64_t left = self->memories->copies[datum].valid; left; left &= left - 1) {
        uint32_t from = (uint32_t)__builtin_ctzll(left);
        hd_sched_transfer time =
            machine_transfer(self->machine, &self->graph->data[datum], from, to);
        const link_state *link = &self->memories->traffic->links[link_towards(self, from, to)];
        heap_entry cost = {time.occupancy + time.delay, (uint32_t)link->queue.count + link->is_busy,
                           0};
        if (goes_before(&cost, &least)) {
            least = cost;
            best = from;
        }
    }
    return best;
}

/* A memory with no size keeps a copy of what passes through. Returns the last such, or `from`. */
static uint32_t last_stop(const machine *model, uint32_t from, uint32_t to)
{
    uint32_t stop = from;
    for (uint32_t at = model->next_hop[from][to]; at != to; at = model->next_hop[at][to])
        if (!model->memories[at].size)
            stop = at;
    return stop;
}

static uint32_t add_transfer(world *self, transfer added)
{
    traffic *all = self->memories->traffic;
    copies *known = &self->memories->copies[added.datum];
    uint32_t index = all->spare_transfer;
    if (index)
        all->spare_transfer = transfer_at(self, index)->next;
    else
        index = g_array_set_size(all->transfers, all->transfers->len + 1)->len - 1;
    added.next = known->first_transfer;
    *transfer_at(self, index) = added;
    known->first_transfer = index;
    known->coming |= BIT(added.to);
    pin(self, added.datum, added.source);
    pin(self, added.datum, added.to);
    return index;
}

static uint32_t transfer_to(const world *self, uint32_t datum, uint32_t memory)
{
    uint32_t index = self->memories->copies[datum].first_transfer;
    while (transfer_at(self, index)->to != memory)
        index = transfer_at(self, index)->next;
    return index;
}

static void hasten(world *self, uint32_t index, uint64_t urgency)
{
    transfer *slow = transfer_at(self, index);
    while (urgency < slow->urgency) {
        slow->urgency = urgency;
        if (slow->state == QUEUED)
            queue_up(self, index);
        if (slow->state == AWAITING_SOURCE)
            slow = transfer_at(self, index = transfer_to(self, slow->datum, slow->at));
    }
}

/* Returns the transfer that ends at `to`. */
static uint32_t send(world *self, uint32_t datum, uint32_t from, uint32_t to, uint64_t urgency)
{
    const copies *known = &self->memories->copies[datum];
    if (known->coming & BIT(to)) {
        uint32_t index = transfer_to(self, datum, to);
        hasten(self, index, urgency);
        return index;
    }
    uint8_t stop =
        (uint8_t)(has_own_delay(self, datum) ? from : last_stop(self->machine, from, to));
    bool is_there = known->valid & BIT(stop);
    if (!is_there)
        send(self, datum, from, stop, urgency);
    uint32_t index = add_transfer(
        self,
        (transfer){
            .urgency = urgency, .datum = datum, .source = stop, .at = stop, .to = (uint8_t)to});
    if (is_there)
        queue_up(self, index);
    return index;
}

void fetch(world *self, uint32_t datum, uint32_t memory, uint64_t urgency, job *waiting)
{
    traffic *all = self->memories->traffic;
    bool is_coming = self->memories->copies[datum].coming & BIT(memory);
    uint32_t index =
        send(self, datum, is_coming ? memory : best_source(self, datum, memory), memory, urgency);
    if (!waiting)
        return;
    uint32_t added = all->spare_waiter;
    if (added)
        all->spare_waiter = waiter_at(self, added)->next;
    else
        added = g_array_set_size(all->waiters, all->waiters->len + 1)->len - 1;
    *waiter_at(self, added) = (waiter){waiting, transfer_at(self, index)->first_waiter};
    transfer_at(self, index)->first_waiter = added;
}

void write_back(world *self, uint32_t datum)
{
    uint32_t holder = (uint32_t)__builtin_ctzll(self->memories->copies[datum].valid);
    transfer *leg = transfer_at(self, send(self, datum, holder, 0, NEEDED));
    while (leg->source != holder)
        leg = transfer_at(self, transfer_to(self, datum, leg->source));
    leg->is_write_back = true;
}

/* Ends */

static void recycle(world *self, uint32_t index)
{
    traffic *all = self->memories->traffic;
    *transfer_at(self, index) = (transfer){.next = all->spare_transfer, .state = ABANDONED};
    all->spare_transfer = index;
}

/* It has left its datum's list. */
static void let_go(world *self, const transfer *over)
{
    traffic *all = self->memories->traffic;
    self->memories->copies[over->datum].coming &= ~BIT(over->to);
    unpin(self, over->datum, over->source, over->is_write_back);
    unpin(self, over->datum, over->to, false);
    for (uint32_t index = over->first_waiter, next; index; index = next) {
        waiter *one = waiter_at(self, index);
        next = one->next;
        one->next = all->spare_waiter;
        all->spare_waiter = index;
        job_has_operand(self, one->job);
    }
}

/* A job can be waiting only if the graph leaves its order with the writer open. It goes on. */
void cancel_transfers(world *self, uint32_t datum)
{
    copies *known = &self->memories->copies[datum];
    for (uint32_t index; (index = known->first_transfer);) {
        transfer *stale = transfer_at(self, index);
        known->first_transfer = stale->next;
        let_go(self, stale);
        if (stale->state == MOVING)
            stale->state = ABANDONED;
        else
            recycle(self, index);
    }
}

void transfer_arrives(world *self, uint32_t index)
{
    const transfer *arrived = transfer_at(self, index);
    if (arrived->state == ABANDONED) {
        recycle(self, index);
        return;
    }
    if (arrived->at != arrived->to) {
        queue_up(self, index);
        return;
    }
    copies *known = &self->memories->copies[arrived->datum];
    known->valid |= BIT(arrived->to);
    for (uint32_t *place = &known->first_transfer; *place;) {
        transfer *other = transfer_at(self, *place);
        if (other->state == AWAITING_SOURCE && other->at == arrived->to)
            queue_up(self, *place);
        if (other == arrived)
            *place = other->next;
        else
            place = &other->next;
    }
    let_go(self, arrived);
    recycle(self, index);
}

void traffic_open(world *self)
{
    size_t links = (size_t)self->machine->memory_count * self->machine->memory_count;
    traffic *all = self->memories->traffic = g_new0(traffic, 1);
    all->transfers = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(transfer)), 1);
    all->waiters = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(waiter)), 1);
    all->links = g_new0(link_state, links);
    all->startable = g_new(uint32_t, links);
}

void traffic_close(world *self)
{
    traffic *all = self->memories->traffic;
    for (uint32_t i = 0; i < self->machine->memory_count * self->machine->memory_count; i++)
        g_free(all->links[i].queue.entries);
    g_array_unref(all->transfers);
    g_array_unref(all->waiters);
    g_free(all->links);
    g_free(all->startable);
    g_free(all);
}
