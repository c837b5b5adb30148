/* What a record says, gathered by task. Lanes arrive in any order, so an entry is made when its id
 * is first mentioned. The slices go straight to the timeline, with entries as their subjects. */
#ifndef HEDDLE_CLI_LAB_READ_JOURNAL_H
#define HEDDLE_CLI_LAB_READ_JOURNAL_H

#include "../timeline.h"
#include "keyed.h"
#include "regions.h"

#include <heddle-plugin/profiler.h>

#define ID_PAGE_SIZE 64
#define REMEMBERED_PAGES 1024

typedef struct entry {
    uint64_t id;
    uint64_t begin, end, duration; /* `begin` is DAG_NO_TIME if it has no run */
    task_history history;
    uint32_t kernel; /* DAG_NONE if it is only mentioned, as an event is */
    uint32_t blocks;
    int32_t priority;
    uint32_t ran_on;
    uint32_t parent;
    uint32_t first_use, last_edge;
    uint16_t use_count;
    bool is_submitted, has_terms;
} entry;

typedef struct region_use {
    uint32_t region, mode;
} region_use;

typedef struct recorded_edge {
    uint32_t predecessor : 31;
    uint32_t is_read_after_write : 1;
    uint32_t previous; /* of the same task, or DAG_NONE */
} recorded_edge;

/* An item of a chain within one list. */
typedef struct link_item {
    uint32_t value, previous;
} link_item;

typedef struct id_page {
    uint64_t number;
    uint32_t entries[ID_PAGE_SIZE]; /* plus one */
} id_page;

typedef struct journal {
    timeline *run;
    GPtrArray *kernels;
    LIST(entry) entries;
    index_list submitted;     /* entries, in the file's order */
    LIST(const char *) names; /* by entry; it may be shorter */
    LIST(region_use) uses;
    LIST(recorded_edge) edges;
    region_set regions;
    keyed_list wait_ends; /* the program's */
    uint64_t total_duration, greatest_overlap;

    GHashTable *pages;
    id_page *recent_pages[REMEMBERED_PAGES];
    struct lane_state *lanes;
} journal;

journal *journal_new(timeline *run);
void journal_free(journal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal, journal_free)

/* Fills the journal and its timeline's lanes from a file. Names go into `strings`. */
bool journal_read(journal *self, FILE *file, GStringChunk *strings, GError **error);

/* The steps of that. Events come once the timeline has all its lanes. */
void journal_start(journal *self);
void journal_name_task(journal *self, uint64_t id, const char *name);
bool journal_add(journal *self, const hd_profile_event *events, size_t count, GError **error);
bool journal_finish(journal *self, GError **error);

/* The entries that are tasks, by rising id. */
index_list journal_tasks_by_id(const journal *self);

static inline bool entry_ran(const entry *self)
{
    return self->begin != DAG_NO_TIME;
}

#endif
