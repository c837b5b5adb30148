/* Where a file that is about to be written will be. */
#ifndef HEDDLE_CLI_LAB_PATHS_H
#define HEDDLE_CLI_LAB_PATHS_H

#include <stdbool.h>

/* Follows links, even to a file that does not exist yet. NULL, with errno, if its folder does not
 * either. The caller frees it. */
char *final_path(const char *path);
/* Whether writing to one would overwrite the other. Neither need exist. */
bool paths_collide(const char *one, const char *other);

#endif
