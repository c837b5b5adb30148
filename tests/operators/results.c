/* Every variant of every operator against the reference. Whatever must have no effect is NaN, and
 * whatever must be left alone is compared too. */
#include "reference.h"
#include "target.h"

#include <math.h>

typedef struct problem {
    target *on;
    hd_type type;
    uint32_t flags;
    size_t m, n, k;
    size_t variant; /* counts on, to vary whatever else there is */
    char name[96];
} problem;

/* Either side of each block size in the kernels, and more tiles than groups. */
static const size_t sizes[][3] = {{1, 1, 1},    {0, 3, 2},     {3, 0, 2},    {5, 3, 0},
                                  {1, 19, 7},   {17, 1, 33},   {16, 32, 16}, {33, 15, 1},
                                  {64, 63, 17}, {65, 197, 15}, {131, 66, 35}};
static const double alphas[] = {1, -1, 0.75, 0, -2.5};
static const double betas[] = {0, 1, -0.5};

/* Runs the check for both types, each set of these flags, and each size. */
static void for_each_problem(void **state, uint32_t flags, void (*check)(const problem *))
{
    problem each = {.on = target_of(state)};
    for (each.type = HD_F64; each.type <= HD_F32; each.type++)
        for (each.flags = 0; each.flags <= flags; each.flags++)
            for (size_t i = 0; i < G_N_ELEMENTS(sizes) && !(each.flags & ~flags); i++) {
                each.m = sizes[i][0];
                each.n = sizes[i][1];
                each.k = sizes[i][2];
                g_snprintf(each.name, sizeof each.name, "type %d, flags %u, sizes %zu %zu %zu",
                           each.type, each.flags, each.m, each.n, each.k);
                check(&each);
                each.variant++;
            }
}

static grid make(const problem *self, size_t planes, size_t rows, size_t columns, uint32_t turned)
{
    size_t extents[] = {rows, columns};
    return grid_create(self->on->random, self->type, planes, extents[turned != 0],
                       extents[turned == 0]);
}

static hd_region share(const problem *self, grid *matrix)
{
    return grid_share(matrix, self->on->runtime);
}

static double alpha_of(const problem *self)
{
    return alphas[self->variant % G_N_ELEMENTS(alphas)];
}

static double beta_of(const problem *self)
{
    return betas[self->variant % G_N_ELEMENTS(betas)];
}

static void erase_triangle(const grid *matrix, uint32_t flags)
{
    for (size_t plane = 0; plane < matrix->planes; plane++)
        for (size_t row = 0; row < matrix->rows; row++)
            for (size_t column = 0; column < matrix->columns; column++)
                if (in_triangle(flags, row, column))
                    *grid_at(matrix, plane, row, column) = NAN;
}

/* Well conditioned, and positive definite as a symmetric matrix. The other triangle is NaN, or a
 * number that would show being overwritten. */
static grid make_triangle(const problem *self, size_t order)
{
    grid a = make(self, 1, order, order, 0);
    for (size_t row = 0; row < order; row++)
        for (size_t column = 0; column < order; column++) {
            double *value = grid_at(&a, 0, row, column);
            if (row == column)
                *value = self->flags & HD_UNIT_DIAGONAL ? NAN : 3 + *value;
            else if (in_triangle(self->flags, row, column))
                *value /= (double)order;
            else if ((row + column) % 2)
                *value = NAN;
        }
    return a;
}

static void check_gemm(const problem *self)
{
    /* Of A, B and C. */
    static const size_t batches[][3] = {{1, 1, 1}, {2, 2, 2}, {1, 3, 3}, {2, 1, 2}};
    const size_t *planes = batches[self->variant % G_N_ELEMENTS(batches)];
    grid a = make(self, planes[0], self->m, self->k, self->flags & HD_TRANSPOSE_A);
    grid b = make(self, planes[1], self->k, self->n, self->flags & HD_TRANSPOSE_B);
    grid c = make(self, planes[2], self->m, self->n, 0);
    double beta = beta_of(self);
    if (beta == 0) {
        erase_triangle(&c, 0);
        erase_triangle(&c, HD_UPPER);
    }
    hd_gemm_args args = {sizeof args,
                         self->type,
                         self->flags,
                         0,
                         hd_scalar_of(self->type, alpha_of(self)),
                         hd_scalar_of(self->type, beta)};
    hd_use uses[] = {hd_read(share(self, &a)), hd_read(share(self, &b)),
                     hd_use_of(share(self, &c), beta == 0 ? HD_WRITE : HD_READWRITE, NULL)};
    target_submit(self->on, LINALG_GEMM, self->type,
                  &(hd_task_desc){.uses = uses, .use_count = 3, HD_ARGS(&args)});
    reference_gemm(self->flags, alpha_of(self), &a, &b, beta, &c);
    grid_verify(&c, 4 * (double)(self->k + 1), self->name);
    grid_verify(&a, 0, self->name);
    grid_verify(&b, 0, self->name);
}

static void check_syrk(const problem *self)
{
    grid a = make(self, 1, self->m, self->k, self->flags & HD_TRANSPOSE_A);
    grid c = make(self, 1, self->m, self->m, 0);
    double beta = beta_of(self);
    if (beta == 0)
        erase_triangle(&c, self->flags);
    hd_syrk_args args = {sizeof args,
                         self->type,
                         self->flags,
                         0,
                         hd_scalar_of(self->type, alpha_of(self)),
                         hd_scalar_of(self->type, beta)};
    hd_use uses[] = {hd_read(share(self, &a)), hd_readwrite(share(self, &c))};
    target_submit(self->on, LINALG_SYRK, self->type,
                  &(hd_task_desc){.uses = uses, .use_count = 2, HD_ARGS(&args)});
    reference_syrk(self->flags, alpha_of(self), &a, beta, &c);
    grid_verify(&c, 4 * (double)(self->k + 1), self->name);
    grid_verify(&a, 0, self->name);
}

static void check_trsm(const problem *self)
{
    grid a = make_triangle(self, self->m);
    grid b = make(self, 1, self->m, self->n, self->flags & HD_RIGHT_SIDE);
    hd_trsm_args args = {sizeof args, self->type, self->flags, 0,
                         hd_scalar_of(self->type, alpha_of(self))};
    hd_use uses[] = {hd_read(share(self, &a)), hd_readwrite(share(self, &b))};
    target_submit(self->on, LINALG_TRSM, self->type,
                  &(hd_task_desc){.uses = uses, .use_count = 2, HD_ARGS(&args)});
    reference_trsm(self->flags, alpha_of(self), &a, &b);
    grid_verify(&b, 32, self->name);
    grid_verify(&a, 0, self->name);
}

/* Returns `info`. */
static int32_t factor(const problem *self, grid *a)
{
    int32_t info = -1;
    hd_buffer *verdict = make_wrapped(self->on->runtime, &info, sizeof info);
    hd_potrf_args args = {sizeof args, self->type, self->flags, 0};
    hd_use uses[] = {hd_readwrite(share(self, a)), hd_write(verdict)};
    target_submit(self->on, LINALG_POTRF, self->type,
                  &(hd_task_desc){.uses = uses, .use_count = 2, HD_ARGS(&args)});
    assert_ok(hd_buffer_unwrap(verdict));
    return info;
}

static void check_potrf(const problem *self)
{
    grid a = make_triangle(self, self->m);
    assert_int_equal(factor(self, &a), 0);
    reference_potrf(self->flags, &a);
    grid_verify(&a, 32, self->name);
}

/* The last row is bad too, so that it must be the first that is reported. */
static void check_bad_pivots(const problem *self)
{
    const double pivots[] = {-1, 0, NAN, INFINITY};
    for (size_t i = 0; i < G_N_ELEMENTS(pivots) && self->m; i++) {
        grid a = make_triangle(self, self->m);
        size_t row = (size_t)g_rand_int_range(self->on->random, 0, (int)self->m);
        *grid_at(&a, 0, self->m - 1, self->m - 1) = -1;
        *grid_at(&a, 0, row, row) = pivots[i];
        int32_t info = factor(self, &a);
        if (info != (int32_t)row + 1)
            fail_msg("%s: %g in row %zu gave %d", self->name, pivots[i], row + 1, info);
        grid_discard(&a);
    }
}

static void gemm(void **state)
{
    for_each_problem(state, HD_TRANSPOSE_A | HD_TRANSPOSE_B, check_gemm);
}

static void syrk(void **state)
{
    for_each_problem(state, HD_TRANSPOSE_A | HD_UPPER, check_syrk);
}

static void trsm(void **state)
{
    for_each_problem(state, HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL,
                     check_trsm);
}

static void potrf(void **state)
{
    for_each_problem(state, HD_UPPER, check_potrf);
    for_each_problem(state, HD_UPPER, check_bad_pivots);
}

#define ON(test, name, plugin, count)                                \
    {                                                                \
#test name, test, target_set_up, target_tear_down, &(target) \
        {                                                            \
            .device = (plugin), .groups = (count)                    \
        }                                                            \
    }
#define ALL_ON(...) \
    ON(gemm, __VA_ARGS__), ON(syrk, __VA_ARGS__), ON(trsm, __VA_ARGS__), ON(potrf, __VA_ARGS__)

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        ALL_ON(" on cpu", "cpu", 0),
        ALL_ON(" as a portable host function", "cpu", 1),
        ALL_ON(" on ascend-sim", "ascend-sim", 0),
        ALL_ON(" on opencl", "opencl", 0),
        ALL_ON(" on opencl in three groups", "opencl", 3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
