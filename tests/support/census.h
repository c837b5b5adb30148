/* What this process holds. A figure that the system does not give is zero. */
#ifndef HEDDLE_TESTS_CENSUS_H
#define HEDDLE_TESTS_CENSUS_H

#include <stddef.h>

typedef struct census {
    size_t heap; /* bytes in live blocks */
    size_t resident;
    size_t threads, descriptors;
} census;

/* A thread that has been joined is listed for a moment longer, so this gives the count of threads
 * time to fall to `expected_threads`. */
census census_take(size_t expected_threads);

#endif
