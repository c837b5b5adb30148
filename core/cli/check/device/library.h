/* The operators as a program gets them on a device: through libheddle-ops and a runtime. */
#ifndef HEDDLE_CLI_CHECK_DEVICE_LIBRARY_H
#define HEDDLE_CLI_CHECK_DEVICE_LIBRARY_H

#include "../case.h"
#include "../trials/trial.h"

/* Runs the first `count` cases of each type on each of the subject's devices. False if they can run
 * none. */
bool try_through_library(const subject *tested, uint32_t device_count, const trial_operator *op,
                         size_t count);

#endif
