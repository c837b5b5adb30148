#ifndef HEDDLE_TESTS_RUN_H
#define HEDDLE_TESTS_RUN_H

#include "record.h"

/* Opens a runtime and takes every step, judging none. */
record *program_run(const program *plan);
void record_free(record *self);

#endif
