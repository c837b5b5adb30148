/* Runs kernels. */
#ifndef HEDDLE_RUNTIME_EXECUTE_H
#define HEDDLE_RUNTIME_EXECUTE_H

#include "frame.h"

#define STANDING_OPERANDS 8

/* A seat, with a call that is filled in once, so that a plain task sets only what differs. */
typedef struct desk {
    seat seat;
    frame frame;
    hd_launch launch;
    hd_status (*launch_function)(void *state, const hd_launch *launch);
    void *device_state;
    hd_operand operands[STANDING_OPERANDS];
} desk;

/* Makes it the calling thread's current seat, and puts the one before back. */
void desk_open(desk *self, worker *held, bool is_guest, unsigned depth);
static inline void desk_close(const desk *self)
{
    current_seat = self->seat.outer;
}

/* Runs a task that the scheduler handed out, and finishes it unless something else holds it. The
 * seat is a desk's. */
void task_run(seat *self, task *due);

/* Runs one block that another worker of the device offers. False if there is none that this thread
 * may run. */
bool offers_help(seat *self);
bool offers_are_open(const worker *helper);

static inline hd_operand operand_over(unsigned char *data, const box *shape)
{
    return (hd_operand){data + shape->offset, shape->width,  shape->rows,
                        shape->pitch,         shape->planes, shape->plane_pitch};
}

#endif
