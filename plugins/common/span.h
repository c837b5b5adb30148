/* A stretch of time that grows to cover what it is shown. */
#ifndef HEDDLE_COMMON_SPAN_H
#define HEDDLE_COMMON_SPAN_H

#include <stdint.h>

/* Empty while `begin` is past `end`. */
typedef struct span {
    uint64_t begin, end;
} span;

#define EMPTY_SPAN ((span){UINT64_MAX, 0})

static inline void span_cover(span *self, uint64_t begin, uint64_t end)
{
    self->begin = begin < self->begin ? begin : self->begin;
    self->end = end > self->end ? end : self->end;
}

static inline uint64_t span_length(span self)
{
    return self.end > self.begin ? self.end - self.begin : 0;
}

#endif
