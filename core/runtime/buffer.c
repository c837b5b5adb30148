#include "buffer.h"

#include "error.h"
#include "group.h"
#include "runtime.h"
#include "submit.h"
#include "wait.h"

#include <inttypes.h>

static char *label(const hd_buffer *self)
{
    return self->name ? g_strdup_printf("buffer \"%s\"", self->name)
                      : g_strdup_printf("buffer %" PRIu64, self->number);
}

char *buffer_describe(const hd_buffer *self, const box *shape)
{
    g_autofree char *which = label(self);
    if (!shape)
        return g_steal_pointer(&which);
    g_autofree char *bytes = box_describe(shape);
    return g_strdup_printf("%s of %s", bytes, which);
}

unsigned char *buffer_allocate(hd_buffer *self)
{
    /* calloc, unlike an aligned allocation, need not touch fresh pages to zero them. */
    size_t padded = round_up(self->size, CACHE_LINE) + CACHE_LINE;
    unsigned char *memory = self->zeroed ? calloc(1, padded) : malloc(padded);
    if (!memory) {
        g_autofree char *which = label(self);
        error_set(HD_NO_MEMORY, "cannot allocate %zu bytes for %s", self->size, which);
        return NULL;
    }
    unsigned char *data = memory + (-(uintptr_t)memory & (CACHE_LINE - 1));
    unsigned char *earlier = NULL;
    if (!atomic_compare_exchange_strong(&self->data, &earlier, data)) {
        free(memory);
        return earlier;
    }
    self->allocation = memory;
    return data;
}

void buffer_free_memory(hd_buffer *self)
{
    free(self->allocation);
    self->allocation = NULL;
}

void buffer_destroy(hd_buffer *self)
{
    hd_runtime *runtime = self->runtime;
    *(self->previous ? &self->previous->next : &runtime->buffers) = self->next;
    if (self->next)
        self->next->previous = self->previous;
    if (self->wrapped)
        g_tree_remove(runtime->wrapped, self);
    buffer_free_memory(self);
    tracker_free(&self->tracker);
    free(self->untracked.items);
    g_free(self->name);
    free(self);
}

/* Buffers that overlap compare equal, which is how a second wrap is found. */
static int by_address(const void *first, const void *second)
{
    const hd_buffer *a = first;
    const hd_buffer *b = second;
    uintptr_t a_start = (uintptr_t)load_relaxed(&a->data);
    uintptr_t b_start = (uintptr_t)load_relaxed(&b->data);
    return (a_start >= b_start + b->size) - (b_start >= a_start + a->size);
}

void buffers_init(hd_runtime *self)
{
    self->wrapped = g_tree_new(by_address);
}

void buffers_free(hd_runtime *self)
{
    for (hd_buffer *one = self->buffers, *next; one; one = next) {
        next = one->next;
        buffer_destroy(one);
    }
    g_tree_destroy(self->wrapped);
}

static hd_status claim_memory(hd_runtime *runtime, hd_buffer *added)
{
    const hd_buffer *other = g_tree_lookup(runtime->wrapped, added);
    if (other && !other->open_to) {
        domain_sweep(&runtime->domain);
        other = g_tree_lookup(runtime->wrapped, added);
    }
    if (!other) {
        g_tree_insert(runtime->wrapped, added, added);
        return HD_OK;
    }
    g_autofree char *which = label(other);
    return error_set(HD_INVALID, "cannot wrap %zu bytes at %p: %s already wraps %zu bytes at %p%s",
                     added->size, (void *)load_relaxed(&added->data), which, other->size,
                     (void *)load_relaxed(&other->data),
                     !other->open_to ? ", and tasks from before its drop still use it" : "");
}

static hd_status check_desc(const hd_buffer_desc *desc)
{
    if (!desc->size)
        return error_set(HD_INVALID, "a buffer's size may not be zero");
    if (desc->size > PTRDIFF_MAX || (uintptr_t)desc->memory > UINTPTR_MAX - desc->size)
        return error_set(HD_INVALID, "a buffer of %zu bytes does not fit the address space",
                         desc->size);
    if (desc->flags & ~(uint64_t)HD_BUFFER_ZEROED)
        return error_set(HD_INVALID, "unknown buffer flags 0x%" PRIx64, desc->flags);
    if (desc->memory && desc->flags)
        return error_set(HD_INVALID, "HD_BUFFER_ZEROED is for allocated memory, not wrapped");
    return HD_OK;
}

hd_status hd_buffer_create_sized(hd_runtime *runtime, size_t desc_size, const hd_buffer_desc *desc,
                                 hd_buffer **buffer)
{
    hd_buffer_desc ours;
    hd_status status = runtime_check(runtime);
    if (status ||
        (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_buffer_desc")) ||
        (status = check_desc(&ours)))
        return status;
    if (!buffer)
        return error_set(HD_INVALID, "the place for the buffer is NULL");
    hd_buffer *self = allocate_apart(sizeof *self);
    if (!self)
        return error_no_memory("a buffer");
    atomic_init(&self->data, ours.memory);
    self->size = ours.size;
    self->wrapped = ours.memory != NULL;
    self->zeroed = ours.flags & HD_BUFFER_ZEROED;
    self->runtime = runtime;
    self->open_to = &runtime->domain;
    tracker_init(&self->tracker, ours.size, self->wrapped || self->zeroed);

    spin_lock(&runtime->domain.lock);
    status = self->wrapped ? claim_memory(runtime, self) : HD_OK;
    if (!status) {
        self->name = g_strdup(ours.name);
        self->number = ++runtime->buffers_made;
        self->next = runtime->buffers;
        if (self->next)
            self->next->previous = self;
        *buffer = runtime->buffers = self;
    }
    spin_unlock(&runtime->domain.lock);
    if (status)
        free(self);
    return status;
}

hd_status hd_buffer_wrap(hd_runtime *runtime, void *memory, size_t size, hd_buffer **buffer)
{
    if (!memory)
        return error_set(HD_INVALID, "the memory to wrap is NULL");
    return hd_buffer_create(runtime, &(hd_buffer_desc){.size = size, .memory = memory}, buffer);
}

size_t hd_buffer_size(const hd_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

void hd_buffer_drop(hd_buffer *buffer)
{
    if (!buffer || runtime_check(buffer->runtime))
        return;
    hd_runtime *runtime = buffer->runtime;
    domain *top = &runtime->domain;
    hd_task_desc desc = {.kernel = runtime->builtin[BUILTIN_DROP], HD_USES(hd_write(buffer))};
    request extra = {.traits = TRAIT_DROPS | TRAIT_BARE, .follows = &buffer->untracked};
    task *drop;
    spin_lock(&top->lock);
    window_look(runtime);
    /* Without memory for the task, the buffer simply lasts until the runtime closes. */
    if (domain_prepare(top, &desc, &extra, &drop) == HD_OK)
        domain_launch(top, drop);
    buffer->open_to = NULL;
    spin_unlock(&top->lock);
}

static bool find_cause(history *found, const box *piece, void *cause)
{
    (void)piece;
    failure_keep_earliest(cause, found->spoiled);
    return true;
}

hd_status hd_buffer_unwrap(hd_buffer *buffer)
{
    if (!buffer)
        return error_set(HD_INVALID, "the buffer is NULL");
    hd_runtime *runtime = buffer->runtime;
    hd_status status = runtime_check_outside(runtime, "unwrap a buffer of");
    if (status)
        return status;
    spin_lock(&runtime->domain.lock);
    status = wait_for_earlier(runtime, buffer, HD_FOREVER);
    if (!status) {
        failure *cause = NULL;
        tracker_visit_all(&buffer->tracker, find_cause, &cause);
        status = failure_report(cause);
        failure_drop(cause);
        buffer_destroy(buffer);
    }
    spin_unlock(&runtime->domain.lock);
    return status;
}
