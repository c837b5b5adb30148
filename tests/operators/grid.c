#include "grid.h"

#include <float.h>
#include <math.h>

static size_t gap(GRand *random)
{
    return (size_t)g_rand_int_range(random, 0, 4);
}

grid grid_create(GRand *random, hd_type type, size_t planes, size_t rows, size_t columns)
{
    grid self = {.type = type, .planes = planes, .rows = rows, .columns = columns};
    self.offset = gap(random);
    self.pitch = columns + gap(random);
    self.plane_pitch = rows * self.pitch + gap(random);
    self.length = self.offset + planes * self.plane_pitch + 1;
    self.values = g_new(double, self.length);
    for (size_t i = 0; i < self.length; i++)
        self.values[i] = NAN;
    for (size_t plane = 0; plane < planes; plane++)
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                *grid_at(&self, plane, row, column) = (float)g_rand_double_range(random, -1, 1);
    return self;
}

hd_region grid_share(grid *self, hd_runtime *runtime)
{
    size_t size = hd_type_size(self->type);
    self->memory = g_malloc(self->length * size);
    for (size_t i = 0; i < self->length; i++)
        if (self->type == HD_F64)
            ((double *)self->memory)[i] = self->values[i];
        else
            self->values[i] = ((float *)self->memory)[i] = (float)self->values[i];
    self->buffer = make_wrapped(runtime, self->memory, self->length * size);
    return hd_box3(self->buffer, self->offset * size, self->columns * size, self->rows,
                   self->pitch * size, self->planes, self->plane_pitch * size);
}

static void grid_free(grid *self)
{
    g_free(self->values);
    g_free(self->memory);
    *self = (grid){0};
}

void grid_verify(grid *self, double roundings, const char *what)
{
    assert_ok(hd_buffer_unwrap(self->buffer));
    double tolerance = roundings * (self->type == HD_F64 ? DBL_EPSILON : FLT_EPSILON);
    for (size_t i = 0; i < self->length; i++) {
        double got =
            self->type == HD_F64 ? ((double *)self->memory)[i] : ((float *)self->memory)[i];
        double wanted = self->values[i];
        if (isnan(wanted) ? !isnan(got) : !(fabs(got - wanted) <= tolerance * (1 + fabs(wanted))))
            fail_msg("%s: element %zu (offset %zu, pitch %zu) is %.17g, not %.17g", what, i,
                     self->offset, self->pitch, got, wanted);
    }
    grid_free(self);
}

void grid_discard(grid *self)
{
    assert_ok(hd_buffer_unwrap(self->buffer));
    grid_free(self);
}
