#include "judge.h"

#include <stdarg.h>

void require(model *self, const step *plan, bool holds, const char *format, ...)
{
    if (holds || self->objection)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *what = step_describe(self->program, plan->index);
    self->objection = g_strdup_printf("%s\n    %s", what, why);
}

void expect(model *self, const step *plan, const char *what, result seen, result wanted)
{
    if (wanted.status == HD_ELIDED)
        wanted.cause = line_of(step_at(self->program, wanted.cause));
    require(self, plan, same(seen, wanted),
            "%s is \"%s\" from step %d, but should be \"%s\" from step %d", what,
            hd_status_name(seen.status), seen.cause, hd_status_name(wanted.status), wanted.cause);
}

void expect_call(model *self, const step *plan, result wanted)
{
    expect(self, plan, "the call's result", sighting_of(self, plan)->call, wanted);
}

/* Submissions */

bool is_held_at(const model *self, int acquire, int time)
{
    if (!step_at(self->program, acquire)->is_held || !self->verdicts[acquire].has_handle)
        return false;
    EACH_STEP(self, later, acquire, time)
    {
        if (later->kind == STEP_RELEASE && later->target == acquire)
            return false;
    }
    return true;
}

static bool is_behind_a_held_acquire(const model *self, const step *plan)
{
    EACH_STEP(self, held, self->sequence->settled, plan->index)
    {
        if (is_held_at(self, held->index, plan->index) &&
            uses_overlap(self->program, held->uses, plan->uses) &&
            (held->uses->mode != HD_READ || plan->uses->mode != HD_READ))
            return true;
    }
    return false;
}

/* With NO_STEP, in any scope or none. */
static bool holds_any(const model *self, const step *plan, int scope)
{
    EACH_STEP(self, held, self->sequence->settled, plan->index)
    {
        if (is_held_at(self, held->index, plan->index) &&
            (scope == NO_STEP || held->scope == scope))
            return true;
    }
    return false;
}

static bool may_have_work(const model *self)
{
    return self->sequence->last_queued >= self->sequence->settled;
}

static bool was_busy(model *self, const step *plan, bool must_be)
{
    bool busy = sighting_of(self, plan)->call.status == HD_BUSY;
    require(self, plan, !busy || may_have_work(self), "it was busy with nothing to do");
    require(self, plan, busy || !must_be, "it got past an acquire that is held");
    if (busy)
        verdict_of(self, plan)->fate = FATE_BUSY;
    return busy;
}

/* The way to a held acquire may also lead through other tasks. */
static bool was_stalled(model *self, const step *plan, bool must_be)
{
    bool stalled = sighting_of(self, plan)->call.status == HD_STALLED;
    require(self, plan, !stalled || holds_any(self, plan, NO_STEP), "it stalled with nothing held");
    require(self, plan, stalled || !must_be, "it got past an acquire that is held");
    if (stalled)
        verdict_of(self, plan)->fate = FATE_STALLED;
    return stalled;
}

static void judge_acquire(model *self, const step *plan)
{
    bool is_blocked = is_behind_a_held_acquire(self, plan);
    if ((plan->kind == STEP_ACQUIRE ? was_stalled : was_busy)(self, plan, is_blocked))
        return;
    result cause = perform(self, plan);
    expect_call(self, plan, cause);
    verdict_of(self, plan)->has_handle = !cause.status;
}

static void judge_submission(model *self, const step *plan)
{
    verdict *own = verdict_of(self, plan);
    const sighting *seen = sighting_of(self, plan);
    if (is_recorded(plan)) {
        perform(self, plan);
        own->has_handle = true;
    } else if (!is_admitted(self, plan)) {
        own->fate = own->fate ? own->fate : FATE_REFUSED;
        expect_call(self, plan, REFUSED);
        require(self, plan, !seen->runs, "it ran, though it was refused");
    } else if (is_submission(plan)) {
        expect_call(self, plan, SOUND);
        perform(self, plan);
        expect(self, plan, "its outcome", seen->outcome, own->failure);
        own->has_handle = true;
    } else if (plan->kind == STEP_ACQUIRE_ASYNC) {
        expect_call(self, plan, SOUND);
        expect(self, plan, "its callback's status", seen->outcome, perform(self, plan));
    } else {
        judge_acquire(self, plan);
    }
}

/* Waits */

/* Whether it got as far as an outcome. */
static bool has_waited(model *self, const step *plan, bool is_blocked)
{
    if (plan->only_try)
        return !was_busy(self, plan, is_blocked);
    if (!self->sequence->may_block)
        expect_call(self, plan, REFUSED);
    return self->sequence->may_block;
}

static void judge_wait(model *self, const step *plan)
{
    const verdict *awaited = &self->verdicts[plan->target];
    if (!awaited->has_handle)
        expect_call(self, plan, REFUSED);
    else if (has_waited(self, plan, is_held_at(self, plan->target, plan->index)))
        expect_call(self, plan, awaited->failure);
}

/* With NO_STEP, in any scope or none. */
static result earliest_among(const model *self, int first, int end, int scope)
{
    result found = SOUND;
    EACH_STEP(self, one, first, end)
    {
        const verdict *judged = verdict_of(self, one);
        if (scope != NO_STEP && one->scope != scope)
            continue;
        found = earliest(judged->failure, found);
        for (int u = 0; u < one->use_count; u++)
            found = earliest(judged->folds[u], found);
    }
    return found;
}

static void judge_scope_wait(model *self, const step *plan)
{
    if (has_waited(self, plan, holds_any(self, plan, plan->target)))
        expect_call(self, plan, earliest_among(self, plan->target, plan->index, plan->target));
}

static result more_urgent(const model *self, result a, result b)
{
    if (!a.status || !b.status)
        return b.status ? b : a;
    bool a_is_old = self->verdicts[a.cause].was_reported;
    return a_is_old == self->verdicts[b.cause].was_reported ? earliest(a, b) : a_is_old ? b : a;
}

/* Reductions that are folded together have one cause between them, so any of theirs may count. */
static result cause_to_report(const model *self, const step *plan)
{
    result of_tasks = SOUND;
    EACH_STEP(self, one, self->sequence->settled, plan->index)
    of_tasks = more_urgent(self, of_tasks, verdict_of(self, one)->failure);
    result wanted = of_tasks;
    EACH_STEP(self, one, self->sequence->settled, plan->index)
    {
        for (int u = 0; u < one->use_count; u++) {
            result fold = verdict_of(self, one)->folds[u];
            if (fold.status && !(wanted.status && same(wanted, sighting_of(self, plan)->call)))
                wanted = more_urgent(self, of_tasks, fold);
        }
    }
    return wanted;
}

static void judge_wait_all(model *self, const step *plan)
{
    if (!has_waited(self, plan, holds_any(self, plan, NO_STEP)))
        return;
    bool is_at_top = plan->parent == NO_STEP;
    result wanted = is_at_top ? cause_to_report(self, plan)
                              : earliest_among(self, self->sequence->settled, plan->index, NO_STEP);
    expect_call(self, plan, wanted);
    if (wanted.status && is_at_top)
        self->verdicts[wanted.cause].was_reported = true;
    self->sequence->settled = plan->index;
}

/* What only a kernel does */

static void judge_suspension(model *self, const step *plan)
{
    const sighting *seen = sighting_of(self, plan);
    if (step_at(self->program, plan->parent)->blocks > 1) {
        expect_call(self, plan, REFUSED);
        return;
    }
    expect_call(self, plan, SOUND);
    bool is_cancelled =
        seen->was_doomed || (self->sequence->may_be_doomed && seen->outcome.status == HD_CANCELLED);
    hd_status wanted = is_cancelled ? HD_CANCELLED : plan->ending ? HD_FAILED : HD_OK;
    expect(self, plan, "what it resumed with", seen->outcome, (result){wanted, NO_STEP});
    verdict_of(self, plan)->fate = FATE_RESUMED;
}

/* While children may be using the bytes, it may be refused or not. */
static void judge_early_release(model *self, const step *plan)
{
    const step *task = step_at(self->program, plan->parent);
    uint32_t *released = &verdict_of(self, task)->released;
    const use_plan *use = &task->uses[plan->operand];
    bool is_refused = plan->operand >= operand_count(task) || task->blocks > 1 ||
                      use->mode == HD_UNTRACKED || ((*released >> plan->operand) & 1U) ||
                      memory_cause_in(&self->memory, use).status ||
                      (may_have_work(self) && sighting_of(self, plan)->call.status);
    expect_call(self, plan, is_refused ? REFUSED : SOUND);
    if (!is_refused)
        *released |= 1U << plan->operand;
    verdict_of(self, plan)->fate = is_refused ? FATE_REFUSED : FATE_RELEASED_EARLY;
}

/* What the children spoiled stays so. */
static void judge_touch(model *self, const step *plan)
{
    bool is_sound = true;
    for (int u = 0; u < plan->use_count; u++)
        is_sound &=
            plan->uses[u].mode != HD_READ || !memory_cause_in(&self->memory, &plan->uses[u]).status;
    uint32_t digest = memory_run(&self->memory, plan);
    require(self, plan, !is_sound || sighting_of(self, plan)->digest == digest,
            "it read the wrong contents");
}

/* Sequences */

/* For a step that cannot fail. */
static void note_step(model *self, const step *plan)
{
    if (plan->kind == STEP_CREATE)
        memory_create(&self->memory, plan->target);
    else if (plan->kind == STEP_SCOPE_CANCEL)
        self->verdicts[plan->target].is_cancelled = true;
    else if (plan->kind != STEP_SCOPE)
        self->sequence->last_queued = plan->index;
    if (plan->kind == STEP_SCOPE_SEAL)
        self->verdicts[plan->target].is_sealed = true;
    if (!is_recorded(plan))
        expect_call(self, plan, SOUND);
}

static void judge_step(model *self, const step *plan)
{
    switch (plan->kind) {
    case STEP_CREATE:
    case STEP_DROP:
    case STEP_RELEASE:
    case STEP_SCOPE:
    case STEP_SCOPE_CANCEL:
    case STEP_SCOPE_SEAL:
    case STEP_SCOPE_CLOSE:
        note_step(self, plan);
        break;
    case STEP_UNWRAP:
        expect_call(self, plan, memory_end(&self->memory, plan->target));
        break;
    case STEP_CANCEL:
        expect_call(self, plan, self->verdicts[plan->target].has_handle ? SOUND : REFUSED);
        break;
    case STEP_TASK:
    case STEP_REPLAY:
    case STEP_ACQUIRE:
    case STEP_TRY_ACQUIRE:
    case STEP_ACQUIRE_ASYNC:
        judge_submission(self, plan);
        break;
    case STEP_WAIT:
        judge_wait(self, plan);
        break;
    case STEP_SCOPE_WAIT:
        judge_scope_wait(self, plan);
        break;
    case STEP_WAIT_ALL:
    case STEP_CLOSE:
        judge_wait_all(self, plan);
        break;
    case STEP_SUSPEND:
        judge_suspension(self, plan);
        break;
    case STEP_RELEASE_EARLY:
        judge_early_release(self, plan);
        break;
    case STEP_TOUCH:
        judge_touch(self, plan);
        break;
    }
}

result judge_sequence(model *self, sequence steps)
{
    sequence *outer = self->sequence;
    self->sequence = &steps;
    EACH_STEP(self, plan, steps.first, steps.end)
    {
        const sighting *seen = sighting_of(self, plan);
        const char *complaint = seen->complaint;
        require(self, plan, !complaint, "%s", complaint);
        require(self, plan, seen->was_taken || is_recorded(plan), "it was never taken");
        require(self, plan, !seen->was_doomed || steps.may_be_doomed,
                "its kernel saw a cancellation that nobody asked for");
        verdict_of(self, plan)->was_reached = true;
        if (!self->objection)
            judge_step(self, plan);
    }
    self->sequence = outer;
    return earliest_among(self, steps.settled, steps.end, NO_STEP);
}

static void judge_wrapped_memory(model *self, int buffer)
{
    const buffer_plan *plan = buffer_at(self->program, buffer);
    if (plan->kind != BUFFER_WRAPPED || !self->verdicts[plan->creator].was_reached)
        return;
    memory_end(&self->memory, buffer);
    for (size_t i = 0; i < plan->size; i++) {
        const model_byte *byte = &self->memory.bytes[buffer][i];
        uint8_t seen = self->record->memory[buffer][i];
        require(self, step_at(self->program, plan->creator),
                byte->spoiled.status || byte->value == seen,
                "byte %zu ends as %u, but should be %u", i, seen, byte->value);
    }
}

static setting setting_of(const step *plan)
{
    return is_recorded(plan) ? IN_GRAPH : plan->parent == NO_STEP ? IN_PROGRAM : IN_KERNEL;
}

char *model_judge(const program *plan, const record *seen, tally *counts)
{
    g_autofree verdict *verdicts = g_new0(verdict, step_count(plan));
    model self = {.program = plan,
                  .record = seen,
                  .verdicts = verdicts,
                  .chains = g_str_equal(plan->scheduler, "\"ws\"")};
    memory_init(&self.memory, plan);
    judge_sequence(&self, (sequence){0, step_count(plan), 0, NO_STEP, true, false});
    for (int i = 0; i < step_count(plan); i++) {
        require(&self, step_at(plan, i),
                verdicts[i].was_reached || !(seen->steps[i].was_taken || seen->steps[i].runs),
                "it took place, though its parent should not have run");
        counts->queued[verdicts[i].fate] += seen->steps[i].was_queued;
        counts->of[verdicts[i].fate][setting_of(step_at(plan, i))]++;
    }
    for (int buffer = 0; buffer < buffer_count(plan) && !self.objection; buffer++)
        judge_wrapped_memory(&self, buffer);
    judge_peers(&self);
    memory_clear(&self.memory);
    return self.objection;
}
