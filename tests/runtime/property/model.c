#include "model.h"

#include "memory.h"

#include <stdarg.h>

#define REFUSED ((result){HD_INVALID, NO_STEP})

typedef struct verdict {
    fate fate;
    result failure; /* what hd_wait gives, and `after` passes on */
    result fold;    /* of its reductions */
    bool has_handle;
    bool was_reported; /* as a cause, by hd_wait_all */
    int runs[MAX_USES];
} verdict;

typedef struct model {
    const program *program;
    const record *record;
    memory memory;
    verdict *verdicts;
    int now;
    int settled;     /* every step before this one is known to be over */
    int last_queued; /* the latest step that may have left work to do */
    char *objection;
} model;

static void HD_PRINTF(3, 4) require(model *self, bool holds, const char *format, ...)
{
    if (holds || self->objection)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *what = step_describe(self->program, self->now);
    self->objection = g_strdup_printf("%s\n    %s", what, why);
}

static bool same(result a, result b)
{
    return a.status == b.status && a.cause == b.cause;
}

static void expect(model *self, const char *what, result seen, result wanted)
{
    require(self, same(seen, wanted),
            "%s is \"%s\" from step %d, but should be \"%s\" from step %d", what,
            hd_status_name(seen.status), seen.cause, hd_status_name(wanted.status), wanted.cause);
}

static const sighting *sighting_now(const model *self)
{
    return &self->record->steps[self->now];
}

static void expect_call(model *self, result wanted)
{
    expect(self, "the call's result", sighting_now(self)->call, wanted);
}

/* Whether the step is an acquire that is held when step `time` is taken. */
static bool is_held_at(const model *self, int acquire, int time)
{
    if (!step_at(self->program, acquire)->is_held || !self->verdicts[acquire].has_handle)
        return false;
    for (int i = acquire; i < time; i++) {
        const step *later = step_at(self->program, i);
        if (later->kind == STEP_RELEASE && later->target == acquire)
            return false;
    }
    return true;
}

typedef enum cancellation {
    NOT_CANCELLED,
    MAYBE_CANCELLED,
    SURELY_CANCELLED
} cancellation;

static cancellation find_cancellation(const model *self, const step *task)
{
    cancellation found = NOT_CANCELLED;
    for (int i = self->now; task->kind == STEP_TASK && i < step_count(self->program); i++) {
        const step *later = step_at(self->program, i);
        bool names_it = later->target == self->now;
        if (!later->only_try &&
            (later->kind == STEP_WAIT_ALL || (later->kind == STEP_WAIT && names_it)))
            break;
        if (later->kind != STEP_CANCEL || !names_it)
            continue;
        found = MAYBE_CANCELLED;
        for (int a = 0; a < task->after_count; a++) {
            if (is_held_at(self, task->after[a], i))
                return SURELY_CANCELLED;
        }
    }
    return found;
}

static bool is_in_a_run(const step *plan, const verdict *one)
{
    for (int u = 0; u < plan->use_count; u++) {
        if (one->runs[u] != NO_STEP)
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

/* Gives the fate of an accepted step, and its cause. */
static fate decide(const model *self, const step *plan, result *cause)
{
    result seen = sighting_now(self)->outcome;
    result cancelled = {HD_CANCELLED, self->now};
    result inputs = inherited(self, plan);
    cancellation cancel = find_cancellation(self, plan);
    bool is_cancelled = cancel == SURELY_CANCELLED || (cancel && same(seen, cancelled));
    *cause = is_cancelled ? earliest(inputs, cancelled) : inputs;

    /* That a peer did fail so is checked at the end, as the peer may come later. */
    if (is_in_a_run(plan, &self->verdicts[self->now]) && is_failure(seen) &&
        seen.cause != self->now && !same(earliest(*cause, seen), *cause)) {
        *cause = seen;
        return FATE_SKIPPED_BY_PEER;
    }
    if (cause->status)
        return same(*cause, cancelled) ? FATE_CANCELLED
               : is_failure(*cause)    ? FATE_SKIPPED
                                       : FATE_ELIDED;
    if (!memory_gate_is_open(&self->memory, plan)) {
        *cause = (result){HD_ELIDED, self->now};
        return FATE_GATED_OFF;
    }
    if (plan->fails_in < 0)
        return FATE_RAN;
    *cause = (result){HD_FAILED, self->now};
    return FATE_FAILED;
}

static void check_runs(model *self, const step *plan, fate outcome, uint32_t digest)
{
    const sighting *seen = sighting_now(self);
    unsigned blocks = block_count(plan);
    unsigned runs = seen->runs;
    require(self, (unsigned)__builtin_popcount(seen->blocks) == runs, "a block ran twice");
    if (outcome == FATE_RAN) {
        require(self, runs == blocks, "%u of its %u blocks ran", runs, blocks);
        require(self, seen->digest == digest * blocks, "it read the wrong contents");
    } else if (outcome == FATE_FAILED) {
        require(self, (seen->blocks >> plan->fails_in) & 1U, "the failing block did not run");
    } else if (outcome != FATE_CANCELLED || find_cancellation(self, plan) == SURELY_CANCELLED) {
        require(self, runs == 0, "it ran, but should not have");
    }
}

/* Returns the cause that kept an accepted task or acquire from succeeding, if any. */
static result perform(model *self, const step *plan)
{
    verdict *own = &self->verdicts[self->now];
    memory_enter(&self->memory, plan, own->runs);
    result cause;
    uint32_t digest = 0;
    own->fate = decide(self, plan, &cause);
    own->failure = is_failure(cause) ? cause : SOUND;
    if (!cause.status)
        digest = memory_run(&self->memory, self->now);
    else if (is_failure(cause))
        memory_spoil(&self->memory, plan, cause);
    else
        memory_elide(&self->memory, plan, cause);
    own->fold = memory_fold(&self->memory, self->now, own->failure, !cause.status, digest);
    self->last_queued = self->now;

    if (plan->kind == STEP_TASK)
        expect(self, "its outcome", sighting_now(self)->outcome, own->failure);
    else if (plan->kind == STEP_ACQUIRE_ASYNC)
        expect(self, "its callback's status", sighting_now(self)->outcome, cause);
    else
        expect_call(self, cause);
    check_runs(self, plan, own->fate, digest);
    return cause;
}

static bool is_behind_a_held_acquire(const model *self, const use_plan *wanted)
{
    for (int i = self->settled; i < self->now; i++) {
        const use_plan *held = step_at(self->program, i)->uses;
        if (is_held_at(self, i, self->now) && uses_overlap(self->program, held, wanted) &&
            (held->mode != HD_READ || wanted->mode != HD_READ))
            return true;
    }
    return false;
}

static bool was_busy(model *self, bool must_be)
{
    bool busy = sighting_now(self)->call.status == HD_BUSY;
    require(self, !busy || self->last_queued >= self->settled, "it was busy with nothing to do");
    require(self, busy || !must_be, "it got past an acquire that is held");
    if (busy)
        self->verdicts[self->now].fate = FATE_BUSY;
    return busy;
}

static bool holds_any(const model *self)
{
    for (int i = self->settled; i < self->now; i++) {
        if (is_held_at(self, i, self->now))
            return true;
    }
    return false;
}

/* The way to a held acquire may also lead through other tasks. */
static bool was_stalled(model *self, bool must_be)
{
    bool stalled = sighting_now(self)->call.status == HD_STALLED;
    require(self, !stalled || holds_any(self), "it stalled with nothing held");
    require(self, stalled || !must_be, "it got past an acquire that is held");
    if (stalled)
        self->verdicts[self->now].fate = FATE_STALLED;
    return stalled;
}

static void judge_submission(model *self, const step *plan)
{
    verdict *own = &self->verdicts[self->now];
    bool has_a_place = plan->on_worker < 0 || plan->on_device < 0 ||
                       plan->on_worker / self->program->workers_per_device == plan->on_device;
    if (!has_a_place || !memory_accepts(&self->memory, plan)) {
        own->fate = FATE_REFUSED;
        expect_call(self, REFUSED);
        check_runs(self, plan, own->fate, 0);
    } else if (plan->kind == STEP_TASK || plan->kind == STEP_ACQUIRE_ASYNC) {
        expect_call(self, SOUND);
        perform(self, plan);
        own->has_handle = plan->kind == STEP_TASK;
    } else if (!(plan->kind == STEP_ACQUIRE ? was_stalled : was_busy)(
                   self, is_behind_a_held_acquire(self, plan->uses))) {
        own->has_handle = perform(self, plan).status == HD_OK;
    }
}

static void judge_wait(model *self, const step *plan)
{
    const verdict *awaited = &self->verdicts[plan->target];
    if (!awaited->has_handle)
        expect_call(self, REFUSED);
    else if (!plan->only_try || !was_busy(self, is_held_at(self, plan->target, self->now)))
        expect_call(self, awaited->failure);
}

static result more_urgent(const model *self, result a, result b)
{
    if (!a.status || !b.status)
        return a.status ? a : b;
    bool a_is_old = self->verdicts[a.cause].was_reported;
    return a_is_old == self->verdicts[b.cause].was_reported ? earliest(a, b) : a_is_old ? b : a;
}

/* Reductions that are folded together have one cause between them, so any of theirs may count. */
static void judge_wait_all(model *self, const step *plan)
{
    if (plan->only_try && was_busy(self, holds_any(self)))
        return;
    result seen = sighting_now(self)->call;
    result of_tasks = SOUND;
    for (int i = self->settled; i < self->now; i++)
        of_tasks = more_urgent(self, of_tasks, self->verdicts[i].failure);
    result wanted = of_tasks;
    for (int i = self->settled; i < self->now; i++) {
        result with_fold = more_urgent(self, of_tasks, self->verdicts[i].fold);
        if (self->verdicts[i].fold.status && !(wanted.status && same(wanted, seen)))
            wanted = with_fold;
    }
    expect_call(self, wanted.status ? wanted : SOUND);
    if (wanted.status)
        self->verdicts[wanted.cause].was_reported = true;
    self->settled = self->now;
}

static void judge_step(model *self, const step *plan)
{
    switch (plan->kind) {
    case STEP_CREATE:
        memory_create(&self->memory, plan->target);
        expect_call(self, SOUND);
        break;
    case STEP_DROP:
    case STEP_RELEASE:
        self->last_queued = self->now;
        expect_call(self, SOUND);
        break;
    case STEP_UNWRAP:
        expect_call(self, memory_end(&self->memory, plan->target));
        break;
    case STEP_CANCEL:
        expect_call(self, self->verdicts[plan->target].has_handle ? SOUND : REFUSED);
        break;
    case STEP_TASK:
    case STEP_ACQUIRE:
    case STEP_TRY_ACQUIRE:
    case STEP_ACQUIRE_ASYNC:
        judge_submission(self, plan);
        break;
    case STEP_WAIT:
        judge_wait(self, plan);
        break;
    case STEP_WAIT_ALL:
    case STEP_CLOSE:
        judge_wait_all(self, plan);
        break;
    }
}

static bool share_a_run(const model *self, int a, int b)
{
    for (int i = 0; i < step_at(self->program, a)->use_count; i++) {
        for (int j = 0; j < step_at(self->program, b)->use_count; j++) {
            int run = self->verdicts[a].runs[i];
            if (run != NO_STEP && run == self->verdicts[b].runs[j])
                return true;
        }
    }
    return false;
}

/* Marks as plainly skipped whatever took its failure from this step, directly or through others. */
static void vouch_for_peers(model *self, int failed)
{
    for (int i = 0; i < step_count(self->program); i++) {
        verdict *peer = &self->verdicts[i];
        if (peer->fate == FATE_SKIPPED_BY_PEER &&
            same(peer->failure, self->verdicts[failed].failure) && share_a_run(self, i, failed)) {
            peer->fate = FATE_SKIPPED;
            vouch_for_peers(self, i);
        }
    }
}

static void judge_peers(model *self)
{
    for (int i = 0; i < step_count(self->program); i++) {
        const verdict *one = &self->verdicts[i];
        if (one->failure.status && one->fate != FATE_SKIPPED_BY_PEER &&
            is_in_a_run(step_at(self->program, i), one))
            vouch_for_peers(self, i);
    }
    for (self->now = 0; self->now < step_count(self->program); self->now++)
        require(self, self->verdicts[self->now].fate != FATE_SKIPPED_BY_PEER,
                "it was skipped because of step %d, which reached no task that it commutes with",
                self->verdicts[self->now].failure.cause);
}

static void judge_wrapped_memory(model *self, int buffer)
{
    const buffer_plan *plan = &self->program->buffers[buffer];
    memory_end(&self->memory, buffer);
    for (size_t i = 0; plan->kind == BUFFER_WRAPPED && i < plan->size; i++) {
        const model_byte *byte = &self->memory.bytes[buffer][i];
        uint8_t seen = self->record->memory[buffer][i];
        require(self, byte->spoiled.status || byte->value == seen,
                "byte %zu of b%d ends as %u, but should be %u", i, buffer, seen, byte->value);
    }
}

char *model_judge(const program *plan, const record *seen, size_t tally[FATES])
{
    g_autofree verdict *verdicts = g_new0(verdict, step_count(plan));
    g_autofree model *self = g_new0(model, 1);
    self->program = self->memory.program = plan;
    self->record = seen;
    self->verdicts = verdicts;
    self->last_queued = NO_STEP;
    for (int i = 0; i < step_count(plan) && !self->objection; i++) {
        self->now = i;
        const char *complaint = seen->steps[i].complaint;
        require(self, !complaint, "%s", complaint);
        judge_step(self, step_at(plan, i));
        tally[verdicts[i].fate]++;
    }
    for (int buffer = 0; buffer < plan->buffer_count; buffer++)
        judge_wrapped_memory(self, buffer);
    judge_peers(self);
    return self->objection;
}
