/* The estimates in the user's cache folder. docs/schedulers.md has the format. */
#ifndef HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_FILE_H
#define HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_FILE_H

#include "hashtable.h"

/* About an hour, which keeps sums of them far from overflow. */
#define LONGEST_ESTIMATE (UINT64_C(1) << 42)

typedef struct estimate {
    hash_link by_key;
    _Atomic uint64_t time;
    _Atomic uint32_t samples;
    atomic_bool is_new; /* this runtime has learnt something */
    uint32_t day;       /* when it was last learnt, counted from 1970 */
    char key[];
} estimate;

/* As words. */
char *estimate_key(const char *device_model, const char *kind, const char *name, uint64_t size);
/* NULL if memory is short. A table's estimates are released with free. */
estimate *estimates_find_or_add(hashtable *table, const char *key);
uint32_t estimates_today(void);

/* As words; NULL if the user has no cache folder. */
char *estimates_path(void);
/* Fills an empty table. It stays empty, after a warning, if the file is of no use. */
void estimates_load(const char *path, hashtable *table);
/* Adds the new ones to what the file has by now. */
void estimates_save(const char *path, const hashtable *table);

#endif
