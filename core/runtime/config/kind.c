#include "kind.h"

#include <glib.h>
#include <heddle-plugin/device.h>
#include <heddle-plugin/profiler.h>
#include <heddle-plugin/scheduler.h>
#include <heddle-plugin/transport.h>

#define SLOT(kind, slot)                         \
    {                                            \
#slot, offsetof(hd_##kind##_table, slot) \
    }

const plugin_kind plugin_kinds[KIND_COUNT] = {
    [KIND_SCHEDULER] = {.name = "scheduler",
                        .key = "scheduler",
                        .fallback = "ws",
                        .single = true,
                        .table_size = sizeof(hd_scheduler_table),
                        .required = {SLOT(scheduler, open), SLOT(scheduler, close),
                                     SLOT(scheduler, ready), SLOT(scheduler, next)}},
    [KIND_DEVICE] = {.name = "device",
                     .key = "devices",
                     .fallback = "cpu",
                     .repeatable = true,
                     .table_size = sizeof(hd_device_table),
                     .required = {SLOT(device, open), SLOT(device, close), SLOT(device, describe),
                                  SLOT(device, launch)}},
    [KIND_PROFILER] = {.name = "profiler",
                       .key = "profilers",
                       .table_size = sizeof(hd_profiler_table),
                       .required = {SLOT(profiler, open), SLOT(profiler, close),
                                    SLOT(profiler, consume)}},
    [KIND_TRANSPORT] = {.name = "transport",
                        .key = "transport",
                        .single = true,
                        .table_size = sizeof(hd_transport_table),
                        .required = {SLOT(transport, open), SLOT(transport, close),
                                     SLOT(transport, start), SLOT(transport, poll)}},
};

const plugin_kind *kind_named(const char *name)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        if (g_str_equal(plugin_kinds[i].name, name))
            return &plugin_kinds[i];
    return NULL;
}

const plugin_kind *kind_with_key(const char *key)
{
    for (size_t i = 0; i < KIND_COUNT; i++)
        if (g_str_equal(plugin_kinds[i].key, key))
            return &plugin_kinds[i];
    return NULL;
}

bool is_plugin_name(const char *name)
{
    return name[0] && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")];
}

bool is_option_name(const char *name)
{
    return g_ascii_isalpha(name[0]) && is_plugin_name(name) && !g_str_equal(name, "plugin") &&
           g_ascii_strcasecmp(name, "true") != 0 && g_ascii_strcasecmp(name, "false") != 0;
}

bool split_plugin_file_name(const char *file_name, char **kind, char **name)
{
    if (!g_str_has_suffix(file_name, ".so"))
        return false;
    g_autofree char *stem = g_strndup(file_name, strlen(file_name) - strlen(".so"));
    g_auto(GStrv) parts = g_strsplit(stem, "-", 3);
    if (g_strv_length(parts) != 3 || !g_str_equal(parts[0], "heddle") ||
        !is_plugin_name(parts[1]) || !is_plugin_name(parts[2]))
        return false;
    *kind = g_strdup(parts[1]);
    *name = g_strdup(parts[2]);
    return true;
}
