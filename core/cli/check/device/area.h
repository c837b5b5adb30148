/* Memory that a device works on, beside a record of what it should hold. */
#ifndef HEDDLE_CLI_CHECK_AREA_H
#define HEDDLE_CLI_CHECK_AREA_H

#include "rig.h"

typedef struct area {
    rig *home;
    size_t size;
    hd_place place;
    unsigned char *data;        /* its address, or NULL if it has none */
    unsigned char *expected;    /* the caller keeps this up to date */
    unsigned char *host_memory; /* for a device that works in place */
    bool needs_release;
} area;

/* Part of an area. */
typedef struct view {
    area *within;
    size_t offset, width, rows, pitch, planes, plane_pitch;
} view;

/* The rig frees areas as it closes. */

/* From `allocate`, and uninitialised. */
area *area_allocate(rig *home, size_t size);
/* Memory for operands. `expected` holds noise, but nothing is uploaded yet. */
area *area_new(rig *home, size_t size);
/* The same, uploaded. */
area *area_of_noise(rig *home, size_t size);
void area_free(void *self);

/* The size that the host asks `allocate` for. */
size_t padded_size(const rig *home, size_t size);

/* A copy of the whole, between it and `host`. */
hd_copy area_copy(const area *self, uint32_t queue_index, void *host);
/* Each waits for its copy. The caller frees what is downloaded. */
void area_upload(area *self);
unsigned char *area_download(area *self);

/* `after` says what was done, such as "a launch". */
void require_same(const void *actual, const void *expected, size_t size, const char *after);
void area_require_expected(area *self, const char *after);

view view_of_all(area *within);
/* The view as an operand that starts from `base`, which may be NULL. */
hd_operand view_operand(view part, unsigned char *base);

#endif
