/* How ranks keep in step. Every rank makes these calls in the same order, and waits in them. With
 * one rank they submit nothing. */
#ifndef EXAMPLES_TOGETHER_H
#define EXAMPLES_TOGETHER_H

#include "problem.h"

#include <heddle/ranks.h>

/* It alone prints results. */
#define LEADER 0

static inline bool is_leader(const hd_runtime *runtime)
{
    return hd_rank(runtime) == LEADER;
}

/* All get the leader's bytes. */
hd_status ranks_follow(hd_runtime *runtime, void *bytes, size_t size);
/* In place. */
hd_status ranks_reduce(hd_runtime *runtime, uint32_t function, double *values, size_t count);

/* The outcome of the first rank that is not fine, so that none goes on to wait for one that has
 * given up. If complaints are held, that rank alone prints its own. */
outcome ranks_agree(hd_runtime *runtime, outcome own);

#endif
