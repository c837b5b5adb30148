/* Two lock-free containers of tasks, neither of which allocates. */
#ifndef HEDDLE_WS_QUEUES_H
#define HEDDLE_WS_QUEUES_H

#include <heddle-plugin/scheduler.h>

#include <stdatomic.h>

#define OWN_LINES _Alignas(128)
#define DEQUE_CAPACITY 1024

/* A Chase-Lev deque of fixed size: its owner works at the bottom, thieves at the top. */
typedef struct deque {
    OWN_LINES _Atomic int64_t top;
    OWN_LINES _Atomic int64_t bottom;
    int64_t known_top;
    _Atomic(hd_sched_task *) slots[DEQUE_CAPACITY];
} deque;

static inline _Atomic(hd_sched_task *) *deque_slot(deque *self, int64_t index)
{
    return &self->slots[(uint64_t)index % DEQUE_CAPACITY];
}

/* False if it is full. */
static inline bool deque_push(deque *self, hd_sched_task *task)
{
    int64_t bottom = atomic_load_explicit(&self->bottom, memory_order_relaxed);
    if (bottom - self->known_top >= DEQUE_CAPACITY) {
        self->known_top = atomic_load_explicit(&self->top, memory_order_acquire);
        if (bottom - self->known_top >= DEQUE_CAPACITY)
            return false;
    }
    atomic_store_explicit(deque_slot(self, bottom), task, memory_order_relaxed);
    atomic_store_explicit(&self->bottom, bottom + 1, memory_order_release);
    return true;
}

static inline hd_sched_task *deque_pop(deque *self)
{
    int64_t last = atomic_load_explicit(&self->bottom, memory_order_relaxed) - 1;
    if (last < self->known_top)
        return NULL;
    atomic_store(&self->bottom, last);
    int64_t top = self->known_top = atomic_load(&self->top);
    hd_sched_task *task = atomic_load_explicit(deque_slot(self, last), memory_order_relaxed);
    if (top < last)
        return task;
    if (top > last || !atomic_compare_exchange_strong(&self->top, &top, top + 1))
        task = NULL;
    self->known_top = last + 1;
    atomic_store_explicit(&self->bottom, last + 1, memory_order_release);
    return task;
}

/* NULL only if it was empty. */
static inline hd_sched_task *deque_steal(deque *self)
{
    int64_t top = atomic_load(&self->top);
    while (top < atomic_load(&self->bottom)) {
        hd_sched_task *task = atomic_load_explicit(deque_slot(self, top), memory_order_relaxed);
        if (atomic_compare_exchange_strong(&self->top, &top, top + 1))
            return task;
    }
    return NULL;
}

/* Any thread adds; a taker gets everything at once, which rules out the ABA problem. */
typedef struct inbox {
    OWN_LINES _Atomic(hd_sched_task *) newest;
} inbox;

static inline void inbox_add(inbox *self, hd_sched_task *task)
{
    hd_sched_task *newest = atomic_load_explicit(&self->newest, memory_order_relaxed);
    do
        task->link = newest;
    while (!atomic_compare_exchange_weak(&self->newest, &newest, task));
}

/* Newest first, joined by `link`. */
static inline hd_sched_task *inbox_take(inbox *self)
{
    return atomic_load(&self->newest) ? atomic_exchange(&self->newest, NULL) : NULL;
}

/* Returns the rest of what was taken, without walking it. What has come since goes in front. */
static inline void inbox_put_back(inbox *self, hd_sched_task *rest)
{
    for (hd_sched_task *none = NULL; !atomic_compare_exchange_strong(&self->newest, &none, rest);
         none = NULL) {
        hd_sched_task *newer = inbox_take(self);
        hd_sched_task **end = &newer;
        while (*end)
            end = &(*end)->link;
        *end = rest;
        rest = newer;
    }
}

#endif
