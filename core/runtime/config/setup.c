#include "setup.h"

#include "error.h"
#include "instance.h"

#include <signal.h>
#include <sys/stat.h>

/* To add an option: a row here, a line in read_runtime_options, and a field in runtime_options. */
static const hd_option runtime_rows[] = {
    HD_OPTION("window", HD_OPTION_INT, "1024", .min = 1, .max = 1 << 24,
              .help = "tasks in flight before a submitter is held"),
    HD_OPTION("spin", HD_OPTION_DURATION, "50 us",
              .help = "how long an idle worker looks for work before it sleeps; 0 for not at all"),
    HD_OPTION("stall_timeout", HD_OPTION_DURATION, "30 s",
              .help = "how long nothing may finish before that is reported; 0 for no report"),
    HD_OPTION("kept_failures", HD_OPTION_INT, "65536", .min = 1, .max = 1 << 30,
              .help =
                  "failures that tasks' handles can still report, before the oldest is forgotten"),
    HD_OPTION("seed", HD_OPTION_INT, "1", .help = "given to the scheduler"),
    HD_OPTION("deterministic", HD_OPTION_BOOL, "false",
              .help = "fixes the order of commute and reduce tasks, and the operators' variants"),
    HD_OPTION("check_access", HD_OPTION_BOOL, "false",
              .help = "fails a kernel that writes what it did not declare; slow"),
    HD_OPTION("backtraces", HD_OPTION_BOOL, "false",
              .help = "keeps where each task was submitted from, for dumps and stall reports"),
    HD_OPTION("warn_if_alone", HD_OPTION_BOOL, "true",
              .help = "warns if a launcher started several ranks, and no transport joins them"),
    HD_OPTION("dump_signal", HD_OPTION_CHOICE, "none", .choices = "none|USR1|USR2",
              .help = "the signal that prints the unfinished tasks"),
    HD_OPTION("stall_graph", HD_OPTION_TEXT, "",
              .help = "a file that gets each stall report or signalled dump as Graphviz"),
};

static runtime_options read_runtime_options(const hd_host *host)
{
    static const int signals[] = {0, SIGUSR1, SIGUSR2};
    return (runtime_options){
        .window = (uint64_t)host->option_int(host, "window"),
        .spin_ns = (uint64_t)host->option_int(host, "spin"),
        .stall_timeout_ns = (uint64_t)host->option_int(host, "stall_timeout"),
        .kept_failures = (uint64_t)host->option_int(host, "kept_failures"),
        .seed = (uint64_t)host->option_int(host, "seed"),
        .deterministic = host->option_int(host, "deterministic"),
        .check_access = host->option_int(host, "check_access"),
        .backtraces = host->option_int(host, "backtraces"),
        .warn_if_alone = host->option_int(host, "warn_if_alone"),
        .dump_signal = signals[host->option_int(host, "dump_signal")],
        .stall_graph = host->option_text(host, "stall_graph"),
    };
}

struct hd_setup {
    setup setup;                        /* first, so that it leads back here */
    ARRAY(instance *) instances;        /* all of them, in the order of hd_setup_section */
    ARRAY(plugin *) loaded[KIND_COUNT]; /* their `plugin` parts */
};

static hd_status add_place(const config_entry *entry)
{
    if (g_str_equal(entry->origin, ORIGIN_DEFAULT))
        return error_prefix("default %s \"%s\"", entry->kind->name, entry->name);
    return error_prefix("%s: %s \"%s\"", entry->origin, entry->kind->name, entry->name);
}

static hd_status skip_or_fail(instance *failed)
{
    if (!entry_is_optional(failed->entry))
        return add_place(failed->entry);
    words_free(failed->section.skip_reason);
    failed->section.skip_reason = words_copy(hd_last_error()->message);
    return HD_OK;
}

/* NULL, with the error set, if memory is short. */
static instance *add_instance(hd_setup *self, const config_entry *written)
{
    if (headroom_check(written->settings->len * (strlen(written->origin) + 256)))
        return NULL;
    if (!array_reserve(&self->instances, 1) ||
        (written->kind && !array_reserve(&self->loaded[written->kind - plugin_kinds], 1))) {
        error_no_memory("the plugins");
        return NULL;
    }
    return self->instances.items[self->instances.count++] = instance_new(written);
}

static hd_status add_plugin(hd_setup *self, const hd_catalog *catalog, const config_entry *written)
{
    instance *added = add_instance(self, written);
    if (!added)
        return HD_NO_MEMORY;
    const hd_plugin_file *file;
    const hd_plugin *descriptor;
    if (hd_catalog_find(catalog, written->kind->name, written->name, &file) != HD_OK ||
        hd_plugin_load(file->path, &descriptor) != HD_OK) {
        hd_status status = skip_or_fail(added);
        return status || (status = headroom_check(0)) ? status
                                                      : instance_keep_unchecked(added, written);
    }
    added->section.path = g_strdup(file->path);
    (void)array_push(&self->loaded[written->kind - plugin_kinds], &added->plugin); /* reserved */
    return instance_bind(added, written, descriptor);
}

static hd_status add_plugins(hd_setup *self, const hd_config *config)
{
    hd_catalog *catalog = NULL;
    hd_status status = hd_catalog_create(config, &catalog);
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        for (guint i = 0; status == HD_OK && i < config->entries[kind]->len; i++)
            status = add_plugin(self, catalog, config->entries[kind]->pdata[i]);
    hd_catalog_free(catalog);
    return status;
}

hd_status setup_no_device_left(const setup *base)
{
    const hd_setup *self = (const hd_setup *)base;
    prose reasons = {0};
    for (guint i = 0; i < self->instances.count; i++) {
        const instance *each = self->instances.items[i];
        if (each->entry->kind == &plugin_kinds[KIND_DEVICE] && each->section.skip_reason)
            prose_add(&reasons, "\n  %s: device \"%s\": %s", each->section.origin,
                      each->section.name, each->section.skip_reason);
    }
    AUTO_WORDS char *list = prose_finish(&reasons);
    return error_set(HD_UNAVAILABLE, "none of the configured devices could start:%s", list);
}

static hd_status fill(hd_setup *self, const hd_config *config)
{
    static const hd_plugin runtime_descriptor = {HD_OPTIONS(runtime_rows)};
    hd_status status = add_plugins(self, config);
    if (status == HD_OK && self->loaded[KIND_DEVICE].count == 0)
        status = setup_no_device_left(&self->setup);
    if (status != HD_OK)
        return status;
    instance *runtime = add_instance(self, config->runtime);
    if (!runtime)
        return HD_NO_MEMORY;
    status = instance_bind(runtime, config->runtime, &runtime_descriptor);
    self->setup = (setup){
        .options = read_runtime_options(&runtime->plugin.host),
        .scheduler = self->loaded[KIND_SCHEDULER].items[0],
        .devices = self->loaded[KIND_DEVICE].items,
        .device_count = self->loaded[KIND_DEVICE].count,
        .profilers = self->loaded[KIND_PROFILER].items,
        .profiler_count = self->loaded[KIND_PROFILER].count,
        .transport =
            self->loaded[KIND_TRANSPORT].count ? self->loaded[KIND_TRANSPORT].items[0] : NULL,
    };
    return status;
}

hd_status hd_setup_create(const hd_config *config, hd_setup **result)
{
    if (!config || !result)
        return error_set(HD_INVALID, "the configuration, or the pointer for the result, is NULL");
    hd_setup *self = *result = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("the plugins");
    hd_status status = fill(self, config);
    *result = status == HD_OK ? self : NULL;
    if (status != HD_OK)
        hd_setup_free(self);
    return status;
}

void hd_setup_free(hd_setup *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < KIND_COUNT; i++)
        free((void *)self->loaded[i].items);
    for (uint32_t i = 0; i < self->instances.count; i++)
        instance_free(self->instances.items[i]);
    free((void *)self->instances.items);
    free(self);
}

const hd_section *hd_setup_section(const hd_setup *self, size_t index)
{
    if (!self || index >= self->instances.count)
        return NULL;
    return &self->instances.items[index]->section;
}

const hd_setting *hd_setup_setting(const hd_setup *self, const char *section, const char *option)
{
    const hd_section *one;
    for (size_t i = 0; (one = hd_setup_section(self, i)) && g_strcmp0(one->name, section) != 0;)
        i++;
    for (size_t i = 0; one && i < one->setting_count; i++) {
        if (g_strcmp0(one->settings[i]->name, option) == 0)
            return one->settings[i];
    }
    return NULL;
}

hd_status setup_create(const hd_config *config, setup **result)
{
    hd_setup *whole = NULL;
    hd_status status = hd_setup_create(config, &whole);
    *result = (setup *)whole;
    return status;
}

void setup_free(setup *self)
{
    hd_setup_free((hd_setup *)self);
}

/* run.json becomes run.rank1.json. The ranks share a stream, a pipe or a device. */
static const char *put_rank_in_path(const instance *owner, const char *option, uint32_t rank)
{
    hd_setting *setting = instance_setting(owner, option);
    const char *path = setting && setting->type == HD_OPTION_TEXT ? setting->text : "";
    struct stat file;
    if (!*path || g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
        (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
        return path;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *suffix = dot && dot != name ? dot : name + strlen(name);
    setting->text = g_strdup_printf("%.*s.rank%u%s", (int)(suffix - path), path, rank, suffix);
    g_free((char *)path);
    return setting->text;
}

void setup_name_outputs(setup *base, uint32_t rank)
{
    const hd_setup *self = (const hd_setup *)base;
    for (size_t i = 0; i < base->profiler_count; i++)
        put_rank_in_path((const instance *)base->profilers[i], "output", rank);
    base->options.stall_graph =
        put_rank_in_path(self->instances.items[self->instances.count - 1], "stall_graph", rank);
}

hd_status setup_plugin_failed(setup *self, plugin *failed)
{
    (void)self;
    return skip_or_fail((instance *)failed);
}

const char *setup_skip_reason(const setup *self, const char *name)
{
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section((const hd_setup *)self, i)); i++)
        if (section->skip_reason && g_strcmp0(section->name, name) == 0)
            return section->skip_reason;
    return NULL;
}
