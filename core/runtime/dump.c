#include "dump.h"

#include "acquire.h"
#include "device/driver.h"
#include "dot.h"
#include "error.h"
#include "event.h"
#include "file.h"
#include "ranks/ranks.h"

#include <errno.h>
#include <inttypes.h>

#define BRIEF_ENTRIES 24
#define LISTED_WAITS 4
/* No task has this id. */
#define PROGRAM 0

/* Later ones say more about a stall, and replace earlier ones. */
typedef enum condition {
    WAITING,
    READY,
    AWAITS_GROUP,
    AWAITS_ROOM,
    AWAITS_CHILDREN,
    OPEN_EVENT,
    DEFERRED,
    EXCHANGING,
    SUSPENDED,
    BLOCKED,
    HELD,
    QUEUED,
    FIRST_ON_QUEUE,
    RUNNING
} condition;

static const char *const condition_words[] = {
    [WAITING] = "is waiting",
    [READY] = "is ready",
    [AWAITS_GROUP] = "is waiting its turn at a commute region",
    [AWAITS_ROOM] = "is waiting for room on a device, which an acquire holds",
    [AWAITS_CHILDREN] = "has started, and is waiting for its children",
    [OPEN_EVENT] = "has not been signalled",
    [DEFERRED] = "has deferred its completion",
    [SUSPENDED] = "is suspended",
    [BLOCKED] = "is blocked in a wait",
    [HELD] = "has not been released",
    [QUEUED] = "is on a device's queue",
    [FIRST_ON_QUEUE] = "is first on a queue of",
    [RUNNING] = "is running",
};

typedef struct entry {
    hash_link by_id;
    uint64_t id;
    char *name, *backtrace;
    char *exchange; /* in place of the words for its condition */
    condition condition;
    const worker *worker;
    ARRAY(uint64_t) waits_for; /* ids */
} entry;

typedef struct snapshot {
    hashtable by_id;
    ARRAY(entry *) entries;
    size_t free_workers;
    bool window_is_full;
    bool is_short;  /* of memory, so that it tells only a part */
    entry stand_in; /* for those that there was none for */
} snapshot;

static void entry_clear(entry *self)
{
    words_free(self->name);
    words_free(self->backtrace);
    words_free(self->exchange);
    free(self->waits_for.items);
    *self = (entry){0};
}

static entry *find(const snapshot *self, uint64_t id)
{
    return hashtable_find(&self->by_id, id);
}

/* Takes the words, which may be NULL. */
static void set_words(snapshot *self, char **place, char *words)
{
    self->is_short |= words_are_lost(words);
    words_free(*place);
    *place = words;
}

/* Takes the name. */
static entry *add(snapshot *self, uint64_t id, char *name)
{
    entry *added = array_reserve(&self->entries, 1) ? calloc(1, sizeof *added) : NULL;
    if (added) {
        hashtable_add(&self->by_id, &added->by_id, id);
        self->entries.items[self->entries.count++] = added;
    } else {
        self->is_short = true;
        added = &self->stand_in;
    }
    added->id = id;
    set_words(self, &added->name, name);
    return added;
}

/* A replay's nodes are on no list, so they appear only once something points to them. */
static entry *note(snapshot *self, const task *one, condition at_least)
{
    entry *found = find(self, one->sched.id);
    if (!found)
        found = add(self, one->sched.id, task_describe(one));
    found->condition = MAX(found->condition, at_least);
    return found;
}

static void add_wait(snapshot *self, entry *waiting, uint64_t id)
{
    self->is_short |= !array_push(&waiting->waits_for, id);
}

static condition condition_when_due(const task *one)
{
    uint32_t signals = task_signals(one);
    if (one->ledger.domain->kind == DOMAIN_EVENTS)
        return OPEN_EVENT;
    if (acquire_is_held(one))
        return HELD;
    if (signals & SIGNAL_SET_ASIDE)
        return AWAITS_ROOM;
    if (signals & SIGNAL_LAUNCHED)
        return QUEUED;
    if ((signals & SIGNAL_LINGERS) && !(signals & SIGNAL_RESUMES))
        return AWAITS_CHILDREN;
    return READY;
}

/* A node's replay, and that one's, are alive as long as the node is. */
static void note_ancestors(snapshot *self, const task *one)
{
    for (const task *parent; (one->traits & TRAIT_NODE) && (parent = task_parent(one));
         one = parent)
        add_wait(self, note(self, parent, AWAITS_CHILDREN), one->sched.id);
}

static void note_domain(snapshot *self, const domain *home)
{
    for (uint32_t i = 0; i < home->live.count; i++) {
        const task *one = home->live.items[i];
        if (task_is_done(one))
            continue;
        entry *added = note(self, one, WAITING);
        set_words(self, &added->backtrace, task_backtrace(one));
        bool due = true;
        for (uint32_t e = 0; e < one->edge_count && !(task_signals(one) & SIGNAL_LINGERS); e++) {
            const task *earlier = untag(task_edges(one)[e]);
            if (!task_is_done(earlier)) {
                add_wait(self, added, earlier->sched.id);
                due = false;
            }
        }
        if (due)
            note(self, one,
                 (one->traits & TRAIT_GROUPED) && !(task_signals(one) & SIGNAL_HAS_GROUPS)
                     ? AWAITS_GROUP
                     : condition_when_due(one));
        if (home->parent)
            add_wait(self, note(self, home->parent, AWAITS_CHILDREN), one->sched.id);
    }
    if (home->parent)
        note_ancestors(self, home->parent);
}

static void note_waiter(snapshot *self, const waiter *one)
{
    entry *waiting = one->frame ? note(self, one->frame->task, BLOCKED) : find(self, PROGRAM);
    if (!waiting) {
        waiting = add(self, PROGRAM, words_copy("the program"));
        waiting->condition = BLOCKED;
    }
    self->window_is_full |= one->count == 0;
    for (size_t i = 0; i < one->count; i++)
        add_wait(self, waiting, one->targets[i]->sched.id);
    if (one->frame)
        note_ancestors(self, one->frame->task);
}

static void note_exchange(void *context, const task *exchange, char *words)
{
    set_words(context, &note(context, exchange, EXCHANGING)->exchange, words);
    note_ancestors(context, exchange);
}

static void note_under_way(snapshot *self, const worker *where, uint64_t id,
                           const hd_kernel *kernel, condition how)
{
    entry *found = find(self, id);
    if (!found)
        found = add(self, id, words_format("task %" PRIu64 " (%s)", id, kernel->name));
    found->condition = how;
    found->worker = where;
}

static void note_worker(snapshot *self, const worker *one)
{
    for (uint32_t i = 0; one->driver && i < one->driver->queue_count; i++) {
        const launch_queue *queue = &one->driver->queues[i];
        uint64_t first = load_acquire(&queue->first_id);
        if (first)
            note_under_way(self, one, first, load_acquire(&queue->first_kernel), FIRST_ON_QUEUE);
    }
    uint64_t id = load_relaxed(&one->running_id);
    const hd_kernel *kernel = load_acquire(&one->running_kernel);
    if (id && kernel)
        note_under_way(self, one, id, kernel, RUNNING);
    else
        self->free_workers += !load_relaxed(&one->full);
}

static int by_interest(const void *first, const void *second)
{
    const entry *a = *(entry *const *)first;
    const entry *b = *(entry *const *)second;
    if ((a->id == PROGRAM) != (b->id == PROGRAM))
        return a->id == PROGRAM ? -1 : 1;
    if (a->condition != b->condition)
        return a->condition > b->condition ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Workers go on meanwhile, so it is exact only of a runtime that is stuck. */
static void snapshot_take(snapshot *self, hd_runtime *runtime, const waiter *also)
{
    spin_lock(&runtime->domain.lock);
    note_domain(self, &runtime->events);
    for (domain *home = &runtime->domain; home; home = domain_after(home)) {
        lock_if_inner(home);
        note_domain(self, home);
        unlock_if_inner(home);
    }
    for (const task_pause *one = runtime->pauses; one; one = one->next) {
        add_wait(self, note(self, one->task, one->resume ? SUSPENDED : DEFERRED), one->event.id);
        note_ancestors(self, one->task);
    }
    exchanges_describe(runtime, note_exchange, self);
    pthread_mutex_lock(&runtime->park.lock);
    for (const waiter *one = runtime->park.waiters; one; one = one->next)
        note_waiter(self, one);
    pthread_mutex_unlock(&runtime->park.lock);
    spin_unlock(&runtime->domain.lock);
    for (size_t i = 0; i < runtime->worker_count; i++)
        note_worker(self, &runtime->workers[i]);
    if (also)
        note_waiter(self, also);
    if (self->entries.count)
        qsort((void *)self->entries.items, self->entries.count, sizeof(entry *), by_interest);
}

static void snapshot_free(snapshot *self)
{
    for (uint32_t i = 0; i < self->entries.count; i++) {
        entry_clear(self->entries.items[i]);
        free(self->entries.items[i]);
    }
    entry_clear(&self->stand_in);
    hashtable_clear(&self->by_id);
    free((void *)self->entries.items);
}

static void append_condition(prose *out, const snapshot *self, const entry *one)
{
    if (one->id == PROGRAM)
        prose_add(out, "%s", self->window_is_full ? "is held by the full window" : "is waiting");
    else
        prose_add(out, "%s",
                  one->condition == EXCHANGING ? one->exchange : condition_words[one->condition]);
    if (one->condition == RUNNING)
        prose_add(out, " on worker %" PRIu32, one->worker->agent.index);
    if (one->condition == FIRST_ON_QUEUE)
        prose_add(out, " %s", one->worker->device->name);
    if (one->condition == READY && !self->free_workers)
        prose_add(out, ", with no free worker");
}

static void append_waits(prose *out, const snapshot *self, const entry *one)
{
    const char *joint = one->condition == WAITING || (one->id == PROGRAM && !self->window_is_full)
                            ? " for "
                            : ": it needs ";
    uint32_t count = one->waits_for.count;
    for (uint32_t i = 0; i < MIN(count, LISTED_WAITS); i++, joint = ", ") {
        uint64_t id = one->waits_for.items[i];
        const entry *goal = find(self, id);
        if (goal)
            prose_add(out, "%s%s", joint, goal->name);
        else
            prose_add(out, "%stask %" PRIu64, joint, id);
    }
    if (count > LISTED_WAITS)
        prose_add(out, " and %u more", count - LISTED_WAITS);
}

static char *as_text(const snapshot *self, uint32_t most)
{
    prose out = {.is_short = self->is_short};
    if (!self->entries.count)
        prose_add(&out, "no task is unfinished\n");
    for (uint32_t i = 0; i < MIN(self->entries.count, most); i++) {
        const entry *one = self->entries.items[i];
        prose_add(&out, "  %s ", one->name);
        append_condition(&out, self, one);
        append_waits(&out, self, one);
        prose_add(&out, "\n%s", one->backtrace ? one->backtrace : "");
    }
    if (self->entries.count > most)
        prose_add(&out, "  and %u more tasks\n", self->entries.count - most);
    return prose_finish(&out);
}

static char *as_graphviz(const snapshot *self)
{
    prose out = {.is_short = self->is_short};
    prose_add(&out, "digraph waits {\n  label=\"An arrow points to what is waited for.\";\n"
                    "  node [shape=box];\n");
    for (uint32_t i = 0; i < self->entries.count; i++) {
        const entry *one = self->entries.items[i];
        prose label = {0};
        prose_add(&label, "%s\n", one->name);
        append_condition(&label, self, one);
        prose_add(&out, "  t%" PRIu64 " [label=", one->id);
        dot_quote_label(&out, &label);
        bool is_root = one->waits_for.count == 0 && one->id != PROGRAM;
        prose_add(&out, "%s];\n", is_root ? ", color=red" : "");
        for (uint32_t w = 0; w < one->waits_for.count; w++) {
            uint64_t id = one->waits_for.items[w];
            if (find(self, id))
                prose_add(&out, "  t%" PRIu64 " -> t%" PRIu64 ";\n", one->id, id);
        }
    }
    prose_add(&out, "}\n");
    return prose_finish(&out);
}

char *dump_picture_of_blocker(uint64_t id, const char *description)
{
    snapshot self = {0};
    add_wait(&self, add(&self, PROGRAM, words_copy("the caller")), id);
    add(&self, id, words_copy(description))->condition = HELD;
    char *picture = as_graphviz(&self);
    snapshot_free(&self);
    return picture;
}

char *dump_compose(hd_runtime *runtime, hd_dump_format format, const waiter *also)
{
    snapshot self = {0};
    snapshot_take(&self, runtime, also);
    char *text = format == HD_DUMP_GRAPHVIZ ? as_graphviz(&self) : as_text(&self, UINT32_MAX);
    snapshot_free(&self);
    return text;
}

void dump_report(hd_runtime *runtime, const char *headline, dump_length length)
{
    snapshot self = {0};
    snapshot_take(&self, runtime, NULL);
    const ranks *all = runtime->ranks;
    AUTO_WORDS char *where = all->count > 1 ? words_format("on rank %u, ", all->rank) : NULL;
    const char *path = runtime->options.stall_graph;
    if (*path) {
        AUTO_WORDS char *picture = as_graphviz(&self);
        if (!file_replace(path, picture, 0666))
            warning("runtime.stall_graph: cannot write %s: %s", path, strerror(errno));
    }
    AUTO_WORDS char *text = as_text(&self, length == DUMP_BRIEFLY ? BRIEF_ENTRIES : UINT32_MAX);
    warning("%s%s:\n%s", where ? where : "", headline,
            words_are_lost(text) ? text : g_strchomp(text));
    snapshot_free(&self);
}

hd_status hd_dump(hd_runtime *runtime, hd_dump_format format, char **text)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!text || (format != HD_DUMP_TEXT && format != HD_DUMP_GRAPHVIZ))
        return error_set(HD_INVALID,
                         "hd_dump needs a format that it knows, and a place for the text");
    return words_export(dump_compose(runtime, format, NULL), text);
}
