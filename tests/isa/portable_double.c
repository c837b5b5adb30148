/* A test double, which saves compiling the portable kernels for each emulator. */
#include "implementations.h"

const portable_kernel *portable_find(const char *name, uint32_t type)
{
    (void)name;
    (void)type;
    return NULL;
}
