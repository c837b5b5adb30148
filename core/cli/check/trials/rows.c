/* Cases of the operators on rows and elements. */
#include "making.h"

static trial_operand *add_x(trial *self, const char *name, sizes size)
{
    return add_input(self, name, HD_F32, size.m, size.n, size.k);
}

/* x factor + offset, for each element of a row; rows are counted on through the planes. */
static void stretch_row(const matrix *x, size_t row, double factor, double offset)
{
    for (size_t i = row * x->columns; i < (row + 1) * x->columns; i++)
        set_nth(x, i, nth(x, i) * factor + offset);
}

moments moments_of(const matrix *x, size_t row)
{
    moments found = {.largest = -INFINITY};
    for (size_t i = row * x->columns; i < (row + 1) * x->columns; i++) {
        found.mean += nth(x, i) / (double)x->columns;
        found.magnitude += fabs(nth(x, i)) / (double)x->columns;
        found.largest = fmax(found.largest, nth(x, i));
    }
    return found;
}

void vary_spreads(trial *self, const matrix *x)
{
    static const double factors[] = {1, 1, 1, 1e-3, 1e6, 0};
    /* A mean far from zero defeats a variance that is taken as a difference of squares. */
    for (size_t row = 0; row < x->planes * x->rows; row++) {
        double factor = DRAW_FROM(self, factors);
        stretch_row(x, row, factor, one_in(self, 4) ? 1000 * factor : 0);
    }
}

static void make_norm(trial *self, bool centres)
{
    hd_norm_args args = {sizeof args, HD_F32, .epsilon = one_in(self, 2) ? 1e-5F : 0.25F};
    set_args(self, &args);
    sizes size = row_sizes(self, 1);
    trial_operand *x = add_x(self, "X", size);
    vary_spreads(self, &x->given);
    add_optional(self, !one_in(self, 3), "gain", HD_F32, 1, size.k);
    if (centres)
        add_optional(self, one_in(self, 2), "bias", HD_F32, 1, size.k);
    trial_operand *y = add_result_like(self, x);
    solve(self);
    for (size_t row = 0; row < size.m * size.n; row++) {
        size_t first = row * size.k;
        moments of = moments_of(&x->given, row);
        double variance = args.epsilon;
        for (size_t i = first; i < first + size.k; i++)
            variance += pow(nth(&x->given, i) - of.mean, 2) / (double)size.k;
        /* No gain or bias is above 1. */
        double shift = centres ? 1 + of.magnitude / sqrt(variance) : 0;
        for (size_t i = first; i < first + size.k; i++)
            y->tolerances[i] = sum_error(HD_F32, size.k) * (fabs(nth(&y->due, i)) + shift);
    }
}

void make_rms_norm(trial *self)
{
    make_norm(self, false);
}

void make_layer_norm(trial *self)
{
    make_norm(self, true);
}

void vary_logits(trial *self, const matrix *x)
{
    static const double factors[] = {1, 1, 8, 200, 0};
    static const double offsets[] = {0, 0, 1e4, -1e4};
    for (size_t row = 0; row < x->planes * x->rows && x->columns; row++) {
        double factor = DRAW_FROM(self, factors);
        stretch_row(x, row, factor, DRAW_FROM(self, offsets));
        size_t masked = one_in(self, 3) ? draw(self, x->columns) : 0;
        size_t first = row * x->columns + (one_in(self, 2) ? 0 : x->columns - masked);
        for (size_t i = first; i < first + masked; i++)
            set_nth(x, i, -INFINITY);
    }
}

void make_softmax(trial *self)
{
    set_plain_args(self);
    sizes size = row_sizes(self, 1);
    trial_operand *x = add_x(self, "X", size);
    vary_logits(self, &x->given);
    trial_operand *y = add_result_like(self, x);
    solve(self);
    for (size_t row = 0; row < size.m * size.n; row++) {
        double largest = moments_of(&x->given, row).largest;
        for (size_t i = row * size.k; i < (row + 1) * size.k; i++)
            if (isfinite(nth(&x->given, i)))
                y->tolerances[i] = exponential_error(nth(&x->given, i) - largest, nth(&y->due, i)) +
                                   sum_error(HD_F32, size.k) * nth(&y->due, i);
    }
}

void spread_out(trial *self, const matrix *x, bool is_finite)
{
    static const double extremes[] = {0,    1,  1.001, 0.999, 1e-30, 1e-5, 0.01, 9,        17, 44,
                                      45.5, 87, 88.5,  89,    104,   1e4,  1e30, INFINITY, NAN};
    for (size_t i = 0; i < count_of(x); i++) {
        double value = ldexp(nth(x, i), (int)draw(self, 8) - 3);
        if (one_in(self, 4))
            value = copysign(extremes[draw(self, LENGTH(extremes) - (is_finite ? 2 : 0))], value);
        set_nth(x, i, value);
    }
}

void make_swiglu(trial *self)
{
    set_plain_args(self);
    sizes size = row_sizes(self, 1);
    trial_operand *g = add_x(self, "G", size);
    trial_operand *x = add_x(self, "X", size);
    spread_out(self, &g->given, true);
    trial_operand *y = add_result_like(self, one_in(self, 2) ? g : x);
    solve(self);
    for (size_t i = 0; i < count_of(&y->due); i++)
        y->tolerances[i] = exponential_error(nth(&g->given, i), nth(&y->due, i));
}

/* Counts through the functions as the index grows. */
static hd_function_args set_function(trial *self, hd_function first, size_t count, uint32_t flags)
{
    hd_function_args args = {sizeof args, HD_F32, flags,
                             .function = (uint32_t)(first + self->index % count)};
    if (args.function == HD_AFFINE) {
        args.alpha = (float)draw_number(self);
        args.beta = (float)draw_number(self);
    }
    note(self, ", function %u", args.function);
    set_args(self, &args);
    return args;
}

static double unary_error(const hd_function_args *args, double x, double y)
{
    if (!isfinite(y))
        return 0;
    switch (args->function) {
    case HD_AFFINE:
        return 2 * FLT_EPSILON * (fabs(args->alpha * x) + fabsf(args->beta));
    case HD_ABS:
    case HD_RELU:
        return 0;
    case HD_EXP:
    case HD_SIGMOID:
    case HD_SILU:
        return exponential_error(x, y);
    case HD_GELU:
    case HD_GELU_TANH:
        return 16 * FLT_EPSILON * fmax(fabs(y), fmin(fabs(x), 8));
    default:
        return 16 * FLT_EPSILON * fabs(y);
    }
}

void make_unary(trial *self)
{
    size_t count = HD_GELU_TANH - HD_AFFINE + 1;
    hd_function_args args = set_function(self, HD_AFFINE, count, 0);
    trial_operand *x = add_x(self, "X", row_sizes(self, count));
    /* The later functions have no one answer for minus infinity, or for a NaN. */
    spread_out(self, &x->given, args.function >= HD_RELU);
    trial_operand *y = add_result_like(self, x);
    solve(self);
    for (size_t i = 0; i < count_of(&y->due); i++)
        y->tolerances[i] = unary_error(&args, nth(&x->given, i), nth(&y->due, i));
}

void make_binary(trial *self)
{
    size_t count = HD_MINIMUM - HD_ADD + 1;
    hd_function_args args = set_function(self, HD_ADD, count, 0);
    sizes size = row_sizes(self, count);
    trial_operand *a = add_x(self, "A", size);
    size_t single = one_in(self, 4) ? 0 : draw(self, 8);
    trial_operand *b =
        add_x(self, "B",
              (sizes){single & 1 ? 1 : size.m, single & 2 ? 1 : size.n, single & 4 ? 1 : size.k});
    spread_out(self, &a->given, args.function >= HD_MAXIMUM);
    trial_operand *y = add_result_like(self, !single && one_in(self, 2) ? b : a);
    solve(self);
    for (size_t i = 0; args.function == HD_DIVIDE && i < count_of(&y->due); i++)
        if (isfinite(nth(&y->due, i)))
            y->tolerances[i] = 4 * FLT_EPSILON * fabs(nth(&y->due, i));
}

/* Rows with ties, with no positive or no negative element, and with no finite one. */
static void vary_extremes(trial *self, const matrix *x)
{
    for (size_t row = 0; row < x->planes * x->rows; row++) {
        size_t kind = draw(self, 8);
        for (size_t i = row * x->columns; i < (row + 1) * x->columns; i++) {
            double value = nth(x, i);
            const double kinds[] = {round(value * 4), value - 2, value + 2, -INFINITY};
            set_nth(x, i, kind < LENGTH(kinds) ? kinds[kind] : value);
        }
    }
}

void make_reduce(trial *self)
{
    size_t count = HD_ARGMAX - HD_SUM + 1;
    hd_function_args args = set_function(self, HD_SUM, count, cycle_flags(self, HD_DOWN_COLUMNS));
    sizes size = row_sizes(self, 2 * count);
    size_t *reduced = args.flags ? &size.n : &size.k;
    if (!*reduced && args.function != HD_SUM)
        *reduced = 2;
    matrix x = transposed_if(args.flags, add_x(self, "X", size)->given);
    if (args.function > HD_MEAN)
        vary_extremes(self, &x);
    *reduced = 1;
    trial_operand *y = add_operand(
        self, "Y", HD_WRITE, args.function == HD_ARGMAX ? HD_I32 : HD_F32, size.m, size.n, size.k);
    solve(self);
    double terms = args.function == HD_SUM ? (double)x.columns : 1;
    for (size_t i = 0; args.function <= HD_MEAN && i < count_of(&y->due); i++)
        y->tolerances[i] = sum_error(HD_F32, x.columns) * moments_of(&x, i).magnitude * terms;
}
