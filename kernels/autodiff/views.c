/* Variables that are another's value, or a copy of it: leaves, views and watched values. */
#include "moves.h"

static hd_status copy_forward(hd_variable *self)
{
    return move_into(&self->at, input_of(self, 0), (hd_gradient){self->value.tensor, false});
}

static uint32_t computed_type(const hd_variable *x)
{
    return type_is_among(x->value.tensor.type, WEIGHT_TYPES) ? HD_F32 : x->value.tensor.type;
}

static hd_variable *copy_of(const site *at, hd_variable *x)
{
    hd_tensor like = x->value.tensor;
    like.type = computed_type(x);
    return operate(at, &(operation){copy_forward, .passes = 1}, VARIABLES(x), &like);
}

hd_variable *as_computable(const site *at, hd_variable *x)
{
    return !x || computed_type(x) == x->value.tensor.type ? x : copy_of(at, x);
}

static hd_variable *as_rows(const site *at, hd_variable *x, uint32_t packed_axes)
{
    return !x || tensor_is_nested(&x->value.tensor, packed_axes) ? as_computable(at, x)
                                                                 : copy_of(at, x);
}

hd_variable *as_dense(const site *at, hd_variable *x)
{
    return as_rows(at, x, HD_MAX_RANK);
}

hd_variable *operate_on_rows(const site *at, const operation *op, uint32_t packed_axes,
                             hd_variable *const *inputs, size_t count, const hd_tensor *like)
{
    hd_variable *suited[3];
    for (size_t i = 0; i < count; i++)
        suited[i] = as_rows(at, inputs[i], packed_axes);
    return site_end(at, operate(at, op, suited, count, like));
}

static hd_status check_type(const site *at, const hd_variable *x)
{
    uint32_t type = computed_type(x);
    if (type == HD_F32 || type == HD_C64)
        return HD_OK;
    return refuse(at, "a value of %s cannot be differentiated; hd_convert can make it f32",
                  hd_type_describe(type).name);
}

hd_variable *as_operand(const site *at, hd_variable *x)
{
    return !x || tape_note(at->tape, check_type(at, x)) ? NULL : as_computable(at, x);
}

static hd_variable *view_of(const site *at, hd_variable *x, hd_tensor view)
{
    if (view.flaw)
        return site_fail(at, refuse(at, "its result cannot be made: %s", view.flaw));
    hd_variable *self = variable_add(at, &(operation){0}, VARIABLES(x));
    if (self) {
        self->value = pool_share(&at->tape->pool, view);
        self->root = x->root;
    }
    return self;
}

hd_variable *as_shape(const site *at, hd_variable *x, uint32_t rank, const size_t *extents)
{
    if (x && hd_tensor_reshape(x->value.tensor, rank, extents).flaw)
        x = as_dense(at, x);
    return x ? view_of(at, x, hd_tensor_reshape(x->value.tensor, rank, extents)) : NULL;
}

hd_variable *hd_ad_reshape_at(const char *file, int line, hd_variable *x, uint32_t rank,
                              const size_t *extents)
{
    site at = SITE("hd_ad_reshape");
    return site_begin(&at, VARIABLES(x)) ? site_end(&at, as_shape(&at, x, rank, extents)) : NULL;
}

hd_variable *hd_ad_transpose_at(const char *file, int line, hd_variable *x, uint32_t axis,
                                uint32_t other)
{
    site at = SITE("hd_ad_transpose");
    if (!site_begin(&at, VARIABLES(x)) || !(x = as_computable(&at, x)))
        return NULL;
    return site_end(&at, view_of(&at, x, hd_tensor_transpose(x->value.tensor, axis, other)));
}

hd_variable *hd_ad_slice_at(const char *file, int line, hd_variable *x, uint32_t axis, size_t first,
                            size_t count)
{
    site at = SITE("hd_ad_slice");
    if (!site_begin(&at, VARIABLES(x)))
        return NULL;
    return view_of(&at, x, hd_tensor_slice(x->value.tensor, axis, first, count));
}

hd_variable *hd_ad_detach_at(const char *file, int line, hd_variable *x)
{
    site at = SITE("hd_ad_detach");
    return site_begin(&at, VARIABLES(x)) ? variable_given(&at, "x", x->value.tensor) : NULL;
}

static hd_status check_destination(const site *at, const hd_variable *x, const hd_tensor *to)
{
    const hd_tensor *value = &x->value.tensor;
    if (check_type(at, x) || JOB_CHECK(JOB_AT(at), {"the value", value, ANY, ANY, OPERAND_INPUT},
                                       {"the gradient", to, computed_type(x), ANY, OPERAND_RESULT}))
        return HD_INVALID;
    return job_expect(JOB_AT(at), "the gradient", to, value, false);
}

/* A root with x's value, whose gradient goes to the program as well as to x. */
static hd_variable *watch(const site *at, hd_variable *x, hd_gradient gradient)
{
    bool is_wanted = !tensor_is_absent(&gradient.to);
    if (!x || (is_wanted && tape_note(at->tape, check_destination(at, x, &gradient.to))))
        return NULL;
    if (!is_wanted)
        return view_of(at, x, x->value.tensor);
    x = as_dense(at, x);
    hd_variable *self = variable_add(at, &(operation){.passes = 1}, VARIABLES(x));
    if (!self)
        return NULL;
    self->value = pool_share(&at->tape->pool, x->value.tensor);
    self->destination = gradient;
    self->needs_gradient = true;
    self->gathers_in_place = !x->needs_gradient && tensor_is_packed(&gradient.to);
    if (self->gathers_in_place) {
        self->gradient.tensor = gradient.to;
        self->has_gradient = gradient.adds != 0;
    }
    return self;
}

hd_variable *hd_ad_watch_at(const char *file, int line, hd_variable *x, hd_gradient gradient)
{
    site at = SITE("hd_ad_watch");
    return site_begin(&at, VARIABLES(x)) ? site_end(&at, watch(&at, x, gradient)) : NULL;
}

hd_variable *hd_constant_at(const char *file, int line, hd_tape *tape, hd_tensor value)
{
    site at = {"hd_constant", file, line, tape, 0};
    return site_begin(&at, NULL, 0) ? variable_given(&at, "the value", value) : NULL;
}

hd_variable *hd_parameter_at(const char *file, int line, hd_tape *tape, hd_tensor value,
                             hd_gradient gradient)
{
    site at = {"hd_parameter", file, line, tape, 0};
    if (!site_begin(&at, NULL, 0))
        return NULL;
    return site_end(&at, watch(&at, variable_given(&at, "the value", value), gradient));
}
