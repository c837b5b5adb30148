#ifndef HEDDLE_RUNTIME_BUFFER_H
#define HEDDLE_RUNTIME_BUFFER_H

#include "tracker.h"

struct hd_buffer {
    /* Read by workers, and hardly ever written. */
    _Atomic(unsigned char *) data;
    size_t size;
    void *allocation; /* what to free; NULL for wrapped memory */
    char *name;
    uint64_t number;
    bool wrapped, zeroed;

    /* Under the domain's lock. */
    OWN_LINES const struct domain *open_to; /* NULL once it is dropped */
    tracker tracker;
    hd_runtime *runtime;
    ref_list untracked; /* tasks that only a drop has to wait for */
    hd_buffer *previous, *next;
};

unsigned char *buffer_allocate(hd_buffer *self);

/* Allocates on first use; from any thread. NULL, with this thread's error set, if it cannot. */
static inline unsigned char *buffer_data(hd_buffer *self)
{
    unsigned char *data = load_acquire(&self->data);
    return likely(data) ? data : buffer_allocate(self);
}

static inline box use_box(const task *owner, const use *one)
{
    return one->detail ? task_detail(owner, one)->shape : box_of_range(0, one->buffer->size);
}

/* Once no task uses it; from any thread. */
void buffer_free_memory(hd_buffer *self);
/* Under the domain's lock, once its tasks have been swept. */
void buffer_destroy(hd_buffer *self);

/* Such as `bytes 0 to 7 of buffer "a"`; `shape` may be NULL. The caller frees it with g_free. */
char *buffer_describe(const hd_buffer *self, const box *shape);

#endif
