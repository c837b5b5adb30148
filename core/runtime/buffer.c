#include "buffer.h"

#include "device/tenure.h"
#include "error.h"
#include "graph.h"
#include "group.h"
#include "nest.h"
#include "ranks/estate.h"
#include "scope.h"
#include "submit.h"
#include "wait.h"

#include <inttypes.h>
#include <search.h>

static char *label(const hd_buffer *self)
{
    self = self->real;
    return self->name ? words_format("buffer \"%s\"", self->name)
                      : words_format("buffer %" PRIu64, self->number);
}

char *buffer_describe(const hd_buffer *self, const box *shape)
{
    AUTO_WORDS char *which = label(self);
    if (!shape)
        return g_steal_pointer(&which);
    AUTO_WORDS char *bytes = box_describe(shape);
    return words_format("%s of %s", bytes, which);
}

unsigned char *buffer_allocate(hd_buffer *self)
{
    if (self->real != self) {
        unsigned char *data = buffer_data(self->real);
        store_release(&self->data, data);
        return data;
    }
    /* calloc, unlike an aligned allocation, need not touch fresh pages to zero them. */
    size_t padded = round_up(self->size, CACHE_LINE) + CACHE_LINE;
    unsigned char *memory = self->zeroed ? calloc(1, padded) : malloc(padded);
    if (!memory) {
        AUTO_WORDS char *which = label(self);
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
    tenure_end_or_warn(self);
    free(self->allocation);
    self->allocation = NULL;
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

/* Under the buffer lock, once it is written back: others may wrap that memory. */
static void stop_wrapping(hd_buffer *self)
{
    if (self->kind != BUFFER_WRAPPED)
        return;
    tdelete(self, &self->runtime->wrapped, by_address);
    self->kind = BUFFER_OWNED;
}

static void report_unused(hd_buffer *self)
{
    if (self->on_unused)
        self->on_unused(self->context);
    self->on_unused = NULL;
}

void buffer_end_drop(hd_buffer *self)
{
    buffer_free_memory(self);
    if (!self->on_unused)
        return;
    spin_lock(&self->runtime->buffer_lock);
    stop_wrapping(self);
    spin_unlock(&self->runtime->buffer_lock);
    report_unused(self);
}

void buffer_init(hd_buffer *self, hd_runtime *runtime, buffer_kind kind, size_t size, domain *home)
{
    memset(self, 0, sizeof *self);
    self->size = size;
    self->real = self;
    self->kind = kind;
    self->runtime = runtime;
    atomic_init(&self->open_to, home);
    atomic_init(&self->home, home);
    tracker_init(&self->tracker, size, kind == BUFFER_WRAPPED || kind == BUFFER_VIEW);
}

hd_buffer *buffer_new(hd_runtime *runtime, buffer_kind kind, size_t size, domain *home)
{
    hd_buffer *self = allocate_aligned(APART, sizeof *self);
    if (self)
        buffer_init(self, runtime, kind, size, home);
    return self;
}

bool buffer_christen(hd_buffer *self, const char *name)
{
    self->number = atomic_fetch_add(&self->runtime->buffers_made, 1) + 1;
    if (!name)
        return true;
    self->name = words_copy(name);
    return !words_are_lost(name) && !words_are_lost(self->name) &&
           profile_name_buffer(self->runtime, self->number, name);
}

void buffer_clear(hd_buffer *self)
{
    tenure_forget(self);
    buffer_free_memory(self);
    report_unused(self);
    tracker_free(&self->tracker);
    estate_free(self->estate);
    free(self->untracked.items);
    words_free(self->name);
}

void buffer_delete(hd_buffer *self)
{
    buffer_clear(self);
    free(self);
}

static void enlist(hd_buffer *self, domain *home)
{
    self->next = home->buffers;
    self->link = &home->buffers;
    if (self->next)
        self->next->link = &self->next;
    home->buffers = self;
}

static void unlist(hd_buffer *self)
{
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
}

static hd_buffer *find_wrapper(const hd_buffer *added)
{
    hd_buffer **found = (hd_buffer **)tfind(added, &added->runtime->wrapped, by_address);
    return found ? *found : NULL;
}

static void destroy_locked(hd_buffer *self)
{
    unlist(self);
    if (self->kind == BUFFER_WRAPPED)
        tdelete(self, &self->runtime->wrapped, by_address);
    buffer_delete(self);
}

void buffer_destroy(hd_buffer *self)
{
    if (self->kind == BUFFER_SCOPE_SCRATCH) {
        scope_take_back(self);
        return;
    }
    spinlock *lock = &self->runtime->buffer_lock;
    spin_lock(lock);
    destroy_locked(self);
    spin_unlock(lock);
}

static bool forget_tasks(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    found->writer = (task_ref){0};
    found->readers.count = 0;
    return true;
}

/* For a group that there was no memory to close. */
static bool spoil_unclosed(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    found->group = NULL;
    history_spoil(found, (failure *)&failure_unrecorded);
    return true;
}

void buffers_move(domain *from, domain *to)
{
    spin_lock(&from->runtime->buffer_lock);
    for (hd_buffer *one = from->buffers, *next; one; one = next) {
        next = one->next;
        if (one->orphaned) {
            destroy_locked(one);
            continue;
        }
        tracker_visit_all(&one->tracker, forget_tasks, NULL);
        if (groups_are_open_on(from, one))
            tracker_visit_all(&one->tracker, spoil_unclosed, NULL);
        one->untracked.count = 0;
        unlist(one);
        enlist(one, to);
        store_release(&one->home, to);
        store_release(&one->open_to, one->detached ? NULL : to);
    }
    spin_unlock(&from->runtime->buffer_lock);
}

void buffers_destroy_orphans(domain *home)
{
    home->has_orphans = false;
    spin_lock(&home->runtime->buffer_lock);
    for (hd_buffer *one = home->buffers, *next; one; one = next) {
        next = one->next;
        if (one->orphaned && domain_uses(home, one))
            home->has_orphans = true;
        else if (one->orphaned)
            destroy_locked(one);
    }
    spin_unlock(&home->runtime->buffer_lock);
}

void buffers_free(domain *home)
{
    for (hd_buffer *one = home->buffers, *next; one; one = next) {
        next = one->next;
        destroy_locked(one);
    }
}

/* Under the buffer lock. */
static bool is_dropped(const hd_buffer *self)
{
    return self->orphaned || (!load_relaxed(&self->open_to) && !self->detached);
}

static hd_status register_buffer(hd_buffer *added, bool *dropped_in_the_way)
{
    hd_runtime *runtime = added->runtime;
    hd_status status = HD_OK;
    spin_lock(&runtime->buffer_lock);
    const hd_buffer *other = added->kind == BUFFER_WRAPPED ? find_wrapper(added) : NULL;
    *dropped_in_the_way = other && is_dropped(other);
    if (other) {
        AUTO_WORDS char *which = label(other);
        status =
            error_set(HD_INVALID, "cannot wrap %zu bytes at %p: %s already wraps %zu bytes at %p%s",
                      added->size, (void *)load_relaxed(&added->data), which, other->size,
                      (void *)load_relaxed(&other->data),
                      *dropped_in_the_way ? ", and tasks from before its drop still use it" : "");
    } else if (added->kind == BUFFER_WRAPPED && !tsearch(added, &runtime->wrapped, by_address)) {
        status = error_no_memory("a buffer");
    } else {
        enlist(added, load_relaxed(&added->home));
    }
    spin_unlock(&runtime->buffer_lock);
    return status;
}

static bool program_may_use(const domain *home, const hd_buffer *dropped)
{
    task_filter users = {.buffer = dropped};
    const task *user = domain_last_unfinished(home, UINT64_MAX, users);
    while (user && (user->traits & TRAIT_BARE) && !(user->traits & TRAIT_ACQUIRE))
        user = domain_last_unfinished(home, user->ledger.id, users);
    return user != NULL;
}

/* A dropped buffer gives up its memory as soon as the program's own tasks are done with it. */
static bool gives_way(const domain *home, const hd_buffer *other)
{
    return other && load_relaxed(&other->home) == home && !load_relaxed(&other->open_to) &&
           !other->detached && !program_may_use(home, other);
}

static void evict_dropped(domain *home, const hd_buffer *added)
{
    hd_runtime *runtime = home->runtime;
    spin_lock(&runtime->buffer_lock);
    for (hd_buffer *other; gives_way(home, other = find_wrapper(added));) {
        tenure_end_or_warn(other);
        stop_wrapping(other);
    }
    spin_unlock(&runtime->buffer_lock);
}

static hd_status wrap_on_device(domain *home, hd_buffer *added, queued *on, void *handle)
{
    spin_lock(&home->lock);
    spin_lock(&home->runtime->buffer_lock);
    for (hd_buffer *other; gives_way(home, other = tenure_find_wrapper(on, handle, added->size));)
        tenure_end_or_warn(other);
    spin_unlock(&home->runtime->buffer_lock);
    spin_unlock(&home->lock);
    return tenure_wrap(added, on, handle);
}

hd_status buffer_check_size(size_t size)
{
    if (!size)
        return error_set(HD_INVALID, "a buffer's size may not be zero");
    if (size > PTRDIFF_MAX)
        return error_set(HD_INVALID, "a buffer of %zu bytes does not fit the address space", size);
    return HD_OK;
}

static hd_status check_desc(const hd_buffer_desc *desc)
{
    if (desc->flags & ~(uint64_t)(HD_BUFFER_ZEROED | HD_BUFFER_DISPOSABLE))
        return error_set(HD_INVALID, "unknown buffer flags 0x%" PRIx64, desc->flags);
    if (desc->memory && (desc->flags & HD_BUFFER_ZEROED))
        return error_set(HD_INVALID, "HD_BUFFER_ZEROED is for allocated memory, not wrapped");
    if ((!desc->memory || desc->space) && (desc->flags & HD_BUFFER_DISPOSABLE))
        return error_set(HD_INVALID, "HD_BUFFER_DISPOSABLE is for wrapped host memory");
    if (desc->space && !desc->memory)
        return error_set(HD_INVALID, "`space` says where `memory` is, and that is NULL");
    if ((uintptr_t)desc->memory > UINTPTR_MAX - desc->size)
        return error_set(HD_INVALID, "%zu bytes at %p do not fit the address space", desc->size,
                         desc->memory);
    return buffer_check_size(desc->size);
}

hd_status hd_buffer_create_sized(hd_runtime *runtime, size_t desc_size, const hd_buffer_desc *desc,
                                 hd_buffer **buffer)
{
    hd_buffer_desc ours;
    domain *home;
    queued *on;
    hd_status status = runtime_check(runtime);
    if (status ||
        (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_buffer_desc")) ||
        (status = check_desc(&ours)) || (status = devices_find_space(runtime, ours.space, &on)) ||
        (status = domain_of_caller(runtime, &home)))
        return status;
    if (!buffer)
        return error_set(HD_INVALID, "the place for the buffer is NULL");
    hd_buffer *self =
        buffer_new(runtime, ours.memory && !on ? BUFFER_WRAPPED : BUFFER_OWNED, ours.size, home);
    if (!self)
        return error_no_memory("a buffer");
    atomic_init(&self->data, on ? NULL : ours.memory);
    self->zeroed = ours.flags & HD_BUFFER_ZEROED;
    self->disposable = ours.flags & HD_BUFFER_DISPOSABLE;
    self->tracker.whole.written |= self->zeroed || on;
    status = buffer_christen(self, ours.name) ? HD_OK : error_no_memory("a buffer");

    bool dropped_in_the_way = false;
    if (!status && on)
        status = wrap_on_device(home, self, on, ours.memory);
    if (!status)
        status = register_buffer(self, &dropped_in_the_way);
    if (dropped_in_the_way) {
        spin_lock(&home->lock);
        evict_dropped(home, self);
        spin_unlock(&home->lock);
        status = register_buffer(self, &dropped_in_the_way);
    }
    if (status) {
        buffer_delete(self);
        return status;
    }
    self->on_unused = ours.on_unused;
    self->context = ours.context;
    *buffer = self;
    return HD_OK;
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

/* The domain to drop it in; NULL if that is a nest which this thread cannot submit to. */
static domain *home_for_drop(hd_buffer *self)
{
    hd_runtime *runtime = self->runtime;
    spin_lock(&runtime->buffer_lock);
    domain *home = load_relaxed(&self->home);
    self->orphaned = home != &runtime->domain && !domain_is_callers(home);
    if (self->orphaned)
        home = NULL;
    spin_unlock(&runtime->buffer_lock);
    return home;
}

/* The top domain looks for orphans after each sweep, and a nest when it ends. */
static COLD void orphan(domain *home, hd_buffer *self)
{
    spin_lock(&self->runtime->buffer_lock);
    self->orphaned = true;
    spin_unlock(&self->runtime->buffer_lock);
    home->has_orphans = home->kind == DOMAIN_TOP;
}

void hd_buffer_drop(hd_buffer *buffer)
{
    if (!buffer || runtime_check(buffer->runtime) || buffer->kind == BUFFER_INSTANCE_SCRATCH)
        return;
    if (buffer->kind == BUFFER_GRAPH_SCRATCH) {
        graph_drop_scratch(buffer);
        return;
    }
    domain *home = home_for_drop(buffer);
    if (!home)
        return;
    hd_task_desc desc = {.kernel = buffer->runtime->builtin[BUILTIN_DROP],
                         HD_USES(hd_write(buffer)),
                         .scope = buffer_scope(buffer)};
    request extra = {.traits = TRAIT_DROPS | TRAIT_BARE, .follows = &buffer->untracked};
    task *drop;
    spin_lock(&home->lock);
    domain_look_after(home);
    if (buffer->detached)
        store_relaxed(&buffer->open_to, home);
    if (domain_prepare(home, &desc, &extra, &drop) == HD_OK) {
        drop->ledger.chores |= CHORE_AFTERWARDS;
        domain_launch(home, drop);
    } else if (!desc.scope) { /* scratch goes with its scope */
        orphan(home, buffer);
    }
    store_relaxed(&buffer->open_to, NULL);
    spin_unlock(&home->lock);
}

static bool find_cause(history *found, const box *piece, void *cause)
{
    (void)piece;
    failure_keep_earliest(cause, found->spoiled);
    return true;
}

static void end_detach(hd_buffer *self)
{
    spin_lock(&self->runtime->buffer_lock);
    stop_wrapping(self);
    spin_unlock(&self->runtime->buffer_lock);
}

static void set_detached(domain *home, hd_buffer *self, bool detached)
{
    spin_lock(&self->runtime->buffer_lock);
    self->detached = detached;
    store_relaxed(&self->open_to, detached ? NULL : home);
    spin_unlock(&self->runtime->buffer_lock);
}

static hd_status refuse_unless_open(const domain *home, const hd_buffer *self)
{
    if (load_acquire(&self->open_to) == home)
        return HD_OK;
    AUTO_WORDS char *which = label(self);
    return error_set(HD_INVALID,
                     "cannot unwrap %s: it is scratch or detached, or belongs to another level of "
                     "nesting",
                     which);
}

/* Under the domain's lock, which a wait gives up. So the buffer is closed to tasks first, or
 * another thread could add one that the wait does not cover. The end of a group is a task too. */
static hd_status close_and_wait(domain *home, hd_buffer *self)
{
    task_filter users = {.buffer = self};
    hd_status status;
    while ((status = refuse_unless_open(home, self)) == HD_OK && groups_close_all(home, users)) {
        if ((status = wait_for_earlier(home, users, HD_FOREVER)))
            return status;
    }
    if (status)
        return status;
    set_detached(home, self, true);
    if ((status = wait_for_earlier(home, users, HD_FOREVER)))
        set_detached(home, self, false);
    else if (self->disposable)
        self->disposable = false;
    return status;
}

/* Unless the wait fails, `end` is called, under the domain's lock. */
static hd_status take_back(hd_buffer *buffer, void (*end)(hd_buffer *))
{
    if (!buffer)
        return error_set(HD_INVALID, "the buffer is NULL");
    domain *home;
    hd_status status = runtime_check(buffer->runtime);
    if (status || (status = domain_for_waiting(buffer->runtime, HD_FOREVER, &home)))
        return status;
    spin_lock(&home->lock);
    status = close_and_wait(home, buffer);
    spin_unlock(&home->lock);
    if (status)
        return status;
    hd_status written = tenure_end(buffer);
    failure *cause = NULL;
    spin_lock(&home->lock);
    tracker_visit_all(&buffer->tracker, find_cause, &cause);
    status = cause ? failure_report(cause) : written;
    failure_drop(cause);
    end(buffer);
    spin_unlock(&home->lock);
    return status;
}

hd_status hd_buffer_unwrap(hd_buffer *buffer)
{
    return take_back(buffer, buffer_destroy);
}

hd_status hd_buffer_detach(hd_buffer *buffer)
{
    return take_back(buffer, end_detach);
}
