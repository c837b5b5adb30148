/* Reads what a device plugin says of its devices, which may be older, newer or wrong. */
#ifndef HEDDLE_CLI_DEVICE_DESC_H
#define HEDDLE_CLI_DEVICE_DESC_H

#include "cli.h"

#include <heddle-plugin/device.h>

/* These take copies from copy_sized. */

/* Whether it has a family and engines that can be read. The rest need that. */
bool device_is_legible(const hd_device_desc *device);
hd_engine_desc device_engine(const hd_device_desc *device, size_t index);
/* The kinds of a cluster's engines, sorted. The caller frees the array. */
GPtrArray *device_cluster_kinds(const hd_device_desc *device, uint64_t cluster);
/* Each gives a rule of device.h that is broken, to follow the words "device 0", or NULL. A
 * runtime refuses a device with a fault, and uses one with a flaw. */
const char *device_description_flaw(const hd_device_desc *device);
const char *device_description_fault(const hd_device_desc *device, const hd_plugin *owner);
const char *device_slot_fault(const hd_device_desc *device, const hd_device_table *table);

/* `list` is one of formats or operators. */
bool device_lists(const char *const *list, const char *name);

#endif
