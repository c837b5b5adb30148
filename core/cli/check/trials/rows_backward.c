/* Cases of the operators for training that look at a whole row, or at indices. */
#include "making.h"

#include <stdlib.h>

/* Adds a row's share to the tolerances of dX and of its part's sums. No gain or dY is above 1. */
static void allow_for_norm(trial *self, const hd_norm_args *args, size_t row, size_t each)
{
    const matrix *x = &self->operands[0].given;
    size_t n = x->columns;
    moments of = moments_of(x, row);
    double centre = args->flags & HD_CENTRED ? of.mean : 0;
    double variance = args->epsilon;
    for (size_t i = row * n; i < (row + 1) * n; i++)
        variance += pow(nth(x, i) - centre, 2) / (double)n;
    double spread = sqrt(variance);
    double shift = args->flags & HD_CENTRED ? of.magnitude / spread : 0;
    for (size_t i = 0; i < n; i++) {
        double normed = fabs(nth(x, row * n + i) - centre) / spread;
        const double errors[] = {2 * sum_error(HD_F32, n) * (1 + normed) * (1 + shift) / spread,
                                 sum_error(HD_F32, n + each) * (normed + shift),
                                 sum_error(HD_F32, each)};
        for (size_t number = 0; number < 3; number++) {
            const trial_operand *gradient = &self->operands[3 + number];
            if (gradient->due.columns)
                gradient->tolerances[(number ? row / each : row) * n + i] += errors[number];
        }
    }
}

void make_norm_backward(trial *self)
{
    hd_norm_args args = {sizeof args, HD_F32, cycle_flags(self, HD_CENTRED) | draw_adding(self, 3),
                         .epsilon = one_in(self, 2) ? 1e-5F : 0.25F};
    set_args(self, &args);
    sizes size = row_sizes(self, 2);
    size_t rows = size.m * size.n;
    size_t parts = one_in(self, 3) ? 1 : 1 + draw(self, rows + 2);
    size_t each = (rows + parts - 1) / parts;
    vary_spreads(self, &add_input(self, "X", HD_F32, size.m, size.n, size.k)->given);
    add_optional(self, !one_in(self, 3), "gain", HD_F32, 1, size.k);
    add_first_gradient(self, "dX", add_input(self, "dY", HD_F32, size.m, size.n, size.k),
                       draw_wanted(self));
    add_gradient(self, draw_wanted(self), args.flags & HD_ADDS_TO(1), "dGain", 1, parts, size.k);
    add_gradient(self, draw_wanted(self), args.flags & HD_ADDS_TO(2), "dBias", 1, parts, size.k);
    solve(self);
    for (size_t row = 0; row < rows; row++)
        allow_for_norm(self, &args, row, each);
    allow_for_adding(self, each);
}

void make_softmax_backward(trial *self)
{
    set_adding_args(self, 1);
    sizes size = row_sizes(self, 1);
    const matrix *y = &add_input(self, "Y", HD_F32, size.m, size.n, size.k)->given;
    for (size_t row = 0; row < size.m * size.n; row++) {
        double sum = moments_of(y, row).magnitude * (double)size.k;
        for (size_t i = row * size.k; i < (row + 1) * size.k; i++)
            set_nth(y, i, fabs(nth(y, i)) / sum);
    }
    trial_operand *dx =
        add_first_gradient(self, "dX", add_input(self, "dY", HD_F32, size.m, size.n, size.k), true);
    solve(self);
    for (size_t i = 0; i < count_of(&dx->due); i++)
        dx->tolerances[i] = sum_error(HD_F32, size.k) * nth(y, i);
    allow_for_adding(self, 1);
}

static bool wants_bad_index(const trial *self)
{
    return self->index % 8 == 3;
}

/* The logits and the targets. */
static trial_operand *add_choices(trial *self)
{
    sizes size = row_sizes(self, 1);
    size_t m = size.m * size.n;
    trial_operand *x = add_input(self, "X", HD_F32, 1, m, size.k);
    vary_logits(self, &x->given);
    const matrix *targets = &add_input(self, "targets", HD_I32, 1, m, 1)->given;
    for (size_t row = 0; row < m; row++) {
        bool is_ignored = !size.k || (row + 1 < m && one_in(self, 5));
        size_t target = one_in(self, 4) ? size.k - 1 : draw(self, size.k);
        set_nth(targets, row, is_ignored ? (one_in(self, 2) ? -1 : INT32_MIN) : (double)target);
        for (size_t i = 0; is_ignored && i < size.k; i++)
            set_nth(&x->given, row * size.k + i, NAN);
        if (!is_ignored && !isfinite(nth(&x->given, row * size.k + target)))
            set_nth(&x->given, row * size.k + target, moments_of(&x->given, row).largest - 3);
    }
    if (wants_bad_index(self) && m && size.k)
        set_nth(targets, draw(self, m), self->index % 16 == 3 ? (double)size.k : INT32_MAX);
    return x;
}

void make_cross_entropy(trial *self)
{
    set_plain_args(self);
    const matrix *x = &add_choices(self)->given;
    trial_operand *losses = add_operand(self, "losses", HD_WRITE, HD_F32, 1, x->rows, 1);
    solve(self);
    for (size_t row = 0; row < x->rows && !self->has_bad_index; row++)
        if (nth(&self->operands[1].given, row) >= 0)
            losses->tolerances[row] =
                2 * sum_error(HD_F32, x->columns) + 8 * FLT_EPSILON * nth(&losses->due, row);
}

void make_cross_entropy_backward(trial *self)
{
    set_adding_args(self, 1);
    trial_operand *logits = add_choices(self);
    const matrix *x = &logits->given;
    add_input(self, "dY", HD_F32, 1, one_in(self, 3) ? 1 : x->rows, 1);
    trial_operand *dx = add_first_gradient(self, "dX", logits, true);
    solve(self);
    for (size_t row = 0; row < x->rows && !self->has_bad_index; row++) {
        double target = nth(&self->operands[1].given, row);
        double largest = moments_of(x, row).largest;
        size_t first = row * x->columns;
        double sum = 0;
        for (size_t i = 0; i < x->columns; i++)
            sum += exp(nth(x, first + i) - largest);
        for (size_t i = 0; target >= 0 && i < x->columns; i++) {
            double lag = nth(x, first + i) - largest;
            double chance = exp(lag) / sum;
            dx->tolerances[first + i] = exponential_error(lag, chance) +
                                        sum_error(HD_F32, x->columns) * chance +
                                        ((double)i == target ? 2 * FLT_EPSILON : 0);
        }
    }
    allow_for_adding(self, 1);
}

void make_gather_backward(trial *self)
{
    /* Indices, and the table's rows and columns. */
    static const sizes table[] = {{9, 4, 64},  {1, 1, 1},     {0, 3, 32},   {5, 3, 31}, {3, 2, 0},
                                  {4, 7, 577}, {90, 150, 17}, {300, 2, 65}, {0, 0, 5}};
    static const double bad[] = {-1, INT32_MAX, INT32_MIN};
    sizes size = pick_sizes(self, table, LENGTH(table), 2, (sizes){65, 129, 65});
    uint32_t flags = set_adding_args(self, 1);
    const matrix *indices = &add_input(self, "indices", HD_I32, 1, size.m, 1)->given;
    size_t *terms = zeroed(size.n, sizeof *terms);
    for (size_t i = 0; i < size.m; i++) {
        size_t index = i ? draw(self, size.n) : size.n - 1;
        set_nth(indices, i, (double)index);
        terms[index]++;
    }
    if (wants_bad_index(self) && size.m && size.k)
        set_nth(indices, draw(self, size.m),
                self->index == 3 ? (double)size.n : DRAW_FROM(self, bad));
    add_input(self, "dY", HD_F32, 1, size.m, size.k);
    trial_operand *dtable = add_gradient(self, true, flags, "dTable", 1, size.n, size.k);
    solve(self);
    /* No term is above 1. */
    for (size_t i = 0; i < count_of(&dtable->due); i++) {
        size_t count = terms[place_of(&dtable->due, i).row];
        dtable->tolerances[i] = count > 1 ? sum_error(HD_F32, count) * (double)(count + 1) : 0;
    }
    free(terms);
}
