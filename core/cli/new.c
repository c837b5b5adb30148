/* heddle new */
#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define LONGEST_NAME 64

/* From plugin-api/templates. */
extern const unsigned char template_device[], template_scheduler[], template_profiler[],
    template_transport[], template_plugin[];

static const unsigned char *template_of(const char *kind)
{
    if (g_str_equal(kind, "device"))
        return template_device;
    if (g_str_equal(kind, "scheduler"))
        return template_scheduler;
    if (g_str_equal(kind, "transport"))
        return template_transport;
    return g_str_equal(kind, "profiler") ? template_profiler : NULL;
}

static bool is_sound_name(const char *name)
{
    return g_ascii_isalnum(name[0]) && strlen(name) <= LONGEST_NAME &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")];
}

/* The folder of this Heddle's .pc files, as a word for a shell command in a makefile. */
static char *quoted_pc_folder(void)
{
    g_autofree char *folder = hd_example_folder()
                                  ? g_canonicalize_filename("../../pkgconfig", hd_example_folder())
                                  : NULL;
    bool is_usable = folder && g_file_test(folder, G_FILE_TEST_IS_DIR) && !strpbrk(folder, "\n\\");
    g_autofree char *quoted = g_shell_quote(is_usable ? folder : "");
    GString *word = g_string_new(quoted);
    g_string_replace(word, "$", "$$", 0);
    g_string_replace(word, "#", "\\#", 0);
    return g_string_free(word, FALSE);
}

static bool write_from(const unsigned char *template, const char *path, const char *kind,
                       const char *name, GError **error)
{
    g_autoptr(GString) text = g_string_new((const char *)template);
    g_autofree char *pc_folder = quoted_pc_folder();
    g_string_replace(text, "@KIND@", kind, 0);
    g_string_replace(text, "@NAME@", name, 0);
    g_string_replace(text, "@PC_FOLDER@", pc_folder, 0);
    return g_file_set_contents(path, text->str, (gssize)text->len, error);
}

static int create(const char *kind, const char *name, bool json)
{
    if (mkdir(name, 0777) != 0)
        return errno == EEXIST
                   ? bad_input("./%s already exists; remove it, or choose another name", name)
                   : bad_input("cannot make ./%s: %s", name, g_strerror(errno));
    g_autofree char *source = g_strdup_printf("%s/%s.c", name, name);
    g_autofree char *makefile = g_strdup_printf("%s/Makefile", name);
    g_autofree char *plugin = g_strdup_printf("./%s/heddle-%s-%s.so", name, kind, name);
    g_autoptr(GError) error = NULL;
    if (!write_from(template_of(kind), source, kind, name, &error) ||
        !write_from(template_plugin, makefile, kind, name, &error)) {
        remove_tree(name);
        bad_input("%s", error->message);
        return EXIT_FAILURE;
    }
    g_autoptr(json_t) result = json_pack("{ss ss s[ss] ss}", "kind", kind, "name", name, "files",
                                         source, makefile, "plugin", plugin);
    if (json)
        print_json(result);
    else
        printf("Wrote %s and %s. Next:\n  make -C %s\n  heddle check %s\n"
               "  HEDDLE_PLUGIN_PATH=\"$PWD/%s\" heddle run --%s %s first\n",
               source, makefile, name, plugin, name, kind, name);
    return EXIT_SUCCESS;
}

static int run(const command *self, char **arguments)
{
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = parse_arguments(self, entries, arguments);
    if (!operands)
        return EXIT_BAD_INPUT;
    if (!operands[0] || !operands[1])
        return bad_usage(self, "give a kind and a name, as in 'heddle new device acme'");
    const char *kind = operands[0];
    const char *name = operands[1];
    if (!template_of(kind))
        return bad_usage(
            self, "unknown kind \"%s\"; the kinds are device, scheduler, profiler, transport",
            kind);
    if (!is_sound_name(name))
        return bad_input(
            "\"%s\" cannot name a plugin: a name has at most %d letters, digits, - and "
            "_, and starts with a letter or a digit",
            name, LONGEST_NAME);
    if (g_str_equal(name, "runtime"))
        return bad_input("\"runtime\" cannot name a plugin: the runtime's own options go by it");
    return create(kind, name, json);
}

const command new_command = {
    .name = "new",
    .summary = "Write a working plugin, and a Makefile for it, into ./NAME",
    .operands = "device|scheduler|profiler|transport NAME",
    .details =
        "The folder must not exist yet.\n\nExample:\n"
        "  heddle new device acme && make -C acme && heddle check ./acme/heddle-device-acme.so",
    .most_operands = 2,
    .run = run,
};
