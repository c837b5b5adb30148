#include "census.h"

#include <glib.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#define MOST_LOOKS 3000

static size_t count_entries(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    size_t count = 0;
    while (folder && g_dir_read_name(folder))
        count++;
    return count;
}

static size_t resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        return 0;
    return g_ascii_strtoull(strchr(sizes, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

#ifdef __GLIBC__
/* NOLINTNEXTLINE(bugprone-reserved-identifier): a sanitizer has it, with its own allocator */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    malloc_trim(0); /* so that what is resident is what is in use */
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#else
static size_t heap_bytes(void)
{
    return 0;
}
#endif

census census_take(size_t expected_threads)
{
    census self = {.heap = heap_bytes()};
    self.resident = resident_bytes();
    self.descriptors = count_entries("/proc/self/fd");
    for (int looks = 0;
         (self.threads = count_entries("/proc/self/task")) > expected_threads && looks < MOST_LOOKS;
         looks++)
        g_usleep(1000);
    return self;
}
