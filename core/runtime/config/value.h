/* Option values, from their written form. Errors say what is wrong, but not where. */
#ifndef HEDDLE_RUNTIME_CONFIG_VALUE_H
#define HEDDLE_RUNTIME_CONFIG_VALUE_H

#include <heddle/tools.h>

/* The type of an override or a default, which is whatever its option wants. */
#define VALUE_UNTYPED ((hd_option_type)0)

/* A number in libconfig's syntax. Sets the type (HD_OPTION_INT or HD_OPTION_REAL) and the value. */
hd_status value_read_number(const char *text, hd_setting *value);

/* Checks a value's type and text against a row, then gives it the row's type and its numbers. */
hd_status value_convert(const hd_option *row, hd_setting *value);

/* For an untyped value that no row describes: takes it for what it looks like. */
void value_guess_type(hd_setting *value);

#endif
