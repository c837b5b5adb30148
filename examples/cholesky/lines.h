/* A text file as lines of words, whatever its line endings, and those words as numbers. */
#ifndef CHOLESKY_LINES_H
#define CHOLESKY_LINES_H

#include "../common/options.h"

#include <stdio.h>

#define MAX_LINE_LENGTH 1024 /* the format's own limit */
#define MAX_COMMENT_LENGTH (1 << 20)
#define MAX_WORDS 5

typedef struct lines {
    FILE *file;
    place at;
    size_t word_count; /* zero at the end of the file; may exceed MAX_WORDS */
    char *words[MAX_WORDS];
    bool unfinished; /* the file ended inside this line */
    char text[MAX_LINE_LENGTH + 1];
} lines;

/* Reads the first line that is not blank. */
outcome lines_first(lines *self);
/* Reads the next line that is neither blank nor a comment. */
outcome lines_next(lines *self);

/* A finite decimal number, whose exponent may be Fortran's D. */
outcome parse_real(const char *word, place where, double *value);

#endif
