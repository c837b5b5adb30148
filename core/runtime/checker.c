#include "checker.h"

#include "spoil.h"

typedef struct outside_write {
    const task *writer; /* NULL once it has ended, though it may have written during this turn */
    const hd_buffer *buffer;
    box shape;
} outside_write;

typedef struct before {
    hd_buffer *buffer;
    unsigned char *bytes;
} before;

typedef struct checker {
    pthread_mutex_t turn;
    ARRAY(before) copies; /* of the buffers of the kernel whose turn it is */

    pthread_mutex_t lock;
    ARRAY(outside_write) outside;
    bool is_blind; /* there was no memory to list an outside write, so no kernel can be blamed */
} checker;

hd_status checker_init(hd_runtime *runtime)
{
    if (!runtime->options.check_access)
        return HD_OK;
    checker *self = runtime->checker = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("the access checker");
    pthread_mutex_init(&self->turn, NULL);
    pthread_mutex_init(&self->lock, NULL);
    return HD_OK;
}

void checker_free(hd_runtime *runtime)
{
    checker *self = runtime->checker;
    if (!self)
        return;
    pthread_mutex_destroy(&self->turn);
    pthread_mutex_destroy(&self->lock);
    free(self->copies.items);
    free(self->outside.items);
    free(self);
}

static bool may_write(const task *writer, const use *one)
{
    bool folds = writer->traits & TRAIT_CLOSES;
    return folds ||
           (!load_relaxed(&one->released) && one->mode != HD_READ && one->mode != HD_REDUCE);
}

void checker_allow_outside(task *writer)
{
    checker *self = writer->kernel->runtime->checker;
    if (!self || (task_raise(writer, SIGNAL_WRITES_OUTSIDE) & SIGNAL_WRITES_OUTSIDE))
        return;
    pthread_mutex_lock(&self->lock);
    for (uint32_t i = 0; i < writer->use_count; i++) {
        const use *one = &task_uses(writer)[i];
        if (!may_write(writer, one))
            continue;
        outside_write added = {writer, one->buffer->real, use_box(writer, one)};
        if (!self->is_blind && !array_push(&self->outside, added)) {
            self->is_blind = true;
            warning("the access checker is out of memory, and checks no more");
        }
    }
    pthread_mutex_unlock(&self->lock);
}

void checker_forget(const task *writer)
{
    checker *self = writer->kernel->runtime->checker;
    pthread_mutex_lock(&self->lock);
    for (uint32_t i = 0; i < self->outside.count; i++) {
        outside_write *one = &self->outside.items[i];
        if (one->writer == writer)
            one->writer = NULL;
    }
    pthread_mutex_unlock(&self->lock);
}

void checker_leave_to_devices(const hd_runtime *runtime)
{
    if (!runtime->checker)
        return;
    pthread_mutex_lock(&runtime->checker->lock);
    pthread_mutex_unlock(&runtime->checker->lock);
}

static bool is_copied(const checker *self, const hd_buffer *buffer)
{
    for (uint32_t i = 0; i < self->copies.count; i++) {
        if (self->copies.items[i].buffer == buffer)
            return true;
    }
    return false;
}

static bool mark_exempt(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    found->written = true;
    return true;
}

/* Marks the bytes that others may be writing, which must not even be read. */
static bool exempt_outside(const checker *self, const hd_buffer *buffer, tracker *canvas)
{
    bool whole = true;
    for (uint32_t i = 0; whole && i < self->outside.count; i++) {
        const outside_write *one = &self->outside.items[i];
        whole = one->buffer != buffer || one->shape.offset >= buffer->size ||
                box_fault(&one->shape, buffer->size) ||
                tracker_visit(canvas, &one->shape, mark_exempt, NULL);
    }
    return whole;
}

typedef struct pass {
    unsigned char *now, *then;
    size_t first_change; /* SIZE_MAX if none */
    void (*on_row)(struct pass *self, size_t offset, size_t length);
} pass;

static void save_row(pass *self, size_t offset, size_t length)
{
    memcpy(self->then + offset, self->now + offset, length);
}

static void restore_row(pass *self, size_t offset, size_t length)
{
    if (memcmp(self->now + offset, self->then + offset, length) == 0)
        return;
    for (size_t at = offset; at < offset + length; at++) {
        if (self->now[at] != self->then[at]) {
            self->first_change = MIN(self->first_change, at);
            self->now[at] = self->then[at];
        }
    }
}

static bool each_guarded_row(history *found, const box *piece, void *context)
{
    pass *self = context;
    for (size_t row = 0; !found->written && row < piece->rows; row++)
        self->on_row(self, piece->offset + row * piece->pitch, piece->width);
    return true;
}

/* Goes over the bytes that neither the task nor anyone outside may write. */
static bool go_over(checker *self, const task *running, const before *copy, pass *work)
{
    tracker canvas;
    tracker_init(&canvas, copy->buffer->size, false);
    pthread_mutex_lock(&self->lock);
    bool whole = exempt_outside(self, copy->buffer, &canvas);
    for (uint32_t i = 0; whole && i < running->use_count; i++) {
        const use *one = &task_uses(running)[i];
        if (!may_write(running, one) || one->buffer->real != copy->buffer)
            continue;
        box shape = use_box(running, one);
        whole = tracker_visit(&canvas, &shape, mark_exempt, NULL);
    }
    work->now = load_acquire(&copy->buffer->data);
    work->then = copy->bytes;
    if (whole && !self->is_blind && !load_acquire(&copy->buffer->residence))
        tracker_visit_all(&canvas, each_guarded_row, work);
    pthread_mutex_unlock(&self->lock);
    tracker_free(&canvas);
    return whole;
}

static void prune_outside(checker *self)
{
    pthread_mutex_lock(&self->lock);
    for (uint32_t i = self->outside.count; i-- > 0;) {
        if (!self->outside.items[i].writer)
            self->outside.items[i] = self->outside.items[--self->outside.count];
    }
    pthread_mutex_unlock(&self->lock);
}

static void fail_for_memory(frame *running)
{
    running->failed = true;
    task_fail(running->task, HD_NO_MEMORY, NULL,
              "out of memory for the access checker's copy of a buffer");
}

void checker_enter(frame *running)
{
    checker *self = running->task->kernel->runtime->checker;
    const task *checked = running->task;
    pthread_mutex_lock(&self->turn);
    prune_outside(self);
    for (uint32_t i = 0; i < checked->use_count; i++) {
        const use *one = &task_uses(checked)[i];
        /* A buffer whose region was released may be gone. */
        if (load_relaxed(&one->released) || is_copied(self, one->buffer->real) ||
            !load_acquire(&one->buffer->real->data))
            continue;
        before copy = {one->buffer->real, malloc(one->buffer->size)};
        if (!copy.bytes || !go_over(self, checked, &copy, &(pass){.on_row = save_row}) ||
            !array_push(&self->copies, copy)) {
            free(copy.bytes);
            fail_for_memory(running);
        }
    }
}

static const char *what_was_declared(const task *checked, const hd_buffer *buffer, size_t offset)
{
    box byte = box_of_range(offset, 1);
    for (uint32_t i = 0; i < checked->use_count; i++) {
        const use *one = &task_uses(checked)[i];
        if (load_relaxed(&one->released) || one->mode != HD_READ || one->buffer->real != buffer)
            continue;
        box shape = use_box(checked, one);
        if (boxes_overlap(&shape, &byte))
            return "which it declared read-only";
    }
    return "outside its regions";
}

void checker_exit(frame *running)
{
    task *checked = running->task;
    checker *self = checked->kernel->runtime->checker;
    for (uint32_t i = 0; i < self->copies.count; i++) {
        const before *copy = &self->copies.items[i];
        pass work = {.first_change = SIZE_MAX, .on_row = restore_row};
        if (!go_over(self, checked, copy, &work))
            fail_for_memory(running);
        if (work.first_change != SIZE_MAX) {
            AUTO_WORDS char *which = buffer_describe(copy->buffer, NULL);
            AUTO_WORDS char *detail =
                words_format("it wrote at offset %zu of %s, %s", work.first_change, which,
                             what_was_declared(checked, copy->buffer, work.first_change));
            running->failed = true;
            task_fail(checked, HD_FAILED, running->seat->worker->info.device_name, detail);
        }
        free(copy->bytes);
    }
    self->copies.count = 0;
    pthread_mutex_unlock(&self->turn);
}
