/* The calling thread's latest error. */
#ifndef HEDDLE_RUNTIME_ERROR_H
#define HEDDLE_RUNTIME_ERROR_H

#include <heddle/heddle.h>
#include <stdarg.h>

/* Each returns the error's code. Arguments may point into the error that they replace. */
__attribute__((cold)) hd_status error_set(hd_status code, const char *format, ...) HD_PRINTF(2, 3);
hd_status error_set_va(hd_status code, const char *format, va_list arguments) HD_PRINTF(2, 0);
/* Puts "CONTEXT: " before the message. */
hd_status error_prefix(const char *format, ...) HD_PRINTF(1, 2);
hd_status error_copy(const hd_error *error);
__attribute__((cold)) hd_status error_no_memory(const char *what);

/* Sets the error aside, and puts it back, around calls that may replace it. */
void *error_take(void);
void error_restore(void *taken);
void error_discard(void *taken);

/* Rises with each error of this thread, which tells a new message from an old one. */
const unsigned *error_counter(void);
/* Why a kernel or plugin returned `status`: its message, if it set one after the counter read
 * `before`. Valid until this thread's next error. */
const char *error_since(unsigned before, hd_status status);

/* Prints "heddle: warning: ..." on standard error. */
void warning(const char *format, ...) HD_PRINTF(1, 2);

#endif
