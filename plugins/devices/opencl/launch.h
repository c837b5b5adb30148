/* The slots that deal with kernels. */
#ifndef HEDDLE_OPENCL_LAUNCH_H
#define HEDDLE_OPENCL_LAUNCH_H

#include "device.h"

hd_status launch_build(device *owner, const hd_code *code, void **built);
hd_status launch_accepts(device *owner, const hd_launch *launch);
hd_status launch_enqueue(device *owner, const hd_launch *launch);

#endif
