/* heddle run */
#include "cli.h"

#include <errno.h>
#include <unistd.h>

typedef struct run_options {
    char *config;
    char **schedulers;
    char **devices;
    char **profilers;
    char **transports;
    char **settings;
} run_options;

static void run_options_clear(run_options *options)
{
    g_free(options->config);
    g_strfreev(options->schedulers);
    g_strfreev(options->devices);
    g_strfreev(options->profilers);
    g_strfreev(options->transports);
    g_strfreev(options->settings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run_options, run_options_clear)

static void add_choice(GString *overrides, const char *key, char **names)
{
    if (!names)
        return;
    g_autofree char *list = g_strjoinv(",", names);
    g_autofree char *word = g_strconcat(key, "=", list, NULL);
    add_override(overrides, word);
}

/* They come after any that are inherited, and so win. */
static int export_overrides(const command *self, const run_options *options)
{
    g_autoptr(GString) overrides = g_string_new(g_getenv("HEDDLE_OVERRIDES"));
    add_choice(overrides, "scheduler", options->schedulers);
    add_choice(overrides, "devices", options->devices);
    add_choice(overrides, "profilers", options->profilers);
    add_choice(overrides, "transport", options->transports);
    int status = add_settings(self, overrides, options->settings);
    if (status == EXIT_SUCCESS)
        g_setenv("HEDDLE_OVERRIDES", overrides->str, TRUE);
    return status;
}

static int check_and_export_config(const char *path)
{
    g_autoptr(hd_config) config = NULL;
    g_autoptr(hd_setup) setup = NULL;
    if (hd_config_load(path, &config) != HD_OK || hd_setup_create(config, &setup) != HD_OK)
        return library_refused();
    if (hd_config_file(config))
        g_setenv("HEDDLE_CONFIG", hd_config_file(config), TRUE);
    return EXIT_SUCCESS;
}

static int no_such_program(const char *name, char **examples)
{
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return bad_input("\"%s\" is neither an example nor on PATH; for the file here, write ./%s",
                         name, name);
    g_autofree char *list = g_strjoinv(", ", examples);
    return bad_input("\"%s\" is neither an example nor on PATH; %s%s", name,
                     list[0] ? "the examples are " : "no examples are installed", list);
}

static int execute(char **program)
{
    const char *name = program[0];
    g_auto(GStrv) examples = example_names();
    g_autofree char *path = g_strv_contains((const char *const *)examples, name)
                                ? g_build_filename(hd_example_folder(), name, NULL)
                                : g_strdup(name);
    execvp(path, program);
    if (errno == ENOENT && !strchr(path, '/'))
        return no_such_program(name, examples);
    return bad_input("cannot run %s: %s", path, g_strerror(errno));
}

static int run(const command *self, char **arguments)
{
    g_auto(run_options) options = {0};
    /* File names are the only kind of text that glib passes on unconverted. */
    const GOptionEntry entries[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &options.config, "Start from this configuration",
         "FILE"},
        {"scheduler", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.schedulers, "Use this scheduler",
         "NAME"},
        {"device", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.devices,
         "Use this device plugin; repeat for more", "NAME"},
        {"profiler", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.profilers,
         "Use this profiler; repeat for more", "NAME"},
        {"transport", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.transports,
         "Join the ranks with this transport", "NAME"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.settings,
         "Set runtime.OPTION or PLUGIN.OPTION; repeat for more", "KEY=VALUE"},
        {0},
    };
    g_auto(GStrv) program = parse_arguments(self, entries, arguments);
    if (!program)
        return EXIT_BAD_INPUT;
    if (!program[0])
        return bad_usage(self, "name a program or an example to run");
    int status = export_overrides(self, &options);
    if (status == EXIT_SUCCESS)
        status = check_and_export_config(options.config);
    return status == EXIT_SUCCESS ? execute(program) : status;
}

const command run_command = {
    .name = "run",
    .summary = "Run a program, or an installed example, on the plugins that you choose",
    .operands = "PROGRAM [ARG]...",
    .details = "All that follows PROGRAM is the program's. 'heddle info' lists the plugins and the "
               "examples.\n\nExample:\n"
               "  heddle run --scheduler fifo --profiler stats --set cpu.workers=2 cholesky",
    .most_operands = G_MAXINT,
    .operands_end_options = true,
    .run = run,
};
