/* From text to libconfig's tree, whatever the settings mean. */
#ifndef HEDDLE_RUNTIME_CONFIG_SYNTAX_H
#define HEDDLE_RUNTIME_CONFIG_SYNTAX_H

#include <heddle/tools.h>
#include <libconfig.h>

/* Fills an initialised tree. Errors call the text `name`. */
hd_status syntax_parse(config_t *tree, const char *text, const char *name);
/* "NAME:LINE". The caller frees it. */
char *syntax_origin(const config_setting_t *node, const char *name);
/* False for a group or a list. The caller frees the text. */
bool syntax_read_scalar(const config_setting_t *node, hd_setting *value);

#endif
