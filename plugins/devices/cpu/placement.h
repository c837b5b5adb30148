/* How many workers there are, and where they run. */
#ifndef HEDDLE_CPU_PLACEMENT_H
#define HEDDLE_CPU_PLACEMENT_H

#include "quota.h"
#include "topology.h"

#include <heddle-plugin/device.h>

/* In the order of the option's choices. */
typedef enum pin_policy {
    PIN_AUTO,
    PIN_ALWAYS,
    PIN_NEVER
} pin_policy;

typedef struct placement {
    hd_engine_desc *engines;
    size_t workers;
    bool pinned;
    bool fills_host;
    char *explanation;
} placement;

/* With `workers` zero, it chooses their number. Returns false if memory ran out. */
bool placement_plan(placement *self, const topology *machine, const quota *limit, size_t workers,
                    pin_policy pin);
void placement_clear(placement *self);

#endif
