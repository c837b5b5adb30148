/* Which simulated cores a launch needs, and which it gets. */
#ifndef HEDDLE_ASCEND_SIM_CORES_H
#define HEDDLE_ASCEND_SIM_CORES_H

#include "chips.h"

#include <heddle-plugin/device.h>

/* Core n lies in slot n % SLOTS of cluster n / SLOTS. A set of slots has a bit for each. */
enum {
    SLOTS = 3,
    CUBE_SLOTS = 1,
    VECTOR_SLOTS = 2 | 4,
    ALL_SLOTS = CUBE_SLOTS | VECTOR_SLOTS,
    MOST_CORES = MOST_CLUSTERS * SLOTS
};

static inline const char *core_kind(uint32_t core)
{
    return core % SLOTS == 0 ? "cube" : "vector";
}

/* A gang is what must start at once: one block, or all those of a start-together launch. */
typedef struct shape {
    uint32_t gang_blocks;
    uint32_t parts;
    uint8_t slots[SLOTS]; /* those that suit each part */
    uint8_t any_part;     /* those that suit any of them */
} shape;

typedef struct cores {
    uint32_t clusters;
    uint8_t busy[MOST_CLUSTERS];
    /* Where the next search starts, so that work goes round the chip. */
    uint32_t next_core[ALL_SLOTS + 1]; /* by set of slots */
    uint32_t next_cluster;
} cores;

/* Fails, through `host`, if the launch would not fit an idle device. */
hd_status shape_of(const hd_launch *launch, uint32_t clusters, const hd_host *host, shape *needs);

/* Takes cores for a whole gang, or none. Part p of its block b gets taken[b * parts + p]. */
bool cores_take(cores *self, const shape *needs, uint32_t taken[MOST_CORES]);
void cores_give_back(cores *self, uint32_t core);

#endif
