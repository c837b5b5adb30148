/* A file that remembers one choice of variant. Since each choice has its own, and it is replaced
 * whole, processes need no lock. */
#ifndef HEDDLE_KERNELS_CPU_TUNE_CACHE_H
#define HEDDLE_KERNELS_CPU_TUNE_CACHE_H

#include <stdbool.h>

/* The variant's name, to be freed with g_free. NULL if the file is missing, damaged or of a newer
 * format; in the last case it must not be replaced. */
char *tune_cache_read(const char *path, bool *is_newer);
/* A failure is ignored: it only means tuning again. */
void tune_cache_write(const char *path, const char *variant);

#endif
