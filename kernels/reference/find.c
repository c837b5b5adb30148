#include "../implementations.h"

hd_cpu_function reference_find(const char *name)
{
    (void)name;
    return NULL;
}
