/* One thread's dealings with one shop. In a round it submits random steps on two grids of its own,
 * and then goes through them in a serial model. The model knows which steps must fail and which
 * must succeed; for those that were cancelled or met a storm, it takes the runtime's word. Every
 * cell must then be spoiled, or have its value, as the model says. */
#ifndef HEDDLE_TESTS_SOAK_CLIENT_H
#define HEDDLE_TESTS_SOAK_CLIENT_H

#include "shop.h"

#include <glib.h>

#define SIDE 16

typedef struct cell {
    uint64_t value;
    bool is_spoiled;
} cell;

typedef struct client {
    shop *at;
    hd_buffer *grids[2];
    hd_buffer *turn; /* written by the tasks that wait, so that there is one at a time */
    hd_signaller pending;
    cell model[2][SIDE][SIDE];
    uint64_t steps, failed, cancelled, cells_compared;
} client;

void client_open(client *self, shop *at);
void client_run_round(client *self, GRand *dice);

#endif
