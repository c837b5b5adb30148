/* Doubles for what would let an input, or this machine, reach beyond the target. */
#include "common/memory_limit.h"
#include "config/places.h"

#include <glib.h>

const char *trusted_getenv(const char *name)
{
    (void)name;
    return NULL;
}

char *find_standing_config(void)
{
    return NULL;
}

/* It does not ask the file system. */
char *absolute_path(const char *path, const char *base)
{
    return g_canonicalize_filename(path, base ? base : "/");
}

/* Room for a matrix of order 362. */
memory_limit memory_limit_read(const char *root)
{
    (void)root;
    return (memory_limit){33 << 20, "is the double's limit"};
}
