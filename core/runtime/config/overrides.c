/* HEDDLE_OVERRIDES: KEY=VALUE words, quoted as for a shell. */
#include "config.h"
#include "error.h"
#include "source.h"
#include "spelling.h"
#include "value.h"

#define MOST_WORDS 1024
/* Two characters may name a plugin. */
#define MOST_BYTES_PER_CHARACTER 256

/* A plugin that the configuration already names keeps its options, but is no longer optional. */
static config_entry *take_entry(GPtrArray *former, const plugin_kind *kind, const char *name)
{
    config_entry *entry = entry_new(kind, name, ORIGIN_OVERRIDE);
    guint index;
    config_entry *namesake = entry_find(former, name, &index);
    if (namesake) {
        g_ptr_array_unref(entry->settings);
        entry->settings = g_ptr_array_ref(namesake->settings);
        g_ptr_array_remove_index(former, index);
    }
    return entry;
}

static hd_status choose_plugins(hd_config *config, const char *key, const char *value)
{
    const plugin_kind *kind = kind_with_key(key);
    if (!kind)
        return error_set(HD_BAD_CONFIG,
                         ORIGIN_OVERRIDE
                         ": unknown key \"%s\"; write runtime.OPTION, "
                         "PLUGIN.OPTION, scheduler, devices, profilers or transport",
                         key);
    g_auto(GStrv) names = g_strsplit(value, ",", -1);
    GPtrArray *entries = g_ptr_array_new_with_free_func(entry_free);
    for (char **name = names; *name; name++)
        g_ptr_array_add(entries, take_entry(config->entries[kind - plugin_kinds], kind, *name));
    return config_choose(config, kind, entries, ORIGIN_OVERRIDE);
}

static hd_status refuse_unused(const GPtrArray *entries, const char *key, const char *owner)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < entries->len; i++) {
        const config_entry *entry = entries->pdata[i];
        if (entry_find(entries, entry->name, NULL) == entry)
            g_ptr_array_add(names, entry->name);
    }
    g_autofree char *advice = spelling_advice(owner, names);
    return error_set(HD_BAD_CONFIG, ORIGIN_OVERRIDE ": %s: no plugin called \"%s\" is in use; %s",
                     key, owner, advice);
}

static hd_status set_option(hd_config *config, const char *key, const char *value)
{
    const char *option = strchr(key, '.') + 1;
    g_autofree char *owner = g_strndup(key, (size_t)(option - 1 - key));
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (size_t i = 0; i < KIND_COUNT; i++)
        g_ptr_array_extend(entries, config->entries[i], NULL, NULL);
    g_ptr_array_add(entries, config->runtime);
    if (!entry_find(entries, owner, NULL))
        return refuse_unused(entries, key, owner);
    if (!is_option_name(option))
        return error_set(HD_BAD_CONFIG, ORIGIN_OVERRIDE ": %s: \"%s\" cannot name an option", key,
                         option);

    hd_status status = HD_OK;
    for (guint i = 0; status == HD_OK && i < entries->len; i++) {
        config_entry *entry = entries->pdata[i];
        if (g_str_equal(entry->name, owner))
            status = entry_set(entry, setting_new(option, VALUE_UNTYPED, value, ORIGIN_OVERRIDE));
    }
    return status;
}

/* Applies either the words that set options, or the others. */
static hd_status apply_words(hd_config *config, char **words, bool options)
{
    hd_status status = HD_OK;
    for (char **word = words; status == HD_OK && *word; word++) {
        const char *equals = strchr(*word, '=');
        if (!equals)
            return error_set(HD_BAD_CONFIG, "HEDDLE_OVERRIDES: expected KEY=VALUE, not \"%s\"",
                             *word);
        g_autofree char *key = g_strndup(*word, (size_t)(equals - *word));
        if (options == (strchr(key, '.') != NULL))
            status = (options ? set_option : choose_plugins)(config, key, equals + 1);
    }
    return status;
}

hd_status config_apply_overrides(hd_config *config, const char *overrides)
{
    if (strnlen(overrides, CONFIG_MAX_BYTES + 1) > CONFIG_MAX_BYTES)
        return source_too_large("HEDDLE_OVERRIDES");
    if (headroom_check(MOST_BYTES_PER_CHARACTER * strlen(overrides)))
        return HD_NO_MEMORY;
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_shell_parse_argv(overrides, NULL, &words, &error))
        return error->code == G_SHELL_ERROR_EMPTY_STRING
                   ? HD_OK
                   : error_set(HD_BAD_CONFIG, "HEDDLE_OVERRIDES: %s", error->message);
    if (g_strv_length(words) > MOST_WORDS)
        return error_set(HD_BAD_CONFIG, "HEDDLE_OVERRIDES: there may be at most %d overrides",
                         MOST_WORDS);
    hd_status status = apply_words(config, words, false);
    return status == HD_OK ? apply_words(config, words, true) : status;
}

hd_status hd_config_override(hd_config *config, const char *overrides)
{
    if (!config || !overrides)
        return error_set(HD_INVALID, "hd_config_override: an argument is NULL");
    return config_apply_overrides(config, overrides);
}
