/* Rings the host from an event's callback, on one of the driver's threads. */
#ifndef HEDDLE_OPENCL_BELL_H
#define HEDDLE_OPENCL_BELL_H

#include "api.h"

typedef struct bell bell;

bell *bell_new(const hd_device_host *services, uint32_t device);

/* Once this returns, the host is never rung again. NULL is ignored. */
void bell_drop(bell *self);

/* Rings when the event has ended. If the driver will not call back, it rings now and gives false.
 */
bool bell_hang_on(bell *self, const opencl_api *cl, cl_event event);

#endif
