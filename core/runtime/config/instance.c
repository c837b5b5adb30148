#include "instance.h"

#include "error.h"
#include "spelling.h"
#include "value.h"

hd_setting *instance_setting(const instance *self, const char *name)
{
    for (uint32_t i = 0; i < self->settings.count; i++) {
        if (g_strcmp0(self->settings.items[i]->name, name) == 0)
            return self->settings.items[i];
    }
    return NULL;
}

static const hd_setting *option_of(const hd_host *host, const char *name)
{
    static const hd_setting absent;
    const hd_setting *setting = instance_setting((const instance *)host, name);
    return setting ? setting : &absent;
}

static int64_t host_option_int(const hd_host *host, const char *name)
{
    return option_of(host, name)->integer;
}

static double host_option_real(const hd_host *host, const char *name)
{
    return option_of(host, name)->real;
}

static const char *host_option_text(const hd_host *host, const char *name)
{
    return option_of(host, name)->text;
}

HD_PRINTF(3, 4)
static hd_status host_fail(const hd_host *host, hd_status code, const char *format, ...)
{
    (void)host;
    va_list arguments;
    va_start(arguments, format);
    error_set_va(code, format, arguments);
    va_end(arguments);
    return code;
}

HD_PRINTF(2, 3) static void host_warn(const hd_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_WORDS char *message = words_format_va(format, arguments);
    va_end(arguments);
    warning("%s: %s", ((const instance *)host)->plugin.name, message);
}

instance *instance_new(const config_entry *written)
{
    config_entry *entry = entry_new(written->kind, written->name, written->origin);
    g_ptr_array_unref(g_steal_pointer(&entry->settings));
    entry->optional = written->optional ? setting_copy(written->optional) : NULL;

    instance *self = g_new0(instance, 1);
    self->entry = entry;
    self->plugin.name = entry->name;
    self->plugin.host = (hd_host){.size = sizeof(hd_host),
                                  .option_int = host_option_int,
                                  .option_real = host_option_real,
                                  .option_text = host_option_text,
                                  .fail = host_fail,
                                  .warn = host_warn,
                                  .abi_minor = HD_ABI_MINOR};
    self->section = (hd_section){.kind = entry->kind ? entry->kind->name : entry->name,
                                 .name = entry->name,
                                 .origin = entry->origin,
                                 .optional = entry->optional};
    return self;
}

void instance_free(instance *self)
{
    if (!self)
        return;
    g_free((char *)self->section.path);
    words_free(self->section.skip_reason);
    for (uint32_t i = 0; i < self->settings.count; i++)
        setting_free(self->settings.items[i]);
    free((void *)self->settings.items);
    entry_free(self->entry);
    g_free(self);
}

/* Adds a copy. NULL, with the error set, if memory is short. */
static hd_setting *add_setting(instance *self, const hd_setting *setting)
{
    if (!array_reserve(&self->settings, 1)) {
        error_no_memory("a plugin's options");
        return NULL;
    }
    self->section.settings = (const hd_setting *const *)self->settings.items;
    self->section.setting_count++;
    return self->settings.items[self->settings.count++] = setting_copy(setting);
}

static hd_status refuse_unknown_options(const config_entry *written, const hd_plugin *descriptor)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (size_t i = 0; i < descriptor->option_count; i++)
        g_ptr_array_add(known, (char *)hd_plugin_option(descriptor, i)->name);
    if (written->kind && kind_may_be_optional(written->kind))
        g_ptr_array_add(known, "optional");
    for (guint i = 0; i < written->settings->len; i++) {
        const hd_setting *setting = written->settings->pdata[i];
        if (g_ptr_array_find_with_equal_func(known, setting->name, g_str_equal, NULL))
            continue;
        g_autofree char *advice = spelling_advice(setting->name, known);
        return error_set(HD_BAD_CONFIG, "%s: %s has no option \"%s\"; %s", setting->origin,
                         written->name, setting->name, advice);
    }
    return HD_OK;
}

static void copy_table(instance *self, const void *table)
{
    size_t size = MIN(*(const size_t *)table, self->entry->kind->table_size);
    memcpy(&self->plugin.table, table, size - size % sizeof(void *)); /* never part of a slot */
}

hd_status instance_bind(instance *self, const config_entry *written, const hd_plugin *descriptor)
{
    hd_status status = refuse_unknown_options(written, descriptor);
    if (status != HD_OK)
        return status;
    for (size_t i = 0; i < descriptor->option_count; i++) {
        const hd_option *row = hd_plugin_option(descriptor, i);
        const hd_setting fallback = {
            .name = row->name, .text = row->default_value, .origin = ORIGIN_DEFAULT};
        const hd_setting *given = setting_find(written->settings, row->name);
        hd_setting *value = add_setting(self, given ? given : &fallback);
        if (!value)
            return HD_NO_MEMORY;
        if (value_convert(row, value) != HD_OK)
            return error_prefix("%s: %s.%s", value->origin, written->name, row->name);
    }
    self->plugin.is_newer = descriptor->abi_minor > HD_ABI_MINOR;
    if (written->kind)
        copy_table(self, descriptor->table);
    return HD_OK;
}

hd_status instance_keep_unchecked(instance *self, const config_entry *written)
{
    for (guint i = 0; i < written->settings->len; i++) {
        hd_setting *value = add_setting(self, written->settings->pdata[i]);
        if (!value)
            return HD_NO_MEMORY;
        if (value->type == VALUE_UNTYPED)
            value_guess_type(value);
    }
    return HD_OK;
}

hd_status hd_host_create(const hd_config *config, const hd_plugin *descriptor, hd_host **host)
{
    const plugin_kind *kind = descriptor && descriptor->kind ? kind_named(descriptor->kind) : NULL;
    if (!config || !kind || !host)
        return error_set(HD_INVALID, "hd_host_create: an argument is NULL, or not a loaded plugin");
    *host = NULL;
    if (headroom_check(0))
        return HD_NO_MEMORY;
    config_entry *bare = entry_new(kind, descriptor->name, ORIGIN_DEFAULT);
    const config_entry *named = entry_find(config->entries[kind - plugin_kinds], bare->name, NULL);
    const config_entry *written = named ? named : bare;
    instance *self = instance_new(written);
    hd_status status = instance_bind(self, written, descriptor);
    entry_free(bare);
    *host = status == HD_OK ? &self->plugin.host : NULL;
    if (status != HD_OK)
        instance_free(self);
    return status;
}

void hd_host_free(hd_host *host)
{
    instance_free((instance *)host);
}
