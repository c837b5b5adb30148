/* A program for a real runtime, whose result is known. */
#ifndef HEDDLE_CLI_CHECK_PROGRAM_H
#define HEDDLE_CLI_CHECK_PROGRAM_H

#include "case.h"

/* Its tasks overlap, and go to every worker in turn. `with_code` gives them portable source too. */
void run_program(const subject *tested, bool with_code);

/* The one case, for a table of its own. */
extern const check_case program_cases[];

#define PROGRAM_RULE "A program gives its serial result on a real runtime that uses the plugin"

#endif
