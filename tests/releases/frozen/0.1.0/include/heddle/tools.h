/* For tools: configurations as objects, and the plugin loader. Errors are as in heddle.h.
 *
 * The structs here are the library's, are handed out one pointer at a time, and may grow at their
 * ends; only hd_setting, which a caller may make, never changes. Each lasts as long as the object
 * that it came from, and any thread may read it. A function that takes an index returns NULL past
 * the last, and one that frees ignores NULL.
 */
#ifndef HEDDLE_TOOLS_H
#define HEDDLE_TOOLS_H

#include <heddle-plugin/plugin.h>
#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Configurations */

/* One thread at a time may change a configuration; many may read it. */
typedef struct hd_config hd_config;

typedef struct hd_setting {
    const char *name;
    hd_option_type type;
    const char *origin; /* "FILE:LINE", "override" or "default" */
    const char *text;   /* the value, as `heddle run --set` takes it */
    int64_t integer;    /* as option_int gives it */
    double real;
} hd_setting;

/* Finds and reads the configuration that hd_open would, overrides from `heddle run` included. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_load(const char *path, hd_config **config);
/* Reads one from memory, with no overrides. Errors call it `name`. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_parse(const char *text, const char *name,
                                                  hd_config **config);
HD_EXPORT void hd_config_free(hd_config *config);

/* Applies words like those of HEDDLE_OVERRIDES. After a failure, some may have been applied. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_override(hd_config *config, const char *overrides);
/* Makes this plugin file the first in the search, without the rest of its folder, and in place of
 * any that an earlier call named. Only its name is checked. */
HD_EXPORT HD_MUST_CHECK hd_status hd_config_prefer_plugin(hd_config *config, const char *path);

/* The absolute path of its file, or NULL if it has none. */
HD_EXPORT const char *hd_config_file(const hd_config *config);
/* An entry of plugin_path, made absolute. */
HD_EXPORT const hd_setting *hd_config_plugin_path(const hd_config *config, size_t index);

/* Like hd_open. The configuration is not needed afterwards. */
HD_EXPORT HD_MUST_CHECK hd_status hd_open_with(const hd_config *config, hd_runtime **runtime);

/* Failures */

/* A wait gives only the earliest failure; this lets a binding learn of the others. `listen` is told
 * each cause with which a task or an acquire of the program fails, or which a failed parent or
 * replay leaves in its outputs. `task` is the id of the program's task in which the cause arose.
 *
 * A cause is told once, unless there was no memory to record it, and before a hd_wait_all that
 * covers it returns. `listen` runs on any thread with locks held, so it may not block or call
 * Heddle, and `cause` lasts only for the call. A NULL `listen` undoes this. */
typedef void (*hd_failure_listener)(void *context, uint64_t task, const hd_error *cause);
HD_EXPORT HD_MUST_CHECK hd_status hd_set_failure_listener(hd_runtime *runtime,
                                                          hd_failure_listener listen,
                                                          void *context);

/* Other files in the configuration's syntax */

typedef enum hd_node_kind {
    HD_NODE_VALUE = 0,
    HD_NODE_GROUP = 1, /* its children have names */
    HD_NODE_LIST = 2,  /* in either kind of brackets */
    HD_NODE_WIDE_ = HD_WIDE_
} hd_node_kind;

typedef struct hd_node hd_node;
struct hd_node {
    hd_node_kind kind;
    /* The name is NULL for the root and in a list. A group or a list has no more than that and its
     * origin; a value has the type that it was written in. */
    const hd_setting *setting;
    const hd_node *const *children;
    size_t child_count;
};

/* Reads a file with a configuration's syntax and limits, whatever its settings. The root is a
 * group, which any thread may read. Free only the root. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tree_load(const char *path, hd_node **root);
HD_EXPORT void hd_tree_free(hd_node *root);
/* Checks a value's type and text as those of an option with this row, then gives it the row's type
 * and its numbers. The error says what is wrong, but not where. */
HD_EXPORT HD_MUST_CHECK hd_status hd_setting_convert(hd_setting *value, const hd_option *row);
/* Such as `did you mean "fifo"? (choices: fifo, ws)`. Release it with free(). */
HD_EXPORT char *hd_spelling_advice(const char *word, const char *const *choices, size_t count);

/* What a configuration comes to */

typedef struct hd_setup hd_setup;

/* One use of a plugin, or the `runtime` group. */
typedef struct hd_section {
    const char *kind;        /* the plugin's, or "runtime" */
    const char *name;        /* the plugin's, or "runtime" */
    const char *origin;      /* as in hd_setting */
    const char *path;        /* of the plugin, if it was loaded; or NULL */
    const char *skip_reason; /* why an optional plugin was not loaded; or NULL */
    /* Every option. Those of a plugin that was not loaded are as written, and unchecked. */
    const hd_setting *const *settings;
    size_t setting_count;
    const hd_setting *optional; /* NULL where the configuration does not say */
} hd_section;

/* Loads the plugins and checks every option as hd_open does, but opens none of them. The
 * configuration is not needed afterwards. */
HD_EXPORT HD_MUST_CHECK hd_status hd_setup_create(const hd_config *config, hd_setup **result);
/* The scheduler, the devices, the profilers, the transport and `runtime`, in that order. */
HD_EXPORT const hd_section *hd_setup_section(const hd_setup *self, size_t index);
/* An option of the first section with that name, such as "runtime" or "cpu"; or NULL. It is the
 * setup's. */
HD_EXPORT const hd_setting *hd_setup_setting(const hd_setup *self, const char *section,
                                             const char *option);
HD_EXPORT void hd_setup_free(hd_setup *self);
/* What a runtime was opened with. It is the runtime's, and any thread may read it. */
HD_EXPORT const hd_setup *hd_runtime_setup(const hd_runtime *runtime);

/* Plugins */

/* The plugin files that a configuration can reach. Making it loads none of them. */
typedef struct hd_catalog hd_catalog;

typedef struct hd_plugin_file {
    const char *kind;
    const char *name;
    const char *path;
    const char *hidden_by; /* the path of a namesake that is found first, or NULL */
} hd_plugin_file;

HD_EXPORT HD_MUST_CHECK hd_status hd_catalog_create(const hd_config *config, hd_catalog **catalog);
/* Both are in the order of search. */
HD_EXPORT const char *hd_catalog_folder(const hd_catalog *catalog, size_t index);
HD_EXPORT const hd_plugin_file *hd_catalog_file(const hd_catalog *catalog, size_t index);
/* A NULL kind means any. */
HD_EXPORT HD_MUST_CHECK hd_status hd_catalog_find(const hd_catalog *catalog, const char *kind,
                                                  const char *name, const hd_plugin_file **file);
HD_EXPORT void hd_catalog_free(hd_catalog *catalog);

/* Loads a plugin for good, which runs its constructors, and checks its descriptor, its options and
 * its required slots. Test for an optional slot with HD_HAS. */
HD_EXPORT HD_MUST_CHECK hd_status hd_plugin_load(const char *path, const hd_plugin **descriptor);
/* A row of its option table. */
HD_EXPORT const hd_option *hd_plugin_option(const hd_plugin *descriptor, size_t index);

/* The services that the `open` slot of a loaded plugin takes. Its options are those of its first
 * mention in `config`, or else the defaults. Free it after the plugin's `close`. */
HD_EXPORT HD_MUST_CHECK hd_status hd_host_create(const hd_config *config,
                                                 const hd_plugin *descriptor, hd_host **host);
HD_EXPORT void hd_host_free(hd_host *host);

/* Checks portable source, which is a string here, as hd_kernel_create does. The facts are what a
 * device's `build` needs as hd_code.portable. */
HD_EXPORT HD_MUST_CHECK hd_status hd_portable_check(const hd_code *code,
                                                    const struct hd_portable **facts);
HD_EXPORT void hd_portable_free(const struct hd_portable *facts);

/* The folders of the installed examples and machine files, or NULL if the library cannot tell where
 * it lies. */
HD_EXPORT const char *hd_example_folder(void);
HD_EXPORT const char *hd_machine_folder(void);

#ifdef __cplusplus
}
#endif
#endif
