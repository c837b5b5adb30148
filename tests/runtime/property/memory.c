#include "memory.h"

#include "arithmetic.h"

/* The bytes of one use. */
typedef struct view {
    size_t count;
    model_byte *at[MAX_BUFFER_SIZE];
} view;

static bool find_bytes(const memory *self, const use_plan *use, view *found)
{
    byte_list offsets;
    bool valid = list_bytes(self->program, use, &offsets);
    found->count = use->mode == HD_UNTRACKED ? 0 : offsets.count;
    for (size_t i = 0; i < found->count; i++)
        found->at[i] = (model_byte *)&self->bytes[use->buffer][offsets.at[i]];
    return valid;
}

result earliest(result a, result b)
{
    if (!a.status || !b.status)
        return a.status ? a : b;
    if (is_failure(a) != is_failure(b))
        return is_failure(a) ? a : b;
    return a.cause <= b.cause ? a : b;
}

static result earliest_in(const view *bytes)
{
    result found = SOUND;
    for (size_t i = 0; i < bytes->count; i++)
        found = earliest(found, bytes->at[i]->spoiled);
    return found;
}

void memory_create(memory *self, int buffer)
{
    const buffer_plan *plan = &self->program->buffers[buffer];
    for (size_t i = 0; i < plan->size; i++)
        self->bytes[buffer][i] =
            (model_byte){plan->kind == BUFFER_WRAPPED ? wrapped_byte(buffer, i) : 0,
                         plan->kind != BUFFER_UNWRITTEN, SOUND, NO_STEP, SOUND};
}

static void end_run(memory *self, int buffer, int run)
{
    for (size_t i = 0; run != NO_STEP && i < self->program->buffers[buffer].size; i++) {
        model_byte *byte = &self->bytes[buffer][i];
        if (byte->run != run)
            continue;
        byte->spoiled = earliest(byte->spoiled, byte->run_failure);
        byte->run = NO_STEP;
        byte->run_failure = SOUND;
    }
}

result memory_end(memory *self, int buffer)
{
    result found = SOUND;
    for (size_t i = 0; i < self->program->buffers[buffer].size; i++) {
        end_run(self, buffer, self->bytes[buffer][i].run);
        found = earliest(found, self->bytes[buffer][i].spoiled);
    }
    return found;
}

bool memory_accepts(const memory *self, const step *plan)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        if (!find_bytes(self, &plan->uses[u], &bytes))
            return false;
        for (size_t i = 0; plan->uses[u].mode != HD_WRITE && i < bytes.count; i++) {
            if (!bytes.at[i]->written)
                return false;
        }
    }
    return true;
}

/* Under runtime.deterministic, or on bytes that its task names twice, it is a plain readwrite. */
static bool commutes(const memory *self, const step *plan, int index)
{
    if (plan->uses[index].mode != HD_COMMUTE || self->program->deterministic)
        return false;
    for (int u = 0; u < plan->use_count; u++) {
        if (u != index && plan->uses[u].mode != HD_UNTRACKED &&
            uses_overlap(self->program, &plan->uses[u], &plan->uses[index]))
            return false;
    }
    return true;
}

static bool is_one_whole_run(const memory *self, int buffer, const view *bytes)
{
    int run = bytes->at[0]->run;
    size_t inside = 0, anywhere = 0;
    for (size_t i = 0; i < bytes->count; i++)
        inside += bytes->at[i]->run == run;
    for (size_t i = 0; i < self->program->buffers[buffer].size; i++)
        anywhere += self->bytes[buffer][i].run == run;
    return run != NO_STEP && inside == bytes->count && anywhere == bytes->count;
}

void memory_enter(memory *self, const step *plan, int runs[MAX_USES])
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        int buffer = plan->uses[u].buffer;
        find_bytes(self, &plan->uses[u], &bytes);
        bool in_run = bytes.count && commutes(self, plan, u);
        if (in_run && is_one_whole_run(self, buffer, &bytes)) {
            runs[u] = bytes.at[0]->run;
            continue;
        }
        runs[u] = in_run ? self->runs++ : NO_STEP;
        for (size_t i = 0; i < bytes.count; i++) {
            end_run(self, buffer, bytes.at[i]->run);
            bytes.at[i]->run = runs[u];
            bytes.at[i]->written = true;
        }
    }
}

static bool updates(hd_mode mode)
{
    return mode == HD_READWRITE || mode == HD_COMMUTE;
}

result memory_inputs(const memory *self, const step *plan)
{
    result found = SOUND;
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_bytes(self, &plan->uses[u], &bytes);
        if (plan->uses[u].mode == HD_READ || updates(plan->uses[u].mode))
            found = earliest(found, earliest_in(&bytes));
    }
    return found;
}

bool memory_gate_is_open(const memory *self, const step *plan)
{
    if (!plan->is_gated)
        return true;
    view bytes;
    find_bytes(self, &plan->uses[plan->use_count - 1], &bytes);
    for (size_t i = 0; i < bytes.count; i++) {
        if (bytes.at[i]->value)
            return true;
    }
    return false;
}

/* Empty unless the use writes in place. */
static void find_outputs(const memory *self, const use_plan *use, view *found)
{
    found->count = 0;
    if (use->mode == HD_WRITE || updates(use->mode))
        find_bytes(self, use, found);
}

uint32_t memory_run(memory *self, int index)
{
    const step *plan = step_at(self->program, index);
    uint32_t digest = (uint32_t)index;
    view bytes;
    for (int u = 0; u < operand_count(plan); u++) {
        find_bytes(self, &plan->uses[u], &bytes);
        for (size_t i = 0; feeds_digest(plan, plan->uses[u].mode) && i < bytes.count; i++)
            digest = digest_byte(digest, bytes.at[i]->value);
    }
    for (int u = 0; u < operand_count(plan); u++) {
        find_outputs(self, &plan->uses[u], &bytes);
        for (size_t i = 0; i < bytes.count; i++) {
            model_byte *byte = bytes.at[i];
            byte->value = updated_byte(plan, plan->uses[u].mode, self->program->deterministic,
                                       byte->value, term_for(digest, u, i, i % block_count(plan)));
            byte->spoiled = SOUND;
        }
    }
    return digest;
}

void memory_spoil(memory *self, const step *plan, result failure)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_outputs(self, &plan->uses[u], &bytes);
        for (size_t i = 0; i < bytes.count; i++) {
            model_byte *byte = bytes.at[i];
            if (byte->run == NO_STEP)
                byte->spoiled = failure;
            else
                byte->run_failure = earliest(byte->run_failure, failure);
        }
    }
}

static bool is_updated_by(const memory *self, const step *plan, const model_byte *byte)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        if (!updates(plan->uses[u].mode))
            continue;
        find_bytes(self, &plan->uses[u], &bytes);
        for (size_t i = 0; i < bytes.count; i++) {
            if (bytes.at[i] == byte)
                return true;
        }
    }
    return false;
}

/* A byte that was elided already, and is named both write and readwrite, keeps its cause. */
void memory_elide(memory *self, const step *plan, result elision)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_bytes(self, &plan->uses[u], &bytes);
        for (size_t i = 0; plan->uses[u].mode == HD_WRITE && i < bytes.count; i++) {
            if (!bytes.at[i]->spoiled.status || !is_updated_by(self, plan, bytes.at[i]))
                bytes.at[i]->spoiled = elision;
        }
    }
}

result memory_fold(memory *self, int index, result failure, bool ran, uint32_t digest)
{
    const step *plan = step_at(self->program, index);
    result first = SOUND;
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        reduction kind = plan->uses[u].reduction;
        if (plan->uses[u].mode != HD_REDUCE)
            continue;
        find_bytes(self, &plan->uses[u], &bytes);
        result cause = earliest(failure, earliest_in(&bytes));
        for (size_t i = 0; i < bytes.count; i++) {
            model_byte *byte = bytes.at[i];
            if (is_failure(cause))
                byte->spoiled = cause;
            for (unsigned block = 0; ran && block < block_count(plan); block++) {
                uint8_t term = term_for(digest, u, i, block);
                byte->value = folded_byte(kind, self->program->deterministic, byte->value,
                                          accumulated_byte(kind, identity_of(kind), term));
            }
        }
        if (is_failure(cause))
            first = earliest(first, cause);
    }
    return first;
}
