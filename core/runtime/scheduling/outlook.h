/* What a task has only for a scheduler that asks: its successors, and the scheduler's storage. */
#ifndef HEDDLE_RUNTIME_SCHEDULING_OUTLOOK_H
#define HEDDLE_RUNTIME_SCHEDULING_OUTLOOK_H

#include "runtime.h"

typedef struct outlook {
    spinlock lock;
    ARRAY(task *) successors; /* a node has its graph's instead */
    _Alignas(16) unsigned char storage[];
} outlook;

/* What a slot takes. Outlooks lie behind the slots that are allocated together. */
static inline size_t slot_size(const hd_runtime *runtime)
{
    return sizeof(task) + runtime->outlook_size;
}

/* For zeroed memory of `count` slots. */
void outlooks_attach(const hd_runtime *runtime, task *slots, size_t count);
void outlook_free(task *slot);

/* Before the scheduler can see a task. The second is called under the domain's lock. */
void outlook_reset(task *added);
void outlook_list_as_successor(task *added);

/* NULL past the last. */
task *outlook_successor(const task *earlier, size_t index);

#endif
