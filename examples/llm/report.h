/* The results that several modes share. */
#ifndef EXAMPLES_LLM_REPORT_H
#define EXAMPLES_LLM_REPORT_H

#include "../common/results.h"
#include "session.h"

/* Starts with what every mode that runs the model reports. */
void report_begin(const session *from);
/* The tokens, seconds and tokens per second of a phase. */
void report_rate(const session *from, const char *phase, size_t tokens, double seconds);

/* As a JSON array, or with spaces between them. */
void print_ids(const id_list *ids, bool json);

static inline double per_second(double amount, double seconds)
{
    return seconds > 0 ? amount / seconds : 0;
}

#endif
