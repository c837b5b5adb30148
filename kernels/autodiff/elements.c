/* Operations element by element, on real and complex values. */
#include "axes.h"
#include "moves.h"

/* What the reverse work may read of an input. */
static hd_tensor kept_input(const hd_variable *self, size_t index)
{
    return self->op.keeps ? input_of(self, index) : (hd_tensor){0};
}

static hd_status real_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_map, hd_map_desc, .function = self->op.map.function,
                  .x = input_of(self, 0), .other = input_of(self, 1), .y = self->value.tensor,
                  .alpha = self->op.map.alpha, .beta = self->op.map.beta);
}

static hd_status real_backward(hd_variable *self, const hd_gradient *to)
{
    if (!to[0].to.buffer && !to[1].to.buffer)
        return HD_OK;
    return SUBMIT(&self->at, hd_map_backward, hd_map_backward_desc,
                  .function = self->op.map.function, .x = kept_input(self, 0),
                  .other = kept_input(self, 1), .dy = self->gradient.tensor, .dx = to[0],
                  .dother = to[1], .alpha = self->op.map.alpha, .beta = self->op.map.beta);
}

static hd_status complex_forward(hd_variable *self)
{
    return move_complex(&self->at,
                        &(complex_move){self->op.map.function, self->op.map.alpha,
                                        self->op.map.beta, input_of(self, 0), input_of(self, 1),
                                        .result.to = self->value.tensor});
}

static hd_status complex_backward(hd_variable *self, const hd_gradient *to)
{
    complex_move move = {self->op.map.function, self->op.map.alpha, .a = kept_input(self, 0),
                         .b = kept_input(self, 1), .dy = self->gradient.tensor};
    hd_status status = HD_OK;
    for (size_t i = 0; i < 2 && status == HD_OK; i++) {
        move.is_of_b = i == 1;
        move.result = to[i];
        status = to[i].to.buffer ? move_complex(&self->at, &move) : HD_OK;
    }
    return status;
}

static bool is_linear(uint32_t function)
{
    return function == HD_AFFINE || function == HD_ADD || function == HD_SUBTRACT ||
           function >= COMPLEX_JOIN;
}

static bool takes_complex(uint32_t function)
{
    return is_linear(function) || function == HD_MULTIPLY || function == HD_DIVIDE ||
           (function >= HD_ABS && function <= HD_LOG);
}

static bool is_like(const hd_variable *x, const hd_tensor *like)
{
    const hd_tensor *value = &x->value.tensor;
    return value->type == like->type && value->rank == like->rank &&
           memcmp(value->shape, like->shape, like->rank * sizeof(size_t)) == 0;
}

/* `other` is NULL for a function of x alone. */
static hd_variable *map(const site *at, operation op, hd_variable *x, hd_variable *other)
{
    uint32_t function = op.map.function;
    x = as_operand(at, x);
    other = as_operand(at, other);
    if (at->tape->status)
        return NULL;
    hd_tensor like = x->value.tensor;
    if (other && broadcast_shape(at, &x->value.tensor, &other->value.tensor, 0, &like))
        return site_fail(at, HD_INVALID);
    bool is_complex =
        function >= COMPLEX_JOIN || variable_is_complex(x) || (other && variable_is_complex(other));
    if (is_complex && !takes_complex(function))
        return site_fail(at, refuse(at, "its function does not take complex values"));
    bool gives_real =
        function == HD_ABS || function == COMPLEX_REAL || function == COMPLEX_IMAGINARY;
    like.type = is_complex && !gives_real ? HD_C64 : HD_F32;

    /* hd_map broadcasts its second operand, and takes any strides. */
    x = as_broadcast(at, x, &like);
    if (is_complex) {
        x = as_dense(at, x);
        other = as_dense(at, as_broadcast(at, other, &like));
    }
    if (at->tape->status)
        return NULL;
    op.forward = is_complex ? complex_forward : real_forward;
    op.backward = is_complex ? complex_backward : real_backward;
    op.overwrites = !is_complex && function != HD_ADD && function != HD_SUBTRACT;
    op.keeps = is_linear(function) ? 0 : KEEPS_INPUTS;
    if (function == HD_ADD || function == HD_SUBTRACT)
        op.passes = is_like(x, &like) | (function == HD_ADD && other && is_like(other, &like)) << 1;
    return site_end(at, operate(at, &op, VARIABLES(x, other), &like));
}

hd_variable *hd_ad_unary_at(const char *file, int line, hd_function function, hd_variable *x)
{
    site at = SITE("hd_ad_unary");
    if (!site_begin(&at, VARIABLES(x)))
        return NULL;
    if (function == HD_AFFINE)
        return site_fail(&at, refuse(&at, "HD_AFFINE has factors, so it needs hd_ad_affine"));
    if (function >= HD_ADD)
        return site_fail(&at, refuse(&at, "its function is not one of x alone"));
    return map(&at, (operation){.map.function = function}, x, NULL);
}

hd_variable *hd_ad_affine_at(const char *file, int line, hd_variable *x, float alpha, float beta)
{
    site at = SITE("hd_ad_affine");
    operation op = {.map = {HD_AFFINE, alpha, beta}};
    return site_begin(&at, VARIABLES(x)) ? map(&at, op, x, NULL) : NULL;
}

hd_variable *hd_ad_binary_at(const char *file, int line, hd_function function, hd_variable *x,
                             hd_variable *other)
{
    site at = SITE("hd_ad_binary");
    if (!site_begin(&at, VARIABLES(x, other)))
        return NULL;
    if (function < HD_ADD || function >= HD_SUM)
        return site_fail(&at, refuse(&at, "its function is not one of two values"));
    return map(&at, (operation){.map.function = function}, x, other);
}

hd_variable *hd_ad_complex_at(const char *file, int line, hd_variable *real, hd_variable *imaginary)
{
    site at = SITE("hd_ad_complex");
    if (!site_begin(&at, VARIABLES(real, imaginary)))
        return NULL;
    if (variable_is_complex(real) || variable_is_complex(imaginary))
        return site_fail(&at, refuse(&at, "both parts must be real"));
    return map(&at, (operation){.map.function = COMPLEX_JOIN}, real, imaginary);
}

static hd_variable *take_apart(site at, uint32_t function, hd_variable *z)
{
    if (!site_begin(&at, VARIABLES(z)))
        return NULL;
    if (variable_is_complex(z) || function == COMPLEX_IMAGINARY)
        return map(&at, (operation){.map.function = function}, z, NULL);
    return as_shape(&at, z, z->value.tensor.rank, z->value.tensor.shape);
}

hd_variable *hd_ad_real_at(const char *file, int line, hd_variable *z)
{
    return take_apart((site)SITE("hd_ad_real"), COMPLEX_REAL, z);
}

hd_variable *hd_ad_imaginary_at(const char *file, int line, hd_variable *z)
{
    return take_apart((site)SITE("hd_ad_imaginary"), COMPLEX_IMAGINARY, z);
}

hd_variable *hd_ad_conjugate_at(const char *file, int line, hd_variable *z)
{
    return take_apart((site)SITE("hd_ad_conjugate"), COMPLEX_CONJUGATE, z);
}
