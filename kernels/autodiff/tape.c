/* Tapes, and the lives of their variables. */
#include "tape.h"

#include <stdlib.h>

#define GIVEN_UP "its value was given up, by hd_variable_release, hd_ad_recompute or hd_backward"

static void variable_free(void *variable)
{
    hd_variable *self = variable;
    if (self->kept)
        g_ptr_array_unref(self->kept);
    free(self->extra);
    free(self);
}

hd_status hd_tape_create(const hd_via *via, hd_tape **tape)
{
    job checked;
    char unused = 0;
    const operator_desc speaker = {.name = "hd_tape_create"};
    if (job_begin(&checked, &speaker, (caller){via, .desc = &unused}, &unused, 0))
        return HD_INVALID;
    if (!tape)
        return job_refuse(&checked, "the place for the tape is NULL");
    hd_tape *self = calloc(1, sizeof *self);
    if (!self)
        return hd_set_error(HD_NO_MEMORY, "out of memory for a tape");
    self->via = checked.via;
    if (via->where) {
        self->where = *via->where;
        self->where.family = g_strdup(via->where->family);
        self->where.device = g_strdup(via->where->device);
        self->via.where = &self->where;
    }
    pool_init(&self->pool, ops_runtime(via->ops), via->record);
    self->variables = g_ptr_array_new_with_free_func(variable_free);
    *tape = self;
    return HD_OK;
}

void hd_tape_reset(hd_tape *tape)
{
    if (!tape)
        return;
    g_ptr_array_set_size(tape->variables, 0);
    pool_next_step(&tape->pool);
    g_clear_pointer(&tape->cause, g_free);
    tape->status = HD_OK;
    tape->is_spent = false;
}

void hd_tape_free(hd_tape *tape)
{
    if (!tape)
        return;
    g_ptr_array_unref(tape->variables);
    pool_clear(&tape->pool);
    g_free(tape->cause);
    g_free((char *)tape->where.family);
    g_free((char *)tape->where.device);
    free(tape);
}

hd_status hd_tape_status(const hd_tape *tape)
{
    if (!tape)
        return hd_set_error(HD_INVALID, "the tape is NULL");
    return tape->status ? hd_set_error(tape->status, "%s", tape->cause) : HD_OK;
}

size_t hd_tape_memory(const hd_tape *tape)
{
    return tape ? tape->pool.bytes : 0;
}

hd_status tape_note(hd_tape *self, hd_status status)
{
    if (status && !self->status) {
        self->status = status;
        self->cause = g_strdup(hd_last_error()->message);
    }
    return self->status;
}

hd_variable *site_fail(const site *at, hd_status status)
{
    tape_note(at->tape, status);
    return NULL;
}

static void end_hold(hd_variable *self)
{
    if (!--self->holds)
        pool_give_back(&self->at.tape->pool, &self->value);
}

void hd_variable_release(hd_variable *variable)
{
    if (!variable || variable->is_released)
        return;
    variable->is_released = true;
    end_hold(variable);
}

void variable_keep(GPtrArray **list, hd_variable *kept)
{
    if (!*list)
        *list = g_ptr_array_new();
    g_ptr_array_add(*list, kept);
    kept->holds++;
}

void variable_let_go(hd_variable *self)
{
    g_autoptr(GPtrArray) kept = g_steal_pointer(&self->kept);
    for (guint i = 0; kept && i < kept->len; i++)
        end_hold(kept->pdata[i]);
    pool_give_back(&self->at.tape->pool, &self->gradient);
}

static bool is_older(const hd_variable *self, const part_run *run)
{
    return run->at && self->index < run->at->first;
}

static bool is_captured(const hd_variable *self, const part_run *run)
{
    return g_ptr_array_find(run->captured, self, NULL);
}

/* NULL, or why its value cannot be used. */
static const char *reach_value(const hd_variable *self)
{
    hd_tape *tape = self->at.tape;
    bool is_used_again = is_older(self, &tape->rerunning);
    if (is_used_again && !is_captured(self, &tape->rerunning))
        return "the recomputed part did not use it the first time; has its context changed?";
    if (!is_used_again && self->is_released)
        return GIVEN_UP;
    if (is_older(self, &tape->forgetting) && !is_captured(self, &tape->forgetting))
        variable_keep(&tape->forgetting.captured, tape_variable(tape, self->index));
    return NULL;
}

hd_tensor hd_value(const hd_variable *variable)
{
    const char *flaw = variable ? reach_value(variable) : "its variable is NULL";
    return flaw ? (hd_tensor){.flaw = flaw} : variable->value.tensor;
}

static hd_status check_call(const site *at, hd_variable *const *inputs, size_t count)
{
    const hd_tape *tape = at->tape;
    if (tape->is_in_call)
        return refuse(at, "a callback that submits tasks cannot use the tape");
    if (tape->is_spent && !tape->rerunning.at)
        return refuse(at, "the tape has run backward; hd_tape_reset starts another step");
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i])
            return refuse(at, "a variable is NULL");
        if (inputs[i]->at.tape != tape)
            return refuse(at, "a variable is of another tape");
        const char *flaw = reach_value(inputs[i]);
        if (flaw)
            return refuse(at, "the result of %s on line %d cannot be used: %s", inputs[i]->at.name,
                          inputs[i]->at.line, flaw);
    }
    return HD_OK;
}

bool site_begin(site *at, hd_variable *const *inputs, size_t count)
{
    for (size_t i = 0; i < count && !at->tape; i++)
        at->tape = inputs[i] ? inputs[i]->at.tape : NULL;
    if (!at->tape || at->tape->status)
        return false;
    at->first = at->tape->variables->len;
    return tape_note(at->tape, check_call(at, inputs, count)) == HD_OK;
}

hd_variable *site_end(const site *at, hd_variable *result)
{
    for (size_t i = at->first; i < at->tape->variables->len; i++)
        if (tape_variable(at->tape, i) != result)
            hd_variable_release(tape_variable(at->tape, i));
    return at->tape->status ? NULL : result;
}

hd_variable *variable_add(const site *at, const operation *op, hd_variable *const *inputs,
                          size_t count)
{
    hd_tape *tape = at->tape;
    if (tape->status)
        return NULL;
    hd_variable *self = malloc(sizeof *self + count * sizeof(hd_variable *));
    if (!self)
        return site_fail(at, hd_set_error(HD_NO_MEMORY, "out of memory for a variable"));
    *self = (hd_variable){*at, tape->variables->len, *op, self, .holds = 1, .input_count = count};
    g_ptr_array_add(tape->variables, self);
    for (size_t i = 0; i < count; i++) {
        self->inputs[i] = inputs[i];
        self->needs_gradient |= inputs[i] && inputs[i]->needs_gradient;
    }
    if (!self->needs_gradient || tape->forgetting.at)
        return self;
    for (size_t i = 0; i < count; i++)
        if (inputs[i] && (op->keeps & (i ? KEEPS_LATER_INPUTS : KEEPS_FIRST_INPUT)))
            variable_keep(&self->kept, inputs[i]);
    if (op->keeps & KEEPS_RESULT)
        variable_keep(&self->kept, self);
    return self;
}

hd_variable *variable_compute(hd_variable *self, const hd_tensor *like)
{
    if (!self)
        return NULL;
    hd_tape *tape = self->at.tape;
    if (tape_note(tape, pool_take(&tape->pool, like, &self->value)))
        return NULL;
    return tape_note(tape, self->op.forward(self)) ? NULL : self;
}

hd_variable *operate(const site *at, const operation *op, hd_variable *const *inputs, size_t count,
                     const hd_tensor *like)
{
    return variable_compute(variable_add(at, op, inputs, count), like);
}

/* Refuses a tensor from the program that has a flaw, or is a value that was given up. */
static hd_status check_given(const site *at, const char *name, const hd_tensor *tensor)
{
    if (pool_is_free(&at->tape->pool, tensor))
        return refuse(at, "%s cannot be used: " GIVEN_UP, name);
    return JOB_CHECK(JOB_AT(at), {name, tensor, ANY, ANY, OPERAND_INPUT});
}

hd_variable *variable_given(const site *at, const char *name, hd_tensor value)
{
    tape_note(at->tape, check_given(at, name, &value));
    hd_variable *self = variable_add(at, &(operation){0}, NULL, 0);
    if (self)
        self->value = pool_share(&at->tape->pool, value);
    return self;
}
