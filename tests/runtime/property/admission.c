/* Which submissions are refused. */
#include "judge.h"

static bool has_a_place(const program *whole, const step *plan)
{
    return plan->on_worker < 0 || plan->on_device < 0 ||
           plan->on_worker / whole->workers_per_device == plan->on_device;
}

static bool is_strong_enough(hd_mode declared, hd_mode wanted)
{
    return writes_in_place(declared) || (declared == HD_READ && wanted == HD_READ);
}

/* A use of no bytes needs only that the parent still names the buffer. */
static bool is_granted(const model *self, const step *parent, const use_plan *wanted)
{
    bool granted[MAX_BUFFER_SIZE] = {false};
    bool is_named = false;
    byte_list bytes;
    for (int u = 0; u < parent->use_count; u++) {
        const use_plan *declared = &parent->uses[u];
        if (declared->buffer != wanted->buffer || ((verdict_of(self, parent)->released >> u) & 1U))
            continue;
        is_named = true;
        list_bytes(self->program, declared, &bytes);
        for (size_t i = 0; is_strong_enough(declared->mode, wanted->mode) && i < bytes.count; i++)
            granted[bytes.at[i]] = true;
    }
    list_bytes(self->program, wanted, &bytes);
    for (size_t i = 0; wanted->mode != HD_UNTRACKED && i < bytes.count; i++) {
        if (!granted[bytes.at[i]])
            return false;
    }
    return is_named;
}

static bool may_use(model *self, const step *plan, const use_plan *use)
{
    const step *creation = step_at(self->program, buffer_at(self->program, use->buffer)->creator);
    if (creation->index > plan->index) /* the replay's own scratch */
        return true;
    if (creation->parent == plan->parent)
        return creation->scope == NO_STEP || creation->scope == plan->scope;
    if (is_granted(self, step_at(self->program, plan->parent), use))
        return true;
    verdict_of(self, plan)->fate = FATE_HAZARD;
    return false;
}

bool is_admitted(model *self, const step *plan)
{
    if (plan->is_misbound || !has_a_place(self->program, plan) ||
        (plan->kind == STEP_ACQUIRE && !self->sequence->may_block) ||
        (plan->scope != NO_STEP && self->verdicts[plan->scope].is_sealed))
        return false;
    for (const step *task = NULL; (task = next_declared(self->program, plan, task));) {
        for (int u = 0; u < task->use_count; u++) {
            if (!may_use(self, plan, &task->uses[u]))
                return false;
        }
    }
    return memory_accepts(&self->memory, plan);
}
