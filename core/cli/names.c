/* heddle --names WHAT [FILE], which tells the shell's completion what is installed. It is no part
 * of the interface. Unlike `heddle info` it opens no plugin, and loads only one whose options are
 * asked for. */
#include "cli.h"

#include <stdio.h>
#include <unistd.h>

/* A plugin that hangs as it loads must not hold up the shell. */
#define PATIENCE_SECONDS 2

static void print_lines(char **owned)
{
    g_auto(GStrv) lines = owned;
    for (char **line = lines; *line; line++)
        puts(*line);
}

/* An option with few values comes once with each. */
static void print_settings(const char *section, const char *option, hd_option_type type,
                           const char *choices)
{
    if (type == HD_OPTION_BOOL)
        choices = "true|false";
    g_auto(GStrv) values = g_strsplit(choices ? choices : "", "|", -1);
    printf("%s.%s=\n", section, option);
    for (char **value = values; *value; value++)
        printf("%s.%s=%s\n", section, option, *value);
}

static int print_runtime_options(void)
{
    g_autoptr(hd_config) empty = NULL;
    g_autoptr(hd_setup) setup = NULL;
    if (hd_config_parse("", "default", &empty) != HD_OK || hd_setup_create(empty, &setup) != HD_OK)
        return library_refused();
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++)
        for (size_t j = 0; g_str_equal(section->kind, "runtime") && j < section->setting_count; j++)
            print_settings("runtime", section->settings[j]->name, section->settings[j]->type, NULL);
    return EXIT_SUCCESS;
}

static int print_plugin_options(const hd_catalog *catalog, const char *name)
{
    const hd_plugin_file *file;
    const hd_plugin *descriptor;
    if (hd_catalog_find(catalog, NULL, name, &file) != HD_OK ||
        hd_plugin_load(file->path, &descriptor) != HD_OK)
        return library_refused();
    const hd_option *row;
    for (size_t i = 0; (row = hd_plugin_option(descriptor, i)); i++)
        print_settings(name, row->name, row->type,
                       row->type == HD_OPTION_CHOICE ? row->choices : NULL);
    return EXIT_SUCCESS;
}

static int print_from_catalog(const char *what, const char *config_path)
{
    g_autoptr(hd_config) config = NULL;
    g_autoptr(hd_catalog) catalog = NULL;
    if (hd_config_load(config_path, &config) != HD_OK ||
        hd_catalog_create(config, &catalog) != HD_OK)
        return library_refused();
    if (g_str_has_suffix(what, ".")) {
        g_autofree char *name = g_strndup(what, strlen(what) - 1);
        return print_plugin_options(catalog, name);
    }
    const hd_plugin_file *file;
    for (size_t i = 0; (file = hd_catalog_file(catalog, i)); i++)
        if (!file->hidden_by && (g_str_equal(what, "plugin") || g_str_equal(what, file->kind)))
            puts(file->name);
    return EXIT_SUCCESS;
}

int print_names(char **arguments)
{
    const char *what = arguments[0];
    if (!what)
        return bad_usage(NULL, "--names is for the shell's completion");
    alarm(PATIENCE_SECONDS);
    if (g_str_equal(what, "example"))
        print_lines(example_names());
    else if (g_str_equal(what, "machine"))
        print_lines(machine_names());
    else if (g_str_equal(what, "runtime."))
        return print_runtime_options();
    else
        return print_from_catalog(what, arguments[1]);
    return EXIT_SUCCESS;
}
