/* Which devices can run a task. */
#ifndef HEDDLE_RUNTIME_ELIGIBLE_H
#define HEDDLE_RUNTIME_ELIGIBLE_H

#include <heddle/heddle.h>

/* Narrows the devices that a task was restricted to, or refuses it. */
hd_status task_choose_devices(const hd_task_desc *desc, uint16_t traits, uint64_t *devices);

#endif
