#ifndef HEDDLE_TESTS_GENERATE_H
#define HEDDLE_TESTS_GENERATE_H

#include "program.h"

/* The seed fixes the configuration as well as the steps. The program never waits while it holds an
 * acquire, and ends by reading every byte on its own. */
program *program_generate(uint32_t seed);

#endif
