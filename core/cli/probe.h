/* Tries a plugin out in a child process, where a crash or a hang does no harm. */
#ifndef HEDDLE_CLI_PROBE_H
#define HEDDLE_CLI_PROBE_H

#include "cli.h"

/* The plugin's entry in `heddle info --json`. Call it while the process has one thread. */
json_t *probe_plugin(const hd_config *config, const hd_plugin_file *file, double timeout_seconds);

#endif
