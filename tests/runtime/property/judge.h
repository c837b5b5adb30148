/* What the parts of the model share. */
#ifndef HEDDLE_TESTS_JUDGE_H
#define HEDDLE_TESTS_JUDGE_H

#include "memory.h"
#include "model.h"

#define REFUSED ((result){HD_INVALID, NO_STEP})

typedef struct verdict {
    fate fate;
    result failure;         /* what hd_wait gives, and `after` passes on */
    result folds[MAX_USES]; /* of its reductions */
    bool was_reached, has_handle;
    bool was_reported;            /* as a cause, by hd_wait_all */
    bool is_sealed, is_cancelled; /* a scope */
    uint32_t released;            /* a bit for each operand */
    membership parts[MAX_USES];
} verdict;

/* The steps of the program's top, of one block of a kernel, or of a replay. */
typedef struct sequence {
    int first, end;
    int settled;     /* every step before this one is known to be over, and has been reported */
    int last_queued; /* the latest step that may have left work to do */
    bool may_block;
    bool may_be_doomed; /* an ancestor may have been cancelled */
} sequence;

typedef struct model {
    const program *program;
    bool chains;
    const record *record;
    memory memory;
    verdict *verdicts;
    sequence *sequence;
    char *objection;
} model;

/* Goes over siblings, from step `first` up to step `limit`. */
#define EACH_STEP(self, one, first, limit)                    \
    for (const step *(one) = step_at((self)->program, first); \
         (one) < step_at((self)->program, limit); (one) += (one)->end - (one)->index)

static inline bool same(result a, result b)
{
    return a.status == b.status && a.cause == b.cause;
}

static inline const sighting *sighting_of(const model *self, const step *plan)
{
    return &self->record->steps[plan->index];
}

static inline verdict *verdict_of(const model *self, const step *plan)
{
    return &self->verdicts[plan->index];
}

/* model.c */
void require(model *self, const step *plan, bool holds, const char *format, ...) HD_PRINTF(4, 5);
void expect(model *self, const step *plan, const char *what, result seen, result wanted);
void expect_call(model *self, const step *plan, result wanted);
/* Whether the step is an acquire that is held when step `time` is taken. */
bool is_held_at(const model *self, int acquire, int time);
/* Returns the earliest failure that none of its waits has collected. */
result judge_sequence(model *self, sequence steps);

/* admission.c: whether a task, a replay or an acquire is to be accepted. */
bool is_admitted(model *self, const step *plan);

/* fates.c: judges an accepted one, and returns the cause that kept it from succeeding, if any. */
result perform(model *self, const step *plan);
void judge_peers(model *self);

#endif
