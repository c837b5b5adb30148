#include "dump.h"

#include "acquire.h"
#include "device/driver.h"
#include "dot.h"
#include "error.h"
#include "event.h"
#include "ranks/ranks.h"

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
    uint64_t id;
    char *name, *backtrace;
    char *exchange; /* in place of the words for its condition */
    condition condition;
    const worker *worker;
    GArray *waits_for; /* ids */
} entry;

typedef struct snapshot {
    GHashTable *by_id;
    GPtrArray *entries;
    size_t free_workers;
    bool window_is_full;
} snapshot;

static void entry_free(void *pointer)
{
    entry *self = pointer;
    g_free(self->name);
    g_free(self->backtrace);
    g_free(self->exchange);
    g_array_free(self->waits_for, TRUE);
    g_free(self);
}

static entry *find(const snapshot *self, uint64_t id)
{
    return g_hash_table_lookup(self->by_id, &id);
}

/* Takes the name. */
static entry *add(snapshot *self, uint64_t id, char *name)
{
    entry *added = g_new(entry, 1);
    *added = (entry){.id = id, .name = name, .waits_for = g_array_new(FALSE, FALSE, sizeof id)};
    g_hash_table_insert(self->by_id, &added->id, added);
    g_ptr_array_add(self->entries, added);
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

static void add_wait(entry *waiting, uint64_t id)
{
    g_array_append_val(waiting->waits_for, id);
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
        add_wait(note(self, parent, AWAITS_CHILDREN), one->sched.id);
}

static void note_domain(snapshot *self, const domain *home)
{
    for (uint32_t i = 0; i < home->live.count; i++) {
        const task *one = home->live.items[i];
        if (task_is_done(one))
            continue;
        entry *added = note(self, one, WAITING);
        added->backtrace = task_backtrace(one);
        bool due = true;
        for (uint32_t e = 0; e < one->edge_count && !(task_signals(one) & SIGNAL_LINGERS); e++) {
            const task *earlier = untag(task_edges(one)[e]);
            if (!task_is_done(earlier)) {
                add_wait(added, earlier->sched.id);
                due = false;
            }
        }
        if (due)
            note(self, one,
                 (one->traits & TRAIT_GROUPED) && !(task_signals(one) & SIGNAL_HAS_GROUPS)
                     ? AWAITS_GROUP
                     : condition_when_due(one));
        if (home->parent)
            add_wait(note(self, home->parent, AWAITS_CHILDREN), one->sched.id);
    }
    if (home->parent)
        note_ancestors(self, home->parent);
}

static void note_waiter(snapshot *self, const waiter *one)
{
    entry *waiting = one->frame ? note(self, one->frame->task, BLOCKED) : find(self, PROGRAM);
    if (!waiting) {
        waiting = add(self, PROGRAM, g_strdup("the program"));
        waiting->condition = BLOCKED;
    }
    self->window_is_full |= one->count == 0;
    for (size_t i = 0; i < one->count; i++)
        add_wait(waiting, one->targets[i]->sched.id);
    if (one->frame)
        note_ancestors(self, one->frame->task);
}

static void note_exchange(void *context, const task *exchange, char *words)
{
    note(context, exchange, EXCHANGING)->exchange = words;
    note_ancestors(context, exchange);
}

static void note_under_way(snapshot *self, const worker *where, uint64_t id,
                           const hd_kernel *kernel, condition how)
{
    entry *found = find(self, id);
    if (!found)
        found = add(self, id, g_strdup_printf("task %" PRIu64 " (%s)", id, kernel->name));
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

static snapshot snapshot_empty(void)
{
    return (snapshot){.by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
                      .entries = g_ptr_array_new_with_free_func(entry_free)};
}

/* Workers go on meanwhile, so it is exact only of a runtime that is stuck. */
static snapshot snapshot_take(hd_runtime *runtime, const waiter *also)
{
    snapshot self = snapshot_empty();
    spin_lock(&runtime->domain.lock);
    note_domain(&self, &runtime->events);
    for (domain *home = &runtime->domain; home; home = domain_after(home)) {
        lock_if_inner(home);
        note_domain(&self, home);
        unlock_if_inner(home);
    }
    for (const task_pause *one = runtime->pauses; one; one = one->next) {
        add_wait(note(&self, one->task, one->resume ? SUSPENDED : DEFERRED), one->event.id);
        note_ancestors(&self, one->task);
    }
    exchanges_describe(runtime, note_exchange, &self);
    pthread_mutex_lock(&runtime->park.lock);
    for (const waiter *one = runtime->park.waiters; one; one = one->next)
        note_waiter(&self, one);
    pthread_mutex_unlock(&runtime->park.lock);
    spin_unlock(&runtime->domain.lock);
    for (size_t i = 0; i < runtime->worker_count; i++)
        note_worker(&self, &runtime->workers[i]);
    if (also)
        note_waiter(&self, also);
    g_ptr_array_sort(self.entries, by_interest);
    return self;
}

static void snapshot_free(const snapshot *self)
{
    g_hash_table_destroy(self->by_id);
    g_ptr_array_free(self->entries, TRUE);
}

static void append_condition(GString *out, const snapshot *self, const entry *one)
{
    if (one->id == PROGRAM)
        g_string_append(out, self->window_is_full ? "is held by the full window" : "is waiting");
    else
        g_string_append(out, one->condition == EXCHANGING ? one->exchange
                                                          : condition_words[one->condition]);
    if (one->condition == RUNNING)
        g_string_append_printf(out, " on worker %" PRIu32, one->worker->agent.index);
    if (one->condition == FIRST_ON_QUEUE)
        g_string_append_printf(out, " %s", one->worker->device->name);
    if (one->condition == READY && !self->free_workers)
        g_string_append(out, ", with no free worker");
}

static void append_waits(GString *out, const snapshot *self, const entry *one)
{
    const char *joint = one->condition == WAITING || (one->id == PROGRAM && !self->window_is_full)
                            ? " for "
                            : ": it needs ";
    guint count = one->waits_for->len;
    for (guint i = 0; i < MIN(count, LISTED_WAITS); i++, joint = ", ") {
        uint64_t id = g_array_index(one->waits_for, uint64_t, i);
        const entry *goal = find(self, id);
        if (goal)
            g_string_append_printf(out, "%s%s", joint, goal->name);
        else
            g_string_append_printf(out, "%stask %" PRIu64, joint, id);
    }
    if (count > LISTED_WAITS)
        g_string_append_printf(out, " and %u more", count - LISTED_WAITS);
}

static char *as_text(const snapshot *self, guint most)
{
    GString *out = g_string_new(self->entries->len ? NULL : "no task is unfinished\n");
    for (guint i = 0; i < MIN(self->entries->len, most); i++) {
        const entry *one = g_ptr_array_index(self->entries, i);
        g_string_append_printf(out, "  %s ", one->name);
        append_condition(out, self, one);
        append_waits(out, self, one);
        g_string_append_printf(out, "\n%s", one->backtrace ? one->backtrace : "");
    }
    if (self->entries->len > most)
        g_string_append_printf(out, "  and %u more tasks\n", self->entries->len - most);
    return g_string_free(out, FALSE);
}

static char *as_graphviz(const snapshot *self)
{
    GString *out = g_string_new("digraph waits {\n  label=\"An arrow points to what is waited "
                                "for.\";\n  node [shape=box];\n");
    for (guint i = 0; i < self->entries->len; i++) {
        const entry *one = g_ptr_array_index(self->entries, i);
        g_autoptr(GString) label = g_string_new(one->name);
        append_condition(g_string_append_c(label, '\n'), self, one);
        g_string_append_printf(out, "  t%" PRIu64 " [label=", one->id);
        dot_quote(out, label->str);
        bool is_root = one->waits_for->len == 0 && one->id != PROGRAM;
        g_string_append(out, is_root ? ", color=red];\n" : "];\n");
        for (guint w = 0; w < one->waits_for->len; w++) {
            uint64_t id = g_array_index(one->waits_for, uint64_t, w);
            if (find(self, id))
                g_string_append_printf(out, "  t%" PRIu64 " -> t%" PRIu64 ";\n", one->id, id);
        }
    }
    return g_string_free(g_string_append(out, "}\n"), FALSE);
}

char *dump_picture_of_blocker(uint64_t id, const char *description)
{
    snapshot self = snapshot_empty();
    add_wait(add(&self, PROGRAM, g_strdup("the caller")), id);
    add(&self, id, g_strdup(description))->condition = HELD;
    char *picture = as_graphviz(&self);
    snapshot_free(&self);
    return picture;
}

char *dump_compose(hd_runtime *runtime, hd_dump_format format, const waiter *also)
{
    snapshot self = snapshot_take(runtime, also);
    char *text = format == HD_DUMP_GRAPHVIZ ? as_graphviz(&self) : as_text(&self, G_MAXUINT);
    snapshot_free(&self);
    return text;
}

void dump_report(hd_runtime *runtime, const char *headline, dump_length length)
{
    snapshot self = snapshot_take(runtime, NULL);
    const ranks *all = runtime->ranks;
    g_autofree char *where = all->count > 1 ? g_strdup_printf("on rank %u, ", all->rank) : NULL;
    const char *path = runtime->options.stall_graph;
    if (*path) {
        g_autofree char *picture = as_graphviz(&self);
        g_autoptr(GError) fault = NULL;
        if (!g_file_set_contents(path, picture, -1, &fault))
            warning("runtime.stall_graph: %s", fault->message);
    }
    g_autofree char *text = as_text(&self, length == DUMP_BRIEFLY ? BRIEF_ENTRIES : G_MAXUINT);
    warning("%s%s:\n%s", where ? where : "", headline, g_strchomp(text));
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
    g_autofree char *composed = dump_compose(runtime, format, NULL);
    return text_export(composed, text);
}
