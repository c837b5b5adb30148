/* What the faulty device, a test double, makes of a launch. */
#ifndef HEDDLE_TESTS_KIT_FAULTY_KERNELS_H
#define HEDDLE_TESTS_KIT_FAULTY_KERNELS_H

#include "faulty.h"

#include <heddle-plugin/device.h>

/* It has no compiler. The only portable source that it takes is that of `heddle check`, which it
 * knows by heart. */
bool is_step(const hd_code *code);
bool knows_kernel(const hd_host *host, const hd_launch *launch);
hd_status run_kernel(const hd_host *host, const hd_launch *launch);

/* NULL ends them. */
extern const char *const faulty_operators[];
bool knows_operator(const hd_host *host, const hd_launch *launch);
hd_status run_operator(const hd_host *host, const hd_launch *launch);

#endif
