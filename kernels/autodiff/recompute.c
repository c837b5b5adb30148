/* Parts of a model that run again in the backward pass, in place of keeping their values. */
#include "tape.h"

/* Gives its result, dense, and releases all else that it made. */
static hd_variable *run_part(const site *at, const operation *op)
{
    hd_variable *result = op->recompute.part(op->recompute.x, op->recompute.context);
    site ending = *at;
    if (!result)
        return site_fail(at, refuse(at, "its part returned NULL"));
    return site_begin(&ending, VARIABLES(result)) ? site_end(at, as_dense(at, result)) : NULL;
}

static hd_status rerun(hd_variable *self, const hd_gradient *unused)
{
    (void)unused;
    hd_tape *tape = self->at.tape;
    site again = self->at;
    again.first = tape->variables->len;
    tape->rerunning = (part_run){&again, self->kept};
    hd_variable *result = run_part(&again, &self->op);
    tape->rerunning = (part_run){0};
    if (!result)
        return tape->status;
    const hd_tensor *before = &self->value.tensor;
    const char *name = "its part's second result";
    if (JOB_CHECK(JOB_AT(&again),
                  {name, &result->value.tensor, before->type, ANY, OPERAND_INPUT}) ||
        job_expect(JOB_AT(&again), name, &result->value.tensor, before, false))
        return HD_INVALID;
    /* The parameters that the part made the first time have been made again. */
    for (size_t i = self->at.first; i < self->index; i++)
        tape_variable(tape, i)->destination = (hd_gradient){0};
    tape_note(tape, gradient_give(&again, result, self->gradient.tensor));
    site_end(&again, NULL);
    variable_let_go(self);
    return tape_reverse(&again);
}

hd_variable *hd_ad_recompute_at(const char *file, int line, hd_model_part part, hd_variable *x,
                                void *context)
{
    site at = SITE("hd_ad_recompute");
    if (!site_begin(&at, VARIABLES(x)))
        return NULL;
    if (!part)
        return site_fail(&at, refuse(&at, "its part is NULL"));
    hd_tape *tape = at.tape;
    operation op = {.backward = rerun, .recompute = {part, x, context}};
    if (tape->forgetting.at)
        return run_part(&at, &op);

    tape->forgetting.at = &at;
    variable_keep(&tape->forgetting.captured, x);
    hd_variable *result = run_part(&at, &op);
    GPtrArray *captured = tape->forgetting.captured;
    tape->forgetting = (part_run){0};
    hd_variable *self = variable_add(&at, &op, NULL, 0);
    if (!self) {
        g_ptr_array_unref(captured);
        return NULL;
    }
    self->kept = captured;
    self->value = pool_share(&tape->pool, result->value.tensor);
    self->needs_gradient = result->needs_gradient;
    if (!self->needs_gradient)
        variable_let_go(self);
    return site_end(&at, self);
}
