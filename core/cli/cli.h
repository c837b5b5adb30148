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

/* Returns the operands, which the caller frees, or NULL after a message. --help exits. */
char **parse_arguments(const command *self, const GOptionEntry *options, char **arguments);

/* Each prints a message and returns EXIT_BAD_INPUT. `self` may be NULL. */
int bad_usage(const command *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
int bad_input(const char *format, ...) G_GNUC_PRINTF(1, 2);
int library_refused(void);

/* The names of the installed examples, sorted. The caller frees them. */
char **example_names(void);

/* A JSON string, whatever the bytes; null for NULL. */
json_t *text_to_json(const char *text);
json_t *texts_to_json(char **texts);
void print_json(const json_t *value);

#endif
