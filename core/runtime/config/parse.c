/* From the text of a configuration to its entries. */
#include "config.h"
#include "error.h"
#include "places.h"
#include "spelling.h"
#include "syntax.h"

typedef struct reader {
    hd_config *config;
    const char *name;
} reader;

static char *origin_of(const reader *self, const config_setting_t *node)
{
    return syntax_origin(node, self->name);
}

HD_PRINTF(3, 4)
static hd_status refuse(const reader *self, const config_setting_t *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(HD_BAD_CONFIG, format, arguments);
    va_end(arguments);
    g_autofree char *origin = origin_of(self, node);
    return error_prefix("%s", origin);
}

/* Wherever a list is wanted, a lone value stands for a list of one. NULL past the last. */
static const config_setting_t *item(const config_setting_t *node, unsigned index)
{
    if (config_setting_is_list(node))
        return config_setting_get_elem(node, index);
    return index == 0 ? node : NULL;
}

static hd_status read_options(const reader *self, const config_setting_t *group,
                              config_entry *entry)
{
    const config_setting_t *node;
    for (unsigned i = 0; (node = config_setting_get_elem(group, i)); i++) {
        g_autofree char *origin = origin_of(self, node);
        hd_setting value = {.name = config_setting_name(node), .origin = origin};
        if (entry->kind && g_str_equal(value.name, "plugin"))
            continue;
        if (!syntax_read_scalar(node, &value))
            return refuse(self, node, "%s.%s: expected one value, not a group or a list",
                          entry->name, value.name);
        hd_status status = entry_set(entry, setting_copy(&value));
        g_free((char *)value.text);
        if (status != HD_OK)
            return status;
    }
    return HD_OK;
}

static hd_status read_entry(const reader *self, const plugin_kind *kind,
                            const config_setting_t *node, GPtrArray *entries)
{
    bool is_group = config_setting_is_group(node);
    const config_setting_t *name = is_group ? config_setting_get_member(node, "plugin") : node;
    if (!name)
        return refuse(self, node, "this %s has no name; add plugin = \"NAME\";", kind->name);
    if (config_setting_type(name) != CONFIG_TYPE_STRING)
        return refuse(self, name, "expected a %s as \"NAME\" or { plugin = \"NAME\"; ... }",
                      kind->name);
    g_autofree char *origin = origin_of(self, name);
    config_entry *entry = entry_new(kind, config_setting_get_string(name), origin);
    g_ptr_array_add(entries, entry);
    return is_group ? read_options(self, node, entry) : HD_OK;
}

static hd_status read_plugins(const reader *self, const plugin_kind *kind,
                              const config_setting_t *list)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    const config_setting_t *node;
    for (unsigned i = 0; (node = item(list, i)); i++) {
        hd_status status = read_entry(self, kind, node, entries);
        if (status != HD_OK)
            return status;
    }
    g_autofree char *origin = origin_of(self, list);
    return config_choose(self->config, kind, g_steal_pointer(&entries), origin);
}

static hd_status read_plugin_path(const reader *self, const config_setting_t *list)
{
    const char *file = self->config->file;
    g_autofree char *base = file ? g_path_get_dirname(file) : NULL;
    const config_setting_t *node;
    for (unsigned i = 0; (node = item(list, i)); i++) {
        const char *folder = config_setting_get_string(node);
        if (!folder || !folder[0])
            return refuse(self, node, "plugin_path: expected the path of a folder, in quotes");
        if (folder[0] == '~' || folder[0] == '$')
            return refuse(self, node, "plugin_path: %c is not expanded; write the path in full",
                          folder[0]);
        if (!base && !g_path_is_absolute(folder))
            return refuse(self, node,
                          "plugin_path: \"%s\" must be absolute, since this "
                          "configuration is not a file",
                          folder);
        g_autofree char *path = absolute_path(folder, base);
        g_autofree char *origin = origin_of(self, node);
        g_ptr_array_add(self->config->plugin_path,
                        setting_new("plugin_path", HD_OPTION_TEXT, path, origin));
    }
    return HD_OK;
}

static hd_status read_runtime(const reader *self, const config_setting_t *group)
{
    if (!config_setting_is_group(group))
        return refuse(self, group, "expected a group, such as runtime = { window = 4096; };");
    config_entry *runtime = self->config->runtime;
    g_free(runtime->origin);
    runtime->origin = origin_of(self, group);
    return read_options(self, group, runtime);
}

static const struct {
    const char *key;
    hd_status (*read)(const reader *self, const config_setting_t *node);
} other_keys[] = {
    {"plugin_path", read_plugin_path},
    {"runtime", read_runtime},
};

static hd_status read_key(const reader *self, const config_setting_t *node)
{
    const char *key = config_setting_name(node);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (g_str_equal(key, plugin_kinds[i].key))
            return read_plugins(self, &plugin_kinds[i], node);
        g_ptr_array_add(known, (char *)plugin_kinds[i].key);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(other_keys); i++) {
        if (g_str_equal(key, other_keys[i].key))
            return other_keys[i].read(self, node);
        g_ptr_array_add(known, (char *)other_keys[i].key);
    }
    g_autofree char *advice = spelling_advice(key, known);
    return refuse(self, node, "unknown setting \"%s\"; %s", key, advice);
}

hd_status config_read_text(hd_config *config, const char *text, const char *name)
{
    config_t tree;
    config_init(&tree);
    hd_status status = syntax_parse(&tree, text, name);
    const reader self = {config, name};
    const config_setting_t *root = config_root_setting(&tree);
    const config_setting_t *node;
    for (unsigned i = 0; status == HD_OK && (node = config_setting_get_elem(root, i)); i++)
        status = read_key(&self, node);
    config_destroy(&tree);
    return status;
}
