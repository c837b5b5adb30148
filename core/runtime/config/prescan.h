/* Stands between the user's text and libconfig, which silently drops what follows an unclosed
 * comment or string, wraps large integers, may exit on @include, and otherwise says only "syntax
 * error". */
#ifndef HEDDLE_RUNTIME_CONFIG_PRESCAN_H
#define HEDDLE_RUNTIME_CONFIG_PRESCAN_H

#include <heddle/heddle.h>

#define CONFIG_MAX_DEPTH 16
#define CONFIG_MAX_VALUES 4096

/* Gives the same settings on the same lines, in a form that libconfig reads faithfully: with no
 * comments, every integer 64 bits wide and every array a list. The caller frees it. */
hd_status prescan(const char *text, const char *name, char **safe_text);

#endif
