/* Which tuned kernel this processor runs. */
#ifndef HEDDLE_KERNELS_CPU_CHOOSE_H
#define HEDDLE_KERNELS_CPU_CHOOSE_H

#include "sets.h"

#include <heddle/heddle.h>

typedef struct cpu_choice {
    const instruction_set *set;
    const char *variant; /* NULL for the fastest; a kernel that lacks it uses its first */
} cpu_choice;

/* As hd_ops_create_for says. */
hd_status cpu_choice_make(const hd_runtime *runtime, const char *isa, cpu_choice *choice);

/* The portable kernel as a host function, unless the set is the reference. It needs no scratch. */
cpu_kernel cpu_kernel_untuned(const cpu_choice *choice, const char *name, uint32_t type);

/* This may take a moment to time the variants. Where the set has none, it gives the untuned one. */
cpu_kernel cpu_kernel_choose(const cpu_choice *choice, const char *name, uint32_t type);

#endif
