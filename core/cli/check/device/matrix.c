#include "matrix.h"

#include <math.h>

static size_t offset_of(const matrix *self, size_t plane, size_t row, size_t column)
{
    const view *part = &self->view;
    return part->offset + (self->planes > 1 ? plane : 0) * part->plane_pitch + row * part->pitch +
           column * hd_type_size(self->type);
}

static double read_element(uint32_t type, const unsigned char *bytes)
{
    hd_scalar element = {0};
    memcpy(&element, bytes, hd_type_size(type));
    return hd_scalar_value(type, element);
}

double matrix_get(const matrix *self, size_t plane, size_t row, size_t column)
{
    return read_element(self->type,
                        self->view.within->expected + offset_of(self, plane, row, column));
}

void matrix_set(const matrix *self, size_t plane, size_t row, size_t column, double value)
{
    hd_scalar element = hd_scalar_of(self->type, value);
    memcpy(self->view.within->expected + offset_of(self, plane, row, column), &element,
           hd_type_size(self->type));
}

matrix matrix_new(rig *home, uint32_t type, size_t planes, size_t rows, size_t columns,
                  bool is_packed)
{
    size_t element = hd_type_size(type);
    size_t gap = is_packed ? 0 : 3 * element;
    size_t pitch = columns * element + gap;
    size_t plane_pitch = rows * pitch + gap;
    area *within = area_new(home, gap + planes * plane_pitch + element);
    matrix self = {{within, gap, columns * element, rows, pitch, planes, plane_pitch},
                   type,
                   rows,
                   columns,
                   planes};
    g_autoptr(GRand) random = g_rand_new_with_seed(home->jobs->len * 4 + home->areas->len);
    for (size_t i = 0; i < planes * rows * columns; i++)
        matrix_set(&self, i / columns / rows, i / columns % rows, i % columns,
                   g_rand_double_range(random, -1, 1));
    return self;
}

void matrix_require_expected(const matrix *self, const char *name)
{
    area *within = self->view.within;
    g_autofree unsigned char *actual = area_download(within);
    double tolerance = self->type == HD_F64 ? 1e-11 : 1e-3;
    for (size_t i = 0; i < self->planes * self->rows * self->columns; i++) {
        size_t plane = i / self->columns / self->rows;
        size_t row = i / self->columns % self->rows;
        size_t column = i % self->columns;
        size_t offset = offset_of(self, plane, row, column);
        double got = read_element(self->type, actual + offset);
        double due = matrix_get(self, plane, row, column);
        require(isnan(due) ? isnan(got) : fabs(got - due) <= tolerance * (1 + fabs(due)),
                "row %zu, column %zu of plane %zu of %s is %.15g, not %.15g", row, column, plane,
                name, got, due);
        memcpy(actual + offset, within->expected + offset, hd_type_size(self->type));
    }
    require(memcmp(actual, within->expected, within->size) == 0,
            "bytes around the elements of %s changed", name);
}
