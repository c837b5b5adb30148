/* The kernel that cases run. It mixes the words of operand 1 into those of operand 0, so that the
 * result shows a step that was skipped, repeated or taken out of order. Blocks share out the rows,
 * and each needs scratch for one. */
#ifndef HEDDLE_CLI_CHECK_STEP_H
#define HEDDLE_CLI_CHECK_STEP_H

#include <heddle-plugin/code.h>

#define STEP_NAME "check.step"
#define STEP_FAILURE "failing on purpose"

typedef struct step_args {
    uint32_t add;
    uint32_t rounds;        /* at least 1; many make it slow */
    uint32_t failing_block; /* counted from 1, or 0 for none */
} step_args;

extern const hd_code step_code;
hd_status step_on_cpu(const hd_call *call);
/* What all the blocks together do. */
void step_expect(const hd_operand *operands, const step_args *args);

void fill_with_noise(void *bytes, size_t size, uint32_t seed);

#endif
