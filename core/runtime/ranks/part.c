/* Between an exchange's task and its meeting. */
#include "checker.h"
#include "error.h"
#include "flow.h"
#include "meeting.h"
#include "spoil.h"

void part_fail(meeting *self, hd_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_WORDS char *detail = words_format_va(format, arguments);
    va_end(arguments);
    if (!self->cause)
        self->cause = task_cause(self->task, code, NULL, detail);
}

static void fail_for_memory(meeting *self)
{
    part_fail(self, HD_NO_MEMORY, "out of memory for a copy of its data");
}

static box shape_of(const task *exchange, const use *one)
{
    return box_simplified(use_box(exchange, one));
}

static bool has_gaps(const box *shape)
{
    return shape->rows > 1 || shape->planes > 1;
}

static void copy_rows(unsigned char *data, const box *shape, unsigned char *packed, bool to_pack)
{
    for (size_t plane = 0; plane < shape->planes; plane++) {
        unsigned char *row = data + shape->offset + plane * shape->plane_pitch;
        for (size_t i = 0; i < shape->rows; i++, packed += shape->width) {
            unsigned char *place = row + i * shape->pitch;
            memcpy(to_pack ? packed : place, to_pack ? place : packed, shape->width);
        }
    }
}

/* The use's bytes if they will do, and otherwise room for them in `*copy`. NULL on failure. */
static unsigned char *find_bytes(meeting *self, const use *one, bool must_copy,
                                 unsigned char **copy)
{
    unsigned char *data = buffer_data(one->buffer);
    box shape = shape_of(self->task, one);
    if (!data) {
        part_fail(self, HD_NO_MEMORY, "%s", hd_last_error()->message);
        return NULL;
    }
    if (!must_copy && !has_gaps(&shape))
        return data + shape.offset;
    if (!(*copy = malloc(box_bytes(&shape))))
        fail_for_memory(self);
    else if (mode_reads(one->mode))
        copy_rows(data, &shape, *copy, true);
    return *copy;
}

static const use *last_use(const task *exchange)
{
    return &task_uses(exchange)[exchange->use_count - 1];
}

void part_find_target(meeting *self)
{
    self->target = find_bytes(self, last_use(self->task), false, &self->target_copy);
}

static void find_data(const ranks *all, meeting *self)
{
    const task *exchange = self->task;
    const use *first = task_uses(exchange);
    const use *last = last_use(exchange);
    if (last->mode != HD_READ && self->terms.kind != HD_RECEIVE)
        part_find_target(self);
    if (first->mode == HD_READWRITE) {
        self->source = self->target;
    } else if (first->mode == HD_READ) {
        box shape = use_box(exchange, first);
        bool is_overwritten = task_uses_any(exchange, first->buffer, &shape, true);
        bool must_copy =
            meeting_is_with_self(all, self) || (is_overwritten && self->terms.kind == HD_ALLREDUCE);
        self->source = find_bytes(self, first, must_copy, &self->source_copy);
    }
    if (!self->source || !self->target ||
        (self->terms.kind != HD_ALLGATHER && channel_partner_count(self->on)))
        return;
    unsigned char *own = self->target + self->on->own_place * self->terms.bytes;
    if (own != self->source)
        self->source = memmove(own, self->source, self->terms.bytes);
}

/* Bytes that were to be reduced in place would otherwise pass for the result. */
static void spoil_for_elision(task *exchange, const terms *agreed)
{
    if (agreed->kind != HD_ALLREDUCE || task_uses(exchange)->mode != HD_READWRITE)
        return;
    box shape = use_box(exchange, task_uses(exchange));
    if (!spoils_add(&exchange->outcome.spoils, task_uses(exchange)->buffer, &shape,
                    exchange->outcome.elision))
        task_fail_for_memory(exchange);
}

static void hand_outcome_to_task(meeting *self)
{
    task *exchange = self->task;
    if (self->cause && failure_is_elision(self->cause)) {
        if (!exchange->outcome.elision)
            task_elide(exchange, self->cause);
        spoil_for_elision(exchange, &self->terms);
    } else if (self->cause) {
        task_inherit(exchange, self->cause);
    } else if (self->target_copy) {
        box shape = shape_of(exchange, last_use(exchange));
        copy_rows(buffer_data(last_use(exchange)->buffer), &shape, self->target_copy, false);
    }
}

void part_finish(meeting *self)
{
    hd_runtime *runtime = self->on->runtime;
    hand_outcome_to_task(self);
    spin_lock(&runtime->domain.lock);
    task_let_go(&runtime->outside, self->task);
    spin_unlock(&runtime->domain.lock);
}

void exchange_start(frame *running)
{
    task *exchange = running->task;
    ranks *all = exchange->kernel->runtime->ranks;
    const exchange_args *args = (const exchange_args *)exchange->payload;
    const outcome *so_far = &exchange->outcome;
    if (task_is_doomed(exchange))
        task_fail(exchange, HD_CANCELLED, NULL, NULL);
    meeting *self = meeting_new(args->claim.on, claim_first_number(exchange, &args->claim),
                                so_far->failure ? so_far->failure : so_far->elision);
    bool is_alone = !channel_partner_count(args->claim.on);
    if (!self) {
        task_fail(exchange, HD_NO_MEMORY, NULL, "out of memory for an exchange");
        if (!is_alone)
            courier_take(all, NULL);
        return;
    }
    self->task = exchange;
    self->terms = args->terms;
    if (!self->cause && self->terms.bytes)
        find_data(all, self);
    if (!self->cause && !is_alone && !pieces_plan(all, self))
        fail_for_memory(self);

    /* A send to this rank has been copied, since its receive may have to follow it. */
    if (self->cause || is_alone ||
        (self->terms.kind == HD_SEND && meeting_is_with_self(all, self))) {
        hand_outcome_to_task(self);
        self->task = NULL;
    } else {
        frame_hold_task(running);
        checker_allow_outside(exchange);
    }
    if (is_alone)
        meeting_free(self);
    else
        courier_take(all, self);
}

bool exchange_is_inferred(const task *exchange)
{
    return channel_is_inferred(((const exchange_args *)exchange->payload)->claim.on);
}

void exchanges_forfeit(const task *replay)
{
    size_t count;
    const claim *claims = task_claims(replay, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t first = claim_first_number(replay, &claims[i]);
        for (uint64_t k = 0; k < claims[i].count && channel_partner_count(claims[i].on); k++)
            courier_take(replay->kernel->runtime->ranks,
                         meeting_new(claims[i].on, first + k, replay->outcome.failure));
    }
}
