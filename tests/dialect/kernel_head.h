/* What comes before the body of a kernel in refusals.txt. */
#ifndef HEDDLE_TESTS_DIALECT_KERNEL_HEAD_H
#define HEDDLE_TESTS_DIALECT_KERNEL_HEAD_H

#define KERNEL_HEAD                                                                         \
    "typedef struct { uint n; } k_args; HD_FUNCTION float twice(float x) { return 2 * x; }" \
    "HD_FUNCTION void clear(HD_GLOBAL float *p) { *p = 0; }"                                \
    "HD_FUNCTION void set(HD_OWN int *p) { *p = 1; }"                                       \
    "HD_FUNCTION void meet(HD_GROUP_PARAMETER) { HD_THREADS(t) {} }"                        \
    "HD_KERNEL(k, 8) { HD_EXACT_ARGS(k_args, args); HD_IN(float, in, 0);"                   \
    "HD_OUT(float, out, 1); HD_SHARED(float, tile)[8]; HD_PRIVATE(int, mine); int group = 0;\n"

#endif
