/* For the functions that make cases. Each sets the arguments, adds and fills the operands in order,
 * calls `solve`, and then sets the tolerances. */
#ifndef HEDDLE_CLI_CHECK_TRIALS_MAKING_H
#define HEDDLE_CLI_CHECK_TRIALS_MAKING_H

#include "trial.h"

#include <float.h>
#include <math.h>

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])

typedef void trial_maker(trial *self);
trial_maker make_attend, make_attend_backward, make_conv2d, make_conv2d_backward;
trial_maker make_gemm, make_syrk, make_trsm, make_potrf, make_linear, make_rope, make_store_kv,
    make_attention, make_gather, make_rms_norm, make_layer_norm, make_softmax, make_swiglu,
    make_unary, make_binary, make_reduce, make_cast, make_quantise, make_dequantise;
trial_maker make_norm_backward, make_softmax_backward, make_swiglu_backward, make_map_backward,
    make_cross_entropy, make_cross_entropy_backward, make_gather_backward, make_adamw;

/* Zero-filled, and never NULL. */
void *zeroed(size_t count, size_t size);

/* Adds to the description. */
void note(trial *self, const char *format, ...) HD_PRINTF(2, 3);
void set_args(trial *self, const void *args);
void set_plain_args(trial *self);

/* From 0 to count - 1. */
size_t draw(trial *self, size_t count);
#define DRAW_FROM(self, array) ((array)[draw(self, LENGTH(array))])
bool one_in(trial *self, size_t count);
/* From 1/4 to 1, of either sign, so that no term of a sum is negligible. */
double draw_number(trial *self);
/* Counts through the combinations of these flags as the index grows. */
uint32_t cycle_flags(const trial *self, uint32_t flags);
/* HD_ADDS_TO for some of that many gradients. */
uint32_t draw_adding(trial *self, uint32_t gradients);
/* Sets hd_plain_args with such flags, and returns them. */
uint32_t set_adding_args(trial *self, uint32_t gradients);
/* Whether an optional result is present, as it is in the first case. */
bool draw_wanted(trial *self);

typedef struct sizes {
    size_t m, n, k;
} sizes;

/* Goes through the table `rounds` times, and then draws awkward sizes up to `most`. */
sizes pick_sizes(trial *self, const sizes *table, size_t count, size_t rounds, sizes most);
/* Planes, rows and columns. Each is given to `variants` cases in turn. */
sizes row_sizes(trial *self, size_t variants);
sizes row_sizes_at(trial *self, size_t turn);
/* A row length for the trial's type: whole blocks, more of them as `wanted` grows. */
size_t whole_blocks(const trial *self, size_t wanted);

/* Its elements are not numbers, or are indices out of range, until they are filled. */
trial_operand *add_operand(trial *self, const char *name, hd_mode mode, uint32_t type,
                           size_t planes, size_t rows, size_t columns);
/* The same, filled. */
trial_operand *add_input(trial *self, const char *name, uint32_t type, size_t planes, size_t rows,
                         size_t columns);
/* An input of one plane, or else absent. */
trial_operand *add_optional(trial *self, bool is_present, const char *name, uint32_t type,
                            size_t rows, size_t columns);
/* Y, shaped like `input`, and sometimes in its place. */
trial_operand *add_result_like(trial *self, trial_operand *input);
/* A gradient of f32, which is filled if it is added to. Absent unless `is_wanted`. */
trial_operand *add_gradient(trial *self, bool is_wanted, bool adds, const char *name, size_t planes,
                            size_t rows, size_t columns);
/* Gradient 0, shaped like `input`, and sometimes in its place. The arguments are set. */
trial_operand *add_first_gradient(trial *self, const char *name, trial_operand *input,
                                  bool is_wanted);
/* With draw_number; or with any bits, for integers and quants. */
void fill(trial *self, const matrix *elements);
/* A quantised block's `d` and, if it has one, `m`. */
void set_scales(uint32_t type, void *block, double d, double m);

typedef struct place {
    size_t plane, row, column;
} place;

static inline size_t count_of(const matrix *of)
{
    return of->planes * of->rows * of->columns;
}

/* Elements are counted by rows, on through the planes. */
static inline place place_of(const matrix *in, size_t index)
{
    return (place){index / in->columns / in->rows, index / in->columns % in->rows,
                   index % in->columns};
}

static inline double nth(const matrix *of, size_t index)
{
    place at = place_of(of, index);
    return matrix_at(of, at.plane, at.row, at.column);
}

static inline void set_nth(const matrix *of, size_t index, double value)
{
    place at = place_of(of, index);
    matrix_put(of, at.plane, at.row, at.column, value);
}

typedef struct moments {
    double mean, magnitude, largest;
} moments;

/* Rows are counted on through the planes. */
moments moments_of(const matrix *x, size_t row);
/* Gives the rows different scales and means, for a norm. */
void vary_spreads(trial *self, const matrix *x);
/* The same for a softmax, with minus infinity in some places. */
void vary_logits(trial *self, const matrix *x);
/* Spreads the elements over the range where functions bend, and puts extremes among them. */
void spread_out(trial *self, const matrix *x, bool is_finite);

/* Runs the reference. */
void solve(trial *self);

/* Widens the tolerances of the gradients that are added to, for adding that many terms. */
void allow_for_adding(trial *self, size_t terms);

/* The error allowed in a sum, as a share of the sum of its terms' magnitudes. */
static inline double sum_error(uint32_t type, size_t terms)
{
    return (8 + sqrt((double)terms)) * (type == HD_F64 ? DBL_EPSILON : FLT_EPSILON);
}

/* The error allowed in `result`, which is exp(x), or a product with sigmoid(x). */
static inline double exponential_error(double x, double result)
{
    return (16 + fmin(fabs(x), 128)) * FLT_EPSILON * fabs(result) + 128 * FLT_MIN;
}

#endif
