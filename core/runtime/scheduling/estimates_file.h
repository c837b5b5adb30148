/* The estimates in the user's cache folder. docs/schedulers.md has the format. */
#ifndef HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_FILE_H
#define HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_FILE_H

#include "support.h"

#include <glib.h>

/* About an hour, which keeps sums of them far from overflow. */
#define LONGEST_ESTIMATE (UINT64_C(1) << 42)

typedef struct estimate {
    _Atomic uint64_t time;
    _Atomic uint32_t samples;
    atomic_bool is_new; /* this runtime has learnt something */
    uint32_t day;       /* when it was last learnt, counted from 1970 */
} estimate;

/* A table maps these keys to estimates, and owns both. */
char *estimate_key(const char *device_model, const char *kind, const char *name, uint64_t size);
uint32_t estimates_today(void);

/* NULL if the user has no cache folder. */
char *estimates_path(void);
/* Empty, after a warning, if the file is of no use. */
GHashTable *estimates_load(const char *path);
/* Adds the new ones to what the file has by now. */
void estimates_save(const char *path, GHashTable *table);

#endif
