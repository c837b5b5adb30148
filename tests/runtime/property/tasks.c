/* Random tasks, and their cancellation. */
#include "generator.h"

step blank_step(const generator *self, step_kind kind, int target)
{
    int index = step_count(self->program);
    return (step){.kind = kind,
                  .index = index,
                  .end = index + 1,
                  .parent = self->level->parent,
                  .block = self->level->is_recording ? 0 : self->level->block,
                  .origin = self->level->is_recording ? index : NO_STEP,
                  .target = target,
                  .scope = NO_STEP,
                  .cancels = NO_STEP,
                  .fails_in = -1,
                  .on_worker = -1,
                  .on_device = -1};
}

int emit(generator *self, step added)
{
    g_array_append_val(self->program->steps, added);
    return added.index;
}

/* Usually a recent one. NO_STEP if the search finds none. */
int earlier_sibling(generator *self, bool acquires_too)
{
    int count = step_count(self->program) - self->level->first;
    for (int tries = 0; count && tries < 8; tries++) {
        int back = (int)below(self, (size_t)(chance(self, 75) ? MIN(count, 6) : count));
        const step *one = step_at(self->program, step_count(self->program) - 1 - back);
        while (one->parent != self->level->parent)
            one = step_at(self->program, one->parent);
        if (is_submission(one) ||
            (acquires_too && (one->kind == STEP_ACQUIRE || one->kind == STEP_TRY_ACQUIRE)))
            return one->index;
    }
    return NO_STEP;
}

static bool names(const step *submission, int buffer)
{
    bool found = false;
    for (int i = 0; i < submission->use_count; i++)
        found |= submission->uses[i].buffer == buffer;
    for (int i = 0; i < submission->bound_count; i++)
        found |= submission->bound[i] == buffer;
    return found;
}

void choose_company(generator *self, step *submission)
{
    const level *here = self->level;
    for (int earlier; submission->after_count < MAX_AFTER && chance(self, 12) &&
                      (earlier = earlier_sibling(self, true)) != NO_STEP;)
        submission->after[submission->after_count++] = earlier;
    if (here->scope_count && chance(self, 50))
        submission->scope = here->scopes[below(self, (size_t)here->scope_count)];
    for (int i = 0; i < here->source_count; i++) {
        const source *one = &here->sources[i];
        if (one->scope != NO_STEP && names(submission, one->area.buffer) && chance(self, 97))
            submission->scope = one->scope;
    }
}

static bool blocks_would_race(const program *whole, const step *task)
{
    for (int i = 0; i < task->use_count; i++) {
        for (int j = 0; writes_in_place(task->uses[i].mode) && j < task->use_count; j++) {
            if (i != j && uses_overlap(whole, &task->uses[i], &task->uses[j]))
                return true;
        }
    }
    return false;
}

static void choose_how_it_runs(generator *self, step *task)
{
    const program *whole = self->program;
    if (chance(self, 15))
        task->blocks = blocks_would_race(whole, task) ? 1 : (unsigned)between(self, 1, MAX_BLOCKS);
    if (chance(self, self->habits.failing * (self->level->depth ? 3 : 1)))
        task->fails_in = (int)below(self, block_count(task));
    if (chance(self, self->habits.restricting))
        task->on_worker = (int)below(self, (size_t)whole->devices * whole->workers_per_device);
    if (chance(self, self->habits.restricting) && !(is_recorded(task) && task->on_worker >= 0))
        task->on_device = (int)below(self, (size_t)whole->devices);
    if (chance(self, self->habits.restricting))
        task->priority = (int)below(self, 7) - 3;
    if (chance(self, 10))
        task->scratch_size = between(self, 1, 3000);
    if (chance(self, 10))
        task->padding = between(self, 1, chance(self, 80) ? 400 : 3000);
    task->clears = chance(self, 20);
    task->dawdles = chance(self, 3);
}

static bool reduces(const step *task)
{
    for (int i = 0; i < task->use_count; i++) {
        if (task->uses[i].mode == HD_REDUCE)
            return true;
    }
    return false;
}

/* The failure of a recorded task must say which replay it is in, which a dropped signaller cannot.
 */
static void choose_deferral(generator *self, step *task)
{
    task->defers = chance(self, self->habits.pausing) && !reduces(task);
    if (task->defers && task->fails_in >= 0)
        task->ending = is_recorded(task) ? ENDS_BADLY : ONE_OF(self, ENDS_BADLY, ENDS_DROPPED);
}

static step random_task(generator *self, bool is_parent)
{
    step task = blank_step(self, STEP_TASK, NO_STEP);
    int uses = chance(self, 2) ? MAX_USES - 1 : ONE_OF(self, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4);
    while (task.use_count < uses)
        task.uses[task.use_count++] = random_use(self);
    /* Room for its children, and for graphs that were recorded elsewhere. */
    for (int i = 0; is_parent && i < uses; i++) {
        use_plan area = random_source(self)->area;
        if (chance(self, 40) && !is_racy(self, &area, is_recorded(&task)))
            task.uses[i] = area;
    }
    /* Releasing one of the two must not give up the other. */
    if (is_parent && uses == 2 && task.uses[0].mode == HD_READWRITE && chance(self, 50)) {
        task.uses[1] = task.uses[0];
        task.uses[1].mode = HD_READ;
    }
    task.is_gated = chance(self, self->habits.gating);
    if (task.is_gated)
        task.uses[task.use_count++] = random_gate(self);
    choose_company(self, &task);
    choose_how_it_runs(self, &task);
    choose_deferral(self, &task);
    task.may_block = chance(self, is_parent ? 60 : 3);
    return task;
}

/* A recorded task has no handle, so the model learns of its cancellation only from the blocks that
 * ran and from the line that errors give. Those must leave no doubt. */
static bool would_be_in_doubt(const generator *self, const step *one, const step *victim)
{
    if (!is_recorded(one) || one->is_exposed)
        return false;
    if (self->level->is_within_graph || one->kind == STEP_REPLAY ||
        (one->blocks > 1 && one->fails_in >= 0))
        return true;
    for (int i = 0; i < step_count(self->program); i++) {
        const step *copy = step_at(self->program, i);
        if (copy != one && copy->origin == one->origin &&
            (copy->is_exposed || (i > victim->index && i < victim->end)))
            return true;
    }
    return false;
}

static bool expose(generator *self, int victim)
{
    const step *top = step_at(self->program, victim);
    for (int i = victim; i < top->end; i++) {
        if (would_be_in_doubt(self, step_at(self->program, i), top))
            return false;
    }
    for (int i = victim; i < top->end; i++)
        editable_step(self, i)->is_exposed = true;
    return true;
}

static void emit_cancel(generator *self, step_kind kind, int target)
{
    step cancel = blank_step(self, kind, target);
    cancel.dawdles = self->level->may_block && chance(self, 50);
    emit(self, cancel);
}

void add_cancel(generator *self, int victim)
{
    if (victim == NO_STEP || self->level->is_recording || !expose(self, victim))
        return;
    /* From within, it is sure to meet work half done. */
    size_t family = (size_t)(step_at(self->program, victim)->end - victim);
    step *member = editable_step(self, victim + (int)below(self, (family + 1) / 2));
    if (family > 1 && member->kind == STEP_TASK && chance(self, 70))
        member->cancels = victim;
    else
        emit_cancel(self, STEP_CANCEL, victim);
}

void add_scope_cancel(generator *self, int scope)
{
    for (int i = scope; i < step_count(self->program); i++) {
        if (step_at(self->program, i)->scope == scope && !expose(self, i))
            return;
    }
    emit_cancel(self, STEP_SCOPE_CANCEL, scope);
}

void add_task(generator *self)
{
    const level *here = self->level;
    bool is_parent =
        here->depth < MAX_DEPTH && chance(self, self->habits.nesting * (here->host < 0 ? 1 : 2));
    step task = random_task(self, is_parent);
    bool cancel = chance(self, self->habits.cancelling * (is_parent ? 5 : 1));
    /* Behind a held acquire, the cancellation is sure to be in time. */
    if (cancel && here->held_count && task.after_count < MAX_AFTER)
        task.after[task.after_count++] = here->held[0];
    emit(self, task);
    if (is_parent)
        add_body(self, task.index);
    if (cancel)
        add_cancel(self, chance(self, 70) ? task.index : earlier_sibling(self, false));
}
