/* The text of a configuration file. */
#ifndef HEDDLE_RUNTIME_CONFIG_SOURCE_H
#define HEDDLE_RUNTIME_CONFIG_SOURCE_H

#include <heddle/heddle.h>

#define CONFIG_MAX_BYTES ((size_t)1 << 20)

/* Gives text with no NUL in it, which the caller frees. UTF-16 becomes UTF-8. */
hd_status source_read(const char *path, char **text);
hd_status source_too_large(const char *name);

#endif
