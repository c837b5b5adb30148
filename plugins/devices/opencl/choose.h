/* Picks the devices that the options `platform`, `type` and `device` ask for. */
#ifndef HEDDLE_OPENCL_CHOOSE_H
#define HEDDLE_OPENCL_CHOOSE_H

#include "api.h"

#include <glib.h>

#define CHOOSE_TYPES "any|gpu|cpu|accelerator"

/* Appends at least one cl_device_id, or fails with a list of those that there are. */
hd_status choose_devices(const opencl_api *cl, const hd_host *host, GPtrArray *chosen);

/* "gpu", "cpu", "accelerator" or "custom" */
const char *choose_type_of(const opencl_api *cl, cl_device_id device);

#endif
