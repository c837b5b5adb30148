/* Cases of GEMM, SYRK, TRSM and POTRF. */
#include "making.h"

#include <stdlib.h>

static hd_gemm_args draw_args(trial *self, size_t size, uint32_t flags)
{
    static const double alphas[] = {1, 1, -1, 0.75, -2.5, 0.75, 1, 0};
    static const double betas[] = {0, 0, 1, -0.5};
    static const double whole[] = {0, 0, 1, 1, -3, 1000000007};
    double alpha = self->type == HD_I8 ? whole[1 + draw(self, 5)] : DRAW_FROM(self, alphas);
    double beta = self->type == HD_I8 ? DRAW_FROM(self, whole) : DRAW_FROM(self, betas);
    note(self, ", alpha %g", alpha);
    if (size == sizeof(hd_gemm_args))
        note(self, ", beta %g", beta);
    /* The arguments of SYRK and TRSM are the start of GEMM's. */
    hd_gemm_args args = {(uint32_t)size,
                         self->type,
                         cycle_flags(self, flags),
                         0,
                         hd_scalar_of(self->type, alpha),
                         hd_scalar_of(self->type, beta)};
    set_args(self, &args);
    return args;
}

/* Returns op(X). */
static matrix add_factor(trial *self, const char *name, size_t planes, size_t rows, size_t columns,
                         bool is_turned)
{
    const size_t extents[] = {rows, columns};
    return transposed_if(
        is_turned,
        add_input(self, name, self->type, planes, extents[is_turned], extents[!is_turned])->given);
}

static double *magnitudes(const matrix *of)
{
    double *all = zeroed(count_of(of), sizeof *all);
    for (size_t i = 0; i < count_of(of); i++)
        all[i] = fabs(nth(of, i));
    return all;
}

static bool in_triangle(uint32_t flags, place at)
{
    return flags & HD_UPPER ? at.row <= at.column : at.row >= at.column;
}

/* `b` is the transpose of the second factor. */
static void allow_for_products(const hd_gemm_args *args, const matrix *a, const matrix *b,
                               trial_operand *c)
{
    double alpha = fabs(hd_scalar_value(args->type, args->alpha));
    double beta = fabs(hd_scalar_value(args->type, args->beta));
    double *of_a = magnitudes(a);
    double *of_b = magnitudes(b);
    size_t k = a->columns;
    for (size_t i = 0; i < count_of(&c->due); i++) {
        place at = place_of(&c->due, i);
        const double *left = of_a + (at.plane % a->planes * a->rows + at.row) * k;
        const double *right = of_b + (at.plane % b->planes * b->rows + at.column) * k;
        double sum = 0;
        for (size_t l = 0; l < k; l++)
            sum += left[l] * right[l];
        double kept = beta == 0 ? 0 : beta * fabs(nth(&c->given, i));
        c->tolerances[i] = sum_error(args->type, k) * (alpha * sum + kept);
    }
    free(of_a);
    free(of_b);
}

void make_gemm(trial *self)
{
    static const sizes table[] = {
        {32, 32, 32}, {1, 1, 1},     {0, 3, 2},     {3, 0, 2},     {5, 3, 0},    {1, 19, 7},
        {17, 1, 33},  {37, 70, 19},  {33, 15, 1},   {7, 17, 67},   {13, 33, 6},  {65, 9, 18},
        {64, 63, 17}, {65, 197, 15}, {131, 66, 35}, {7, 18, 2311}, {2, 67, 530}, {1, 130, 259},
        {613, 9, 10}, {7, 4211, 5},  {29, 50, 521}, {130, 1, 259}, {4, 3, 9001}};
    sizes size = pick_sizes(self, table, LENGTH(table), 4, (sizes){65, 97, 65});
    hd_gemm_args args = draw_args(self, sizeof args, HD_TRANSPOSE_A | HD_TRANSPOSE_B);
    bool is_batched = size.m * size.n * size.k < 50000 && self->index % 3 == 1;
    size_t planes = is_batched ? 2 + draw(self, 2) : 1;
    matrix a = add_factor(self, "A", one_in(self, 3) ? 1 : planes, size.m, size.k,
                          args.flags & HD_TRANSPOSE_A);
    matrix b = add_factor(self, "B", one_in(self, 3) ? 1 : planes, size.k, size.n,
                          args.flags & HD_TRANSPOSE_B);
    /* These saturate the 16-bit sums of some integer instructions. */
    if (self->type == HD_I8 && self->index % 5 == 4) {
        for (size_t i = 0; i < count_of(&a); i++)
            set_nth(&a, i, one_in(self, 4) ? 127 : -128);
        for (size_t i = 0; i < count_of(&b); i++)
            set_nth(&b, i, one_in(self, 4) ? 127 : -128);
    }
    bool keeps = hd_scalar_value(self->type, args.beta) != 0;
    trial_operand *c = add_operand(self, "C", keeps || one_in(self, 2) ? HD_READWRITE : HD_WRITE,
                                   hd_gemm_result_type(self->type), planes, size.m, size.n);
    if (keeps)
        fill(self, &c->given);
    solve(self);
    b = transposed_if(true, b);
    if (self->type != HD_I8)
        allow_for_products(&args, &a, &b, c);
}

/* An order, and another size. There are 13, so that each meets every combination of flags. */
static sizes triangle_sizes(trial *self)
{
    static const sizes table[] = {{32, 32, 0}, {1, 1, 0},    {0, 3, 0},   {3, 0, 0},   {5, 3, 0},
                                  {17, 1, 0},  {37, 19, 0},  {2, 19, 0},  {16, 33, 0}, {33, 15, 0},
                                  {64, 63, 0}, {65, 131, 0}, {131, 18, 0}};
    return table[self->index % LENGTH(table)];
}

void make_syrk(trial *self)
{
    sizes size = triangle_sizes(self);
    hd_gemm_args args = draw_args(self, sizeof(hd_syrk_args), HD_TRANSPOSE_A | HD_UPPER);
    matrix a = add_factor(self, "A", 1, size.m, size.n, args.flags & HD_TRANSPOSE_A);
    trial_operand *c = add_operand(self, "C", HD_READWRITE, self->type, 1, size.m, size.m);
    bool keeps = hd_scalar_value(self->type, args.beta) != 0;
    for (size_t i = 0; i < count_of(&c->given); i++)
        if (in_triangle(args.flags, place_of(&c->given, i)) ? keeps : one_in(self, 2))
            set_nth(&c->given, i, draw_number(self));
    solve(self);
    allow_for_products(&args, &a, &a, c);
    for (size_t i = 0; i < count_of(&c->given); i++)
        if (!in_triangle(args.flags, place_of(&c->given, i)))
            c->tolerances[i] = 0;
}

/* Well conditioned, and positive definite as a symmetric matrix. The other triangle has NaNs, and
 * numbers that would show being overwritten. */
static trial_operand *add_triangle(trial *self, hd_mode mode, uint32_t flags, size_t order)
{
    trial_operand *a = add_operand(self, "A", mode, self->type, 1, order, order);
    for (size_t i = 0; i < order * order; i++) {
        place at = place_of(&a->given, i);
        if (at.row == at.column && !(flags & HD_UNIT_DIAGONAL))
            set_nth(&a->given, i, 3 + draw_number(self));
        else if (at.row != at.column && (in_triangle(flags, at) || one_in(self, 2)))
            set_nth(&a->given, i, draw_number(self) / (double)order);
    }
    return a;
}

void make_trsm(trial *self)
{
    sizes size = triangle_sizes(self);
    hd_gemm_args args = draw_args(self, sizeof(hd_trsm_args),
                                  HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL);
    bool right = args.flags & HD_RIGHT_SIDE;
    add_triangle(self, HD_READ, args.flags, size.m);
    trial_operand *b = add_operand(self, "B", HD_READWRITE, self->type, 1, right ? size.n : size.m,
                                   right ? size.m : size.n);
    fill(self, &b->given);
    solve(self);
    double alpha = fabs(hd_scalar_value(self->type, args.alpha));
    for (size_t i = 0; i < count_of(&b->due); i++)
        b->tolerances[i] = sum_error(self->type, size.m) * (fabs(nth(&b->due, i)) + alpha);
}

void make_potrf(trial *self)
{
    static const double bad_pivots[] = {-1, 0, NAN, INFINITY};
    size_t order = triangle_sizes(self).m;
    hd_potrf_args args = {sizeof args, self->type, cycle_flags(self, HD_UPPER), 0};
    set_args(self, &args);
    trial_operand *a = add_triangle(self, HD_READWRITE, args.flags, order);
    bool has_factor = !order || self->index / 13 % 3 == 0;
    if (!has_factor) {
        /* The last is bad too, so that it must be the first that is reported. */
        size_t row = draw(self, order);
        matrix_put(&a->given, 0, order - 1, order - 1, -1);
        matrix_put(&a->given, 0, row, row, bad_pivots[self->index / 2 % LENGTH(bad_pivots)]);
    }
    add_operand(self, "info", HD_WRITE, HD_I32, 1, 1, 1);
    solve(self);
    for (size_t i = 0; i < order * order; i++)
        if (in_triangle(args.flags, place_of(&a->due, i)))
            a->tolerances[i] = has_factor ? sum_error(self->type, order) *
                                                (fabs(nth(&a->due, i)) + 1 / (double)order)
                                          : INFINITY;
}
