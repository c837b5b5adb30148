#include "journal.h"

#include <inttypes.h>

#define GREATEST_SUBJECT ((UINT64_C(1) << 62) - 1)
/* So that the ids of joins, which come after all others, fit. */
#define GREATEST_ID GREATEST_SUM

typedef struct described_use {
    region shape;
    uint32_t mode;
} described_use;

/* A task's description may be broken off by the end of a batch. */
typedef struct lane_state {
    uint32_t task; /* or DAG_NONE */
    LIST(described_use) uses;
    uint64_t last_end;
} lane_state;

/* g_int64_hash may look only at the low bits. */
static guint hash_page(const void *number)
{
    return (guint)(*(const uint64_t *)number * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

journal *journal_new(timeline *run)
{
    journal *self = g_new0(journal, 1);
    self->run = run;
    self->kernels = g_ptr_array_new();
    self->pages = g_hash_table_new_full(hash_page, g_int64_equal, g_free, NULL);
    return self;
}

void journal_start(journal *self)
{
    self->lanes = g_new0(lane_state, self->run->lane_count + 1);
    for (uint32_t i = 0; i <= self->run->lane_count; i++)
        self->lanes[i].task = DAG_NONE;
}

void journal_free(journal *self)
{
    for (uint32_t i = 0; self->lanes && i <= self->run->lane_count; i++)
        g_free(self->lanes[i].uses.at);
    g_free(self->lanes);
    g_hash_table_unref(self->pages);
    g_ptr_array_unref(self->kernels);
    region_set_clear(&self->regions);
    g_free(self->entries.at);
    g_free(self->submitted.at);
    g_free(self->names.at);
    g_free(self->uses.at);
    g_free(self->edges.at);
    g_free(self->wait_ends.at);
    g_free(self);
}

static id_page *find_page(journal *self, uint64_t number)
{
    id_page *page = g_hash_table_lookup(self->pages, &number);
    if (!page) {
        page = g_new0(id_page, 1);
        page->number = number;
        g_hash_table_add(self->pages, page);
    }
    return page;
}

/* Ids come in runs, so they are looked up by the page. Entries may move. */
static inline uint32_t entry_of(journal *self, uint64_t id)
{
    uint64_t number = id / ID_PAGE_SIZE;
    id_page **page = &self->recent_pages[number % REMEMBERED_PAGES];
    if (G_UNLIKELY(!*page || (*page)->number != number))
        *page = find_page(self, number);
    uint32_t *slot = &(*page)->entries[id % ID_PAGE_SIZE];
    if (!*slot) {
        list_add(&self->entries, (entry){.id = id,
                                         .begin = DAG_NO_TIME,
                                         .history = {0, UINT64_MAX, HD_NO_WORKER, HD_OK},
                                         .kernel = DAG_NONE,
                                         .blocks = 1,
                                         .ran_on = DAG_NONE,
                                         .parent = DAG_NONE,
                                         .last_edge = DAG_NONE});
        *slot = (uint32_t)self->entries.count;
    }
    return *slot - 1;
}

void journal_name_task(journal *self, uint64_t id, const char *name)
{
    uint32_t index = entry_of(self, id);
    while (self->names.count <= index)
        list_add(&self->names, NULL);
    self->names.at[index] = name;
}

/* For an event that gives a task's id first, and its kernel. */
static entry *task_of(journal *self, const hd_profile_event *event, GError **error)
{
    uint64_t id = event->run.task;
    if (event->detail >= self->kernels->len || id > GREATEST_ID) {
        refuse(error, "task %" PRIu64 " has %s", id,
               id > GREATEST_ID ? "too great an id" : "a kernel that was never named");
        return NULL;
    }
    uint32_t index = entry_of(self, id);
    self->entries.at[index].kernel = event->detail;
    return &self->entries.at[index];
}

static bool end_description(journal *self, lane_state *state, GError **error)
{
    if (state->task == DAG_NONE)
        return true;
    entry *task = &self->entries.at[state->task];
    task->first_use = (uint32_t)self->uses.count;
    for (size_t i = 0; i < state->uses.count; i++) {
        described_use *one = &state->uses.at[i];
        if (one->mode == HD_UNTRACKED || !one->shape.width || !one->shape.rows ||
            !one->shape.planes)
            continue;
        uint32_t index = region_set_add(&self->regions, &one->shape);
        if (index == DAG_NONE)
            return refuse(error, "task %" PRIu64 " uses a region that overlaps itself or overflows",
                          task->id);
        /* A mode of a later version is taken for the strongest. */
        bool is_known = one->mode >= HD_READ && one->mode <= HD_REDUCE;
        list_add(&self->uses, (region_use){index, is_known ? one->mode : HD_READWRITE});
        task->use_count++;
    }
    state->task = DAG_NONE;
    state->uses.count = 0;
    return true;
}

static bool add_task(journal *self, const hd_profile_event *event, GError **error)
{
    lane_state *state = &self->lanes[event->lane];
    uint32_t parent = event->task.parent ? entry_of(self, event->task.parent) : DAG_NONE;
    entry *task = end_description(self, state, error) ? task_of(self, event, error) : NULL;
    if (!task)
        return false;
    if (task->is_submitted)
        return refuse(error, "duplicate task id %" PRIu64, task->id);
    task->is_submitted = true;
    task->parent = parent;
    task->priority = (int32_t)CLAMP(event->task.priority, INT32_MIN, INT32_MAX);
    state->task = (uint32_t)(task - self->entries.at);
    list_add(&self->submitted, state->task);
    return true;
}

static bool describe_task(journal *self, const hd_profile_event *event, GError **error)
{
    lane_state *state = &self->lanes[event->lane];
    bool is_extent = event->kind == HD_PROFILE_ROWS || event->kind == HD_PROFILE_PLANES;
    if (state->task == DAG_NONE || (is_extent && !state->uses.count))
        return refuse(error, "a part of a task's description stands alone");
    entry *task = &self->entries.at[state->task];
    if (event->kind == HD_PROFILE_USE) {
        if (state->uses.count == UINT16_MAX)
            return refuse(error, "task %" PRIu64 " has more than %d uses", task->id, UINT16_MAX);
        region shape = {event->use.buffer, event->use.offset, event->use.width, 1, 0, 1, 0};
        list_add(&state->uses, (described_use){shape, event->detail});
    } else if (is_extent) {
        region *shape = &state->uses.at[state->uses.count - 1].shape;
        bool is_rows = event->kind == HD_PROFILE_ROWS;
        *(is_rows ? &shape->rows : &shape->planes) = event->extent.count;
        *(is_rows ? &shape->pitch : &shape->plane_pitch) = event->extent.pitch;
    } else {
        uint64_t worker = event->terms.worker;
        if (event->terms.time > GREATEST_SUM)
            return refuse(error, "the time of task %" PRIu64 " overflows the clock", task->id);
        if (worker != HD_NO_WORKER && worker >= self->run->worker_count)
            return refuse(error, "task %" PRIu64 " is tied to the unknown worker %" PRIu64,
                          task->id, worker);
        task->has_terms = true;
        task->blocks = event->detail;
        task->history.submitted = event->terms.time;
        task->history.devices = event->terms.devices;
        task->history.worker = (uint32_t)worker;
        return end_description(self, state, error);
    }
    return true;
}

/* Runs, phases and copies all have their times in the same place. */
static bool check_times(const hd_profile_event *event, GError **error)
{
    if (event->run.end >= event->run.begin && event->run.end <= GREATEST_SUM)
        return true;
    bool is_run = event->kind == HD_PROFILE_RUN || event->kind == HD_PROFILE_BLOCK;
    g_autofree char *what =
        is_run ? g_strdup_printf("task %" PRIu64, event->run.task) : g_strdup("a copy or a wait");
    return refuse(error, "%s on lane %u %s", what, event->lane,
                  event->run.end < event->run.begin ? "has a negative duration"
                                                    : "ends so late that the clock would overflow");
}

/* A clock can step back when a thread changes processor, so a slice starts no sooner than the last
 * one ended. */
static slice add_slice(journal *self, const hd_profile_event *event, slice_kind kind,
                       uint64_t subject)
{
    uint64_t *last_end = &self->lanes[event->lane].last_end;
    slice added = {MAX(event->run.begin, *last_end), MAX(event->run.end, *last_end),
                   MIN(subject, GREATEST_SUBJECT), kind};
    self->greatest_overlap = MAX(self->greatest_overlap, added.begin - event->run.begin);
    *last_end = added.end;
    g_array_append_val(self->run->lanes[event->lane].slices, added);
    return added;
}

static bool add_run(journal *self, const hd_profile_event *event, GError **error)
{
    entry *task = check_times(event, error) ? task_of(self, event, error) : NULL;
    if (!task)
        return false;
    if (event->lane == self->run->lane_count)
        return refuse(error, "task %" PRIu64 " runs on the program's lane", task->id);
    slice run = add_slice(self, event, SLICE_RUN, (uint64_t)(task - self->entries.at));
    if (!add_up(&self->total_duration, run.end - run.begin))
        return refuse(error, "with task %" PRIu64 " the durations would overflow the clock",
                      task->id);
    task->duration += run.end - run.begin;
    task->begin = MIN(task->begin, run.begin);
    task->end = MAX(task->end, run.end);
    if (event->kind == HD_PROFILE_RUN || task->ran_on == DAG_NONE)
        task->ran_on = event->lane;
    return true;
}

static bool add_delay(journal *self, const hd_profile_event *event, GError **error)
{
    if (!check_times(event, error))
        return false;
    if (event->lane == self->run->lane_count) {
        if (event->kind == HD_PROFILE_PHASE && event->detail == HD_PHASE_WAIT)
            list_add(&self->wait_ends, (keyed){event->phase.end, 0});
    } else if (event->kind == HD_PROFILE_COPY) {
        add_slice(self, event, SLICE_COPY, event->copy.bytes);
    } else if (event->detail == HD_PHASE_FETCH) {
        add_slice(self, event, SLICE_FETCH, entry_of(self, event->phase.count));
    }
    return true;
}

static void add_edge(journal *self, const hd_profile_event *event)
{
    uint32_t from = entry_of(self, event->edge.predecessor), to = entry_of(self, event->edge.task);
    uint32_t *last = &self->entries.at[to].last_edge;
    list_add(&self->edges,
             (recorded_edge){from, event->detail == HD_HAZARD_READ_AFTER_WRITE, *last});
    *last = (uint32_t)self->edges.count - 1;
}

static bool add_event(journal *self, const hd_profile_event *event, GError **error)
{
    switch (event->kind) {
    case HD_PROFILE_TASK:
        return add_task(self, event, error);
    case HD_PROFILE_USE:
    case HD_PROFILE_ROWS:
    case HD_PROFILE_PLANES:
    case HD_PROFILE_TERMS:
        return describe_task(self, event, error);
    case HD_PROFILE_RUN:
    case HD_PROFILE_BLOCK:
        return add_run(self, event, error);
    case HD_PROFILE_PHASE:
    case HD_PROFILE_COPY:
        return add_delay(self, event, error);
    case HD_PROFILE_EDGE:
        add_edge(self, event);
        return true;
    case HD_PROFILE_FAULT: {
        entry *task = task_of(self, event, error);
        if (task)
            task->history.status = (uint32_t)MIN(event->fault.status, UINT32_MAX);
        return task != NULL;
    }
    default:
        return true;
    }
}

bool journal_add(journal *self, const hd_profile_event *events, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (!add_event(self, &events[i], error))
            return false;
    return self->entries.count + self->uses.count + self->edges.count + self->wait_ends.count <=
               MOST_ITEMS ||
           refuse(error, "the record has more than %u items", MOST_ITEMS);
}

bool journal_finish(journal *self, GError **error)
{
    for (uint32_t i = 0; i <= self->run->lane_count; i++) {
        /* The cut may have taken the rows of the last use. */
        if (self->run->is_cut_off && self->lanes[i].uses.count)
            self->lanes[i].uses.count--;
        if (!end_description(self, &self->lanes[i], error))
            return false;
    }
    sort_keyed(self->wait_ends.at, self->wait_ends.count);
    return true;
}

index_list journal_tasks_by_id(const journal *self)
{
    keyed_list pages = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->pages);
    for (void *number; g_hash_table_iter_next(&each, &number, NULL);)
        list_add(&pages, (keyed){*(const uint64_t *)number, 0});
    sort_keyed(pages.at, pages.count);
    index_list tasks = {0};
    for (size_t p = 0; p < pages.count; p++) {
        const id_page *page = g_hash_table_lookup(self->pages, &pages.at[p].key);
        for (size_t i = 0; i < ID_PAGE_SIZE; i++)
            if (page->entries[i] && self->entries.at[page->entries[i] - 1].kernel != DAG_NONE)
                list_add(&tasks, page->entries[i] - 1);
    }
    g_free(pages.at);
    return tasks;
}
