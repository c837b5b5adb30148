/* The bytes that two regions of one buffer share. */
#ifndef HEDDLE_GRAPH_OVERLAP_H
#define HEDDLE_GRAPH_OVERLAP_H

#include <stdbool.h>
#include <stdint.h>

/* As in hd_region. A pitch is ignored where its count is 1. */
typedef struct box {
    uint64_t offset, width, rows, pitch, planes, plane_pitch;
} box;

typedef struct overlap {
    uint64_t bytes; /* zero if they share none, and then the rest means nothing */
    uint64_t first, last;
    bool is_box;
    box shape;
} overlap;

overlap overlap_of(const box *one, const box *other);

/* Such as " bytes 0 to 99". For a box, each dimension starts with `separator` in place of that
 * space. Free it with g_free. */
char *overlap_describe(const overlap *self, const char *separator);

#endif
