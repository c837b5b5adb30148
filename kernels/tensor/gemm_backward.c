/* The gradients of GEMM, each of which is a GEMM. */
#include "gradient.h"
#include "products.h"

static hd_tensor turned(hd_tensor tensor)
{
    return hd_tensor_transpose(tensor, tensor.rank - 2, tensor.rank - 1);
}

/* The tensor at that index of the axis, which stays. */
static hd_tensor plane_of(hd_tensor tensor, uint32_t axis, size_t index)
{
    return hd_tensor_slice(tensor, axis, tensor.shape[axis] > 1 ? index : 0, 1);
}

/* Makes the axis part of the inner one, if their elements are evenly spaced. */
static bool fold_into(hd_tensor *tensor, uint32_t axis, size_t count, uint32_t inner)
{
    size_t stride = tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
    if (tensor->shape[inner] == 1)
        tensor->strides[inner] = stride;
    bool is_even = stride == tensor->strides[inner] * tensor->shape[inner];
    tensor->shape[inner] *= count;
    tensor->shape[axis] = 1;
    return (is_even || tensor_is_empty(tensor)) && tensor_is_matrices(tensor);
}

/* c gets the sum of the products along each axis, from this one on, that c has only once. Where the
 * factors allow, that is one product with longer sums. */
static hd_status sum_products(const job *self, hd_gemm_desc product, uint32_t axis, hd_mode update)
{
    uint32_t rank = product.c.rank;
    if (axis == rank - 2)
        return job_gemm(self, &product, update);
    size_t count = product.a.shape[axis] != 1 ? product.a.shape[axis] : product.b.shape[axis];
    if (count == 1 || product.c.shape[axis] != 1)
        return sum_products(self, product, axis + 1, update);
    hd_gemm_desc part = product;
    if (fold_into(&part.a, axis, count, rank - 1) && fold_into(&part.b, axis, count, rank - 2))
        return sum_products(self, part, axis + 1, update);
    hd_status status = HD_OK;
    for (size_t i = 0; i < count && status == HD_OK; i++) {
        part.beta = i ? 1 : product.beta;
        part.a = plane_of(product.a, axis, i);
        part.b = plane_of(product.b, axis, i);
        status = sum_products(self, part, axis + 1, update);
    }
    return status;
}

static hd_status submit_gradient(const job *self, const hd_gradient *gradient, hd_tensor left,
                                 hd_tensor right, double alpha)
{
    if (!gradient_is_wanted(gradient))
        return HD_OK;
    hd_gemm_desc product = {left, right, tensor_widen(gradient->to, left.rank), alpha,
                            gradient->adds != 0};
    return sum_products(self, product, 0, gradient->adds ? HD_COMMUTE : HD_READWRITE);
}

static hd_status gemm_backward(job *self, const hd_gemm_backward_desc *desc)
{
    uint32_t type = desc->a.type;
    if (JOB_CHECK(self, {"a", &desc->a, ANY, ANY, OPERAND_INPUT}) ||
        request_check_type(&self->task, type, REAL_TYPES) ||
        JOB_CHECK_GRADIENTS(self,
                            INPUTS({"a", &desc->a, type, ANY, OPERAND_INPUT},
                                   {"b", &desc->b, type, ANY, OPERAND_INPUT},
                                   {"dc", &desc->dc, type, ANY, OPERAND_INPUT}),
                            {"da", &desc->da, &desc->a, NULL}, {"db", &desc->db, &desc->b, NULL}) ||
        job_expect_product(self, &desc->a, &desc->b, "dc", &desc->dc))
        return HD_INVALID;
    const hd_tensor *all[] = {&desc->a, &desc->b, &desc->dc, &desc->da.to, &desc->db.to};
    static const char *const names[] = {"a", "b", "dc", "da", "db"};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (!tensor_is_absent(all[i]) && !tensor_is_matrices(all[i]))
            return job_refuse(self, "%s needs dense rows or dense columns; hd_convert can copy it",
                              names[i]);
    hd_tensor a = turned(tensor_widen(desc->a, desc->dc.rank));
    hd_tensor b = turned(tensor_widen(desc->b, desc->dc.rank));
    hd_status status = submit_gradient(self, &desc->da, desc->dc, b, desc->alpha);
    return status == HD_OK ? submit_gradient(self, &desc->db, a, desc->dc, desc->alpha) : status;
}
DEFINE_OPERATOR(gemm_backward, hd_gemm_backward_desc, gemm_operator)
