/* GEMM and the linear layer on tensors. */
#include "products.h"

#include "gradient.h"
#include "walk.h"

#include <math.h>

/* Halves stay multiples of this, which suits every kernel's tiles. */
#define CUT_STEP ((size_t)16)

/* A side of a product's result, and the dimension of each operand that runs along it. */
typedef struct side {
    size_t extent;
    struct {
        size_t operand;
        bool is_columns;
    } parts[4];
    size_t part_count;
} side;

static hd_status submit_in_tiles(job *self, side sides[2]);

static hd_status submit_part(job self, const side sides[2], size_t cut, size_t first, size_t count)
{
    side halves[] = {sides[0], sides[1]};
    halves[cut].extent = count;
    for (size_t i = 0; i < sides[cut].part_count; i++) {
        hd_region *region = &self.uses[sides[cut].parts[i].operand].region;
        bool empty = !region->width || !region->rows;
        if (sides[cut].parts[i].is_columns) {
            size_t element = region->width / sides[cut].extent;
            region->offset += empty ? 0 : first * element;
            region->width = count * element;
        } else {
            region->offset += empty ? 0 : first * region->pitch;
            region->rows = count;
        }
    }
    return submit_in_tiles(&self, halves);
}

/* Each tile has whole sums, so the result is the same however it is cut. */
static hd_status submit_in_tiles(job *self, side sides[2])
{
    size_t cut = sides[1].extent > sides[0].extent;
    size_t extent = sides[cut].extent;
    if (extent <= CUT_STEP || !job_is_large(self))
        return job_submit(self);
    size_t half = (extent + 2 * CUT_STEP - 1) / (2 * CUT_STEP) * CUT_STEP;
    hd_status status = submit_part(*self, sides, cut, 0, half);
    return status == HD_OK ? submit_part(*self, sides, cut, half, extent - half) : status;
}

static hd_status submit_gemm(job *self)
{
    const hd_gemm_args *args = &self->task.args.gemm;
    const hd_region *c = &self->uses[2].region;
    side sides[] = {{c->rows, {{0, args->flags & HD_TRANSPOSE_A}, {2, false}}, 2},
                    {hd_row_length(hd_gemm_result_type(args->type), c->width),
                     {{1, !(args->flags & HD_TRANSPOSE_B)}, {2, true}},
                     2}};
    return submit_in_tiles(self, sides);
}

/* Of the last two axes, at the start of the others. */
static bool matrix_as_box(const hd_tensor *tensor, bool transposed, hd_region *region)
{
    uint32_t rows = tensor->rank - (transposed ? 1 : 2);
    uint32_t columns = tensor->rank - (transposed ? 2 : 1);
    return tensor_as_box((hd_tensor){tensor->buffer,
                                     tensor->offset,
                                     tensor->type,
                                     2,
                                     {tensor->shape[rows], tensor->shape[columns]},
                                     {tensor->strides[rows], tensor->strides[columns]},
                                     NULL},
                         region);
}

bool tensor_is_matrices(const hd_tensor *tensor)
{
    hd_region unused;
    return matrix_as_box(tensor, false, &unused) || matrix_as_box(tensor, true, &unused);
}

hd_status job_expect_product(const job *self, const hd_tensor *a, const hd_tensor *b,
                             const char *name, const hd_tensor *c)
{
    if (a->rank < 2 || b->rank < 2 || c->rank < a->rank || c->rank < b->rank)
        return job_refuse(
            self, "a, b and %s have ranks %u, %u and %u; each needs at least 2, and %s the most",
            name, a->rank, b->rank, c->rank, name);
    const size_t *left = &a->shape[a->rank - 2];
    const size_t *right = &b->shape[b->rank - 2];
    const size_t *result = &c->shape[c->rank - 2];
    if (left[1] != right[0] || left[0] != result[0] || right[1] != result[1])
        return job_refuse(
            self,
            "a is %zu by %zu, b is %zu by %zu and %s is %zu by %zu; they must be m by "
            "k, k by n and m by n",
            left[0], left[1], right[0], right[1], name, result[0], result[1]);
    hd_tensor a_like = *c;
    hd_tensor b_like = *c;
    a_like.shape[c->rank - 1] = b_like.shape[c->rank - 2] = left[1];
    return job_expect(self, "a", a, &a_like, true) ? HD_INVALID
                                                   : job_expect(self, "b", b, &b_like, true);
}

static hd_status check_gemm(const job *self, const hd_gemm_desc *desc)
{
    const hd_tensor *c = &desc->c;
    if (JOB_CHECK(self, {"a", &desc->a, ANY, ANY, OPERAND_INPUT}) ||
        request_check_type(&self->task, desc->a.type, gemm_operator.types) ||
        JOB_CHECK(self, {"a", &desc->a, ANY, ANY, OPERAND_INPUT},
                  {"b", &desc->b, desc->a.type, ANY, OPERAND_INPUT},
                  {"c", c, hd_gemm_result_type(desc->a.type), ANY, OPERAND_RESULT}))
        return HD_INVALID;
    const double factors[] = {desc->alpha, desc->beta};
    for (size_t i = 0; i < 2 && c->type == HD_I32; i++)
        if (!(factors[i] >= INT32_MIN && factors[i] <= INT32_MAX) ||
            factors[i] != floor(factors[i]))
            return job_refuse(self, "for i8, alpha and beta must be i32 numbers, not %g",
                              factors[i]);
    return job_expect_product(self, &desc->a, &desc->b, "c", c);
}

static hd_status gemm_updating(job *self, const hd_gemm_desc *desc, hd_mode update)
{
    if (check_gemm(self, desc))
        return HD_INVALID;
    uint32_t rank = desc->c.rank;
    hd_gemm_args *args = &self->task.args.gemm;
    *args = (hd_gemm_args){.type = desc->a.type,
                           .alpha = hd_scalar_of(desc->a.type, desc->alpha),
                           .beta = hd_scalar_of(desc->a.type, desc->beta)};
    /* A c that lies by columns is c' = b' a'. */
    hd_region unused;
    bool turned = !matrix_as_box(&desc->c, false, &unused);
    const hd_tensor *given[] = {turned ? &desc->b : &desc->a, turned ? &desc->a : &desc->b,
                                &desc->c};
    walk plan = {
        .count = 3, .axes = (1U << (rank - 2)) - 1, .levels = 1 << PLANES, .submit = submit_gemm};
    for (size_t i = 0; i < 3; i++) {
        hd_mode mode = i < 2 ? HD_READ : desc->beta != 0 ? update : HD_WRITE;
        walked *one = &plan.tensors[i];
        *one = (walked){i, mode, tensor_widen(*given[i], rank), .broadcasts = i < 2};
        if (matrix_as_box(given[i], turned, &one->inner))
            continue;
        if (!matrix_as_box(given[i], !turned, &one->inner))
            return job_refuse(self, "%s needs dense rows or dense columns; hd_convert can copy it",
                              given[i] == &desc->a ? "a"
                              : i < 2              ? "b"
                                                   : "c");
        args->flags |= i ? HD_TRANSPOSE_B : HD_TRANSPOSE_A;
    }
    return walk_run(self, &plan);
}

hd_status job_gemm(const job *from, const hd_gemm_desc *desc, hd_mode update)
{
    job product = job_like(from, &gemm_operator);
    return gemm_updating(&product, desc, update);
}

static hd_status gemm(job *self, const hd_gemm_desc *desc)
{
    return gemm_updating(self, desc, HD_READWRITE);
}
DEFINE_OPERATOR(gemm, hd_gemm_desc, gemm_operator)

static hd_status linear(job *self, const hd_linear_desc *desc)
{
    enum {
        X,
        W,
        G,
        GAIN,
        BIAS,
        Y
    };
    const hd_tensor *weights = &desc->weights;
    if (JOB_CHECK(self, {"x", &desc->x, HD_F32, desc->x.rank == 1 ? 1 : 2, OPERAND_INPUT},
                  {"the weights", weights, ANY, 2, OPERAND_INPUT},
                  {"the gate", &desc->gate, weights->type, 2, OPERAND_OPTIONAL},
                  {"the gain", &desc->gain, HD_F32, 1, OPERAND_OPTIONAL},
                  {"the bias", &desc->bias, HD_F32, 1, OPERAND_OPTIONAL},
                  {"y", &desc->y, HD_F32, ANY, OPERAND_RESULT}))
        return HD_INVALID;
    size_t n = weights->shape[0];
    size_t k = desc->x.shape[desc->x.rank - 1];
    hd_tensor result = desc->x;
    result.shape[result.rank - 1] = n;
    if (job_expect(self, "the weights", weights, &(hd_tensor){.rank = 2, .shape = {n, k}}, false) ||
        job_expect(self, "the gate", &desc->gate, weights, false) ||
        job_expect(self, "the gain", &desc->gain, &(hd_tensor){.rank = 1, .shape = {k}}, false) ||
        job_expect(self, "the bias", &desc->bias, &(hd_tensor){.rank = 1, .shape = {n}}, false) ||
        job_expect(self, "y", &desc->y, &result, false) || job_use(self, X, HD_READ, desc->x) ||
        job_use(self, W, HD_READ, *weights) || job_use(self, G, HD_READ, desc->gate) ||
        job_use(self, GAIN, HD_READ, desc->gain) || job_use(self, BIAS, HD_READ, desc->bias) ||
        job_use(self, Y, desc->flags & HD_ACCUMULATE ? HD_READWRITE : HD_WRITE, desc->y))
        return HD_INVALID;
    self->task.args.linear =
        (hd_linear_args){.type = weights->type, .flags = desc->flags, .epsilon = desc->epsilon};
    side sides[] = {{self->uses[X].region.rows, {{X, false}, {Y, false}}, 2},
                    {n, {{W, false}, {G, false}, {BIAS, true}, {Y, true}}, 4}};
    return submit_in_tiles(self, sides);
}
DEFINE_OPERATOR(linear, hd_linear_desc, linear_operator)
