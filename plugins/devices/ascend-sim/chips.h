/* All that tells the simulated chips apart. */
#ifndef HEDDLE_ASCEND_SIM_CHIPS_H
#define HEDDLE_ASCEND_SIM_CHIPS_H

#include <stddef.h>
#include <stdint.h>

typedef struct chip {
    const char *title;
    uint32_t devices;  /* in one package, each with its own memory */
    uint32_t clusters; /* of each device, in the largest model */
    size_t tail_padding;
} chip;

enum {
    MOST_CLUSTERS = 36,
    CHIP_ALIGNMENT = 64
};

/* In the order of the rows. */
#define CHIP_CHOICES "a2|a3|a5"

static const chip chips[] = {
    {.title = "A2", .devices = 1, .clusters = 24, .tail_padding = 32},
    {.title = "A3", .devices = 2, .clusters = 24, .tail_padding = 32},
    {.title = "A5", .devices = 1, .clusters = MOST_CLUSTERS, .tail_padding = 0},
};

#endif
