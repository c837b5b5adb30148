/* What becomes of an accepted task, replay or acquire. */
#include "judge.h"

typedef enum cancellation {
    NOT_CANCELLED,
    MAYBE_CANCELLED,
    SURELY_CANCELLED
} cancellation;

static bool waits_for(const model *self, const step *later, const step *task)
{
    return self->sequence->may_block && !later->only_try &&
           (later->kind == STEP_WAIT_ALL ||
            (later->kind == STEP_WAIT && later->target == task->index) ||
            (later->kind == STEP_SCOPE_WAIT && later->target == task->scope));
}

static bool cancels(const step *later, const step *task)
{
    return (later->kind == STEP_CANCEL && later->target == task->index) ||
           (later->kind == STEP_SCOPE_CANCEL && later->target == task->scope);
}

static cancellation find_cancellation(const model *self, const step *task)
{
    if (!is_submission(task))
        return NOT_CANCELLED;
    if (task->scope != NO_STEP && self->verdicts[task->scope].is_cancelled)
        return SURELY_CANCELLED;
    cancellation found = self->sequence->may_be_doomed ? MAYBE_CANCELLED : NOT_CANCELLED;
    for (int i = task->index; i < task->end; i++) {
        if (step_at(self->program, i)->cancels == task->index)
            found = MAYBE_CANCELLED;
    }
    EACH_STEP(self, later, task->end, self->sequence->end)
    {
        if (waits_for(self, later, task))
            break;
        if (!cancels(later, task))
            continue;
        found = MAYBE_CANCELLED;
        for (int a = 0; a < task->after_count; a++) {
            if (is_held_at(self, task->after[a], later->index))
                return SURELY_CANCELLED;
        }
    }
    return found;
}

static bool is_in_a_run(const step *plan, const verdict *one)
{
    for (int u = 0; u < plan->use_count; u++) {
        if (one->parts[u].run != NO_STEP)
            return true;
    }
    return false;
}

static result inherited(const model *self, const step *plan)
{
    result cause = memory_inputs(&self->memory, plan);
    for (int i = 0; i < plan->after_count; i++) {
        if (self->verdicts[plan->after[i]].has_handle)
            cause = earliest(cause, self->verdicts[plan->after[i]].failure);
    }
    return cause;
}

/* A recorded task has no outcome to ask for; it was cancelled if it should have run, but has not.
 */
static bool seems_cancelled(const model *self, const step *plan, result inputs)
{
    const sighting *seen = sighting_of(self, plan);
    if (!is_recorded(plan))
        return same(seen->outcome, (result){HD_CANCELLED, plan->index});
    return !inputs.status && memory_gate_is_open(&self->memory, plan) &&
           seen->runs < block_count(plan);
}

/* Gives the fate of the step itself, whatever its descendants do, and its cause. */
static fate decide(const model *self, const step *plan, cancellation cancel, result *cause)
{
    result seen = sighting_of(self, plan)->outcome;
    result cancelled = {HD_CANCELLED, plan->index};
    result inputs = inherited(self, plan);
    bool is_cancelled =
        cancel == SURELY_CANCELLED || (cancel && seems_cancelled(self, plan, inputs));
    *cause = is_cancelled ? earliest(inputs, cancelled) : inputs;

    /* That a peer did fail so is checked at the end, as the peer may come later. */
    if (is_in_a_run(plan, verdict_of(self, plan)) && is_failure(seen) &&
        (seen.cause < plan->index || seen.cause >= plan->end) &&
        !same(earliest(*cause, seen), *cause)) {
        *cause = seen;
        return FATE_SKIPPED_BY_PEER;
    }
    if (cause->status)
        return same(*cause, cancelled) ? FATE_CANCELLED
               : is_failure(*cause)    ? FATE_SKIPPED
                                       : FATE_ELIDED;
    if (!memory_gate_is_open(&self->memory, plan)) {
        *cause = (result){HD_ELIDED, plan->index};
        return FATE_GATED_OFF;
    }
    if (plan->fails_in < 0)
        return FATE_RAN;
    *cause = (result){HD_FAILED, plan->index};
    return FATE_FAILED;
}

static void check_runs(model *self, const step *plan, cancellation cancel, uint32_t digest)
{
    const sighting *seen = sighting_of(self, plan);
    fate outcome = verdict_of(self, plan)->fate;
    unsigned blocks = block_count(plan);
    unsigned runs = seen->runs;
    require(self, plan, (unsigned)__builtin_popcount(seen->blocks) == runs, "a block ran twice");
    if (plan->kind != STEP_TASK && outcome == FATE_RAN && !runs)
        expect_call(self, plan, SOUND); /* for the better message */
    /* A device may run a task behind its predecessors, before it is known to be wasted. */
    if (seen->was_queued && self->chains && (outcome == FATE_SKIPPED || outcome == FATE_CANCELLED))
        return;
    if (outcome == FATE_RAN)
        require(self, plan, runs == blocks, "%u of its %u blocks ran", runs, blocks);
    else if (outcome == FATE_FAILED)
        require(self, plan, (seen->blocks >> plan->fails_in) & 1U, "the failing block did not run");
    else if (outcome == FATE_CANCELLED && cancel != SURELY_CANCELLED)
        require(self, plan, runs < blocks, "it was cancelled, though all of it ran");
    else
        require(self, plan, runs == 0, "it ran, but should not have");
    require(self, plan, !seen->was_doomed || !is_submission(plan) || !runs,
            "it ran, though its parent had been cancelled");
    require(self, plan, seen->digest == digest * runs, "it read the wrong contents");
}

static sequence sequence_within(const step *parent, int first, int end, cancellation cancel)
{
    return (sequence){first, end, first, NO_STEP, parent->may_block, cancel != NOT_CANCELLED};
}

/* Returns the earliest failure of a child that its kernel did not collect. */
static result perform_body(model *self, const step *task, cancellation cancel)
{
    verdict *own = verdict_of(self, task);
    descent saved = memory_descend(&self->memory, task, own->parts);
    result found = SOUND;
    for (int first = task->index + 1, end = first; first < task->end; first = end) {
        unsigned block = step_at(self->program, first)->block;
        while (end < task->end && step_at(self->program, end)->block == block)
            end = step_at(self->program, end)->end;
        if ((sighting_of(self, task)->blocks >> block) & 1U)
            found =
                earliest(found, judge_sequence(self, sequence_within(task, first, end, cancel)));
    }
    memory_ascend(&self->memory, task, own->parts, &saved);
    return found;
}

static result perform_task(model *self, const step *plan, cancellation cancel)
{
    verdict *own = verdict_of(self, plan);
    memory_enter(&self->memory, plan, own->parts);
    result cause;
    own->fate = decide(self, plan, cancel, &cause);
    result own_failure = own->failure = is_failure(cause) ? cause : SOUND;
    bool started = sighting_of(self, plan)->runs > 0;
    uint32_t digest = started ? memory_run(&self->memory, plan) : 0;
    check_runs(self, plan, cancel, digest);
    if (started)
        memory_heal(&self->memory, plan);
    if (started && has_body(plan))
        own->failure = earliest(own_failure, perform_body(self, plan, cancel));

    if (own_failure.status) {
        memory_spoil(&self->memory, plan, cause, own->released);
        for (int u = 0; u < plan->use_count; u++)
            own->parts[u].left = cause;
    } else if (cause.status) {
        memory_elide(&self->memory, plan, cause);
    }
    for (int u = 0; u < plan->use_count; u++) {
        if (plan->uses[u].mode == HD_REDUCE)
            own->folds[u] = memory_fold(&self->memory, plan, u, own_failure, !cause.status, digest);
    }
    return cause;
}

/* It has no uses of its own, so only `after` and cancellation can keep it from starting. */
static result perform_replay(model *self, const step *plan, cancellation cancel)
{
    verdict *own = verdict_of(self, plan);
    result cause;
    own->fate = decide(self, plan, cancel, &cause);
    own->failure = cause;
    if (cause.status) {
        memory_spoil_replay(&self->memory, plan, cause);
        return cause;
    }
    require(self, plan, !sighting_of(self, plan)->was_doomed,
            "it started, though its parent had been cancelled");
    own->fate = FATE_REPLAYED;
    own->failure = judge_sequence(self, sequence_within(plan, plan->index + 1, plan->end, cancel));
    return cause;
}

result perform(model *self, const step *plan)
{
    cancellation cancel = find_cancellation(self, plan);
    self->sequence->last_queued = plan->index;
    return (plan->kind == STEP_REPLAY ? perform_replay : perform_task)(self, plan, cancel);
}

static bool passes_failure_to(const model *self, const step *failed, const step *peer)
{
    for (int i = 0; i < failed->use_count; i++) {
        const membership *part = &verdict_of(self, failed)->parts[i];
        for (int j = 0; part->run != NO_STEP && j < peer->use_count; j++) {
            if (part->run == verdict_of(self, peer)->parts[j].run &&
                same(part->left, verdict_of(self, peer)->failure))
                return true;
        }
    }
    return false;
}

/* Marks whatever took its failure from this step, directly or through others. */
static void vouch_for_peers(model *self, const step *failed, bool *vouched)
{
    for (int i = 0; i < step_count(self->program); i++) {
        const step *peer = step_at(self->program, i);
        if (self->verdicts[i].fate == FATE_SKIPPED_BY_PEER && !vouched[i] &&
            passes_failure_to(self, failed, peer)) {
            vouched[i] = true;
            vouch_for_peers(self, peer, vouched);
        }
    }
}

void judge_peers(model *self)
{
    int count = step_count(self->program);
    bool *vouched = g_new0(bool, count);
    for (int i = 0; i < count; i++) {
        const verdict *one = &self->verdicts[i];
        if (one->fate >= FATE_RAN && one->fate != FATE_SKIPPED_BY_PEER &&
            is_in_a_run(step_at(self->program, i), one))
            vouch_for_peers(self, step_at(self->program, i), vouched);
    }
    for (int i = 0; i < count; i++)
        require(self, step_at(self->program, i),
                self->verdicts[i].fate != FATE_SKIPPED_BY_PEER || vouched[i],
                "it was skipped because of step %d, which reached no task that it commutes with",
                self->verdicts[i].failure.cause);
    g_free(vouched);
}
