/* Walks the tasks of a real run in serial order: each parent, and then its children. Where a plain
 * edge cannot say what the runtime did, the recorded times decide, so that the run stays a valid
 * schedule of the dag. docs/records.md lists the approximations. */
#include "hazards.h"

#include <inttypes.h>

/* How far one processor's clock may lag behind another's, and a device's behind the host's. */
#define PROCESSOR_SKEW_NS 2000
#define DEVICE_SKEW_NS 1000000

/* The children of one task, or the program's tasks. */
typedef struct family {
    uint32_t parent, head; /* its entry and its task, or DAG_NONE */
    uint32_t next_child;
    size_t first_access, first_end;
    size_t next_wait, end_of_waits; /* in `waits` */
    uint32_t gate;                  /* stands for the last wait, or is DAG_NONE */
    uint32_t epoch;
} family;

typedef struct flattener {
    builder *target;
    const journal *journal;
    hazards *hazards;
    uint32_t *first_child, *next_sibling; /* by entry; one more first child is the program's */
    size_t tasks_left;
    LIST(family) families;
    index_list ends;  /* of the children of the open families */
    index_list found; /* what the next task must follow */
    uint32_t last_epoch;

    /* When each wait ended, by family. The values are chains of what had finished by then. */
    keyed_list waits;
    keyed_list waiters; /* their entries, likewise */
    LIST(link_item) finished;
} flattener;

static void link_families(flattener *self)
{
    const entry *entries = self->journal->entries.at;
    size_t program = self->journal->entries.count;
    self->first_child = g_new(uint32_t, program + 1);
    self->next_sibling = g_new(uint32_t, program + 1);
    for (size_t i = 0; i <= program; i++)
        self->first_child[i] = DAG_NONE;
    index_list tasks = journal_tasks_by_id(self->journal);
    self->tasks_left = tasks.count;
    for (size_t i = tasks.count; i-- > 0;) {
        uint32_t task = tasks.at[i], parent = entries[task].parent;
        /* A cut may have taken the parent. */
        bool has_parent = parent != DAG_NONE && entries[parent].kernel != DAG_NONE;
        uint32_t *first = &self->first_child[has_parent ? parent : program];
        self->next_sibling[task] = *first;
        *first = task;
    }
    g_free(tasks.at);
}

/* A parent's wait shows as a pause in its run. */
static void gather_waits(flattener *self)
{
    const journal *source = self->journal;
    keyed_list *waiters = &self->waiters;
    for (uint32_t l = 0; l < source->run->worker_count; l++) {
        const GArray *slices = source->run->lanes[l].slices;
        for (guint i = 0; i < slices->len; i++) {
            const slice *one = &g_array_index(slices, slice, i);
            if (one->kind != SLICE_RUN || self->first_child[one->subject] == DAG_NONE)
                continue;
            const entry *parent = &source->entries.at[one->subject];
            if (parent->blocks == 1 && one->begin > parent->begin)
                list_add(waiters, (keyed){one->begin, one->subject});
        }
    }
    sort_keyed(waiters->at, waiters->count);
    for (size_t i = 0; i < waiters->count; i++)
        waiters->at[i] = (keyed){waiters->at[i].value, waiters->at[i].key};
    sort_keyed(waiters->at, waiters->count);
    for (size_t i = 0; i < source->wait_ends.count; i++)
        list_add(waiters, (keyed){DAG_NONE, source->wait_ends.at[i].key});
    for (size_t i = 0; i < waiters->count; i++)
        list_add(&self->waits, (keyed){waiters->at[i].value, DAG_NONE});
}

static void open_family(flattener *self, uint32_t parent, uint32_t head, size_t first_access)
{
    const keyed_list *waiters = &self->waiters;
    size_t owner = parent == DAG_NONE ? self->journal->entries.count : parent;
    list_add(
        &self->families,
        (family){.parent = parent,
                 .head = head,
                 .next_child = self->first_child[owner],
                 .first_access = first_access,
                 .first_end = self->ends.count,
                 .next_wait = search_keyed(waiters->at, waiters->count, parent),
                 .end_of_waits = search_keyed(waiters->at, waiters->count, parent + UINT64_C(1)),
                 .gate = DAG_NONE,
                 .epoch = ++self->last_epoch});
}

static family *open_one(const flattener *self)
{
    return &self->families.at[self->families.count - 1];
}

/* What stands for the start of a task or its family, or DAG_NONE if that follows nothing. */
static uint32_t start_of(builder *target, uint32_t task)
{
    uint32_t head = target->nodes.at[task].head;
    uint32_t first = target->tasks.at[head].first_predecessor;
    uint32_t end = target->tasks.at[head + 1].first_predecessor;
    if (end - first < 2)
        return first == end ? DAG_NONE : target->predecessors.at[first];
    if (target->nodes.at[head].start == DAG_NONE) {
        for (uint32_t i = first; i < end; i++)
            builder_follow(target, target->predecessors.at[i]);
        uint32_t start = builder_add_join(target, JOIN_START, target->histories.at[head].submitted);
        target->nodes.at[head].start = start;
    }
    return target->nodes.at[head].start;
}

static bool may_follow(const flattener *self, const entry *task, uint32_t earlier)
{
    const node *facts = &self->target->nodes.at[earlier];
    bool is_on_host = task->ran_on < self->journal->run->worker_count;
    /* No task on a device releases early, so there it is always the clocks that disagree. */
    return facts->finish <= task->begin || facts->is_timed_by_device ||
           facts->finish - task->begin <= (is_on_host ? PROCESSOR_SKEW_NS : DEVICE_SKEW_NS);
}

/* A task that began before its predecessor ended was let go early, and follows only its start. */
static uint32_t relaxed(flattener *self, const entry *task, uint32_t earlier)
{
    if (earlier == DAG_NONE || may_follow(self, task, earlier))
        return earlier;
    uint32_t start = start_of(self->target, earlier);
    return start != DAG_NONE && may_follow(self, task, start) ? start : DAG_NONE;
}

/* Makes the gate of the waits that ended before a task was submitted. */
static void pass_waits(flattener *self, family *home, uint64_t submitted)
{
    builder *target = self->target;
    index_list *done = &self->found;
    done->count = 0;
    uint64_t time = 0;
    for (; home->next_wait < home->end_of_waits && self->waits.at[home->next_wait].key <= submitted;
         home->next_wait++) {
        time = self->waits.at[home->next_wait].key;
        for (uint64_t link = self->waits.at[home->next_wait].value; link != DAG_NONE;
             link = self->finished.at[link].previous)
            list_add(done, self->finished.at[link].value);
    }
    if (!done->count)
        return;
    bool follows_last_gate = home->gate == DAG_NONE;
    for (size_t i = 0; i < done->count; i++) {
        const node *end = &target->nodes.at[done->at[i]];
        const dag_task *head = &target->tasks.at[end->head];
        follows_last_gate |= end->epoch == home->epoch;
        for (uint32_t p = head->first_predecessor; p < head[1].first_predecessor; p++)
            target->nodes.at[target->predecessors.at[p]].is_implied = true;
    }
    for (size_t i = 0; i < done->count; i++)
        if (!target->nodes.at[done->at[i]].is_implied)
            builder_follow(target, done->at[i]);
    if (!follows_last_gate)
        builder_follow(target, home->gate);
    home->gate = builder_add_join(target, JOIN_WAIT, time);
    home->epoch = target->nodes.at[home->gate].epoch = ++self->last_epoch;
}

/* A child follows whichever end of its parent's run was nearer to its submission. */
static uint32_t gate_for(flattener *self, const family *home, const entry *child)
{
    if (home->gate != DAG_NONE || home->parent == DAG_NONE)
        return home->gate;
    const entry *parent = &self->journal->entries.at[home->parent];
    uint64_t submitted = child->history.submitted;
    bool is_late = parent->end <= submitted + parent->duration / 2 &&
                   parent->end <= (entry_ran(child) ? child->begin : submitted);
    return is_late ? home->head : start_of(self->target, home->head);
}

static bool has_access(const builder *target, size_t first_access, uint32_t modes)
{
    for (size_t i = first_access; i < target->accesses.count; i++)
        if (target->accesses.at[i].mode & modes)
            return true;
    return false;
}

/* The runtime may mistake one finished writer for another, where the regions do not. */
static bool find_recorded(flattener *self, const entry *task, size_t first_access, GError **error)
{
    const journal *source = self->journal;
    bool knows_writers = !source->run->is_cut_off && task->use_count > 0 &&
                         !has_access(self->target, first_access, ACCESS_ROUGH);
    for (uint32_t link = task->last_edge; link != DAG_NONE;
         link = source->edges.at[link].previous) {
        uint32_t index = source->edges.at[link].predecessor;
        uint32_t earlier = self->target->task_of_entry[index];
        if (earlier == DAG_NONE && source->entries.at[index].kernel != DAG_NONE &&
            !source->run->is_cut_off)
            return refuse(error,
                          "task %" PRIu64 " follows task %" PRIu64 ", which is no earlier in the "
                          "serial order, as in a cycle",
                          task->id, source->entries.at[index].id);
        if (earlier != DAG_NONE &&
            !(knows_writers && source->edges.at[link].is_read_after_write &&
              self->target->nodes.at[earlier].finish <= task->history.submitted))
            list_add(&self->found, earlier);
    }
    return true;
}

static void follow_found(flattener *self, const family *home, const entry *task)
{
    index_list *found = &self->found;
    bool follows_gate = false;
    for (size_t i = 0; i < found->count; i++) {
        found->at[i] = relaxed(self, task, found->at[i]);
        follows_gate |=
            found->at[i] != DAG_NONE && self->target->nodes.at[found->at[i]].epoch == home->epoch;
    }
    if (!follows_gate)
        list_add(found, relaxed(self, task, gate_for(self, home, task)));
    for (size_t i = 0; i < found->count; i++) {
        if (found->at[i] == DAG_NONE)
            continue;
        builder_follow(self->target, found->at[i]);
        self->target->nodes.at[found->at[i]].has_heir = true;
    }
}

static void end_task(flattener *self, uint32_t index, uint32_t end, size_t first_access)
{
    builder *target = self->target;
    const family *home = open_one(self);
    target->task_of_entry[index] = end;
    target->nodes.at[end].epoch = home->epoch;
    hazards_note(self->hazards, first_access, end, self->journal->entries.at[index].begin);
    target->accesses.count = first_access;
    if (home->parent != DAG_NONE)
        list_add(&self->ends, end);

    size_t waits_left = home->end_of_waits - home->next_wait;
    if (!waits_left)
        return;
    keyed *waits = &self->waits.at[home->next_wait];
    size_t wait = search_keyed(waits, waits_left, target->nodes.at[end].finish);
    if (wait < waits_left) {
        list_add(&self->finished, (link_item){end, (uint32_t)waits[wait].value});
        waits[wait].value = self->finished.count - 1;
    }
}

static bool add_task(flattener *self, uint32_t index, GError **error)
{
    builder *target = self->target;
    const entry *task = &self->journal->entries.at[index];
    family *home = open_one(self);
    if (task->parent != home->parent && !self->journal->run->is_cut_off)
        return refuse(error, "task %" PRIu64 " has the missing parent %" PRIu64, task->id,
                      self->journal->entries.at[task->parent].id);
    pass_waits(self, home, task->history.submitted);
    size_t first_access = builder_push_accesses(target, task);
    self->found.count = 0;
    hazards_find(self->hazards, first_access, &self->found);
    if (!find_recorded(self, task, first_access, error))
        return false;
    follow_found(self, home, task);

    bool is_parent = self->first_child[index] != DAG_NONE;
    uint32_t start = DAG_NONE;
    if (is_parent && has_access(target, first_access, ACCESS_COMMUTE)) {
        start = builder_add_join(target, JOIN_START, task->history.submitted);
        builder_follow(target, start);
    }
    uint32_t added = builder_add_task(target, index, first_access);
    target->nodes.at[added].start = start;
    if (is_parent) {
        hazards_enter(self->hazards);
        open_family(self, index, added, first_access);
    } else {
        end_task(self, index, added, first_access);
    }
    return true;
}

static void close_family(flattener *self)
{
    builder *target = self->target;
    family closed = self->families.at[--self->families.count];
    if (closed.parent == DAG_NONE)
        return;
    hazards_leave(self->hazards, closed.head);
    builder_follow(target, closed.head);
    for (size_t i = closed.first_end; i < self->ends.count; i++)
        if (!target->nodes.at[self->ends.at[i]].has_heir)
            builder_follow(target, self->ends.at[i]);
    self->ends.count = closed.first_end;
    uint32_t end =
        builder_add_join(target, JOIN_CHILDREN, target->histories.at[closed.head].submitted);
    target->nodes.at[end].head = closed.head;
    end_task(self, closed.parent, end, closed.first_access);
}

static bool walk(flattener *self, GError **error)
{
    open_family(self, DAG_NONE, DAG_NONE, 0);
    while (self->families.count) {
        family *home = open_one(self);
        uint32_t child = home->next_child;
        if (child == DAG_NONE) {
            close_family(self);
            continue;
        }
        home->next_child = self->next_sibling[child];
        self->tasks_left--;
        if (!add_task(self, child, error))
            return false;
        if (self->target->predecessors.count + self->target->nodes.count > MOST_ITEMS)
            return refuse(error, "the record implies more than %u tasks and edges", MOST_ITEMS);
    }
    for (size_t i = 0; self->tasks_left && i < self->journal->entries.count; i++) {
        const entry *task = &self->journal->entries.at[i];
        if (task->kernel != DAG_NONE && self->target->task_of_entry[i] == DAG_NONE)
            return refuse(error, "the ancestors of task %" PRIu64 " form a cycle", task->id);
    }
    return true;
}

bool flatten(builder *self, edge_list *late_edges, GError **error)
{
    flattener work = {.target = self, .journal = self->journal, .hazards = hazards_new(self)};
    link_families(&work);
    gather_waits(&work);
    bool is_flat = walk(&work, error);
    if (is_flat)
        hazards_chain_groups(work.hazards, late_edges);
    hazards_free(work.hazards);
    g_free(work.first_child);
    g_free(work.next_sibling);
    g_free(work.families.at);
    g_free(work.ends.at);
    g_free(work.found.at);
    g_free(work.waits.at);
    g_free(work.waiters.at);
    g_free(work.finished.at);
    return is_flat;
}
