/* The kinds of plugin. */
#ifndef HEDDLE_RUNTIME_CONFIG_KIND_H
#define HEDDLE_RUNTIME_CONFIG_KIND_H

#include <stdbool.h>
#include <stddef.h>

typedef enum kind_id {
    KIND_SCHEDULER,
    KIND_DEVICE,
    KIND_PROFILER,
    KIND_TRANSPORT,
    KIND_COUNT
} kind_id;

#define MAX_REQUIRED_SLOTS 8

typedef struct required_slot {
    const char *name;
    size_t offset;
} required_slot;

typedef struct plugin_kind {
    const char *name;
    const char *key;      /* that chooses them in a configuration */
    const char *fallback; /* used when the key is left out; if it has one, a plugin is needed */
    bool single;          /* at most one */
    bool repeatable;      /* one plugin may be listed more than once */
    size_t table_size;
    required_slot required[MAX_REQUIRED_SLOTS + 1]; /* in the table's order; a null name ends it */
} plugin_kind;

extern const plugin_kind plugin_kinds[KIND_COUNT];

static inline bool kind_may_be_optional(const plugin_kind *kind)
{
    return !kind->single || !kind->fallback;
}

/* Both give NULL if there is none. */
const plugin_kind *kind_named(const char *name);
const plugin_kind *kind_with_key(const char *key);

bool is_plugin_name(const char *name);
/* Whether a configuration can spell it, and it is not "plugin" or one of the booleans. */
bool is_option_name(const char *name);
/* Takes "heddle-KIND-NAME.so" apart; the caller frees both parts. */
bool split_plugin_file_name(const char *file_name, char **kind, char **name);

#endif
