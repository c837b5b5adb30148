#include "stages.h"

#include "../common/job.h"

/* Uneven, so that two rows that change places change the image. */
static float blend(float before, float here, float after)
{
    return 0.3F * before + 0.5F * here + 0.2F * after;
}

static float sharpened(float scan_above, float scan, float above, float here, float below)
{
    return 0.25F * scan_above + 0.75F * scan + here - blend(above, here, below);
}

void scan_row(float *scanned, const float *image, size_t width)
{
    for (size_t x = 0; x < width; x++)
        scanned[x] = blend(image[neighbour(x, -1, width)], image[x], image[neighbour(x, 1, width)]);
}

static float *row(const hd_call *call, size_t operand)
{
    return call->operands[operand].data;
}

hd_status stage_blur(const hd_call *call)
{
    for (size_t x = 0; x < float_count(call->operands); x++)
        row(call, 0)[x] = blend(row(call, 1)[x], row(call, 2)[x], row(call, 3)[x]);
    return HD_OK;
}

hd_status stage_sharpen(const hd_call *call)
{
    for (size_t x = 0; x < float_count(call->operands); x++)
        row(call, 0)[x] = sharpened(row(call, 1)[x], row(call, 2)[x], row(call, 3)[x],
                                    row(call, 4)[x], row(call, 5)[x]);
    return HD_OK;
}

typedef struct column {
    const float *image;
    size_t width, height;
    size_t x;
} column;

static float scan_at(const column *at, size_t y)
{
    const float *pixels = at->image + y * at->width;
    return blend(pixels[neighbour(at->x, -1, at->width)], pixels[at->x],
                 pixels[neighbour(at->x, 1, at->width)]);
}

static float blur_at(const column *at, size_t y)
{
    return blend(scan_at(at, neighbour(y, -1, at->height)), scan_at(at, y),
                 scan_at(at, neighbour(y, 1, at->height)));
}

void filter_serially(float *filtered, const float *image, size_t width, size_t height)
{
    for (size_t y = 0; y < height; y++) {
        size_t above = neighbour(y, -1, height);
        size_t below = neighbour(y, 1, height);
        for (column at = {image, width, height, 0}; at.x < width; at.x++)
            filtered[y * width + at.x] =
                sharpened(scan_at(&at, above), scan_at(&at, y), blur_at(&at, above),
                          blur_at(&at, y), blur_at(&at, below));
    }
}
