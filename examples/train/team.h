/* How the ranks keep in step. Every rank makes these calls in the same order, and waits in them. */
#ifndef EXAMPLES_TRAIN_TEAM_H
#define EXAMPLES_TRAIN_TEAM_H

#include "../common/problem.h"

#include <heddle/ranks.h>

/* It alone prints results, and reads and writes checkpoints and models. */
#define LEADER 0

static inline bool is_leader(const hd_runtime *runtime)
{
    return hd_rank(runtime) == LEADER;
}

/* FINE only if every rank says so, so that none goes on to wait for one that has given up. */
outcome team_agree(hd_runtime *runtime, outcome own);

/* All get the leader's bytes. */
outcome team_follow(hd_runtime *runtime, void *bytes, size_t size);
outcome team_sum(hd_runtime *runtime, double *values, size_t count);

#endif
