/* What has been submitted for some bytes that have all been treated alike. It is private to the
 * submitting side: workers never see it. */
#ifndef HEDDLE_RUNTIME_HISTORY_H
#define HEDDLE_RUNTIME_HISTORY_H

#include "task.h"

typedef ARRAY(task_ref) ref_list;

typedef struct history {
    task_ref writer;
    ref_list readers; /* since the writer */
    failure *spoiled; /* by a writer that has been swept */
    union {
        group *group; /* open on these bytes; the rest is as it was when the group began */
        struct replica *replica;       /* for a tracker that maps a device's memory */
        const struct custody *custody; /* for one that maps owners */
    };
    bool written;
    uint8_t marks;   /* scratch for one submission */
    uint32_t colour; /* for a tracker that serves as a canvas */
} history;

/* Makes room for one more, first by forgetting swept tasks, so that endless readers level off. */
bool ref_list_make_room(ref_list *list);

static inline bool ref_list_reserve(ref_list *list)
{
    return likely(list->count < list->capacity) || ref_list_make_room(list);
}

/* There must be room. A task that names the same bytes twice is listed once. */
static inline void ref_list_add(ref_list *list, task_ref added)
{
    uint32_t count = list->count;
    if (count && list->items[count - 1].id == added.id)
        return;
    list->items[count] = added;
    list->count = count + 1;
}

static inline void history_add_reader(history *self, task_ref reader)
{
    if (self->writer.id != reader.id)
        ref_list_add(&self->readers, reader);
}

static inline void history_set_writer(history *self, task_ref writer)
{
    self->writer = writer;
    self->readers.count = 0;
}

/* `copy` is overwritten. False if memory is short. */
bool history_copy(history *copy, history *original);
void history_free(history *self);
/* Whether the two would order and spoil every later task alike. */
bool history_same(history *a, history *b);
void history_spoil(history *self, failure *cause);

#endif
