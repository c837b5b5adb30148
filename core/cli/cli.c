#include "cli.h"

#include <ftw.h>
#include <stdio.h>

G_GNUC_PRINTF(1, 0) static void complain(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    (void)fprintf(stderr, "heddle: %s\n", message);
}

int bad_input(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_BAD_INPUT;
}

int bad_usage(const command *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "Try 'heddle %s%s--help'.\n", self ? self->name : "", self ? " " : "");
    return EXIT_BAD_INPUT;
}

int library_refused(void)
{
    return bad_input("%s", hd_last_error()->message);
}

static bool parse_options(const command *self, const GOptionEntry *options, char ***words)
{
    g_autofree char *name = g_strconcat("heddle ", self->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(self->operands);
    g_option_context_set_summary(context, self->summary);
    g_autofree char *details = g_strconcat(self->details, "\n", NULL);
    g_option_context_set_description(context, details);
    g_option_context_set_strict_posix(context, self->operands_end_options);
    g_option_context_add_main_entries(context, options, NULL);
    g_autoptr(GError) error = NULL;
    if (g_option_context_parse_strv(context, words, &error))
        return true;
    bad_usage(self, "%s", error->message);
    return false;
}

char **parse_arguments(const command *self, const GOptionEntry *options, char **arguments)
{
    g_auto(GStrv) words = g_strdupv(arguments);
    if (!parse_options(self, options, &words))
        return NULL;
    /* glib leaves "--" in place if what follows has a dash. */
    char **operands = words + 1;
    char **mark = operands;
    while (!self->operands_end_options && *mark && !g_str_equal(*mark, "--"))
        mark++;
    if (g_strcmp0(*mark, "--") == 0) {
        g_free(*mark);
        memmove(mark, mark + 1, (g_strv_length(mark + 1) + 1) * sizeof *mark);
    }
    if (g_strv_length(operands) <= (guint)self->most_operands)
        return g_strdupv(operands);
    bad_usage(self, "unexpected argument \"%s\"", operands[self->most_operands]);
    return NULL;
}

void copy_sized(void *copy, size_t copy_size, const void *original)
{
    size_t size = MIN(*(const size_t *)original, copy_size);
    memset(copy, 0, copy_size);
    memcpy(copy, original, size - size % sizeof(void *));
}

hd_worker_info plain_worker(const char *device_name, const char *family, const char *engine,
                            uint32_t device)
{
    return (hd_worker_info){.size = sizeof(hd_worker_info),
                            .device_name = device_name,
                            .family = family,
                            .engine = engine,
                            .device = device,
                            .os_cpu = -1,
                            .numa_node = -1,
                            .package = -1};
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *about,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    (void)remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int compare_names(const void *a, const void *b)
{
    return g_strcmp0(*(char *const *)a, *(char *const *)b);
}

static char **names_in(const char *path, const char *suffix)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GDir) folder = path ? g_dir_open(path, 0, NULL) : NULL;
    const char *name;
    while (folder && (name = g_dir_read_name(folder)))
        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(suffix)));
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char **example_names(void)
{
    return names_in(hd_example_folder(), "");
}

char **machine_names(void)
{
    return names_in(hd_machine_folder(), MACHINE_SUFFIX);
}

void add_override(GString *overrides, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(overrides, "%s%s", overrides->len ? " " : "", quoted);
}

int add_settings(const command *self, GString *overrides, char **settings)
{
    for (char **setting = settings; setting && *setting; setting++) {
        const char *equals = strchr(*setting, '=');
        if (!equals || !memchr(*setting, '.', (size_t)(equals - *setting)))
            return bad_usage(self,
                             "--set takes runtime.OPTION=VALUE or PLUGIN.OPTION=VALUE, not "
                             "\"%s\"",
                             *setting);
        add_override(overrides, *setting);
    }
    return EXIT_SUCCESS;
}

json_t *text_to_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *texts_to_json(char **texts)
{
    json_t *array = json_array();
    for (; texts && *texts; texts++)
        json_array_append_new(array, text_to_json(*texts));
    return array;
}

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void print_indented(int indent, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            printf("%*s%s\n", indent, "", *line);
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
}
