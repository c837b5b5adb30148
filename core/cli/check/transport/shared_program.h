#ifndef HEDDLE_CLI_CHECK_TRANSPORT_SHARED_PROGRAM_H
#define HEDDLE_CLI_CHECK_TRANSPORT_SHARED_PROGRAM_H

#include "../case.h"

/* A case: a real runtime on every rank, with owned tiles, a collective and a failure. */
const char *run_shared_program(const subject *tested);

#endif
