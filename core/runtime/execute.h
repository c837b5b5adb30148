/* Runs kernels. */
#ifndef HEDDLE_RUNTIME_EXECUTE_H
#define HEDDLE_RUNTIME_EXECUTE_H

#include "desk.h"

/* Runs a task that the scheduler handed out, and finishes it unless something else holds it. */
void task_run(seat *self, task *due);

/* Lends a private copy, initialised, for a reduce use. False, having failed the task, if it cannot.
 */
bool reduction_lend(seat *self, task *due, size_t index, uint32_t block, hd_operand *operand);
/* `used` is false if no kernel has had it after all. */
void reduction_return(const task *due, size_t index, void *data, bool used);

/* Runs one block that another worker of the device offers. False if there is none that this thread
 * may run. */
bool offers_help(seat *self);
bool offers_are_open(const worker *helper);

#endif
