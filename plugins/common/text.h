/* Names from the program or the host, made safe to print. */
#ifndef HEDDLE_COMMON_TEXT_H
#define HEDDLE_COMMON_TEXT_H

#include <heddle-plugin/types.h>

/* Gives the inside of a JSON string, which is harmless on a terminal too: control characters are
 * escaped, and each byte that is not UTF-8 becomes U+FFFD. Free it with g_free. */
char *text_escape(const char *name);

/* Numbers, the same in every locale; such as "1.50 ms" or "2.00 MiB". Free them with g_free. */
char *text_of_real(const char *format, double value, const char *unit);
char *text_of_time(uint64_t nanoseconds);
char *text_of_bytes(uint64_t bytes);

#endif
