#include "memory.h"

#include "arithmetic.h"

/* The bytes of one use. */
typedef struct view {
    size_t count;
    model_byte *at[MAX_BUFFER_SIZE];
} view;

/* The scratch of a replay that has not started has none. */
static bool find_bytes(const memory *self, const use_plan *use, view *found)
{
    byte_list offsets;
    bool valid = list_bytes(self->program, use, &offsets);
    found->count = use->mode == HD_UNTRACKED || !self->bytes[use->buffer] ? 0 : offsets.count;
    for (size_t i = 0; i < found->count; i++)
        found->at[i] = &self->bytes[use->buffer][offsets.at[i]];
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

result memory_cause_in(const memory *self, const use_plan *use)
{
    view bytes;
    find_bytes(self, use, &bytes);
    result found = earliest_in(&bytes);
    for (size_t i = 0; i < bytes.count; i++)
        found = earliest(found, bytes.at[i]->run_failure);
    return found;
}

void memory_init(memory *self, const program *plan)
{
    *self = (memory){plan, g_new0(model_byte *, buffer_count(plan)), 0};
}

void memory_clear(memory *self)
{
    for (int i = 0; i < buffer_count(self->program); i++)
        g_free(self->bytes[i]);
    g_free((void *)self->bytes);
}

void memory_create(memory *self, int buffer)
{
    const buffer_plan *plan = buffer_at(self->program, buffer);
    self->bytes[buffer] = g_new(model_byte, plan->size);
    for (size_t i = 0; i < plan->size; i++)
        self->bytes[buffer][i] =
            (model_byte){.value = plan->kind == BUFFER_WRAPPED ? wrapped_byte(buffer, i) : 0,
                         .written = plan->kind < BUFFER_UNWRITTEN,
                         .promised_by = NO_STEP,
                         .spoiled = SOUND,
                         .run = NO_STEP,
                         .run_failure = SOUND};
}

static void end_run(memory *self, int buffer, int run)
{
    for (size_t i = 0; run != NO_STEP && i < buffer_at(self->program, buffer)->size; i++) {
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
    for (size_t i = 0; i < buffer_at(self->program, buffer)->size; i++) {
        end_run(self, buffer, self->bytes[buffer][i].run);
        found = earliest(found, self->bytes[buffer][i].spoiled);
    }
    return found;
}

static bool has_its_inputs(const memory *self, const step *task, int submission)
{
    view bytes;
    for (int u = 0; u < task->use_count; u++) {
        if (!find_bytes(self, &task->uses[u], &bytes))
            return false;
        for (size_t i = 0; task->uses[u].mode != HD_WRITE && i < bytes.count; i++) {
            if (!bytes.at[i]->written && bytes.at[i]->promised_by != submission)
                return false;
        }
    }
    return true;
}

bool memory_accepts(memory *self, const step *plan)
{
    view bytes;
    for (const step *task = NULL; (task = next_declared(self->program, plan, task));) {
        if (!has_its_inputs(self, task, plan->index))
            return false;
        for (int u = 0; u < task->use_count; u++) {
            find_bytes(self, &task->uses[u], &bytes);
            for (size_t i = 0; i < bytes.count; i++)
                bytes.at[i]->promised_by = plan->index;
        }
    }
    return true;
}

/* In a fixed order, or on bytes that its task names twice, it is a plain readwrite. */
static bool commutes(const memory *self, const step *plan, int index)
{
    if (plan->uses[index].mode != HD_COMMUTE || commutes_in_order(self->program, plan))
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
    for (size_t i = 0; i < buffer_at(self->program, buffer)->size; i++)
        anywhere += self->bytes[buffer][i].run == run;
    return run != NO_STEP && inside == bytes->count && anywhere == bytes->count;
}

void memory_enter(memory *self, const step *plan, membership parts[MAX_USES])
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        int buffer = plan->uses[u].buffer;
        find_bytes(self, &plan->uses[u], &bytes);
        bool in_run = bytes.count && commutes(self, plan, u);
        if (in_run && is_one_whole_run(self, buffer, &bytes)) {
            parts[u] = (membership){bytes.at[0]->run, SOUND};
            continue;
        }
        parts[u] = (membership){in_run ? self->runs++ : NO_STEP, SOUND};
        for (size_t i = 0; i < bytes.count; i++) {
            end_run(self, buffer, bytes.at[i]->run);
            bytes.at[i]->run = parts[u].run;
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

uint32_t memory_run(memory *self, const step *plan)
{
    uint32_t digest = (uint32_t)plan->index;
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
            byte->value =
                updated_byte(plan, plan->uses[u].mode, commutes_in_order(self->program, plan),
                             byte->value, term_for(digest, u, i, block_that_writes(plan, u, i)));
        }
    }
    return digest;
}

void memory_heal(memory *self, const step *plan)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_outputs(self, &plan->uses[u], &bytes);
        for (size_t i = 0; i < bytes.count; i++)
            bytes.at[i]->spoiled = SOUND;
    }
}

void memory_spoil(memory *self, const step *plan, result failure, uint32_t spared)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_outputs(self, &plan->uses[u], &bytes);
        for (size_t i = 0; !((spared >> u) & 1U) && i < bytes.count; i++) {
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

result memory_fold(memory *self, const step *plan, int use, result failure, bool ran,
                   uint32_t digest)
{
    reduction kind = plan->uses[use].reduction;
    view bytes;
    find_bytes(self, &plan->uses[use], &bytes);
    result cause = earliest(failure, earliest_in(&bytes));
    for (size_t i = 0; i < bytes.count; i++) {
        model_byte *byte = bytes.at[i];
        if (is_failure(cause))
            byte->spoiled = cause;
        for (unsigned block = 0; ran && block < block_count(plan); block++) {
            uint8_t term = term_for(digest, use, i, block);
            byte->value = folded_byte(kind, self->program->deterministic, byte->value,
                                      accumulated_byte(kind, identity_of(kind), term));
        }
    }
    return is_failure(cause) ? cause : SOUND;
}

void memory_spoil_replay(memory *self, const step *replay, result failure)
{
    view bytes;
    for (const step *task = NULL; (task = next_declared(self->program, replay, task));) {
        membership unused[MAX_USES];
        memory_enter(self, task, unused);
        for (int u = 0; u < task->use_count; u++) {
            find_bytes(self, &task->uses[u], &bytes);
            for (size_t i = 0; task->uses[u].mode != HD_READ && i < bytes.count; i++)
                bytes.at[i]->spoiled = failure;
        }
    }
}

descent memory_descend(memory *self, const step *plan, const membership parts[MAX_USES])
{
    descent saved = {0};
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_bytes(self, &plan->uses[u], &bytes);
        for (size_t i = 0; parts[u].run != NO_STEP && i < bytes.count; i++) {
            saved.run_failures[u] = bytes.at[i]->run_failure;
            bytes.at[i]->run = NO_STEP;
            bytes.at[i]->run_failure = SOUND;
        }
    }
    return saved;
}

/* One spoiled byte of a run spoils all of it. */
void memory_ascend(memory *self, const step *plan, membership parts[MAX_USES], const descent *from)
{
    view bytes;
    for (int u = 0; u < plan->use_count; u++) {
        find_bytes(self, &plan->uses[u], &bytes);
        for (size_t i = 0; i < bytes.count; i++)
            end_run(self, plan->uses[u].buffer, bytes.at[i]->run);
        if (parts[u].run == NO_STEP)
            continue;
        parts[u].left = earliest_in(&bytes);
        for (size_t i = 0; i < bytes.count; i++) {
            bytes.at[i]->spoiled = SOUND;
            bytes.at[i]->run = parts[u].run;
            bytes.at[i]->run_failure = earliest(from->run_failures[u], parts[u].left);
        }
    }
}
