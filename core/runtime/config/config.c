#include "config.h"

#include "error.h"
#include "places.h"
#include "source.h"
#include "value.h"

#define MOST_PLUGINS_OF_A_KIND 64

hd_setting *setting_new(const char *name, hd_option_type type, const char *text, const char *origin)
{
    return setting_copy(&(hd_setting){.name = name, .type = type, .text = text, .origin = origin});
}

hd_setting *setting_copy(const hd_setting *setting)
{
    hd_setting *copy = g_memdup2(setting, sizeof *setting);
    copy->name = g_strdup(setting->name);
    copy->text = g_strdup(setting->text);
    copy->origin = g_strdup(setting->origin);
    return copy;
}

void setting_free(void *setting)
{
    hd_setting *self = setting;
    if (!self)
        return;
    g_free((char *)self->name);
    g_free((char *)self->text);
    g_free((char *)self->origin);
    g_free(self);
}

hd_setting *setting_find(const GPtrArray *settings, const char *name)
{
    for (guint i = 0; i < settings->len; i++) {
        hd_setting *setting = settings->pdata[i];
        if (g_strcmp0(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

config_entry *entry_new(const plugin_kind *kind, const char *name, const char *origin)
{
    config_entry *entry = g_new0(config_entry, 1);
    entry->kind = kind;
    entry->name = g_strdup(name);
    entry->origin = g_strdup(origin);
    entry->settings = g_ptr_array_new_with_free_func(setting_free);
    return entry;
}

void entry_free(void *entry)
{
    config_entry *self = entry;
    g_free(self->name);
    g_free(self->origin);
    setting_free(self->optional);
    if (self->settings)
        g_ptr_array_unref(self->settings);
    g_free(self);
}

hd_status entry_set(config_entry *entry, hd_setting *setting)
{
    if (!entry->kind || !g_str_equal(setting->name, "optional")) {
        g_ptr_array_remove(entry->settings, setting_find(entry->settings, setting->name));
        g_ptr_array_add(entry->settings, setting);
        return HD_OK;
    }
    setting_free(entry->optional);
    entry->optional = setting;
    if (value_convert(&(hd_option){.type = HD_OPTION_BOOL}, setting) != HD_OK)
        return error_prefix("%s: %s.optional", setting->origin, entry->name);
    if (!kind_may_be_optional(entry->kind) && setting->integer)
        return error_set(HD_BAD_CONFIG, "%s: the %s cannot be optional", setting->origin,
                         entry->kind->name);
    return HD_OK;
}

bool entry_is_optional(const config_entry *entry)
{
    return entry->optional && entry->optional->integer;
}

config_entry *entry_find(const GPtrArray *entries, const char *name, guint *index)
{
    for (guint i = 0; i < entries->len; i++) {
        config_entry *entry = entries->pdata[i];
        if (!g_str_equal(entry->name, name))
            continue;
        if (index)
            *index = i;
        return entry;
    }
    return NULL;
}

hd_status config_choose(hd_config *config, const plugin_kind *kind, GPtrArray *entries,
                        const char *origin)
{
    g_ptr_array_unref(config->entries[kind - plugin_kinds]);
    config->entries[kind - plugin_kinds] = entries;
    if (kind->single && !kind->fallback && entries->len > 1)
        return error_set(HD_BAD_CONFIG, "%s: name at most one %s", origin, kind->name);
    if (kind->fallback && (kind->single ? entries->len != 1 : entries->len == 0))
        return error_set(HD_BAD_CONFIG, "%s: name %s one %s, such as \"%s\"", origin,
                         kind->single ? "exactly" : "at least", kind->name, kind->fallback);
    if (entries->len > MOST_PLUGINS_OF_A_KIND)
        return error_set(HD_BAD_CONFIG, "%s: name at most %d %s", origin, MOST_PLUGINS_OF_A_KIND,
                         kind->key);
    for (guint i = 0; i < entries->len; i++) {
        const config_entry *entry = entries->pdata[i];
        if (!is_plugin_name(entry->name))
            return error_set(HD_BAD_CONFIG,
                             "%s: \"%s\" is not the name of a %s: a name has only letters, digits, "
                             "- and _, and folders go in plugin_path",
                             entry->origin, entry->name, kind->name);
        if (!kind->repeatable && entry_find(entries, entry->name, NULL) != entry)
            return error_set(HD_BAD_CONFIG, "%s: %s \"%s\" is listed twice", entry->origin,
                             kind->name, entry->name);
    }
    return HD_OK;
}

static hd_config *config_new(void)
{
    hd_config *config = g_new0(hd_config, 1);
    config->plugin_path = g_ptr_array_new_with_free_func(setting_free);
    config->runtime = entry_new(NULL, "runtime", ORIGIN_DEFAULT);
    for (size_t i = 0; i < KIND_COUNT; i++) {
        const plugin_kind *kind = &plugin_kinds[i];
        config->entries[i] = g_ptr_array_new_with_free_func(entry_free);
        if (kind->fallback)
            g_ptr_array_add(config->entries[i], entry_new(kind, kind->fallback, ORIGIN_DEFAULT));
    }
    return config;
}

void hd_config_free(hd_config *config)
{
    if (!config)
        return;
    g_free(config->file);
    g_free(config->preferred_plugin);
    g_ptr_array_unref(config->plugin_path);
    for (size_t i = 0; i < KIND_COUNT; i++)
        g_ptr_array_unref(config->entries[i]);
    entry_free(config->runtime);
    g_free(config);
}

static hd_status read_file(hd_config *config, const char *path)
{
    if (!path[0])
        return error_set(HD_IO, "the path of the configuration is empty");
    g_autofree char *text = NULL;
    hd_status status = source_read(path, &text);
    if (status != HD_OK)
        return status;
    config->file = absolute_path(path, NULL);
    return config_read_text(config, text, path);
}

static hd_status read_first_found(hd_config *config, const char *path)
{
    if (path)
        return read_file(config, path);
    const char *named = trusted_getenv("HEDDLE_CONFIG");
    if (named) {
        hd_status status = read_file(config, named);
        return status == HD_IO ? error_prefix("HEDDLE_CONFIG") : status;
    }
    g_autofree char *standing = find_standing_config();
    return standing ? read_file(config, standing) : HD_OK;
}

static hd_status keep_if_sound(hd_status status, hd_config **config)
{
    if (status != HD_OK)
        hd_config_free(g_steal_pointer(config));
    return status;
}

hd_status hd_config_load(const char *path, hd_config **config)
{
    if (!config)
        return error_set(HD_INVALID, "hd_config_load: the pointer for the result is NULL");
    *config = NULL;
    if (headroom_check(0))
        return HD_NO_MEMORY;
    *config = config_new();
    hd_status status = read_first_found(*config, path);
    const char *overrides = trusted_getenv("HEDDLE_OVERRIDES");
    if (status == HD_OK && overrides)
        status = config_apply_overrides(*config, overrides);
    return keep_if_sound(status, config);
}

hd_status hd_config_parse(const char *text, const char *name, hd_config **config)
{
    if (config)
        *config = NULL;
    if (!text || !config)
        return error_set(HD_INVALID, "hd_config_parse: an argument is NULL");
    if (!name)
        name = "configuration";
    if (strnlen(text, CONFIG_MAX_BYTES + 1) > CONFIG_MAX_BYTES)
        return source_too_large(name);
    if (headroom_check(0))
        return HD_NO_MEMORY;
    *config = config_new();
    return keep_if_sound(config_read_text(*config, text, name), config);
}

const char *hd_config_file(const hd_config *config)
{
    return config ? config->file : NULL;
}

const hd_setting *hd_config_plugin_path(const hd_config *config, size_t index)
{
    return config && index < config->plugin_path->len ? config->plugin_path->pdata[index] : NULL;
}
