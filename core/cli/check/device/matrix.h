/* Matrices in a device's memory, for the operators' cases. */
#ifndef HEDDLE_CLI_CHECK_MATRIX_H
#define HEDDLE_CLI_CHECK_MATRIX_H

#include "area.h"

#include <heddle-plugin/operators.h>

typedef struct matrix {
    view view;
    uint32_t type;
    size_t rows, columns, planes;
} matrix;

/* With elements between -1 and 1, not yet uploaded. Unless it is packed, it has an offset and gaps.
 */
matrix matrix_new(rig *home, uint32_t type, size_t planes, size_t rows, size_t columns,
                  bool is_packed);

/* These work on what is expected of it. A matrix of one plane has that for every `plane`. */
double matrix_get(const matrix *self, size_t plane, size_t row, size_t column);
void matrix_set(const matrix *self, size_t plane, size_t row, size_t column, double value);

/* Downloads it. Each element must be close to what is expected, or like it not be a number, and the
 * bytes between must be unchanged. */
void matrix_require_expected(const matrix *self, const char *name);

#endif
