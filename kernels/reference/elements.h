/* Single elements of every type, as doubles. */
#ifndef HEDDLE_KERNELS_REFERENCE_ELEMENTS_H
#define HEDDLE_KERNELS_REFERENCE_ELEMENTS_H

#include <heddle-plugin/elements.h>

/* Element `index` of a row of any type. */
double element_get(uint32_t type, const void *row, size_t index);
/* For a type that is not quantised. It rounds as HD_OP_CAST does from f64. */
void element_set(uint32_t type, void *row, size_t index, double value);
/* One block of a quantised type. */
void block_quantise(uint32_t type, const float *values, void *block);

/* An operand with its type. */
typedef struct matrix {
    hd_operand bytes;
    uint32_t type;
    size_t planes, rows, columns;
    bool is_transposed; /* already counted in `rows` and `columns` */
} matrix;

static inline matrix matrix_of(const hd_operand *operand, uint32_t type)
{
    size_t columns = hd_row_length(type, operand->width);
    return (matrix){*operand, type, operand->planes, operand->rows, columns, false};
}

static inline matrix transposed_if(bool condition, matrix of)
{
    matrix turned = {of.bytes, of.type, of.planes, of.columns, of.rows, !of.is_transposed};
    return condition ? turned : of;
}

/* A matrix of one plane has that for every `plane`. */
static inline void *stored_row(const matrix *of, size_t plane, size_t row)
{
    return (char *)of->bytes.data + (of->planes == 1 ? 0 : plane * of->bytes.plane_pitch) +
           row * of->bytes.pitch;
}

static inline double matrix_at(const matrix *of, size_t plane, size_t row, size_t column)
{
    return of->is_transposed ? element_get(of->type, stored_row(of, plane, column), row)
                             : element_get(of->type, stored_row(of, plane, row), column);
}

static inline void matrix_put(const matrix *of, size_t plane, size_t row, size_t column,
                              double value)
{
    if (of->is_transposed)
        element_set(of->type, stored_row(of, plane, column), row, value);
    else
        element_set(of->type, stored_row(of, plane, row), column, value);
}

#endif
