/* One of the implementations that the operators' tests run on. */
#ifndef HEDDLE_TESTS_TARGET_H
#define HEDDLE_TESTS_TARGET_H

#include "support/harness.h"

#include "portable/linalg/linalg.h"

#include <heddle/ops.h>

typedef struct target {
    const char *device; /* the only one that is configured */
    /* If not zero, the portable kernels are run directly: as host functions on `cpu`, and elsewhere
     * in this many groups. Otherwise libheddle-ops does as it likes. */
    uint32_t groups;

    hd_runtime *runtime;
    hd_ops *ops;
    hd_kernel *kernels[LINALG_COUNT][TYPE_SLOTS];
    GRand *random;
} target;

/* The test's state is the target. */
int target_set_up(void **state);
int target_tear_down(void **state);
/* Skips the test if the device is absent. */
target *target_of(void **state);

/* `which` is LINALG_GEMM or one of its kin. */
void target_submit(target *self, size_t which, hd_type type, hd_task_desc *desc);

#endif
