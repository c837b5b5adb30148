#include "spoil.h"

#include "buffer.h"

static failure *own_cause(const task *self, hd_status code, const char *device, const char *detail)
{
    const char *verb = code == HD_CANCELLED ? "was cancelled"
                       : code == HD_ELIDED  ? "was elided, and left these bytes unwritten"
                                            : "failed";
    hd_error facts = {code,
                      self->ledger.line,
                      verb,
                      self->sched.id,
                      self->kernel->name,
                      self->ledger.file,
                      device,
                      detail};
    return failure_create(&facts, self->sched.id);
}

void task_inherit(task *self, failure *cause)
{
    spin_lock(&self->outcome.lock);
    failure_keep_earliest(&self->outcome.failure, cause);
    self->outcome.partial = false;
    spin_unlock(&self->outcome.lock);
    task_raise(self, SIGNAL_TROUBLED);
}

void task_fail(task *self, hd_status code, const char *device, const char *detail)
{
    failure *cause = own_cause(self, code, device, detail);
    task_inherit(self, cause);
    failure_drop(cause);
}

static void fail_for_memory(task *self)
{
    task_fail(self, HD_NO_MEMORY, NULL, "out of memory while tracing spoiled bytes");
}

static bool add_spoil(spoil **list, hd_buffer *buffer, const box *shape, failure *cause)
{
    spoil *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = (spoil){*list, buffer, *shape, failure_share(cause)};
    *list = added;
    return true;
}

static void free_spoils(spoil *list)
{
    while (list) {
        spoil *next = list->next;
        failure_drop(list->cause);
        free(list);
        list = next;
    }
}

void outcome_clear(outcome *self)
{
    failure_drop(self->failure);
    failure_drop(self->elision);
    free_spoils(self->spoils);
    self->failure = self->elision = NULL;
    self->spoils = NULL;
    self->partial = false;
}

void task_reads_spoiled(task *self, hd_buffer *buffer, const box *piece, failure *cause)
{
    if (!failure_is_elision(cause))
        task_inherit(self, cause);
    else if (!add_spoil(&self->outcome.spoils, buffer, piece, cause))
        fail_for_memory(self);
    task_raise(self, SIGNAL_TAINTED);
}

static bool paint(history *found, const box *piece, void *cause)
{
    (void)piece;
    history_spoil(found, cause);
    return true;
}

static bool paint_spoils(tracker *canvas, const hd_buffer *buffer, const spoil *list)
{
    for (; list; list = list->next) {
        if (list->buffer == buffer && !tracker_visit(canvas, &list->shape, paint, list->cause))
            return false;
    }
    return true;
}

static bool paint_writer(tracker *canvas, const hd_buffer *buffer, const task *writer)
{
    const use *uses = task_uses(writer);
    for (uint32_t i = 0; i < writer->use_count; i++) {
        if (uses[i].buffer != buffer || !mode_writes(uses[i].mode))
            continue;
        box shape = use_box(writer, &uses[i]);
        if (!tracker_visit(canvas, &shape, paint, NULL))
            return false;
    }
    return !writer->outcome.partial || paint_spoils(canvas, buffer, writer->outcome.spoils);
}

typedef struct reading {
    hd_buffer *buffer;
    bool passes_on; /* the task would have rewritten these bytes */
    failure *cause;
    spoil *passed;
} reading;

static bool read_canvas(history *found, const box *piece, void *context)
{
    reading *self = context;
    failure_keep_earliest(&self->cause, found->spoiled);
    return !found->spoiled || !self->passes_on ||
           add_spoil(&self->passed, self->buffer, piece, found->spoiled);
}

static int by_id(const void *a, const void *b)
{
    uint64_t first = (*(task *const *)a)->sched.id;
    uint64_t second = (*(task *const *)b)->sched.id;
    return (first > second) - (first < second);
}

/* A predecessor spoiled only some of what it wrote. The last writer of every byte that the task
 * reads is among its predecessors, so replaying their writes in order shows what it would see. */
static bool read_partial_spoils(task *self, reading *result)
{
    ARRAY(task *) writers = {0};
    bool whole = true;
    for (uint32_t i = 0; whole && i < self->edge_count; i++) {
        edge one = task_edges(self)[i];
        whole = !(one & EDGE_READS) || array_push(&writers, untag(one));
    }
    if (writers.count)
        qsort(writers.items, writers.count, sizeof(task *), by_id);

    const use *uses = task_uses(self);
    for (uint32_t i = 0; whole && i < self->use_count; i++) {
        if (!mode_reads(uses[i].mode))
            continue;
        result->buffer = uses[i].buffer;
        result->passes_on = uses[i].mode == HD_READWRITE;
        tracker canvas;
        tracker_init(&canvas, result->buffer->size, true);
        for (uint32_t w = 0; whole && w < writers.count; w++)
            whole = paint_writer(&canvas, result->buffer, writers.items[w]);
        box shape = use_box(self, &uses[i]);
        whole = whole && paint_spoils(&canvas, result->buffer, self->outcome.spoils) &&
                tracker_visit(&canvas, &shape, read_canvas, result);
        tracker_free(&canvas);
    }
    free(writers.items);
    return whole;
}

failure *task_judge(task *self)
{
    bool partial = self->outcome.spoils != NULL;
    for (uint32_t i = 0; i < self->edge_count; i++) {
        edge one = task_edges(self)[i];
        const outcome *earlier = &untag(one)->outcome;
        if (earlier->failure && ((one & EDGE_AFTER) || ((one & EDGE_READS) && !earlier->partial)))
            task_inherit(self, earlier->failure);
        partial |= (one & EDGE_READS) && earlier->partial;
    }

    reading result = {0};
    if (partial && !read_partial_spoils(self, &result))
        fail_for_memory(self);
    free_spoils(self->outcome.spoils);
    self->outcome.spoils = result.passed;
    if (result.cause && !failure_is_elision(result.cause))
        task_inherit(self, result.cause);
    failure_keep_earliest(&result.cause, self->outcome.failure);
    return result.cause;
}

void task_elide(task *self, failure *cause)
{
    self->outcome.elision = cause ? failure_share(cause) : own_cause(self, HD_ELIDED, NULL, NULL);
    self->outcome.partial = true;
    task_raise(self, SIGNAL_TROUBLED);
    const use *uses = task_uses(self);
    for (uint32_t i = 0; i < self->use_count; i++) {
        box shape = use_box(self, &uses[i]);
        if (uses[i].mode == HD_WRITE &&
            !add_spoil(&self->outcome.spoils, uses[i].buffer, &shape, self->outcome.elision))
            fail_for_memory(self);
    }
}

typedef struct marking {
    uint64_t writer;
    failure *cause;
} marking;

static bool mark(history *found, const box *piece, void *context)
{
    (void)piece;
    const marking *self = context;
    if (found->writer.id == self->writer)
        history_spoil(found, self->cause);
    return true;
}

static void mark_box(const task *writer, hd_buffer *buffer, const box *shape, failure *cause)
{
    marking context = {writer->sched.id, cause};
    /* Short of memory, spoil too much rather than too little. */
    if (!tracker_visit(&buffer->tracker, shape, mark, &context))
        tracker_visit_all(&buffer->tracker, mark, &context);
}

void spoil_histories(task *troubled)
{
    const outcome *result = &troubled->outcome;
    if (result->partial) {
        for (const spoil *one = result->spoils; one; one = one->next)
            mark_box(troubled, one->buffer, &one->shape, one->cause);
        return;
    }
    const use *uses = task_uses(troubled);
    for (uint32_t i = 0; i < troubled->use_count; i++) {
        box shape = use_box(troubled, &uses[i]);
        if (mode_writes(uses[i].mode))
            mark_box(troubled, uses[i].buffer, &shape, result->failure);
    }
}
