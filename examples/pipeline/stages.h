/* The three stages, a row at a time. Beyond the image's edge, the nearest pixel stands in.
 *
 *     scan(y)     blurs row y of the image sideways
 *     blur(y)     blurs scan(y - 1), scan(y) and scan(y + 1) downwards
 *     sharpen(y)  adds to scan(y - 1) and scan(y) the curvature of blur(y - 1) to blur(y + 1) */
#ifndef PIPELINE_STAGES_H
#define PIPELINE_STAGES_H

#include <heddle/heddle.h>

void scan_row(float *scanned, const float *image, size_t width);

/* Operand 0 is the row to write; the rest are the rows to read, in the order above. */
hd_status stage_blur(const hd_call *call);
hd_status stage_sharpen(const hd_call *call);

/* The same from the definition, a pixel at a time and with no rings. */
void filter_serially(float *filtered, const float *image, size_t width, size_t height);

/* `index + offset`, held within 0 to count - 1. The offset is -1, 0 or 1. */
static inline size_t neighbour(size_t index, int offset, size_t count)
{
    if (offset < 0)
        return index > 0 ? index - 1 : 0;
    return offset > 0 && index + 1 < count ? index + 1 : index;
}

#endif
