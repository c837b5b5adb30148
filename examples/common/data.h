/* What the frame alone does with a job's memory. */
#ifndef EXAMPLES_DATA_H
#define EXAMPLES_DATA_H

#include "job.h"

/* Fills the results with NaN, so that one round cannot pass on the work of another. */
outcome data_erase_results(const job *self);
outcome data_check_results(const job *self);
/* Call once the runtime has closed. */
void data_free(job *self);

#endif
