/* The distinct regions of a record, and their cutting into data that do not overlap. */
#ifndef HEDDLE_CLI_LAB_READ_REGIONS_H
#define HEDDLE_CLI_LAB_READ_REGIONS_H

#include "list.h"
#include "read.h"

typedef struct region {
    uint64_t buffer, offset, width, rows, pitch, planes, plane_pitch;
} region;

typedef struct region_set {
    LIST(region) all; /* each in its fewest dimensions */
    index_list use_counts;
    uint32_t *slots; /* a hash table of indices plus one */
    size_t slot_count;
} region_set;

/* Counts a use of a region that is not empty, and simplifies it. DAG_NONE if no buffer could have
 * it. */
uint32_t region_set_add(region_set *self, region *shape);
void region_set_clear(region_set *self);

/* One past its last byte. */
static inline uint64_t region_end(const region *shape)
{
    return shape->offset + (shape->planes - 1) * shape->plane_pitch +
           (shape->rows - 1) * shape->pitch + shape->width;
}

typedef struct region_parts {
    uint32_t first, count;
    bool is_rough; /* its data have other bytes too, so they imply no edges */
} region_parts;

typedef struct cutting {
    LIST(dag_datum) data;
    region_parts *regions; /* as the set's */
    index_list parts;      /* data */
    uint64_t use_count;    /* of data, by all tasks, at most */
    size_t rough_buffers;
} cutting;

/* Bytes that lie in the same regions become one datum. The work and the result are kept in
 * proportion to the record, which has `edge_count` edges: a buffer that would take more is cut
 * roughly. */
void cut_regions(const region_set *set, size_t edge_count, cutting *result);
void cutting_clear(cutting *self);

#endif
