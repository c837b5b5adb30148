/* What the host found out about portable source, for a device that builds it. */
#ifndef HEDDLE_PLUGIN_PORTABLE_H
#define HEDDLE_PLUGIN_PORTABLE_H

#include <heddle-plugin/code.h>

typedef struct hd_portable {
    size_t size;
    uint64_t needs;   /* HD_CAN_... */
    uint32_t threads; /* in a group */
    uint32_t operand_count;
    size_t args_size;
} hd_portable;

#endif
