/* A record is one or more 32-bit words, and its lowest bits give its form. The two events that
 * come with every task have short forms, of fixed size because that needs no loop and no
 * unpredictable branch. Any event that does not fit is stored whole. */
#include "spool.h"

#include <string.h>

typedef enum form {
    FORM_END = 0,
    FORM_WHOLE,
    FORM_RUN,
    FORM_EDGE
} form;

enum {
    FORM_BITS = 2,
    /* FORM_RUN, in two words */
    KERNEL_BITS = 10,
    RUN_STEP_BITS = 16,
    GAP_BITS = 17,
    DURATION_BITS = 19,
    /* FORM_EDGE, in one word */
    HAZARD_BITS = 2,
    EDGE_STEP_BITS = 8,
    DISTANCE_BITS = 20,

    WHOLE_WORDS = 1 + sizeof(hd_profile_event) / sizeof(uint32_t)
};

_Static_assert(FORM_BITS + KERNEL_BITS + RUN_STEP_BITS + GAP_BITS + DURATION_BITS == 64, "a run");
_Static_assert(FORM_BITS + HAZARD_BITS + EDGE_STEP_BITS + DISTANCE_BITS == 32, "an edge");

/* Moves a step of either sign into the range of an unsigned field. */
#define BIAS(bits) (UINT64_C(1) << ((bits)-1))

typedef struct packer {
    uint64_t packed;
    uint64_t excess; /* not zero once a field was too large */
} packer;

/* Fields come out in the opposite order to that in which they went in. */
static inline void push(packer *self, uint64_t field, unsigned bits)
{
    self->packed = self->packed << bits | field;
    self->excess |= field >> bits;
}

static inline uint64_t pop(uint64_t *packed, unsigned bits)
{
    uint64_t field = *packed & ((UINT64_C(1) << bits) - 1);
    *packed >>= bits;
    return field;
}

static inline bool pack_run(const spool_context *last, const hd_profile_event *event, uint32_t *at)
{
    packer fields = {0, event->lane ^ last->lane};
    push(&fields, event->run.end - event->run.begin, DURATION_BITS);
    push(&fields, event->run.begin - last->time, GAP_BITS);
    push(&fields, event->run.task - last->run_task + BIAS(RUN_STEP_BITS), RUN_STEP_BITS);
    push(&fields, event->detail, KERNEL_BITS);
    push(&fields, FORM_RUN, FORM_BITS);
    at[0] = (uint32_t)fields.packed;
    at[1] = (uint32_t)(fields.packed >> 32);
    return !fields.excess;
}

static hd_profile_event unpack_run(const spool_context *last, const uint32_t *at)
{
    uint64_t packed = ((uint64_t)at[1] << 32 | at[0]) >> FORM_BITS;
    hd_profile_event event = {.kind = HD_PROFILE_RUN, .lane = (uint16_t)last->lane};
    event.detail = (uint32_t)pop(&packed, KERNEL_BITS);
    event.run.task = last->run_task + pop(&packed, RUN_STEP_BITS) - BIAS(RUN_STEP_BITS);
    event.run.begin = last->time + pop(&packed, GAP_BITS);
    event.run.end = event.run.begin + pop(&packed, DURATION_BITS);
    return event;
}

static inline bool pack_edge(const spool_context *last, const hd_profile_event *event, uint32_t *at)
{
    packer fields = {0};
    push(&fields, event->edge.task - event->edge.predecessor, DISTANCE_BITS);
    push(&fields, event->edge.task - last->edge_task + BIAS(EDGE_STEP_BITS), EDGE_STEP_BITS);
    push(&fields, event->detail, HAZARD_BITS);
    push(&fields, FORM_EDGE, FORM_BITS);
    at[0] = (uint32_t)fields.packed;
    return !fields.excess;
}

/* An edge's lane means nothing, and is not kept. */
static hd_profile_event unpack_edge(const spool_context *last, const uint32_t *at)
{
    uint64_t packed = at[0] >> FORM_BITS;
    hd_profile_event event = {.kind = HD_PROFILE_EDGE};
    event.detail = (uint32_t)pop(&packed, HAZARD_BITS);
    event.edge.task = last->edge_task + pop(&packed, EDGE_STEP_BITS) - BIAS(EDGE_STEP_BITS);
    event.edge.predecessor = event.edge.task - pop(&packed, DISTANCE_BITS);
    event.edge.reserved = 0;
    return event;
}

static inline void advance(spool_context *last, const hd_profile_event *event)
{
    if (event->kind == HD_PROFILE_EDGE) {
        last->edge_task = event->edge.task;
    } else if (event->kind == HD_PROFILE_RUN) {
        last->lane = event->lane;
        last->run_task = event->run.task;
        last->time = event->run.end;
    } else if (event->kind == HD_PROFILE_PHASE && event->lane == last->lane) {
        last->time = event->phase.end;
    }
}

/* Returns the number of words, or zero at the end of a chunk. */
static size_t unpack(const spool_context *last, const uint32_t *at, hd_profile_event *event)
{
    switch (at[0] & ((1U << FORM_BITS) - 1)) {
    case FORM_EDGE:
        *event = unpack_edge(last, at);
        return 1;
    case FORM_RUN:
        *event = unpack_run(last, at);
        return 2;
    case FORM_WHOLE:
        memcpy(event, at + 1, sizeof *event);
        return WHOLE_WORDS;
    default:
        return 0;
    }
}

int spool_init(spool *self, bool keep_edges)
{
    self->keep_edges = keep_edges;
    self->file = scratch_create();
    return self->file.error;
}

void spool_free(const spool *self)
{
    scratch_free(&self->file);
}

/* Stores events until one needs to be stored whole, and returns that one. */
static const hd_profile_event *store_packed(spool *restrict self,
                                            const hd_profile_event *restrict event,
                                            const hd_profile_event *end)
{
    spool_context last = self->context;
    uint32_t *at = &self->chunk[self->used];
    for (; event < end; event++) {
        if (event->kind == HD_PROFILE_EDGE && !self->keep_edges)
            continue;
        if (event->kind == HD_PROFILE_EDGE && pack_edge(&last, event, at))
            at += 1;
        else if (event->kind == HD_PROFILE_RUN && pack_run(&last, event, at))
            at += 2;
        else
            break;
        advance(&last, event);
    }
    self->used = (size_t)(at - self->chunk);
    self->context = last;
    return event;
}

/* Other profilers may have asked for more. */
static bool is_wanted(const hd_profile_event *event)
{
    return event->kind < 64 && (SPOOL_KINDS & HD_PROFILE_BIT(event->kind));
}

static void store_whole(spool *self, const hd_profile_event *event)
{
    self->chunk[self->used] = FORM_WHOLE;
    memcpy(&self->chunk[self->used + 1], event, sizeof *event);
    self->used += WHOLE_WORDS;
    advance(&self->context, event);
}

static bool start_chunk(spool *self)
{
    uint64_t offset = self->stored_chunks * sizeof self->chunk;
    if (!scratch_write(&self->file, offset, self->chunk, sizeof self->chunk))
        return false;
    self->stored_chunks++;
    self->used = 0;
    self->context = (spool_context){0};
    return true;
}

int spool_append(spool *self, const hd_profile_event *events, size_t count)
{
    /* Room is checked for a group at a time, which keeps that out of the inner loop. */
    enum {
        GROUP = 128,
        GROUP_WORDS = 2 * GROUP + WHOLE_WORDS
    };
    for (const hd_profile_event *end = events + count; events < end;) {
        if (self->used + GROUP_WORDS >= SPOOL_CHUNK_WORDS && !start_chunk(self))
            return self->file.error;
        const hd_profile_event *group_end = end - events > GROUP ? events + GROUP : end;
        events = store_packed(self, events, group_end);
        if (events < group_end && is_wanted(events))
            store_whole(self, events);
        events += events < group_end;
        self->chunk[self->used] = FORM_END;
    }
    return 0;
}

static void replay_chunk(const uint32_t *at, spool_visitor *visit, void *context)
{
    spool_context last = {0};
    hd_profile_event event;
    for (size_t words; (words = unpack(&last, at, &event)) != 0; at += words) {
        advance(&last, &event);
        visit(context, &event);
    }
}

void spool_replay(spool *self, spool_visitor *visit, void *context)
{
    for (uint64_t i = 0; i < self->stored_chunks; i++) {
        scratch_read(&self->file, i * sizeof self->loaded, self->loaded, sizeof self->loaded);
        replay_chunk(self->loaded, visit, context);
    }
    replay_chunk(self->chunk, visit, context);
}
