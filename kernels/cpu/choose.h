/* Which tuned kernel this processor runs. */
#ifndef HEDDLE_KERNELS_CPU_CHOOSE_H
#define HEDDLE_KERNELS_CPU_CHOOSE_H

#include "sets.h"

/* As hd_ops_create_for says. */
hd_status instruction_set_find(const char *name, const instruction_set **found);
const char *instruction_set_name(const instruction_set *set);

/* The fastest variant, which may take a moment to find out. Where the set has none, this is the
 * portable kernel as a host function. */
cpu_kernel cpu_kernel_choose(const instruction_set *set, const char *name, uint32_t type);

#endif
