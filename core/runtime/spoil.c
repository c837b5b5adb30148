#include "spoil.h"

#include "domain.h"

#include <glib.h>

typedef failure *cause_maker(const hd_error *error, const uint64_t *path, size_t depth);

/* Gives the cause the task's place in the serial order. */
static failure *place_cause(const task *self, const hd_error *error, cause_maker *make)
{
    size_t depth = 2;
    for (const task *one = task_parent(self); one; one = task_parent(one))
        depth += 2;
    uint64_t *path = malloc(depth * sizeof *path);
    if (!path)
        return (failure *)&failure_unrecorded;
    size_t level = depth;
    for (const task *one = self; level >= 2; one = task_parent(one)) {
        path[--level] = one->sched.id;
        path[--level] = one->ledger.domain->parent_block;
    }
    failure *made = make(error, path, depth);
    free(path);
    return made;
}

failure *task_cause_like(const task *self, const hd_error *foreign)
{
    hd_error error = *foreign;
    error.task = self->sched.id;
    return place_cause(self, &error, failure_copy);
}

failure *task_cause(const task *self, hd_status code, const char *device, const char *detail)
{
    const char *verb = code == HD_CANCELLED ? "was cancelled"
                       : code == HD_ELIDED  ? "was elided, and left these bytes unwritten"
                                            : "failed";
    AUTO_WORDS char *who = task_describe(self);
    AUTO_WORDS char *message = words_format("%s %s", who, verb);
    hd_error facts = {code,
                      self->ledger.line,
                      message,
                      self->sched.id,
                      self->kernel->name,
                      self->ledger.file,
                      device,
                      detail};
    return place_cause(self, &facts, failure_create);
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
    failure *cause = task_cause(self, code, device, detail);
    task_inherit(self, cause);
    failure_drop(cause);
}

void task_fail_for_memory(task *self)
{
    task_fail(self, HD_NO_MEMORY, NULL, "out of memory while tracing spoiled bytes");
}

bool spoils_add(spoil **list, hd_buffer *buffer, const box *shape, failure *cause)
{
    spoil *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = (spoil){*list, buffer, *shape, failure_share(cause)};
    *list = added;
    return true;
}

void spoils_free(spoil *list)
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
    spoils_free(self->spoils);
    self->failure = self->elision = NULL;
    self->spoils = NULL;
    self->partial = false;
}

bool task_has_failed(task *self)
{
    if (!(task_signals(self) & SIGNAL_TROUBLED))
        return false;
    spin_lock(&self->outcome.lock);
    bool failed = self->outcome.failure && !self->outcome.partial;
    spin_unlock(&self->outcome.lock);
    return failed;
}

void task_adopt(task *self, failure *cause, spoil *spoils)
{
    if (!cause && !spoils)
        return;
    outcome *result = &self->outcome;
    spin_lock(&result->lock);
    result->partial |= !result->failure;
    failure_keep_earliest(&result->failure, cause);
    while (spoils) {
        spoil *moved = spoils;
        spoils = moved->next;
        moved->next = result->spoils;
        result->spoils = moved;
    }
    spin_unlock(&result->lock);
    task_raise(self, SIGNAL_TROUBLED);
}

void task_spare_released(task *self)
{
    outcome *result = &self->outcome;
    if (result->partial || !result->failure)
        return;
    spoils_free(g_steal_pointer(&result->spoils));
    result->partial = true;
    for (uint32_t i = 0; i < self->use_count; i++) {
        const use *one = &task_uses(self)[i];
        if (load_relaxed(&one->released) || !(mode_writes(one->mode) || mode_is_grouped(one->mode)))
            continue;
        box shape = use_box(self, one);
        /* Short of memory, spoil too much rather than too little. */
        result->partial &= spoils_add(&result->spoils, one->buffer, &shape, result->failure);
    }
}

failure *task_spoils_use(const task *self, const use *one)
{
    if (!self->outcome.partial)
        return self->outcome.failure;
    failure *earliest = NULL;
    box shape = use_box(self, one);
    for (const spoil *bad = self->outcome.spoils; bad; bad = bad->next) {
        if (bad->buffer == one->buffer &&
            (!earliest || failure_comes_before(bad->cause, earliest)) &&
            boxes_overlap(&bad->shape, &shape))
            earliest = bad->cause;
    }
    return earliest;
}

void task_reads_spoiled(task *self, hd_buffer *buffer, const box *piece, failure *cause)
{
    if (!failure_is_elision(cause) && !(self->traits & TRAIT_REPLAY))
        task_inherit(self, cause);
    else if (!spoils_add(&self->outcome.spoils, buffer, piece, cause))
        task_fail_for_memory(self);
    task_raise(self, SIGNAL_TAINTED);
}

/* A predecessor that is not has released early all that the task needs of it. */
static bool task_is_settled(const task *earlier)
{
    return (earlier->traits & TRAIT_NODE) || task_is_done(earlier);
}

static bool paint(history *found, const box *piece, void *cause)
{
    (void)piece;
    history_spoil(found, cause);
    return true;
}

bool canvas_paint_spoil(tracker *canvas, const spoil *one)
{
    return tracker_visit(canvas, &one->shape, paint, one->cause);
}

static bool canvas_paint_spoils(tracker *canvas, const hd_buffer *buffer, const spoil *list)
{
    for (; list; list = list->next) {
        if (list->buffer == buffer && !canvas_paint_spoil(canvas, list))
            return false;
    }
    return true;
}

bool canvas_paint_use(tracker *canvas, const task *writer, const use *one)
{
    if (!mode_writes(one->mode))
        return true;
    box shape = use_box(writer, one);
    bool total = task_is_settled(writer) && !writer->outcome.partial;
    return tracker_visit(canvas, &shape, paint, total ? writer->outcome.failure : NULL);
}

static bool paint_writer(tracker *canvas, const hd_buffer *buffer, const task *writer)
{
    const use *uses = task_uses(writer);
    for (uint32_t i = 0; i < writer->use_count; i++) {
        if (uses[i].buffer == buffer && !canvas_paint_use(canvas, writer, &uses[i]))
            return false;
    }
    return !task_is_settled(writer) || !writer->outcome.partial ||
           canvas_paint_spoils(canvas, buffer, writer->outcome.spoils);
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
           spoils_add(&self->passed, self->buffer, piece, found->spoiled);
}

bool canvas_collect(tracker *canvas, const box *shape, hd_buffer *buffer, spoil **list)
{
    reading result = {buffer, true, NULL, *list};
    bool whole = tracker_visit(canvas, shape, read_canvas, &result);
    failure_drop(result.cause);
    *list = result.passed;
    return whole;
}

/* A node that ran in a sprint has no id, but nodes lie in order. */
static uint64_t place_among_siblings(const task *one)
{
    return one->traits & TRAIT_NODE ? (uintptr_t)one : one->sched.id;
}

static int by_place(const void *a, const void *b)
{
    uint64_t first = place_among_siblings(*(task *const *)a);
    uint64_t second = place_among_siblings(*(task *const *)b);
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
        qsort(writers.items, writers.count, sizeof(task *), by_place);

    const use *uses = task_uses(self);
    for (uint32_t i = 0; whole && i < self->use_count; i++) {
        if (!mode_reads(uses[i].mode))
            continue;
        result->buffer = uses[i].buffer;
        result->passes_on = uses[i].mode == HD_READWRITE || (self->traits & TRAIT_REPLAY);
        tracker canvas;
        tracker_init(&canvas, result->buffer->size, true);
        whole = canvas_paint_spoils(&canvas, result->buffer, self->ledger.domain->spoiled_inputs);
        for (uint32_t w = 0; whole && w < writers.count; w++)
            whole = paint_writer(&canvas, result->buffer, writers.items[w]);
        box shape = use_box(self, &uses[i]);
        whole = whole && canvas_paint_spoils(&canvas, result->buffer, self->outcome.spoils) &&
                tracker_visit(&canvas, &shape, read_canvas, result);
        tracker_free(&canvas);
    }
    free(writers.items);
    return whole;
}

failure *task_judge(task *self)
{
    /* A replay is never skipped for its inputs: it hands what is spoiled on to its tasks. */
    bool hands_on = self->traits & TRAIT_REPLAY;
    bool partial = hands_on || self->outcome.spoils || self->ledger.domain->spoiled_inputs;
    for (uint32_t i = 0; i < self->edge_count; i++) {
        edge one = task_edges(self)[i];
        if (!task_is_settled(untag(one)))
            continue;
        const outcome *earlier = &untag(one)->outcome;
        if (earlier->failure &&
            ((one & EDGE_AFTER) || ((one & EDGE_READS) && !earlier->partial && !hands_on)))
            task_inherit(self, earlier->failure);
        partial |= (one & EDGE_READS) && earlier->partial;
    }

    reading result = {0};
    if (partial && !read_partial_spoils(self, &result))
        task_fail_for_memory(self);
    spoils_free(self->outcome.spoils);
    self->outcome.spoils = result.passed;
    if (hands_on)
        failure_clear(&result.cause);
    if (result.cause && !failure_is_elision(result.cause))
        task_inherit(self, result.cause);
    failure_keep_earliest(&result.cause, self->outcome.failure);
    return result.cause;
}

void task_elide(task *self, failure *cause)
{
    self->outcome.elision = cause ? failure_share(cause) : task_cause(self, HD_ELIDED, NULL, NULL);
    self->outcome.partial = true;
    task_raise(self, SIGNAL_TROUBLED);
    const use *uses = task_uses(self);
    for (uint32_t i = 0; i < self->use_count; i++) {
        box shape = use_box(self, &uses[i]);
        if (uses[i].mode == HD_WRITE &&
            !spoils_add(&self->outcome.spoils, uses[i].buffer, &shape, self->outcome.elision))
            task_fail_for_memory(self);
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
        if (!mode_writes(uses[i].mode) || load_relaxed(&uses[i].released))
            continue;
        box shape = use_box(troubled, &uses[i]);
        mark_box(troubled, uses[i].buffer, &shape, result->failure);
    }
}
