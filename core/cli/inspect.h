/* Loads a plugin in this process, and opens it unless it is a profiler, which would make files. */
#ifndef HEDDLE_CLI_INSPECT_H
#define HEDDLE_CLI_INSPECT_H

#include "cli.h"

/* The key that says what comes next, such as "opening". It is null once all is done. */
#define INSPECT_STAGE "stage"

/* Writes what it finds to `channel` as it goes, as a JSON object on each line. */
void inspect_plugin(const hd_config *config, const char *path, int channel);

#endif
