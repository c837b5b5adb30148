#include "headroom.h"

#include "error.h"

#include <sys/mman.h>

#define LEAST_HEADROOM ((size_t)8 << 20)

/* Not by malloc: freeing so large a block would change when the program's own are mapped. */
hd_status headroom_check(size_t more)
{
    size_t size = LEAST_HEADROOM + more;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_set(HD_NO_MEMORY,
                         "out of memory: a configuration and its plugins need %zu MiB to spare",
                         size >> 20);
    munmap(pages, size);
    return HD_OK;
}
