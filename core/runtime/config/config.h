/* A configuration as it was written: well formed, but not yet checked against any plugin. */
#ifndef HEDDLE_RUNTIME_CONFIG_CONFIG_H
#define HEDDLE_RUNTIME_CONFIG_CONFIG_H

#include "headroom.h"
#include "kind.h"

#include <glib.h>
#include <heddle/tools.h>

#define ORIGIN_DEFAULT "default"
#define ORIGIN_OVERRIDE "override"

/* One mention of a plugin, or the `runtime` group. */
typedef struct config_entry {
    const plugin_kind *kind; /* NULL for `runtime` */
    char *name;
    char *origin;
    hd_setting *optional; /* or NULL */
    GPtrArray *settings;  /* hd_setting; NULL in an instance, which has its own list */
} config_entry;

struct hd_config {
    char *file;                     /* absolute, or NULL */
    GPtrArray *plugin_path;         /* hd_setting */
    char *preferred_plugin;         /* an absolute path, or NULL */
    GPtrArray *entries[KIND_COUNT]; /* config_entry */
    config_entry *runtime;
};

hd_setting *setting_new(const char *name, hd_option_type type, const char *text,
                        const char *origin);
hd_setting *setting_copy(const hd_setting *setting);
void setting_free(void *setting);
hd_setting *setting_find(const GPtrArray *settings, const char *name);

config_entry *entry_new(const plugin_kind *kind, const char *name, const char *origin);
void entry_free(void *entry);
/* Takes the setting, even on failure. It replaces any of the same name. */
hd_status entry_set(config_entry *entry, hd_setting *setting);
bool entry_is_optional(const config_entry *entry);
/* NULL if there is none; `index` may be NULL. */
config_entry *entry_find(const GPtrArray *entries, const char *name, guint *index);

/* Makes these the plugins of their kind. Takes the array, even on failure. */
hd_status config_choose(hd_config *config, const plugin_kind *kind, GPtrArray *entries,
                        const char *origin);

/* Each adds to a configuration. */
hd_status config_read_text(hd_config *config, const char *text, const char *name);
hd_status config_apply_overrides(hd_config *config, const char *overrides);

#endif
