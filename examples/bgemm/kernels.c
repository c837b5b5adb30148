#include "kernels.h"

#include "../common/job.h"

#include <string.h>

static float *row_of(const hd_operand *tile, size_t row)
{
    return (float *)((char *)tile->data + row * tile->pitch);
}

static void add_multiple(float *restrict sums, const float *restrict terms, float factor,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * terms[i];
}

hd_status tile_multiply(const hd_call *call)
{
    float *product = memset(call->operands[0].data, 0, call->operands[0].width);
    const hd_operand *a = &call->operands[1];
    const hd_operand *b = &call->operands[2];
    size_t columns = float_count(b);
    for (size_t i = 0; i < a->rows; i++)
        for (size_t k = 0; k < b->rows; k++)
            add_multiple(product + i * columns, row_of(b, k), row_of(a, i)[k], columns);
    return HD_OK;
}

hd_status tile_sum(const hd_call *call)
{
    const scaling *scale = call->args;
    const hd_operand *c = &call->operands[0];
    const float *products = call->operands[1].data;
    size_t columns = float_count(c);
    for (size_t i = 0; i < c->rows; i++) {
        float *row = memset(row_of(c, i), 0, c->width);
        for (size_t at = i * columns; at < float_count(&call->operands[1]); at += c->rows * columns)
            add_multiple(row, products + at, scale->alpha, columns);
    }
    return HD_OK;
}

void multiply_serially(float *c, const float *a, const float *b, size_t order)
{
    for (size_t i = 0; i < order; i++) {
        for (size_t j = 0; j < order; j++) {
            double sum = 0;
            for (size_t k = 0; k < order; k++)
                sum += (double)a[i * order + k] * b[k * order + j];
            c[i * order + j] = (float)sum;
        }
    }
}
