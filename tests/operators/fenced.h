/* Runs a kernel on a trial, in memory where a step past an operand or the scratch is a crash. */
#ifndef HEDDLE_TESTS_OPERATORS_FENCED_H
#define HEDDLE_TESTS_OPERATORS_FENCED_H

#include "implementations.h"
#include "trials/trial.h"

/* Runs the blocks one after another, last first, and leaves the result in the trial's `memory`.
 * With no `blocks` it takes those that the kernel asks for three workers. */
trial_outcome run_fenced(trial *one, const cpu_kernel *kernel, uint32_t blocks);

#endif
