/* Messages, and the exit status that goes with them. */
#ifndef EXAMPLES_PROBLEM_H
#define EXAMPLES_PROBLEM_H

#include <heddle/heddle.h>

typedef enum outcome {
    FINE = 0,
    JOB_FAILED = 1,
    BAD_INPUT = 2
} outcome;

/* A file or an option. With `line` zero, the whole of it. */
typedef struct place {
    const char *name;
    size_t line;
} place;

/* Each example defines it. */
extern const char program_name[];

void complain(place where, const char *format, ...) HD_PRINTF(2, 3);

/* So that one rank can speak for all: complaints wait until they are printed or discarded. */
void complaints_hold(void);
void complaints_release(bool print);

#define bad_input(where, ...) (complain(where, __VA_ARGS__), BAD_INPUT)
#define job_failed(...) (complain((place){0}, __VA_ARGS__), JOB_FAILED)

/* Prints hd_last_error(). A bad configuration counts as bad input. */
outcome runtime_failed(void);

static inline outcome outcome_of(hd_status status)
{
    return status == HD_OK ? FINE : runtime_failed();
}

/* Results that could not be written fail the job. */
outcome flush_results(void);
/* What main returns, after flush_results. */
int exit_status(outcome result);

#endif
