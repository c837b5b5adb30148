/* Where the tape calls the program: its own operations, and the takers of gradients. */
#include "moves.h"

#include <inttypes.h>
#include <stdlib.h>

static site enter_program(const hd_variable *self)
{
    site during = self->at;
    during.first = during.tape->variables->len;
    during.tape->is_in_call = true;
    hd_set_error(HD_FAILED, "it gave no reason");
    return during;
}

/* Releases the callback's scratch, and says whose failure it is. */
static hd_status leave_program(const site *during, const char *callback, hd_status status)
{
    during->tape->is_in_call = false;
    site_end(during, NULL);
    if (status == HD_OK)
        return HD_OK;
    g_autofree char *reason = g_strdup(hd_last_error()->message);
    return hd_set_error(status, "the %s of %s, submitted at %s:%d, failed: %s", callback,
                        during->name, during->file ? during->file : "?", during->line, reason);
}

static hd_tensor shown(hd_tensor tensor, bool is_readable)
{
    tensor.buffer = is_readable ? tensor.buffer : NULL;
    return tensor;
}

/* `to` is NULL on the way forward. */
static hd_status call_program(hd_variable *self, hd_custom_function function, const hd_gradient *to)
{
    hd_tape *tape = self->at.tape;
    g_autofree hd_tensor *inputs = g_new(hd_tensor, self->input_count);
    for (size_t i = 0; i < self->input_count; i++)
        inputs[i] = shown(input_of(self, i), !to || (self->op.keeps & KEEPS_INPUTS));
    hd_custom_call call = {
        .size = sizeof call,
        .runtime = tape->pool.runtime,
        .via = &tape->via,
        .tape = tape,
        .context = self->op.custom.context,
        .inputs = inputs,
        .input_count = self->input_count,
        .result = shown(self->value.tensor, !to || (self->op.keeps & KEEPS_RESULT)),
        .dresult = self->gradient.tensor,
        .dinputs = to,
    };
    site during = enter_program(self);
    return leave_program(&during, to ? "backward function" : "forward function", function(&call));
}

static hd_status custom_forward(hd_variable *self)
{
    return call_program(self, self->op.custom.forward, NULL);
}

/* The program's tasks always add, so one that is gated off contributes nothing, and spoils nothing.
 */
static hd_status custom_backward(hd_variable *self, const hd_gradient *to)
{
    hd_gradient *adding = g_new(hd_gradient, self->input_count);
    hd_status status = HD_OK;
    for (size_t i = 0; i < self->input_count && status == HD_OK; i++) {
        adding[i] = (hd_gradient){to[i].to, to[i].to.buffer != NULL};
        if (adding[i].adds && !to[i].adds)
            status = move_fill(&self->at, to[i].to, 0);
    }
    if (status == HD_OK)
        status = call_program(self, self->op.custom.backward, adding);
    g_free(adding);
    return status;
}

static hd_status check_desc(const site *at, const hd_custom_desc *desc)
{
    if (!desc->forward || !desc->backward)
        return refuse(at, "it needs both a `forward` and a `backward` function");
    if ((desc->input_count && !desc->inputs) || (desc->context_size && !desc->context))
        return refuse(at, "its `inputs` or its `context` is NULL, but not empty");
    if (desc->type && desc->type != HD_F32 && desc->type != HD_C64)
        return refuse(at, "its result must be f32 or c64");
    if (desc->rank > HD_MAX_RANK)
        return refuse(at, "its result's rank of %u is above HD_MAX_RANK", desc->rank);
    if (desc->flags & ~(uint64_t)(HD_FORGETS_INPUTS | HD_FORGETS_RESULT))
        return refuse(at, "it does not take the flags 0x%" PRIx64, desc->flags);
    return HD_OK;
}

/* The context, and after it the name. */
static hd_status copy_borrowed(hd_variable *self, const hd_custom_desc *desc)
{
    size_t name_size = strlen(self->at.name) + 1;
    char *extra = desc->context_size < SIZE_MAX / 2 ? malloc(desc->context_size + name_size) : NULL;
    if (!extra)
        return hd_set_error(HD_NO_MEMORY, "out of memory for the context of %s", self->at.name);
    self->extra = extra;
    if (desc->context_size)
        self->op.custom.context = memcpy(extra, desc->context, desc->context_size);
    self->at.name = memcpy(extra + desc->context_size, self->at.name, name_size);
    return HD_OK;
}

static hd_variable *custom(const site *at, const hd_custom_desc *desc)
{
    g_autofree hd_variable **inputs = g_new(hd_variable *, desc->input_count);
    for (size_t i = 0; i < desc->input_count; i++)
        inputs[i] = as_dense(at, desc->inputs[i]);
    operation op = {custom_forward, custom_backward,
                    .custom = {desc->forward, desc->backward, NULL}};
    op.keeps = (desc->flags & HD_FORGETS_INPUTS ? 0 : KEEPS_INPUTS) |
               (desc->flags & HD_FORGETS_RESULT ? 0 : KEEPS_RESULT);
    hd_tensor like = {.type = desc->type ? desc->type : HD_F32, .rank = desc->rank};
    memcpy(like.shape, desc->shape, sizeof like.shape);
    hd_variable *self = variable_add(at, &op, inputs, desc->input_count);
    if (!self)
        return NULL;
    self->at.name = desc->name ? desc->name : at->name;
    return tape_note(at->tape, copy_borrowed(self, desc)) ? NULL : variable_compute(self, &like);
}

hd_variable *hd_ad_custom_sized(size_t desc_size, const char *file, int line, hd_tape *tape,
                                const hd_custom_desc *desc)
{
    site at = {"hd_ad_custom", file, line, tape, 0};
    if (!site_begin(&at, NULL, 0))
        return NULL;
    job checked;
    hd_custom_desc ours;
    const operator_desc speaker = {.name = at.name};
    caller from = {&tape->via, desc_size, file, line, desc};
    if (job_begin(&checked, &speaker, from, &ours, sizeof ours) || check_desc(&at, &ours))
        return site_fail(&at, HD_INVALID);
    return site_begin(&at, ours.inputs, ours.input_count) ? site_end(&at, custom(&at, &ours))
                                                          : NULL;
}

hd_status hd_tape_scratch(hd_tape *tape, uint32_t type, uint32_t rank, const size_t *extents,
                          hd_tensor *tensor)
{
    site at = {.name = "hd_tape_scratch", .tape = tape};
    if (!tape || !tape->is_in_call)
        return refuse(&at, "it is for the callbacks of hd_ad_custom");
    if (!tensor || (rank && !extents) || rank > HD_MAX_RANK)
        return refuse(&at, "the shape or the place for the tensor is NULL, or the rank too high");
    if (hd_type_describe(type).block != 1)
        return refuse(&at, "its type is unknown or quantised");
    hd_tensor like = {.type = type, .rank = rank};
    for (uint32_t axis = 0; axis < rank; axis++)
        like.shape[axis] = extents[axis];
    hd_variable *holder = variable_add(&at, &(operation){0}, NULL, 0);
    hd_status status =
        holder ? pool_take(&tape->pool, &like, &holder->value) : hd_tape_status(tape);
    if (holder && status == HD_OK)
        *tensor = holder->value.tensor;
    return status;
}

static hd_status hand_over(hd_variable *self, const hd_gradient *unused)
{
    (void)unused;
    hd_status status = gradient_own(&self->at, self);
    if (status)
        return status;
    site during = enter_program(self);
    status = self->op.taken.taker(&during.tape->via, self->gradient.tensor, self->op.taken.context);
    return leave_program(&during, "taker", status);
}

hd_variable *hd_parameter_taken_at(const char *file, int line, hd_tape *tape, hd_tensor value,
                                   hd_gradient_taker taker, void *context)
{
    site at = {"hd_parameter_taken", file, line, tape, 0};
    if (!site_begin(&at, NULL, 0))
        return NULL;
    if (!taker)
        return site_fail(&at, refuse(&at, "its taker is NULL"));
    hd_variable *x = as_dense(&at, as_operand(&at, variable_given(&at, "the value", value)));
    operation op = {.backward = hand_over, .is_taken = true, .taken = {taker, context}};
    hd_variable *self = variable_add(&at, &op, NULL, 0);
    if (!self)
        return NULL;
    self->value = pool_share(&tape->pool, x->value.tensor);
    self->needs_gradient = true;
    return site_end(&at, self);
}
