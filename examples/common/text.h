/* Text on its way in and out. */
#ifndef EXAMPLES_TEXT_H
#define EXAMPLES_TEXT_H

#include "problem.h"

#include <stdio.h>

typedef struct text {
    char *data;
    size_t size;
    size_t capacity;
} text;

/* False if memory is short. Release `data` with free. */
bool text_append(text *self, const char *bytes, size_t size);

/* For messages. The path "-" is standard input. */
place text_source(const char *path);
/* Appends a file, without a byte-order mark. UTF-16 and UTF-32 are refused. */
outcome text_read(text *self, const char *path);
void text_drop_last_newline(text *self);
/* Of a NUL, as UTF-16 has them, or of the first broken character. */
void text_warn_unless_utf8(const text *self, place source);

typedef enum printing {
    PRINT_SO_FAR, /* it stops before a character that more bytes could complete */
    PRINT_ALL,
    PRINT_JSON /* all, as a string */
} printing;

/* Prints valid UTF-8, with U+FFFD for each broken character. Returns how many bytes it took. */
size_t text_print(FILE *out, const char *bytes, size_t size, printing how);

#endif
