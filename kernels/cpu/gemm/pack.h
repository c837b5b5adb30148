/* Copies factors into the order and the types that the arithmetic takes. That works on words: a
 * word fills one lane of a vector, and holds one, two or four neighbouring elements of a line. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_PACK_H
#define HEDDLE_KERNELS_CPU_GEMM_PACK_H

#include "problem.h"

/* The most that the functions below take at once, along a row in memory. */
#define RUN_BYTES 4096

typedef struct word_format {
    size_t size;  /* 4 or 8 */
    size_t group; /* elements in a word */
    /* NULL if the elements are used as they are. */
    void (*widen)(void *to, const void *from, size_t count);
} word_format;

/* Below, `k` elements are left in each line, and zeros fill the last word. These two return the
 * words, which are in `buffer` unless they could be left in place, and so may be unaligned. */

/* All the words of the first line, which is a row. */
const void *words_along(const word_format *format, gemm_factor from, size_t k, void *buffer);
/* The first word of each line, where lines are columns. */
const void *words_across(const word_format *format, gemm_factor from, size_t lines, size_t k,
                         void *buffer);

/* Each line becomes a row of words. */
void pack_rows(const word_format *format, gemm_factor from, size_t lines, size_t k, char *to,
               size_t pitch);
/* Each line becomes a column of words, in panels of `width` columns that follow one another. Zeros
 * fill the last panel. A panel's rows are multiples of 16 bytes. */
void pack_panels(const word_format *format, gemm_factor from, size_t lines, size_t k, char *to,
                 size_t width);

#endif
