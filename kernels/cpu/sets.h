/* The instruction sets and their kernels. This needs only libc, and BLAS if there is one. */
#ifndef HEDDLE_KERNELS_CPU_SETS_H
#define HEDDLE_KERNELS_CPU_SETS_H

#include "kernels.h"

#define MOST_TABLES 8
#define MOST_VARIANTS 8

typedef struct instruction_set {
    const char *name;
    unsigned needs;      /* processor.h's features */
    bool is_built;       /* if not, it has no tables */
    const char *extends; /* the set that has the kernels which these tables lack, or NULL */
    const cpu_kernel *tables[MOST_TABLES + 1];
} instruction_set;

/* The best come first, and a NULL name ends them. */
extern const instruction_set instruction_sets[];

/* NULL for an unknown name, or none. */
const instruction_set *instruction_set_named(const char *name);
/* Whether it is built, and this processor has it. */
bool instruction_set_runs(const instruction_set *set);
const instruction_set *instruction_set_best(void);

/* Returns how many kernels there are, perhaps none. The first is the one to use untimed. */
size_t instruction_set_variants(const instruction_set *set, const char *name, uint32_t type,
                                const cpu_kernel *found[MOST_VARIANTS]);

#endif
