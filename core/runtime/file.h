/* Whole files, without glib's functions, which abort when memory is short. Each leaves the cause of
 * a failure in errno. */
#ifndef HEDDLE_RUNTIME_FILE_H
#define HEDDLE_RUNTIME_FILE_H

#include <stdbool.h>
#include <sys/types.h>

/* Its bytes and a terminator, which the caller frees; or NULL. */
char *file_read(const char *path, size_t *size);

/* Those that lead to the file, for the user alone. */
bool file_make_folders(const char *path);

/* Readers see the old text or the new. It does not wait for the disk. The text may be lost words.
 */
bool file_replace(const char *path, const char *text, mode_t mode);

#endif
