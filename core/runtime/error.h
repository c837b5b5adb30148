/* The calling thread's latest error. */
#ifndef HEDDLE_RUNTIME_ERROR_H
#define HEDDLE_RUNTIME_ERROR_H

#include "words.h"

/* Each returns the error's code. Arguments may point into the error that they replace. Short of
 * memory, an error keeps its numbers and loses its texts. */
__attribute__((cold)) hd_status error_set(hd_status code, const char *format, ...) HD_PRINTF(2, 3);
hd_status error_set_va(hd_status code, const char *format, va_list arguments) HD_PRINTF(2, 0);
/* Puts "CONTEXT: " before the message. */
hd_status error_prefix(const char *format, ...) HD_PRINTF(1, 2);
hd_status error_copy(const hd_error *error);
__attribute__((cold)) hd_status error_no_memory(const char *what);

/* All zero is no error. */
typedef struct held_error {
    hd_error error;
    char *texts; /* what it points into, or NULL */
} held_error;

/* Sets the error aside, and puts it back, around calls that may replace it. */
held_error error_take(void);
void error_restore(held_error taken);
void error_discard(held_error taken);

/* For copies of an error. The second moves its texts to `room`, which has that size. */
size_t error_texts_size(const hd_error *error);
void error_move_texts(hd_error *error, char *room);

/* Rises with each error of this thread, which tells a new message from an old one. */
const unsigned *error_counter(void);
/* Why a kernel or plugin returned `status`: its message, if it set one after the counter read
 * `before`. Valid until this thread's next error. */
const char *error_since(unsigned before, hd_status status);

/* Prints "heddle: warning: ..." on standard error. */
void warning(const char *format, ...) HD_PRINTF(1, 2);

#endif
