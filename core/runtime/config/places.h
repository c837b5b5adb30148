/* Where the library looks for things. */
#ifndef HEDDLE_RUNTIME_CONFIG_PLACES_H
#define HEDDLE_RUNTIME_CONFIG_PLACES_H

/* NULL if the variable is unset or empty, or the program is set-uid or otherwise privileged. */
const char *trusted_getenv(const char *name);

/* The plugins beside the library, or NULL if the library cannot tell where it lies. */
const char *builtin_plugin_folder(void);

/* The user's heddle.conf, or else the system's, or else NULL. The caller frees it. */
char *find_standing_config(void);

/* `path` as seen from `base`, or from the working directory if that is NULL. The caller frees it.
 */
char *absolute_path(const char *path, const char *base);

#endif
