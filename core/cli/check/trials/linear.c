/* Cases of the linear layer. */
#include "making.h"

#include <stdlib.h>

/* Activations share a scale in runs of this many. */
#define RUN 32

typedef struct layer {
    trial_operand *x, *w, *g, *gain, *bias, *y;
    hd_linear_args args;
    bool is_extreme;
} layer;

static bool is_quantised(const layer *self)
{
    return self->args.type >= HD_Q4_0;
}

/* Makes each run of N whole multiples of its largest / 127. Rounding to eight bits then changes
 * nothing, and so excuses nothing. */
static void make_roundable(trial *self, const layer *made)
{
    const matrix *x = &made->x->given;
    const matrix *gain = &made->gain->given;
    for (size_t i = 0; i < gain->columns; i++)
        set_nth(gain, i, ldexp(one_in(self, 2) ? 1 : -1, -(int)draw(self, 3)));
    for (size_t run = 0; run < count_of(x); run += RUN) {
        double step = one_in(self, 16) ? 0 : ldexp(1, -6 - (int)draw(self, 3));
        size_t largest = draw(self, RUN);
        for (size_t i = 0; i < RUN; i++) {
            double number = draw_number(self);
            double steps = made->is_extreme ? 127
                           : i == largest   ? copysign(127, number)
                                            : 127 * number;
            double factor = gain->columns ? nth(gain, (run + i) % x->columns) : 1;
            set_nth(x, run + i, round(steps) * step / factor);
        }
    }
}

/* With extreme activations, these saturate the 16-bit sums of some integer instructions. */
static void make_extreme(trial *self, const matrix *weights)
{
    static const unsigned char bytes[] = {0xff, 0x80, 0x7f, 0};
    bool subtracts = hd_type_describe(weights->type).block == 256;
    size_t size = hd_type_size(weights->type);
    for (size_t row = 0; row < weights->rows; row++) {
        unsigned char *blocks = stored_row(weights, 0, row);
        memset(blocks, DRAW_FROM(self, bytes), weights->bytes.width);
        for (size_t i = 0; i < weights->bytes.width; i += size)
            set_scales(weights->type, blocks + i, 0x1p-10, subtracts ? -0x1p-10 : 0x1p-10);
    }
}

static double largest_in_run(const double *run)
{
    double largest = 0;
    for (size_t i = 0; i < RUN; i++)
        largest = fmax(largest, fabs(run[i]));
    return largest;
}

/* Gives N, and how far each of its elements may stray in a product. */
static void find_activations(const layer *self, size_t row, double *normed, double *errors)
{
    const matrix *x = &self->x->given;
    const matrix *gain = &self->gain->given;
    size_t k = x->columns;
    double squares = 0;
    for (size_t i = 0; i < k; i++) {
        normed[i] = matrix_at(x, 0, row, i);
        squares += normed[i] * normed[i];
    }
    for (size_t i = 0; i < gain->columns; i++)
        normed[i] *= nth(gain, i) / sqrt(squares / (double)k + self->args.epsilon);
    /* The roundings of equal terms all go the same way. */
    double share = sum_error(HD_F32, self->is_extreme ? k * k / 4 : k) * (gain->columns ? 1.5 : 1);
    double step = 0;
    for (size_t i = 0; i < k; i++) {
        if (is_quantised(self) && i % RUN == 0)
            step = largest_in_run(normed + i) / 127;
        errors[i] = share * fabs(normed[i]);
        if (step > 0)
            errors[i] += fabs(normed[i] - step * nearbyint(normed[i] / step));
    }
}

/* A row of weights, and then the magnitude of each. A quantised weight is the difference of two
 * parts, which a kernel may sum apart, so it counts as twice the largest of its run. */
static void find_weights(const layer *self, const matrix *from, size_t row, double *weights)
{
    size_t k = from->columns;
    for (size_t i = 0; i < k; i++)
        weights[i] = matrix_at(from, 0, row, i);
    for (size_t i = 0; i < k; i++)
        weights[k + i] = !is_quantised(self) ? fabs(weights[i])
                         : i % RUN           ? weights[k + i - 1]
                                             : 2 * largest_in_run(weights + i);
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void allow_for_layer(const layer *self)
{
    const matrix *y = &self->y->given;
    size_t k = self->x->given.columns;
    double *weights = zeroed((4 + 2 * y->rows) * k, sizeof *weights);
    double *gates = weights + 2 * k;
    double *normed = gates + 2 * k;
    double *errors = normed + y->rows * k;
    for (size_t row = 0; row < y->rows; row++)
        find_activations(self, row, normed + row * k, errors + row * k);
    for (size_t column = 0; column < y->columns; column++) {
        find_weights(self, &self->w->given, column, weights);
        find_weights(self, &self->g->given, column, gates);
        double bias = self->bias->given.columns ? nth(&self->bias->given, column) : 0;
        for (size_t row = 0; row < y->rows; row++) {
            double error =
                dot(errors + row * k, weights + k, k) + sum_error(HD_F32, k) * fabs(bias);
            if (self->g->given.columns) {
                double size = fabs(dot(normed + row * k, weights, k) + bias) + error;
                double gate = dot(normed + row * k, gates, k);
                double factor = fabs(gate) / (1 + exp(-gate));
                /* The slope of silu is below 1.1. */
                double stray = 1.1 * dot(errors + row * k, gates + k, k);
                error = error * factor + size * (stray + exponential_error(gate, factor));
            }
            if (self->args.flags & HD_ACCUMULATE)
                error += sum_error(HD_F32, k) * fabs(matrix_at(y, 0, row, column));
            self->y->tolerances[row * y->columns + column] = error;
        }
    }
    free(weights);
}

void make_linear(trial *self)
{
    static const sizes table[] = {
        {1, 16, 64},  {1, 1, 1},    {0, 3, 32},    {3, 0, 32},     {2, 5, 0},    {1, 19, 65},
        {1, 7, 287},  {2, 9, 31},   {3, 17, 96},   {4, 8, 160},    {5, 3, 33},   {1, 33, 224},
        {7, 13, 129}, {9, 18, 70},  {17, 5, 128},  {33, 25, 47},   {1, 67, 576}, {1, 5, 4127},
        {2, 6, 8200}, {8, 35, 577}, {16, 48, 256}, {19, 21, 2083}, {67, 50, 97}, {131, 11, 160},
        {530, 7, 32}, {1, 521, 64}, {13, 270, 95}};
    sizes size = pick_sizes(self, table, LENGTH(table), 2, (sizes){33, 65, 383});
    if (self->index >= 2 * LENGTH(table) && one_in(self, 3))
        size.m = 1;
    size_t k = whole_blocks(self, size.k);
    layer made = {.args = {sizeof made.args, self->type, one_in(self, 3) ? HD_ACCUMULATE : 0, 0,
                           one_in(self, 2) ? 1e-5F : 0.25F}};
    set_args(self, &made.args);
    made.x = add_input(self, "X", HD_F32, 1, size.m, k);
    made.w = add_input(self, "W", self->type, 1, size.n, k);
    made.g = add_optional(self, one_in(self, 3), "G", self->type, size.n, k);
    made.gain = add_optional(self, one_in(self, 2), "gain", HD_F32, 1, k);
    made.bias = add_optional(self, one_in(self, 2), "bias", HD_F32, 1, size.n);
    made.y = add_operand(self, "Y", made.args.flags ? HD_READWRITE : HD_WRITE, HD_F32, 1, size.m,
                         size.n);
    if (made.args.flags)
        fill(self, &made.y->given);
    if (is_quantised(&made) && self->index % 5 != 2) {
        made.is_extreme = self->index % 7 == 3;
        note(self, ", activations that 8 bits hold%s", made.is_extreme ? ", extreme quants" : "");
        make_roundable(self, &made);
        if (made.is_extreme)
            make_extreme(self, &made.w->given);
    }
    /* Small enough for the smaller epsilon to matter. */
    if (made.gain->given.columns && one_in(self, 2))
        for (size_t i = 0; i < count_of(&made.x->given); i++)
            set_nth(&made.x->given, i, nth(&made.x->given, i) / 256);
    solve(self);
    allow_for_layer(&made);
}
