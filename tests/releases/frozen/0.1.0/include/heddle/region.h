/* Regions of buffers, and how tasks use them. These are plain values: nothing here can fail, and a
 * region is checked when it is submitted. The structs never change. */
#ifndef HEDDLE_REGION_H
#define HEDDLE_REGION_H

#include <heddle-plugin/types.h>

typedef struct hd_buffer hd_buffer;
typedef struct hd_reducer hd_reducer;

/* As a width, with every other number zero: the whole buffer. */
#define HD_WHOLE SIZE_MAX

/* `planes` planes of `rows` rows of `width` bytes, starting `offset` bytes into the buffer. Rows
 * may not overlap, nor planes. A pitch is ignored where its count is 1. An empty region is allowed,
 * and orders nothing. */
typedef struct hd_region {
    hd_buffer *buffer;
    size_t offset;
    size_t width;
    size_t rows;
    size_t pitch;
    size_t planes;
    size_t plane_pitch;
} hd_region;

typedef struct hd_use {
    hd_region region;
    hd_mode mode;
    hd_reducer *reducer; /* for HD_REDUCE, and otherwise ignored */
} hd_use;

static inline hd_region hd_whole(hd_buffer *buffer)
{
    hd_region region = {buffer, 0, HD_WHOLE, 0, 0, 0, 0};
    return region;
}

static inline hd_region hd_box3(hd_buffer *buffer, size_t offset, size_t width, size_t rows,
                                size_t pitch, size_t planes, size_t plane_pitch)
{
    hd_region region = {buffer, offset, width, rows, pitch, planes, plane_pitch};
    return region;
}

static inline hd_region hd_box(hd_buffer *buffer, size_t offset, size_t width, size_t rows,
                               size_t pitch)
{
    return hd_box3(buffer, offset, width, rows, pitch, 1, 0);
}

static inline hd_region hd_range(hd_buffer *buffer, size_t offset, size_t length)
{
    return hd_box(buffer, offset, length, 1, 0);
}

static inline hd_use hd_use_of(hd_region region, hd_mode mode, hd_reducer *reducer)
{
    hd_use use = {region, mode, reducer};
    return use;
}

/* Lets the macros below take a buffer as well as a region. */
static inline hd_region hd_region_of_(hd_region region)
{
    return region;
}
#ifdef __cplusplus
extern "C++" {
static inline hd_region hd_region_of_(hd_buffer *buffer)
{
    return hd_whole(buffer);
}
}
#define HD_REGION_(...) hd_region_of_(__VA_ARGS__)
#else
#define HD_REGION_(...) \
    _Generic((__VA_ARGS__), hd_buffer * : hd_whole, default : hd_region_of_)(__VA_ARGS__)
#endif

#define hd_read(...) hd_use_of(HD_REGION_(__VA_ARGS__), HD_READ, NULL)
#define hd_write(...) hd_use_of(HD_REGION_(__VA_ARGS__), HD_WRITE, NULL)
#define hd_readwrite(...) hd_use_of(HD_REGION_(__VA_ARGS__), HD_READWRITE, NULL)
#define hd_commute(...) hd_use_of(HD_REGION_(__VA_ARGS__), HD_COMMUTE, NULL)
#define hd_reduce(data, reducer) hd_use_of(HD_REGION_(data), HD_REDUCE, reducer)
#define hd_untracked(...) hd_use_of(HD_REGION_(__VA_ARGS__), HD_UNTRACKED, NULL)

#endif
