/* Matrix products and convolution. */
#include "axes.h"

static hd_status product_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_gemm, hd_gemm_desc, .a = input_of(self, 0), .b = input_of(self, 1),
                  .c = self->value.tensor, .alpha = 1);
}

static hd_status product_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_gemm_backward, hd_gemm_backward_desc, .a = input_of(self, 0),
                  .b = input_of(self, 1), .dc = self->gradient.tensor, .da = to[0], .db = to[1],
                  .alpha = 1);
}

/* With dense rows or dense columns. */
static hd_variable *as_matrices(const site *at, hd_variable *x)
{
    hd_tensor first = x->value.tensor;
    while (first.rank > 2)
        first = hd_tensor_select(first, 0, 0);
    hd_region unused;
    bool suits = !first.flaw && (tensor_as_box(first, &unused) ||
                                 tensor_as_box(hd_tensor_transpose(first, 0, 1), &unused));
    return suits ? x : as_dense(at, x);
}

static hd_variable *real_product(const site *at, hd_variable *a, hd_variable *b,
                                 const hd_tensor *like)
{
    if (!a || !b)
        return NULL;
    hd_variable *inputs[2];
    inputs[0] = as_matrices(at, a);
    inputs[1] = as_matrices(at, b);
    operation op = {product_forward, product_backward, .keeps = KEEPS_INPUTS};
    return operate(at, &op, inputs, 2, like);
}

/* Of up to four real products, which leaves the arithmetic to every device's best GEMM. */
static hd_variable *complex_product(const site *at, hd_variable *a, hd_variable *b,
                                    const hd_tensor *like)
{
    hd_variable *a_real = hd_ad_real_at(at->file, at->line, a);
    hd_variable *b_real = hd_ad_real_at(at->file, at->line, b);
    hd_variable *a_imaginary =
        variable_is_complex(a) ? hd_ad_imaginary_at(at->file, at->line, a) : NULL;
    hd_variable *b_imaginary =
        variable_is_complex(b) ? hd_ad_imaginary_at(at->file, at->line, b) : NULL;
    hd_variable *real = real_product(at, a_real, b_real, like);
    hd_variable *imaginary = a_imaginary ? real_product(at, a_imaginary, b_real, like)
                                         : real_product(at, a_real, b_imaginary, like);
    if (a_imaginary && b_imaginary) {
        real = hd_ad_binary_at(at->file, at->line, HD_SUBTRACT, real,
                               real_product(at, a_imaginary, b_imaginary, like));
        imaginary = hd_ad_binary_at(at->file, at->line, HD_ADD, imaginary,
                                    real_product(at, a_real, b_imaginary, like));
    }
    return hd_ad_complex_at(at->file, at->line, real, imaginary);
}

static hd_variable *product(const site *at, hd_variable *a, hd_variable *b)
{
    if (!(a = as_operand(at, a)) || !(b = as_operand(at, b)))
        return NULL;
    const hd_tensor *left = &a->value.tensor;
    const hd_tensor *right = &b->value.tensor;
    hd_tensor like;
    if (left->rank < 2 || right->rank < 2)
        return site_fail(at, refuse(at, "a and b have ranks %u and %u; each needs at least 2",
                                    left->rank, right->rank));
    if (broadcast_shape(at, left, right, 2, &like))
        return site_fail(at, HD_INVALID);
    like.type = HD_F32;
    like.shape[like.rank - 1] = right->shape[right->rank - 1];
    bool is_complex = variable_is_complex(a) || variable_is_complex(b);
    return (is_complex ? complex_product : real_product)(at, a, b, &like);
}

hd_variable *hd_ad_matmul_at(const char *file, int line, hd_variable *a, hd_variable *b)
{
    site at = SITE("hd_ad_matmul");
    return site_begin(&at, VARIABLES(a, b)) ? site_end(&at, product(&at, a, b)) : NULL;
}

hd_variable *hd_ad_linear_at(const char *file, int line, hd_variable *x, hd_variable *weights)
{
    site at = SITE("hd_ad_linear");
    if (!site_begin(&at, VARIABLES(x, weights)))
        return NULL;
    hd_tensor like = x->value.tensor;
    if (!like.rank)
        return site_fail(&at, refuse(&at, "x needs at least one axis"));
    size_t *last = &like.shape[like.rank - 1];
    hd_tensor expected = {.rank = 2, .shape = {weights->value.tensor.shape[0], *last}};
    if (job_expect(JOB_AT(&at), "the weights", &weights->value.tensor, &expected, false))
        return site_fail(&at, HD_INVALID);
    /* As one matrix, the weights' gradient is one product too. */
    size_t rows = 1;
    for (const size_t *extent = like.shape; extent < last; extent++)
        rows *= *extent;
    x = as_shape(&at, x, HD_SHAPE(rows, *last));
    *last = expected.shape[0];
    hd_variable *y = product(&at, x, hd_ad_transpose_at(file, line, weights, 0, 1));
    return site_end(&at, as_shape(&at, y, like.rank, like.shape));
}

static hd_status conv2d_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_conv2d, hd_conv2d_desc, .x = input_of(self, 0),
                  .weights = input_of(self, 1), .bias = input_of(self, 2), .y = self->value.tensor,
                  .geometry = self->op.geometry);
}

static hd_status conv2d_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_conv2d_backward, hd_conv2d_backward_desc, .x = input_of(self, 0),
                  .weights = input_of(self, 1), .dy = self->gradient.tensor, .dx = to[0],
                  .dweights = to[1], .dbias = to[2], .geometry = self->op.geometry);
}

/* Where no window fits it gives 0, and leaves the refusal to hd_conv2d. */
static size_t window_count(const hd_conv2d_geometry *geometry, size_t side, size_t image,
                           size_t window)
{
    size_t padded = image + 2 * (size_t)geometry->padding[side];
    size_t span = (window - 1) * MAX(geometry->dilation[side], 1) + 1;
    return window && span <= padded ? (padded - span) / MAX(geometry->stride[side], 1) + 1 : 0;
}

hd_variable *hd_ad_conv2d_at(const char *file, int line, hd_variable *x, hd_variable *weights,
                             hd_variable *bias, const hd_conv2d_geometry *geometry)
{
    site at = SITE("hd_ad_conv2d");
    if (!site_begin(&at, VARIABLES(x, weights, bias ? bias : x)))
        return NULL;
    const hd_tensor *images = &x->value.tensor;
    const hd_tensor *filters = &weights->value.tensor;
    if (JOB_CHECK(JOB_AT(&at), {"x", images, ANY, 4, OPERAND_INPUT},
                  {"the weights", filters, ANY, 4, OPERAND_INPUT}))
        return site_fail(&at, HD_INVALID);
    operation op = {conv2d_forward, conv2d_backward, KEEPS_INPUTS, .geometry = {.groups = 1}};
    if (geometry)
        op.geometry = *geometry;
    hd_tensor like = {.type = HD_F32, .rank = 4, .shape = {images->shape[0], filters->shape[0]}};
    for (size_t side = 0; side < 2; side++)
        like.shape[2 + side] =
            window_count(&op.geometry, side, images->shape[2 + side], filters->shape[2 + side]);
    return operate_on_rows(&at, &op, HD_MAX_RANK, VARIABLES(x, weights, bias), &like);
}
