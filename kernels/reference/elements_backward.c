/* The operators for training that go element by element. */
#include "reference.h"

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double silu_slope(double x)
{
    return sigmoid(x) * (1 + x * sigmoid(-x));
}

static double gelu_tanh_slope(double x)
{
    double root = sqrt(2 / M_PI);
    double t = tanh(root * (x + 0.044715 * x * x * x));
    return (1 + t) / 2 + x * (1 - t * t) / 2 * root * (1 + 3 * 0.044715 * x * x);
}

/* dy times the derivative. */
static double term(const hd_map_backward_args *args, double a, double b, double dy)
{
    bool of_second = args->flags & HD_OF_SECOND;
    switch (args->function) {
    case HD_ABS:
        return a > 0 ? dy : a < 0 ? -dy : 0;
    case HD_SQRT:
        return dy / (2 * sqrt(a));
    case HD_EXP:
        return dy * exp(a);
    case HD_LOG:
        return dy / a;
    case HD_TANH:
        return dy / (cosh(a) * cosh(a));
    case HD_SIGMOID:
        return dy * sigmoid(a) * sigmoid(-a);
    case HD_RELU:
        return a > 0 ? dy : 0;
    case HD_SILU:
        return dy * silu_slope(a);
    case HD_GELU:
        return dy * (erfc(-a / M_SQRT2) / 2 + a * exp(-a * a / 2) / sqrt(2 * M_PI));
    case HD_GELU_TANH:
        return dy * gelu_tanh_slope(a);
    case HD_SUBTRACT:
        return of_second ? -dy : dy;
    case HD_MULTIPLY:
        return dy * (of_second ? a : b);
    case HD_DIVIDE:
        return of_second ? -dy * a / (b * b) : dy / b;
    case HD_MAXIMUM:
        return a == b ? dy / 2 : (a > b) != of_second ? dy : 0;
    case HD_MINIMUM:
        return a == b ? dy / 2 : (a < b) != of_second ? dy : 0;
    default:
        return dy;
    }
}

/* Planes, rows and columns. */
typedef size_t triple[3];

static double broadcast_at(const matrix *of, const triple at)
{
    return of->columns
               ? matrix_at(of, at[0], of->rows == 1 ? 0 : at[1], of->columns == 1 ? 0 : at[2])
               : 0;
}

static double sum_of_terms(const hd_call *call, const triple first, const triple counts)
{
    const hd_map_backward_args *args = call->args;
    matrix a = operand(call, 0, HD_F32);
    matrix b = operand(call, 1, HD_F32);
    matrix dy = operand(call, 2, HD_F32);
    double sum = 0;
    for (size_t i = 0; dy.columns && i < counts[0] * counts[1] * counts[2]; i++) {
        triple at = {first[0] + i / counts[2] / counts[1], first[1] + i / counts[2] % counts[1],
                     first[2] + i % counts[2]};
        sum += term(args, broadcast_at(&a, at), broadcast_at(&b, at),
                    args->factor * broadcast_at(&dy, at));
    }
    return sum;
}

hd_status reference_map_backward(const hd_call *call)
{
    matrix d = operand(call, 3, HD_F32);
    triple summed = {1, 1, 1};
    for (size_t i = 0; i < 3; i++) {
        matrix input = operand(call, i, HD_F32);
        const triple own = {input.planes, input.rows, input.columns};
        const triple kept = {d.planes, d.rows, d.columns};
        for (size_t axis = 0; input.columns && axis < 3; axis++)
            summed[axis] = kept[axis] == 1 && own[axis] != 1 ? own[axis] : summed[axis];
    }
    for (size_t plane = 0; plane < d.planes; plane++)
        for (size_t row = 0; row < d.rows; row++)
            for (size_t i = 0; i < d.columns; i++)
                gradient_put(call, 0, &d, plane, row, i,
                             sum_of_terms(call, (triple){plane, row, i}, summed));
    return HD_OK;
}

hd_status reference_swiglu_backward(const hd_call *call)
{
    matrix g = operand(call, 0, HD_F32);
    matrix x = operand(call, 1, HD_F32);
    matrix dy = operand(call, 2, HD_F32);
    matrix dg = operand(call, 3, HD_F32);
    matrix dx = operand(call, 4, HD_F32);
    for (size_t plane = 0; plane < x.planes; plane++) {
        for (size_t row = 0; row < x.rows; row++) {
            for (size_t i = 0; i < x.columns; i++) {
                double gate = matrix_at(&g, plane, row, i);
                double given = matrix_at(&dy, plane, row, i);
                gradient_put(call, 0, &dg, plane, row, i,
                             given * matrix_at(&x, plane, row, i) * silu_slope(gate));
                gradient_put(call, 1, &dx, plane, row, i, given * silu(gate));
            }
        }
    }
    return HD_OK;
}

hd_status reference_adamw(const hd_call *call)
{
    const hd_adamw_args *args = call->args;
    matrix gradient = operand(call, 0, HD_F32);
    matrix controls = operand(call, 1, HD_F32);
    matrix w = operand(call, 2, HD_F32);
    matrix m = operand(call, 3, HD_F32);
    matrix v = operand(call, 4, HD_F32);
    matrix copy = operand(call, 5, args->type);
    double rate = matrix_at(&controls, 0, 0, 0);
    double step = matrix_at(&controls, 0, 0, 1);
    if (!(step >= 1))
        return call->fail("the step's number is %g, and must be 1 or more", step);
    double beta1 = 1.0 - args->first_rate;
    double beta2 = 1.0 - args->second_rate;
    for (size_t number = 0; number < w.planes * w.rows; number++) {
        size_t plane = number / w.rows;
        size_t row = number % w.rows;
        for (size_t i = 0; i < w.columns; i++) {
            double g = matrix_at(&controls, 0, 0, 2) * matrix_at(&gradient, plane, row, i);
            double first = beta1 * matrix_at(&m, plane, row, i) + (1 - beta1) * g;
            double second = beta2 * matrix_at(&v, plane, row, i) + (1 - beta2) * g * g;
            double change = first / (1 - pow(beta1, floor(step))) /
                            (sqrt(second / (1 - pow(beta2, floor(step)))) + args->epsilon);
            matrix_put(&m, plane, row, i, first);
            matrix_put(&v, plane, row, i, second);
            matrix_put(&w, plane, row, i,
                       (1 - rate * args->weight_decay) * matrix_at(&w, plane, row, i) -
                           rate * change);
            if (copy.columns)
                matrix_put(&copy, plane, row, i, matrix_at(&w, plane, row, i));
        }
    }
    return HD_OK;
}
