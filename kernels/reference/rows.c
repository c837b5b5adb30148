/* The operators that look at a whole row. */
#include "reference.h"

double row_spread(const matrix *x, size_t plane, size_t row, double centre, double epsilon)
{
    double sum = 0;
    for (size_t i = 0; i < x->columns; i++) {
        double distance = matrix_at(x, plane, row, i) - centre;
        sum += distance * distance;
    }
    return sqrt(sum / (double)x->columns + epsilon);
}

static double reduce_row(uint32_t function, const matrix *x, size_t plane, size_t row)
{
    double sum = 0;
    double least = INFINITY;
    double most = -INFINITY;
    size_t where = 0;
    for (size_t i = 0; i < x->columns; i++) {
        double value = matrix_at(x, plane, row, i);
        sum += value;
        where = value > most ? i : where;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    switch (function) {
    case HD_SUM:
        return sum;
    case HD_MEAN:
        return sum / (double)x->columns;
    case HD_MAX:
        return most;
    case HD_MIN:
        return least;
    default:
        return (double)where;
    }
}

hd_status reference_reduce(const hd_call *call)
{
    const hd_function_args *args = call->args;
    bool down = args->flags & HD_DOWN_COLUMNS;
    matrix x = transposed_if(down, operand(call, 0, HD_F32));
    matrix y = transposed_if(down, operand(call, 1, args->function == HD_ARGMAX ? HD_I32 : HD_F32));
    for (size_t plane = 0; plane < x.planes; plane++)
        for (size_t row = 0; row < x.rows; row++)
            matrix_put(&y, plane, row, 0, reduce_row(args->function, &x, plane, row));
    return HD_OK;
}

static hd_status normalise(const hd_call *call, bool centres)
{
    const hd_norm_args *args = call->args;
    matrix x = operand(call, 0, HD_F32);
    matrix gain = operand(call, 1, HD_F32);
    matrix bias = centres ? operand(call, 2, HD_F32) : (matrix){.columns = 0};
    matrix y = operand(call, centres ? 3 : 2, HD_F32);
    for (size_t plane = 0; plane < x.planes; plane++) {
        for (size_t row = 0; row < x.rows; row++) {
            double centre = centres ? reduce_row(HD_MEAN, &x, plane, row) : 0;
            double spread = row_spread(&x, plane, row, centre, args->epsilon);
            for (size_t i = 0; i < x.columns; i++) {
                double normed = (matrix_at(&x, plane, row, i) - centre) / spread;
                matrix_put(&y, plane, row, i,
                           normed * element_or(&gain, i, 1) + element_or(&bias, i, 0));
            }
        }
    }
    return HD_OK;
}

hd_status reference_rms_norm(const hd_call *call)
{
    return normalise(call, false);
}

hd_status reference_layer_norm(const hd_call *call)
{
    return normalise(call, true);
}

hd_status reference_softmax(const hd_call *call)
{
    matrix x = operand(call, 0, HD_F32);
    matrix y = operand(call, 1, HD_F32);
    for (size_t plane = 0; plane < x.planes; plane++) {
        for (size_t row = 0; row < x.rows; row++) {
            double most = reduce_row(HD_MAX, &x, plane, row);
            double sum = 0;
            for (size_t i = 0; i < x.columns; i++)
                sum += exp(matrix_at(&x, plane, row, i) - most);
            for (size_t i = 0; i < x.columns; i++)
                matrix_put(&y, plane, row, i, exp(matrix_at(&x, plane, row, i) - most) / sum);
        }
    }
    return HD_OK;
}
