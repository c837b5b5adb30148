/* One exchange, as one rank sees it. A worker fills it in, and it is the courier's from then on. */
#ifndef HEDDLE_RUNTIME_RANKS_MEETING_H
#define HEDDLE_RUNTIME_RANKS_MEETING_H

#include "channel.h"
#include "link.h"

/* Data up to this size travels with the offers, and needs no second step. */
#define LARGEST_OFFERED 4000
#define LARGEST_PIECE ((size_t)1 << 20)
/* How many rounds of an allreduce a rank sends beyond those that it has reduced. A peer can then be
 * ahead by twice as many. */
#define ROUNDS_AHEAD 2
#define ROUNDS_STAGED (2 * ROUNDS_AHEAD)

/* The arguments of an exchange's task. */
typedef struct exchange_args {
    terms terms;
    claim claim;
} exchange_args;

typedef struct meeting {
    hash_link listed;
    GList queued;
    channel *on;
    uint64_t number;
    bool is_joined;  /* otherwise it only holds offers that came early */
    message *offers; /* the latest first */
    uint32_t offer_count;

    task *task; /* NULL if that has ended, or never began */
    terms terms;
    failure *cause;
    /* What this rank gives and gets, without gaps. `*_copy` are what was allocated for that. */
    unsigned char *source, *target;
    unsigned char *source_copy, *target_copy;

    /* Once all have agreed; see pieces.c. */
    bool is_agreed;
    size_t bytes_due, sends_due;
    size_t piece, rounds, rounds_reduced;
    unsigned char *shares;
    const unsigned char **inputs; /* of an allreduce, for each member */
    uint32_t shares_arrived[ROUNDS_STAGED];
} meeting;

static inline bool meeting_is_with_self(const ranks *self, const meeting *one)
{
    return one->on->role != ROLE_COLLECTIVE && one->on->peer == self->rank;
}

static inline bool meeting_offers_data(const ranks *self, const meeting *one)
{
    return one->terms.bytes <= LARGEST_OFFERED || meeting_is_with_self(self, one);
}

/* exchange.c */

const char *exchange_kind_name(uint64_t kind);

/* meeting.c */

/* NULL if memory is short. */
meeting *meeting_new(channel *on, uint64_t number, failure *cause);
void meeting_free(void *self);
/* For going through those that are listed, from NULL to NULL. */
meeting *meeting_after(const ranks *self, const meeting *one);
/* The meeting that a message is about, or NULL. */
meeting *meeting_of(ranks *self, const message *arrived);
void meeting_join(ranks *self, meeting *joining);
/* Takes the offer. */
void meeting_hear(ranks *self, message *offered);
/* Its task is to end. */
void meeting_end(ranks *self, meeting *over);
/* As the runtime begins to close, and when the transport is lost. */
void meetings_refuse_vain_offers(ranks *self);
void meetings_fail_all(ranks *self);

/* pieces.c */

/* On a worker, before the offer. False if memory is short. */
bool pieces_plan(const ranks *self, meeting *one);
/* All have agreed. */
void pieces_begin(ranks *self, meeting *one);
/* Sets the message's meeting, and its payload unless it is to be thrown away. False if no meeting
 * expects it. */
bool pieces_find_room(ranks *self, message *arriving);
void pieces_note_arrived(ranks *self, const message *arrived);
void pieces_note_sent(ranks *self, meeting *one);

/* part.c */

/* Sets `target`, or else `cause`. */
void part_find_target(meeting *self);
/* Fails it with a cause that is its task's own. */
void part_fail(meeting *self, hd_status code, const char *format, ...) HD_PRINTF(3, 4);
/* With no lock: gives the task its outcome and lets go of it. */
void part_finish(meeting *self);

#endif
