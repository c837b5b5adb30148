/* The backward pass: where gradients go, and the walk back along the tape. */
#include "moves.h"

static bool covers_root(const hd_variable *self)
{
    return tensor_count(&self->value.tensor) == tensor_count(&self->root->value.tensor);
}

hd_status gradient_own(const site *at, hd_variable *root)
{
    if (root->gathers_in_place || share_is_sole(&root->gradient))
        return HD_OK;
    pool *buffers = &at->tape->pool;
    share shared = root->gradient;
    hd_status status = pool_take(buffers, &root->value.tensor, &root->gradient);
    if (status == HD_OK && root->has_gradient)
        status = move_into(at, shared.tensor, (hd_gradient){root->gradient.tensor, false});
    pool_give_back(buffers, &shared);
    return status;
}

/* Where the next contribution to a variable's gradient goes. The caller must submit it. */
static hd_status find_place(const site *at, const hd_variable *self, hd_gradient *place)
{
    hd_variable *root = self->root;
    hd_status status = gradient_own(at, root);
    if (status)
        return status;
    *place = (hd_gradient){self->value.tensor, root->has_gradient || !covers_root(self)};
    place->to.buffer = root->gradient.tensor.buffer;
    place->to.offset += root->gradient.tensor.offset - root->value.tensor.offset;
    if (place->adds && !root->has_gradient)
        status = move_fill(at, root->gradient.tensor, 0);
    root->has_gradient = true;
    return status;
}

/* Makes a tensor the whole of a root's gradient, by way of a view, if that needs no copy. */
static bool adopt(const hd_variable *view, const hd_tensor *given)
{
    hd_variable *root = view->root;
    if (root->has_gradient || root->gathers_in_place || !covers_root(view) ||
        !tensor_is_packed(&view->value.tensor) || !tensor_is_packed(given))
        return false;
    const hd_tensor *like = &root->value.tensor;
    root->gradient =
        pool_share(&root->at.tape->pool,
                   hd_tensor_of(given->buffer, given->offset, like->type, like->rank, like->shape));
    root->has_gradient = true;
    return true;
}

hd_status gradient_give(const site *at, hd_variable *to, hd_tensor given)
{
    if (!to->needs_gradient || adopt(to, &given))
        return HD_OK;
    hd_gradient place;
    hd_status status = find_place(at, to, &place);
    return status ? status : move_into(at, given, place);
}

static bool passes_to(const hd_variable *self, size_t input)
{
    return input < 2 && (self->op.passes >> input & 1);
}

static bool may_overwrite(const hd_variable *self)
{
    for (size_t i = 1; i < self->input_count; i++)
        if (self->inputs[i] && self->inputs[i]->root == self->inputs[0]->root)
            return false;
    return self->op.overwrites && share_is_sole(&self->gradient);
}

/* No task can write one place twice, so an input that overlaps an earlier one gets a detour. */
static hd_status find_places(const hd_variable *self, hd_gradient *places, share *detours)
{
    hd_status status = HD_OK;
    for (size_t i = 0; i < self->input_count && status == HD_OK; i++) {
        const hd_variable *input = self->inputs[i];
        if (!input || !input->needs_gradient || passes_to(self, i))
            continue;
        if (i == 0 && may_overwrite(self) && adopt(input, &self->gradient.tensor)) {
            places[i].to = self->gradient.tensor;
            continue;
        }
        status = find_place(&self->at, input, &places[i]);
        for (size_t earlier = 0; earlier < i && status == HD_OK; earlier++) {
            if (tensors_overlap(&places[i].to, &places[earlier].to)) {
                status = pool_take(&self->at.tape->pool, &input->value.tensor, &detours[i]);
                places[i] = (hd_gradient){detours[i].tensor, false};
                break;
            }
        }
    }
    return status;
}

static hd_status reverse_operation(hd_variable *self)
{
    hd_gradient *places = g_new0(hd_gradient, self->input_count + 1);
    share *detours = g_new0(share, self->input_count + 1);
    hd_status status = find_places(self, places, detours);
    if (status == HD_OK && self->op.backward)
        status = self->op.backward(self, places);
    for (size_t i = 0; i < self->input_count && status == HD_OK; i++) {
        if (passes_to(self, i))
            status = gradient_give(&self->at, self->inputs[i], self->gradient.tensor);
        else if (detours[i].block)
            status = gradient_give(&self->at, self->inputs[i], detours[i].tensor);
        pool_give_back(&self->at.tape->pool, &detours[i]);
    }
    g_free(places);
    g_free(detours);
    return status;
}

/* Settles a parameter's gradient, or a watched value's. A copy of what is elided is elided too. */
static hd_status deliver(hd_variable *self)
{
    hd_status status = HD_OK;
    if (!self->has_gradient) {
        if (self->destination.adds || (status = gradient_own(&self->at, self)))
            return status;
        status = move_elide(&self->at, self->gradient.tensor);
    }
    if (status || self->gathers_in_place)
        return status;
    return move_into(&self->at, self->gradient.tensor, self->destination);
}

hd_status tape_reverse(const site *at)
{
    hd_tape *tape = at->tape;
    for (size_t i = tape->variables->len; i-- > at->first && tape->status == HD_OK;) {
        hd_variable *one = tape_variable(tape, i);
        if (one->destination.to.buffer)
            tape_note(tape, deliver(one));
        if (one->has_gradient && tape->status == HD_OK)
            tape_note(tape, reverse_operation(one));
        variable_let_go(one);
    }
    return tape->status;
}

/* The seed becomes a leaf, so that no gradient may overlap it. */
static hd_status check_seed(const site *at, const hd_variable *output, hd_tensor seed)
{
    const hd_tensor *like = &output->value.tensor;
    if (tensor_is_absent(&seed))
        return HD_OK;
    if (!variable_given(at, "the seed", seed))
        return at->tape->status;
    if (JOB_CHECK(JOB_AT(at), {"the seed", &seed, like->type, ANY, OPERAND_INPUT}))
        return HD_INVALID;
    return job_expect(JOB_AT(at), "the seed", &seed, like, false);
}

static hd_status sow(const site *at, hd_variable *output, hd_tensor seed)
{
    if (!tensor_is_absent(&seed))
        return gradient_give(at, output, seed);
    if (!output->needs_gradient)
        return HD_OK;
    share ones = {0};
    hd_status status = pool_take(&at->tape->pool, &output->value.tensor, &ones);
    if (status == HD_OK && (status = move_fill(at, ones.tensor, 1)) == HD_OK)
        status = gradient_give(at, output, ones.tensor);
    pool_give_back(&at->tape->pool, &ones);
    return status;
}

hd_status hd_backward_at(const char *file, int line, hd_tape *tape, hd_variable *output,
                         hd_tensor seed)
{
    site at = {"hd_backward", file, line, tape, 0};
    if (!tape || !site_begin(&at, VARIABLES(output)))
        return hd_tape_status(tape);
    if (tape->forgetting.at || tape->rerunning.at)
        return tape_note(tape, refuse(&at, "it is called within a recomputed part"));
    tape->is_spent = true;
    at.first = 0;
    if (!tape_note(tape, check_seed(&at, output, seed)) &&
        !tape_note(tape, tape_check_overlaps(tape)) && !tape_note(tape, sow(&at, output, seed))) {
        site_end(&at, output);
        tape_reverse(&at);
    }
    return hd_tape_status(tape);
}
