/* heddle config */
#include "cli.h"

#include <stdio.h>

#define COMMENT_COLUMN 40

/* Where each kind of section goes, in a configuration and in JSON. */
static const struct layout {
    const char *kind;
    const char *key;
    bool is_list;
} layouts[] = {
    {"scheduler", "scheduler", false}, {"device", "devices", true},
    {"profiler", "profilers", true},   {"transport", "transport", false},
    {"runtime", "runtime", false},
};

static bool is_plugin(const hd_section *section)
{
    return !g_str_equal(section->kind, "runtime");
}

static GPtrArray *sections_of(const hd_setup *setup, const char *kind)
{
    GPtrArray *sections = g_ptr_array_new();
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++)
        if (g_str_equal(section->kind, kind))
            g_ptr_array_add(sections, (void *)section);
    return sections;
}

/* As a configuration */

static char *quote(const char *text)
{
    GString *out = g_string_new("\"");
    bool is_utf8 = g_utf8_validate(text, -1, NULL);
    for (const guchar *at = (const guchar *)text; *at; at++) {
        if (g_ascii_iscntrl(*at) || (*at > 0x7F && !is_utf8))
            g_string_append_printf(out, "\\x%02X", *at);
        else
            g_string_append_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    return g_string_free(g_string_append_c(out, '"'), FALSE);
}

static char *literal(const hd_setting *setting)
{
    bool is_bare = setting->type == HD_OPTION_BOOL || setting->type == HD_OPTION_INT ||
                   setting->type == HD_OPTION_REAL;
    return is_bare ? g_strdup(setting->text) : quote(setting->text);
}

/* A line break in a path or a reason would end the comment. */
G_GNUC_PRINTF(2, 3) static void print_comment(int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%*s# %s\n", indent, "", g_strdelimit(text, "\r\n", ' '));
}

static void print_origin(int column, const char *origin)
{
    print_comment(MAX(COMMENT_COLUMN - column, 1), "%s", origin);
}

static void print_setting(int indent, const hd_setting *setting)
{
    g_autofree char *value = literal(setting);
    print_origin(printf("%*s%s = %s;", indent, "", setting->name, value), setting->origin);
}

static void print_members(int indent, const hd_section *section)
{
    if (section->path)
        print_comment(indent, "%s", section->path);
    if (section->skip_reason)
        print_comment(indent, "skipped: %s", section->skip_reason);
    if (is_plugin(section))
        print_setting(indent, &(hd_setting){.name = "plugin",
                                            .type = HD_OPTION_TEXT,
                                            .text = section->name,
                                            .origin = section->origin});
    if (section->optional)
        print_setting(indent, section->optional);
    for (size_t i = 0; i < section->setting_count; i++)
        print_setting(indent, section->settings[i]);
}

static void print_sections(const struct layout *layout, const GPtrArray *sections)
{
    if (!layout->is_list && !sections->len)
        return;
    if (!layout->is_list) {
        printf("%s = {\n", layout->key);
        print_members(2, sections->pdata[0]);
        puts("};");
        return;
    }
    printf("%s = (%s", layout->key, sections->len ? "\n" : " ");
    for (guint i = 0; i < sections->len; i++) {
        puts("  {");
        print_members(4, sections->pdata[i]);
        puts(i + 1 < sections->len ? "  }," : "  }");
    }
    puts(");");
}

static void print_plugin_path(const hd_config *config)
{
    printf("plugin_path = [%s", hd_config_plugin_path(config, 0) ? "\n" : " ");
    const hd_setting *folder;
    for (size_t i = 0; (folder = hd_config_plugin_path(config, i)); i++) {
        g_autofree char *value = literal(folder);
        const char *comma = hd_config_plugin_path(config, i + 1) ? "," : "";
        print_origin(printf("  %s%s", value, comma), folder->origin);
    }
    puts("];");
}

static void print_as_config(const hd_config *config, const hd_setup *setup)
{
    const char *file = hd_config_file(config);
    print_comment(0, "From %s", file ? file : "the built-in default");
    print_plugin_path(config);
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        g_autoptr(GPtrArray) sections = sections_of(setup, layouts[i].kind);
        print_sections(&layouts[i], sections);
    }
}

/* As JSON */

static json_t *value_to_json(const hd_setting *setting)
{
    switch (setting->type) {
    case HD_OPTION_BOOL:
        return json_boolean(setting->integer);
    case HD_OPTION_INT:
    case HD_OPTION_BYTES:
    case HD_OPTION_DURATION:
        return json_integer(setting->integer);
    case HD_OPTION_REAL:
        return json_real(setting->real);
    default:
        return text_to_json(setting->text);
    }
}

static json_t *setting_to_json(const hd_setting *setting)
{
    return json_pack("{soso}", "value", value_to_json(setting), "origin",
                     text_to_json(setting->origin));
}

static json_t *section_to_json(const hd_section *section)
{
    json_t *options = json_object();
    for (size_t i = 0; i < section->setting_count; i++)
        json_object_set_new(options, section->settings[i]->name,
                            setting_to_json(section->settings[i]));
    if (!is_plugin(section))
        return json_pack("{so}", "options", options);
    return json_pack("{ss so so sb so so}", "plugin", section->name, "origin",
                     text_to_json(section->origin), "path", text_to_json(section->path), "optional",
                     section->optional && section->optional->integer, "skipped",
                     text_to_json(section->skip_reason), "options", options);
}

static void print_as_json(const hd_config *config, const hd_setup *setup)
{
    json_t *folders = json_array();
    const hd_setting *folder;
    for (size_t i = 0; (folder = hd_config_plugin_path(config, i)); i++)
        json_array_append_new(folders, setting_to_json(folder));
    g_autoptr(json_t) root =
        json_pack("{soso}", "file", text_to_json(hd_config_file(config)), "plugin_path", folders);
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        g_autoptr(GPtrArray) sections = sections_of(setup, layouts[i].kind);
        g_autoptr(json_t) list = json_array();
        for (guint j = 0; j < sections->len; j++)
            json_array_append_new(list, section_to_json(sections->pdata[j]));
        json_t *only = sections->len ? json_array_get(list, 0) : json_null();
        json_object_set(root, layouts[i].key, layouts[i].is_list ? list : only);
    }
    print_json(root);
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
    g_autoptr(hd_config) config = NULL;
    g_autoptr(hd_setup) setup = NULL;
    if (hd_config_load(operands[0], &config) != HD_OK || hd_setup_create(config, &setup) != HD_OK)
        return library_refused();
    (json ? print_as_json : print_as_config)(config, setup);
    return EXIT_SUCCESS;
}

const command config_command = {
    .name = "config",
    .summary = "Check a configuration and print the effective one, with each value's origin",
    .operands = "[FILE]",
    .details = "Without FILE it takes the one that a program would: $HEDDLE_CONFIG, the user's\n"
               "heddle/heddle.conf, the system's, or the built-in default. The output is itself a\n"
               "configuration.",
    .most_operands = 1,
    .run = run,
};
