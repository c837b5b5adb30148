#include "pool.h"

#include <stdlib.h>

/* Reuse orders tasks that are otherwise independent. Below this it would save too little for that.
 */
#define LEAST_REUSED_BYTES 4096

struct block {
    hd_buffer *buffer;
    size_t size;
    size_t shares;
    GList in_step, in_spare;
};

void pool_init(pool *self, hd_runtime *runtime, hd_graph *record)
{
    *self = (pool){runtime, record, .by_buffer = g_hash_table_new(NULL, NULL)};
}

static void drop_first_left(pool *self)
{
    block *first = g_queue_pop_head_link(&self->left)->data;
    g_hash_table_remove(self->by_buffer, first->buffer);
    hd_buffer_drop(first->buffer);
    self->bytes -= first->size;
    free(first);
}

void pool_next_step(pool *self)
{
    while (self->left.head)
        drop_first_left(self);
    for (GList *link = self->used.head; link; link = link->next)
        ((block *)link->data)->shares = 0;
    self->left = self->used;
    g_queue_init(&self->used);
    while (self->spare.head)
        g_queue_pop_head_link(&self->spare);
}

void pool_clear(pool *self)
{
    while (self->used.head || self->left.head)
        pool_next_step(self);
    g_hash_table_destroy(self->by_buffer);
}

/* The one that has been free longest is the least likely to keep its next writer waiting. */
static block *take_spare(pool *self, size_t size)
{
    for (GList *link = self->spare.head; link; link = link->next) {
        if (((block *)link->data)->size == size) {
            g_queue_unlink(&self->spare, link);
            return link->data;
        }
    }
    return NULL;
}

/* A step that repeats the last finds each size in its turn. Any other makes room as it goes. */
static block *take_left(pool *self, size_t size)
{
    for (size_t freed = 0; self->left.head && freed < size; drop_first_left(self)) {
        block *first = self->left.head->data;
        if (first->size == size) {
            g_queue_push_tail_link(&self->used, g_queue_pop_head_link(&self->left));
            return first;
        }
        freed += first->size;
    }
    return NULL;
}

/* NULL, with the error set, if it cannot. */
static block *create(pool *self, size_t size)
{
    block *made = malloc(sizeof *made);
    if (!made) {
        hd_set_error(HD_NO_MEMORY, "out of memory for a tape's buffer");
        return NULL;
    }
    *made = (block){.size = size, .in_step.data = made, .in_spare.data = made};
    if (self->record
            ? hd_graph_scratch(self->record, size, &made->buffer)
            : hd_buffer_create(self->runtime, &(hd_buffer_desc){.size = size}, &made->buffer)) {
        free(made);
        return NULL;
    }
    g_hash_table_insert(self->by_buffer, made->buffer, made);
    g_queue_push_tail_link(&self->used, &made->in_step);
    self->bytes += size;
    return made;
}

hd_status pool_take(pool *self, const hd_tensor *like, share *taken)
{
    size_t size = hd_type_size(like->type);
    for (uint32_t axis = 0; axis < like->rank; axis++)
        if (__builtin_mul_overflow(size, like->shape[axis], &size))
            return hd_set_error(HD_INVALID, "the size of a tensor overflows");
    size = size ? size : 1;
    block *found = take_spare(self, size);
    if (!found && !(found = take_left(self, size)) && !(found = create(self, size)))
        return hd_last_error()->code;
    found->shares = 1;
    *taken = (share){hd_tensor_of(found->buffer, 0, like->type, like->rank, like->shape), found};
    return HD_OK;
}

bool pool_is_free(const pool *self, const hd_tensor *tensor)
{
    const block *found = g_hash_table_lookup(self->by_buffer, tensor->buffer);
    return found && !found->shares;
}

share pool_share(pool *self, hd_tensor tensor)
{
    block *found = g_hash_table_lookup(self->by_buffer, tensor.buffer);
    if (found)
        found->shares++;
    return (share){tensor, found};
}

void pool_give_back(pool *self, share *given)
{
    block *old = g_steal_pointer(&given->block);
    if (old && !--old->shares && old->size >= LEAST_REUSED_BYTES)
        g_queue_push_tail_link(&self->spare, &old->in_spare);
}

bool share_is_sole(const share *self)
{
    return self->block && self->block->shares == 1;
}
