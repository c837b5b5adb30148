#ifndef HEDDLE_TESTS_FUZZ_EXERCISE_H
#define HEDDLE_TESTS_FUZZ_EXERCISE_H

#include <stddef.h>

/* Uses all that the GGUF reader and the tokenizer make of these bytes. Returns the promise that
 * they broke, or NULL. */
const char *exercise(const void *bytes, size_t size);

#endif
