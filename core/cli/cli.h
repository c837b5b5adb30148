/* What the subcommands of `heddle` share. */
#ifndef HEDDLE_CLI_CLI_H
#define HEDDLE_CLI_CLI_H

#include <glib.h>
#include <heddle/tools.h>
#include <jansson.h>

/* EXIT_FAILURE is for a failed job or check. */
#define EXIT_BAD_INPUT 2

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_config, hd_config_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_setup, hd_setup_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_catalog, hd_catalog_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct command command;
struct command {
    const char *name;
    const char *summary;
    const char *operands; /* for the usage line */
    const char *details;  /* for the end of --help */
    int most_operands;
    bool operands_end_options;
    /* `arguments` starts with the subcommand's name. Returns the exit status. */
    int (*run)(const command *self, char **arguments);
};

extern const command run_command;
extern const command info_command;
extern const command config_command;
extern const command check_command;
extern const command new_command;
extern const command sim_command;
extern const command report_command;

/* Returns the operands, which the caller frees, or NULL after a message. --help exits. */
char **parse_arguments(const command *self, const GOptionEntry *options, char **arguments);

/* Each prints a message and returns EXIT_BAD_INPUT. `self` may be NULL. */
int bad_usage(const command *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
int bad_input(const char *format, ...) G_GNUC_PRINTF(1, 2);
int library_refused(void);

/* Each adds to a list like HEDDLE_OVERRIDES. `settings` are the values of --set, or NULL; that one
 * returns an exit status. */
void add_override(GString *overrides, const char *word);
int add_settings(const command *self, GString *overrides, char **settings);

/* Copies a plugin's struct that starts with its size. What that lacks becomes zero. */
void copy_sized(void *copy, size_t copy_size, const void *original);
/* A worker for a host that is not a runtime. */
hd_worker_info plain_worker(const char *device_name, const char *family, const char *engine,
                            uint32_t device);

/* Removes a folder and all in it, without following links. */
void remove_tree(const char *path);

/* For sorting an array of strings. */
int compare_names(const void *a, const void *b);

#define MACHINE_SUFFIX ".conf"

/* The names of the installed examples or machines, sorted. The caller frees them. */
char **example_names(void);
char **machine_names(void);

/* For the shell's completion. The first argument is "example", "machine", "plugin", a kind of
 * plugin, or for options "runtime." or "PLUGIN."; a configuration's path may follow. Returns the
 * exit status. */
int print_names(char **arguments);

/* A JSON string, whatever the bytes; null for NULL. */
json_t *text_to_json(const char *text);
json_t *texts_to_json(char **texts);
/* "" where there is no string. */
const char *text_at(const json_t *object, const char *key);

void print_json(const json_t *value);
/* Each line that is not empty. */
void print_indented(int indent, const char *text);

#endif
