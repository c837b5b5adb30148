#ifndef HEDDLE_CLI_LAB_REPORT_BLAME_H
#define HEDDLE_CLI_LAB_REPORT_BLAME_H

#include "analysis.h"

/* Turns STATE_NO_TASK into STATE_SCHEDULER wherever a worker could have run a task that was ready
 * and not yet taken. At any moment a task answers for one worker at most. */
void blame_scheduler(analysis *self);

#endif
