#include "hazards.h"

typedef struct past {
    uint32_t writer;
    uint32_t readers, members; /* chains in `links`; a task that reduces counts as a reader */
    uint32_t group;            /* the number of the open commute group */
    uint32_t depth;            /* of the family whose history this is */
} past;

typedef struct saved_past {
    uint32_t datum;
    past outer;
} saved_past;

struct hazards {
    builder *target;
    past *data;
    LIST(link_item) links;
    LIST(saved_past) saved;
    LIST(size_t) families; /* where each starts in `saved` */
    uint32_t group_count;
    keyed_list turns; /* when a member began; its group and its end, in 32 bits each */
};

static past no_past(uint32_t depth)
{
    return (past){DAG_NONE, DAG_NONE, DAG_NONE, 0, depth};
}

hazards *hazards_new(builder *target)
{
    hazards *self = g_new0(hazards, 1);
    self->target = target;
    self->data = g_new(past, target->cut.data.count + 1);
    for (size_t i = 0; i < target->cut.data.count; i++)
        self->data[i] = no_past(0);
    return self;
}

void hazards_free(hazards *self)
{
    g_free(self->data);
    g_free(self->links.at);
    g_free(self->saved.at);
    g_free(self->families.at);
    g_free(self->turns.at);
    g_free(self);
}

static past *past_of(hazards *self, uint32_t datum)
{
    past *found = &self->data[datum];
    if (found->depth != self->families.count) {
        list_add(&self->saved, (saved_past){datum, *found});
        *found = no_past((uint32_t)self->families.count);
    }
    return found;
}

static void add_link(hazards *self, uint32_t *chain, uint32_t task)
{
    list_add(&self->links, (link_item){task, *chain});
    *chain = (uint32_t)self->links.count - 1;
}

static void find_chain(const hazards *self, uint32_t chain, index_list *found)
{
    for (; chain != DAG_NONE; chain = self->links.at[chain].previous)
        list_add(found, self->links.at[chain].value);
}

/* Has one join stand for a chain and the writer, so that many need not follow many. */
static void fold_into_writer(hazards *self, past *datum, uint32_t *chain)
{
    if (*chain == DAG_NONE)
        return;
    if (datum->writer != DAG_NONE)
        builder_follow(self->target, datum->writer);
    for (; *chain != DAG_NONE; *chain = self->links.at[*chain].previous)
        builder_follow(self->target, self->links.at[*chain].value);
    datum->writer = builder_add_join(self->target, JOIN_COMMUTE, 0);
}

void hazards_find(hazards *self, size_t first_access, index_list *found)
{
    for (size_t i = first_access; i < self->target->accesses.count; i++) {
        dag_use access = self->target->accesses.at[i];
        past *datum = past_of(self, access.datum);
        if (access.mode & ACCESS_ROUGH || access.mode == ACCESS_REDUCE)
            continue;
        if (access.mode & HD_WRITE) {
            find_chain(self, datum->readers, found);
            find_chain(self, datum->members, found);
        } else {
            fold_into_writer(self, datum,
                             access.mode == ACCESS_COMMUTE ? &datum->readers : &datum->members);
        }
        if (datum->writer != DAG_NONE)
            list_add(found, datum->writer);
    }
}

void hazards_note(hazards *self, size_t first_access, uint32_t end, uint64_t begin)
{
    for (size_t i = first_access; i < self->target->accesses.count; i++) {
        dag_use access = self->target->accesses.at[i];
        past *datum = &self->data[access.datum];
        if (access.mode & ACCESS_ROUGH)
            continue;
        if (access.mode & HD_WRITE) {
            *datum = no_past(datum->depth);
            datum->writer = end;
        } else if (access.mode == ACCESS_COMMUTE) {
            if (datum->members == DAG_NONE)
                datum->group = ++self->group_count;
            add_link(self, &datum->members, end);
            if (begin != DAG_NO_TIME)
                list_add(&self->turns, (keyed){begin, (uint64_t)datum->group << 32 | end});
        } else {
            add_link(self, &datum->readers, end);
        }
    }
}

void hazards_enter(hazards *self)
{
    list_add(&self->families, self->saved.count);
}

void hazards_leave(hazards *self, uint32_t parent)
{
    const dag_task *task = &self->target->tasks.at[parent];
    for (uint32_t i = task->first_use; i < task[1].first_use; i++) {
        dag_use *use = &self->target->uses.at[i];
        if (self->data[use->datum].depth == self->families.count)
            use->mode = 0;
    }
    size_t first = self->families.at[--self->families.count];
    while (self->saved.count > first) {
        const saved_past *one = &self->saved.at[--self->saved.count];
        self->data[one->datum] = one->outer;
    }
}

void hazards_chain_groups(hazards *self, edge_list *edges)
{
    const node *nodes = self->target->nodes.at;
    sort_keyed(self->turns.at, self->turns.count);
    uint32_t *latest = g_new0(uint32_t, (size_t)self->group_count + 1); /* plus one */
    for (size_t i = 0; i < self->turns.count; i++) {
        const keyed *turn = &self->turns.at[i];
        uint32_t end = (uint32_t)turn->value, head = nodes[end].head;
        uint32_t *before = &latest[turn->value >> 32];
        /* A parent that commutes has a join for its start, which its children follow. */
        if (*before)
            list_add(edges, (edge){*before - 1, head == end ? head : nodes[head].start});
        *before = end + 1;
    }
    g_free(latest);
}
