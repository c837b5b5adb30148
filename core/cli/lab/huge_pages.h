/* The arrays of a large graph are read in no order, so small pages cost a sixth of the time. */
#ifndef HEDDLE_CLI_LAB_HUGE_PAGES_H
#define HEDDLE_CLI_LAB_HUGE_PAGES_H

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* Returns `array`. It covers both end pages, since realloc cannot move a mapping that is split. */
static inline void *with_huge_pages(void *array, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * HUGE_PAGE) {
        size_t before = (uintptr_t)array % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)array - before, before + bytes, MADV_HUGEPAGE);
    }
#else
    (void)bytes;
#endif
    return array;
}

#endif
