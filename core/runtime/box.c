#include "box.h"

#include <glib.h>

char *box_describe(const box *shape)
{
    if (shape->planes != 1)
        return g_strdup_printf(
            "%zu planes (pitch %zu) of %zu rows (pitch %zu) of %zu bytes at offset %zu",
            shape->planes, shape->plane_pitch, shape->rows, shape->pitch, shape->width,
            shape->offset);
    if (shape->rows != 1)
        return g_strdup_printf("%zu rows (pitch %zu) of %zu bytes at offset %zu", shape->rows,
                               shape->pitch, shape->width, shape->offset);
    if (shape->width == 0 || shape->width > SIZE_MAX - shape->offset)
        return g_strdup_printf("%zu bytes at offset %zu", shape->width, shape->offset);
    return g_strdup_printf("bytes %zu to %zu", shape->offset, shape->offset + shape->width - 1);
}
