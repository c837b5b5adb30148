/* Nanoseconds for profiles, from the cycle counter where that is steady: it is twice as quick to
 * read as the system's clock. */
#ifndef HEDDLE_RUNTIME_STOPWATCH_H
#define HEDDLE_RUNTIME_STOPWATCH_H

#include "support.h"

#define STOPWATCH_FRACTION_BITS 32

typedef struct stopwatch {
    uint64_t origin;
    uint64_t ns_per_cycle; /* in fixed point; zero to use the system's clock */
} stopwatch;

/* Takes a millisecond. */
void stopwatch_start(stopwatch *self);

static inline uint64_t stopwatch_read(const stopwatch *self)
{
#if defined(__x86_64__)
    if (likely(self->ns_per_cycle))
        return (uint64_t)((unsigned __int128)(__builtin_ia32_rdtsc() - self->origin) *
                              self->ns_per_cycle >>
                          STOPWATCH_FRACTION_BITS);
#endif
    return clock_ns() - self->origin;
}

#endif
