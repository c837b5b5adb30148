/* Results on standard output: one JSON object, or a line for each. */
#ifndef EXAMPLES_RESULTS_H
#define EXAMPLES_RESULTS_H

#include <heddle/heddle.h>

/* Starts with this result. Names and words need no escapes. */
void results_begin(bool json, const char *name, const char *word);
/* The caller prints the value. */
void results_name(bool json, const char *name);
void results_word(bool json, const char *name, const char *word);
void results_count(bool json, const char *name, size_t value);
void results_real(bool json, const char *name, double value);
void results_devices(bool json, const hd_runtime *runtime);
void results_end(bool json);

#endif
