#ifndef HEDDLE_RUNTIME_BUFFER_H
#define HEDDLE_RUNTIME_BUFFER_H

#include "tracker.h"

typedef enum buffer_kind {
    BUFFER_OWNED,
    BUFFER_WRAPPED,
    BUFFER_SCOPE_SCRATCH,
    BUFFER_GRAPH_SCRATCH, /* while it is recorded */
    BUFFER_INSTANCE_SCRATCH,
    /* Stands for another buffer within a nest or a graph, which so has histories of its own. The
     * program never sees one. */
    BUFFER_VIEW
} buffer_kind;

struct hd_buffer {
    /* Read by workers, and hardly ever written. */
    _Atomic(unsigned char *) data;
    size_t size;
    hd_buffer *real;                       /* itself, unless it is a view */
    hd_buffer *outer;                      /* what the parent task calls the buffer behind a view */
    _Atomic(struct residence *) residence; /* once a device has used it; see device/replica.h */
    void *allocation;                      /* what to free, if anything */
    char *name;
    uint64_t number;
    uint64_t stands_for; /* of a recording's view: the number of the program's stand-in */
    uint32_t slot;       /* among a graph's buffers */
    buffer_kind kind;
    bool zeroed, disposable;
    atomic_bool is_ever_untracked;
    hd_runtime *runtime;
    union {
        hd_scope *scope;
        hd_graph *graph;
    }; /* of scratch */

    /* Under the lock of its home. `open_to` is whose tasks may use it: that domain, or its scope,
     * or NULL once it is dropped. */
    OWN_LINES _Atomic(const void *) open_to;
    tracker tracker;
    ref_list untracked;    /* tasks that only a drop has to wait for */
    struct estate *estate; /* once it has had an owning rank */

    /* Changed under the runtime's buffer lock. */
    _Atomic(domain *) home;
    hd_buffer *next, **link;
    hash_link listed; /* among a recording's views, or a scope's spare scratch */
    /* Dropped with no task to end it: from outside its nest, or when memory was short. Its home
     * destroys it. */
    bool orphaned;
    bool detached; /* closed to tasks, though not dropped; under the lock of its home too */

    void (*on_unused)(void *context);
    void *context;
};

/* With no data, and on no list. NULL if memory is short. */
hd_buffer *buffer_new(hd_runtime *runtime, buffer_kind kind, size_t size, domain *home);
/* Frees one that is on no list. */
void buffer_delete(hd_buffer *self);
/* The same two for one whose own memory is the caller's. */
void buffer_init(hd_buffer *self, hd_runtime *runtime, buffer_kind kind, size_t size, domain *home);
void buffer_clear(hd_buffer *self);
/* Gives a buffer that the program can see its number, and its name, which may be NULL. False
 * if memory is short. */
bool buffer_christen(hd_buffer *self, const char *name);
hd_status buffer_check_size(size_t size);

/* Points a view at what the parent task calls `outer`. */
static inline void view_bind(hd_buffer *self, hd_buffer *outer)
{
    unsigned char *data = load_acquire(&outer->real->data);
    /* Writing what is there already would take the line from the other workers. */
    if (self->outer == outer && self->real == outer->real && load_relaxed(&self->data) == data)
        return;
    self->outer = outer;
    self->real = outer->real;
    store_relaxed(&self->data, data);
}

/* When a nest ends, the buffers that its kernel made pass to the domain around it. */
void buffers_move(domain *from, domain *to);
/* After a sweep of the top domain: destroys those that it has finished with. */
void buffers_destroy_orphans(domain *home);
void buffers_free(domain *home);

unsigned char *buffer_allocate(hd_buffer *self);

/* Allocates on first use; from any thread. NULL, with this thread's error set, if it cannot. */
static inline unsigned char *buffer_data(hd_buffer *self)
{
    unsigned char *data = load_acquire(&self->data);
    return likely(data) ? data : buffer_allocate(self);
}

static inline hd_scope *buffer_scope(const hd_buffer *self)
{
    return self->kind == BUFFER_SCOPE_SCRATCH ? self->scope : NULL;
}

static inline box use_box(const task *owner, const use *one)
{
    return one->detail ? task_detail(owner, one)->shape : box_of_range(0, one->buffer->size);
}

/* Once no task uses it; from any thread. */
void buffer_free_memory(hd_buffer *self);
/* The same for one that was dropped, which also tells the program. */
void buffer_end_drop(hd_buffer *self);
/* Under the domain's lock, once its tasks have been swept. */
void buffer_destroy(hd_buffer *self);

/* Such as `bytes 0 to 7 of buffer "a"`; `shape` may be NULL. The caller frees it with words_free.
 */
char *buffer_describe(const hd_buffer *self, const box *shape);

#endif
