/* The operators for training that look at a whole row, or at indices. */
#include "reference.h"

static double mean_of(const matrix *x, size_t plane, size_t row)
{
    double sum = 0;
    for (size_t i = 0; i < x->columns; i++)
        sum += matrix_at(x, plane, row, i);
    return sum / (double)x->columns;
}

/* The columns of dGain and dBias that are summed at once. */
#define STRIP 256

typedef struct normed_row {
    matrix x;
    size_t plane, row;
    double centre, spread;
} normed_row;

static normed_row normed_row_at(const hd_call *call, size_t number)
{
    const hd_norm_args *args = call->args;
    normed_row found = {.x = operand(call, 0, HD_F32)};
    found.plane = number / found.x.rows;
    found.row = number % found.x.rows;
    found.centre = args->flags & HD_CENTRED ? mean_of(&found.x, found.plane, found.row) : 0;
    found.spread = row_spread(&found.x, found.plane, found.row, found.centre, args->epsilon);
    return found;
}

static double normed(const normed_row *of, size_t column)
{
    return (matrix_at(&of->x, of->plane, of->row, column) - of->centre) / of->spread;
}

static void sum_part(const hd_call *call, size_t part, size_t parts, size_t first_column)
{
    matrix dy = operand(call, 2, HD_F32);
    matrix dgain = operand(call, 4, HD_F32);
    matrix dbias = operand(call, 5, HD_F32);
    size_t rows = dy.planes * dy.rows;
    size_t each = (rows + parts - 1) / parts;
    size_t count = dy.columns - first_column < STRIP ? dy.columns - first_column : STRIP;
    double gains[STRIP] = {0};
    double biases[STRIP] = {0};
    for (size_t number = part * each; number < (part + 1) * each && number < rows; number++) {
        normed_row at = normed_row_at(call, number);
        for (size_t i = 0; i < count; i++) {
            double term = matrix_at(&dy, at.plane, at.row, first_column + i);
            gains[i] += term * normed(&at, first_column + i);
            biases[i] += term;
        }
    }
    for (size_t i = 0; i < count; i++) {
        gradient_put(call, 1, &dgain, 0, part, first_column + i, gains[i]);
        gradient_put(call, 2, &dbias, 0, part, first_column + i, biases[i]);
    }
}

hd_status reference_norm_backward(const hd_call *call)
{
    bool centres = ((const hd_norm_args *)call->args)->flags & HD_CENTRED;
    matrix gain = operand(call, 1, HD_F32);
    matrix dy = operand(call, 2, HD_F32);
    matrix dx = operand(call, 3, HD_F32);
    const hd_operand *sums = &call->operands[call->operands[4].width ? 4 : 5];
    for (size_t part = 0; sums->width && part < sums->rows; part++)
        for (size_t first = 0; first < dy.columns; first += STRIP)
            sum_part(call, part, sums->rows, first);
    for (size_t number = 0; number < dy.planes * dy.rows; number++) {
        normed_row at = normed_row_at(call, number);
        double mean = 0;
        double along = 0;
        for (size_t i = 0; i < dy.columns; i++) {
            double gained = matrix_at(&dy, at.plane, at.row, i) * element_or(&gain, i, 1);
            mean += centres ? gained / (double)dy.columns : 0;
            along += gained * normed(&at, i) / (double)dy.columns;
        }
        for (size_t i = 0; i < dy.columns; i++) {
            double gained = matrix_at(&dy, at.plane, at.row, i) * element_or(&gain, i, 1);
            gradient_put(call, 0, &dx, at.plane, at.row, i,
                         (gained - mean - normed(&at, i) * along) / at.spread);
        }
    }
    return HD_OK;
}

hd_status reference_softmax_backward(const hd_call *call)
{
    matrix y = operand(call, 0, HD_F32);
    matrix dy = operand(call, 1, HD_F32);
    matrix dx = operand(call, 2, HD_F32);
    for (size_t plane = 0; plane < y.planes; plane++) {
        for (size_t row = 0; row < y.rows; row++) {
            double mean = 0;
            for (size_t i = 0; i < y.columns; i++)
                mean += matrix_at(&y, plane, row, i) * matrix_at(&dy, plane, row, i);
            for (size_t i = 0; i < y.columns; i++)
                gradient_put(call, 0, &dx, plane, row, i,
                             matrix_at(&y, plane, row, i) * (matrix_at(&dy, plane, row, i) - mean));
        }
    }
    return HD_OK;
}

/* The logarithm of a row's softmax is x - largest - log_sum. */
typedef struct choice {
    double target, largest, log_sum;
} choice;

static hd_status find_choice(const hd_call *call, size_t row, choice *found)
{
    matrix x = operand(call, 0, HD_F32);
    matrix targets = operand(call, 1, HD_I32);
    *found = (choice){matrix_at(&targets, 0, row, 0), -INFINITY, 0};
    if (found->target >= (double)x.columns)
        return call->fail("target %zu is %.0f, and there are %zu logits", row, found->target,
                          x.columns);
    for (size_t i = 0; i < x.columns; i++)
        found->largest = fmax(found->largest, matrix_at(&x, 0, row, i));
    double sum = 0;
    for (size_t i = 0; i < x.columns; i++)
        sum += exp(matrix_at(&x, 0, row, i) - found->largest);
    found->log_sum = log(sum);
    return HD_OK;
}

static double log_chance(const matrix *x, size_t row, size_t column, choice of)
{
    return matrix_at(x, 0, row, column) - of.largest - of.log_sum;
}

hd_status reference_cross_entropy(const hd_call *call)
{
    matrix x = operand(call, 0, HD_F32);
    matrix losses = operand(call, 2, HD_F32);
    for (size_t row = 0; row < x.rows; row++) {
        choice of;
        hd_status status = find_choice(call, row, &of);
        if (status != HD_OK)
            return status;
        matrix_put(&losses, 0, row, 0,
                   of.target < 0 ? 0 : -log_chance(&x, row, (size_t)of.target, of));
    }
    return HD_OK;
}

hd_status reference_cross_entropy_backward(const hd_call *call)
{
    matrix x = operand(call, 0, HD_F32);
    matrix dy = operand(call, 2, HD_F32);
    matrix dx = operand(call, 3, HD_F32);
    for (size_t row = 0; row < x.rows && dx.columns; row++) {
        choice of;
        hd_status status = find_choice(call, row, &of);
        if (status != HD_OK)
            return status;
        for (size_t i = 0; i < x.columns; i++) {
            double slope = exp(log_chance(&x, row, i, of)) - ((double)i == of.target);
            gradient_put(call, 0, &dx, 0, row, i,
                         of.target < 0 ? 0 : matrix_at(&dy, 0, dy.rows == 1 ? 0 : row, 0) * slope);
        }
    }
    return HD_OK;
}

hd_status reference_gather_backward(const hd_call *call)
{
    matrix indices = operand(call, 0, HD_I32);
    matrix dy = operand(call, 1, HD_F32);
    matrix dtable = operand(call, 2, HD_F32);
    for (size_t row = 0; row < dy.rows && dtable.columns; row++) {
        double index = matrix_at(&indices, 0, row, 0);
        if (index < 0 || index >= (double)dtable.rows)
            return call->fail("index %zu is %.0f, and the table has %zu rows", row, index,
                              dtable.rows);
    }
    for (size_t index = 0; index < dtable.rows; index++) {
        for (size_t i = 0; i < dtable.columns; i++) {
            double sum = 0;
            for (size_t row = 0; row < dy.rows; row++)
                if (matrix_at(&indices, 0, row, 0) == (double)index)
                    sum += matrix_at(&dy, 0, row, i);
            gradient_put(call, 0, &dtable, 0, index, i, sum);
        }
    }
    return HD_OK;
}
