#include "outlook.h"

#include "graph.h"

/* Each task after a commute group is listed by every member, unless they are more than this. */
#define LARGEST_GROUP_SEEN_THROUGH 256
/* A longer list is not kept for the slot's next task. */
#define KEPT_SUCCESSORS 64

void outlooks_attach(const hd_runtime *runtime, task *slots, size_t count)
{
    for (size_t i = 0; runtime->outlook_size && i < count; i++)
        slots[i].ledger.outlook = (outlook *)((char *)(slots + count) + i * runtime->outlook_size);
}

void outlook_free(task *slot)
{
    if (slot->ledger.outlook)
        free(slot->ledger.outlook->successors.items);
}

void outlook_reset(task *added)
{
    outlook *own = added->ledger.outlook;
    size_t storage_size = added->kernel->runtime->scheduler.task_storage;
    own->successors.count = 0;
    if (own->successors.capacity > KEPT_SUCCESSORS) {
        free(g_steal_pointer(&own->successors.items));
        own->successors.capacity = 0;
    }
    if (storage_size)
        added->sched.own.pointer = memset(own->storage, 0, storage_size);
}

/* If memory is short, the scheduler only knows less. */
static void list_with(const task *earlier, task *later)
{
    if ((earlier->traits & TRAIT_BARE) || task_is_done(earlier))
        return;
    outlook *own = earlier->ledger.outlook;
    spin_lock(&own->lock);
    uint32_t count = own->successors.count;
    if (!count || own->successors.items[count - 1] != later)
        (void)array_push(&own->successors, later);
    spin_unlock(&own->lock);
}

static bool is_pending_join(const task *one)
{
    return (one->traits & TRAIT_CLOSES) && (one->traits & TRAIT_BARE) && !task_is_done(one);
}

void outlook_list_as_successor(task *added)
{
    for (uint32_t i = 0; i < added->edge_count; i++) {
        const task *earlier = untag(task_edges(added)[i]);
        list_with(earlier, added);
        if (is_pending_join(earlier) && earlier->edge_count <= LARGEST_GROUP_SEEN_THROUGH) {
            for (uint32_t k = 0; k < earlier->edge_count; k++)
                list_with(untag(task_edges(earlier)[k]), added);
        }
    }
}

task *outlook_successor(const task *earlier, size_t index)
{
    if (earlier->traits & TRAIT_NODE) {
        const node_info *info = node_of(earlier);
        return index < info->successor_count ? &info->owner->nodes[info->successors[index]] : NULL;
    }
    if (task_signals(earlier) & SIGNAL_RELEASED_EARLY)
        return NULL;
    outlook *own = earlier->ledger.outlook;
    spin_lock(&own->lock);
    task *found = index < own->successors.count ? own->successors.items[index] : NULL;
    spin_unlock(&own->lock);
    return found;
}
