/* Messages, and the exit status that goes with them. */
#ifndef CHOLESKY_PROBLEM_H
#define CHOLESKY_PROBLEM_H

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

void complain(place where, const char *format, ...) HD_PRINTF(2, 3);

#define bad_input(where, ...) (complain(where, __VA_ARGS__), BAD_INPUT)
#define job_failed(...) (complain((place){0}, __VA_ARGS__), JOB_FAILED)

#endif
