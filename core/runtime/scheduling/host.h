/* Opens the scheduler, and answers what it asks. */
#ifndef HEDDLE_RUNTIME_SCHEDULING_HOST_H
#define HEDDLE_RUNTIME_SCHEDULING_HOST_H

#include <heddle/heddle.h>

/* After the devices have opened. */
hd_status scheduler_open(hd_runtime *runtime);
/* After the workers have stopped, whether it opened or not. */
void scheduler_close(hd_runtime *runtime);

#endif
