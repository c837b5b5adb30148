#include "history.h"

static void forget_swept(ref_list *list)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        if (ref_is_live(list->items[i]))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

bool ref_list_make_room(ref_list *list)
{
    forget_swept(list);
    /* Leaving it half empty spreads the cost of the scan. */
    return array_reserve(list, list->count ? list->count : 1);
}

bool history_copy(history *copy, history *original)
{
    forget_swept(&original->readers);
    ref_list readers = {0};
    if (original->readers.count) {
        if (!array_reserve(&readers, original->readers.count))
            return false;
        readers.count = original->readers.count;
        memcpy(readers.items, original->readers.items, readers.count * sizeof(task_ref));
    }
    *copy = *original;
    copy->readers = readers;
    failure_share(copy->spoiled);
    return true;
}

void history_free(history *self)
{
    free(self->readers.items);
    failure_drop(self->spoiled);
    *self = (history){0};
}

static uint64_t live_writer(const history *self)
{
    return ref_is_live(self->writer) ? self->writer.id : 0;
}

bool history_same(history *a, history *b)
{
    if (a->written != b->written || a->colour != b->colour || a->spoiled != b->spoiled ||
        a->group != b->group || live_writer(a) != live_writer(b))
        return false;
    forget_swept(&a->readers);
    forget_swept(&b->readers);
    if (a->readers.count != b->readers.count ||
        (a->readers.count &&
         memcmp(a->readers.items, b->readers.items, a->readers.count * sizeof(task_ref)) != 0))
        return false;
    /* Joined, they would tell a profiler that one of two swept tasks had written both. */
    if (a->writer.id != b->writer.id)
        a->writer = b->writer = (task_ref){0};
    return true;
}

void history_spoil(history *self, failure *cause)
{
    failure_share(cause);
    failure_drop(self->spoiled);
    self->spoiled = cause;
}
