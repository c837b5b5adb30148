/* The three implementations of each operator. None calls libheddle, so a test can link them alone,
 * and they fail through hd_call.fail. */
#ifndef HEDDLE_KERNELS_IMPLEMENTATIONS_H
#define HEDDLE_KERNELS_IMPLEMENTATIONS_H

#include <heddle-plugin/code.h>
#include <heddle-plugin/product-operators.h>

/* The length of an array that is indexed by hd_type. */
#define TYPE_SLOTS (HD_Q6_K + 1)

/* The type that picks an implementation. A cast to or from f64 counts as f64, which some devices
 * lack; so the cast for f64 takes both ways. */
static inline uint32_t implementation_type(const char *name, const void *args)
{
    const hd_cast_args *cast = args;
    if (strcmp(name, HD_OP_CAST) == 0 && cast->result_type == HD_F64)
        return HD_F64;
    return ((const hd_plain_args *)args)->type;
}

/* Plain loops for all of an operator's types, which block 0 runs alone. NULL for an unknown name.
 */
hd_cpu_function reference_find(const char *name);

/* One kernel of a file of portable source. It uses no scratch. */
typedef struct portable_kernel {
    const char *text;
    const char *entry;
    hd_cpu_function on_host;
    hd_groups_function groups;
} portable_kernel;

/* NULL if the operator does not take the type. */
const portable_kernel *portable_find(const char *name, uint32_t type);

/* A tuned kernel. Unless it is BLAS, its result does not depend on the number of blocks. The last
 * two functions get a call with arguments and extents but no data, and may not depend on
 * `position`, which a replay changes. */
typedef struct cpu_kernel {
    const char *name;    /* the operator's; NULL ends a table */
    uint32_t type;       /* 0 for all that the operator takes */
    const char *variant; /* where a table has several for a name and type, the fastest is used */
    hd_cpu_function run;
    /* For each of the call's blocks. NULL for none. */
    size_t (*scratch_size)(const hd_call *call);
    /* How many suit that many workers. NULL to go by the operands' sizes. */
    uint32_t (*blocks)(const hd_call *call, uint32_t workers);
} cpu_kernel;

#endif
