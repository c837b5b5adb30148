/* The arithmetic of an allreduce. */
#ifndef HEDDLE_RUNTIME_RANKS_COMBINE_H
#define HEDDLE_RUNTIME_RANKS_COMBINE_H

#include <stddef.h>
#include <stdint.h>

/* NULL for one that cannot be reduced, or is no reduction. */
const char *combine_type_name(uint32_t type);
const char *combine_function_name(uint32_t function);

/* Folds two or more inputs, first to last, into `out`, which may be one of them. Nothing need be
 * aligned. */
void combine(uint32_t type, uint32_t function, const unsigned char *const *inputs, uint32_t count,
             unsigned char *out, size_t bytes);

#endif
