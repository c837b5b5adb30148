/* An operator's trial as a task of a real runtime. */
#ifndef HEDDLE_CLI_CHECK_TRIAL_TASK_H
#define HEDDLE_CLI_CHECK_TRIAL_TASK_H

#include "trials/trial.h"

#include <heddle/heddle.h>

/* Gets a descriptor with the uses and the arguments, and submits it. */
typedef hd_status trial_submitter(const trial *one, hd_task_desc *desc, void *context);

/* Wraps the trial's memory, has the task submitted, waits, and unwraps. The status is the
 * submission's, or else the task's; hd_last_error has its words. */
hd_status run_as_task(const trial *one, hd_runtime *runtime, trial_submitter *submitter,
                      void *context);

#endif
