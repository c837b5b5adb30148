/* A test double for a plugin of any kind. Tests copy it to heddle-KIND-NAME.so; as it loads, it
 * takes that kind and name, and the quirk that the name stands for, if any. */
#define heddle_plugin constant_descriptor /* this one is written to */
#include <heddle-plugin/device.h>
#include <heddle-plugin/profiler.h>
#include <heddle-plugin/scheduler.h>
#undef heddle_plugin

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

HD_EXPORT hd_plugin heddle_plugin;

static char kind[64];
static char name[64];

static bool is(const char *quirk)
{
    return strcmp(name, quirk) == 0;
}

static void misbehave(const char *crash, const char *hang, const char *leave)
{
    if (is(crash)) {
        (void)signal(SIGSEGV, SIG_DFL); /* not a sanitizer's handler */
        (void)raise(SIGSEGV);
    }
    while (is(hang))
        pause();
    if (is(leave))
        _exit(3);
}

static hd_status open_device(const hd_host *host, const hd_device_host *services, void **state)
{
    (void)services;
    misbehave("crash-on-open", "hang-on-open", "exit-on-open");
    if (host->abi_minor != HD_ABI_MINOR)
        abort();
    if (is("absent"))
        return host->fail(host, HD_UNAVAILABLE, "no board in slot %d",
                          (int)host->option_int(host, "count"));
    if (is("chatty")) {
        dprintf(STDOUT_FILENO, "chatter\n");
        host->warn(host, "running %s", "hot");
    }
    *state = NULL;
    return is("mute") ? HD_FAILED : HD_OK;
}

static hd_status open_scheduler(const hd_host *host, const hd_sched_host *sched, void **state)
{
    (void)sched;
    return open_device(host, NULL, state);
}

static hd_status open_profiler(const hd_host *host, const hd_profile_host *profile, void **state)
{
    (void)profile;
    return open_device(host, NULL, state);
}

static void close_plugin(void *state)
{
    (void)state;
    misbehave("crash-on-close", "hang-on-close", "exit-on-close");
}

static hd_status close_profiler(void *state)
{
    close_plugin(state);
    return HD_OK;
}

static const hd_device_desc *describe(void *state, uint32_t index)
{
    static const hd_engine_desc engine = {sizeof engine, "cog", -1, -1, 5, -1, 0};
    static const hd_device_desc device = {.size = sizeof device,
                                          .family = "double",
                                          .description = "first line\nsecond line",
                                          .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS,
                                          .engines = &engine,
                                          .engine_count = 1};
    static hd_device_desc novel;
    (void)state;
    if (is("newer") || is("unknown-flag") || is("unknown-capability")) {
        novel = device;
        novel.flags |= is("unknown-capability") ? 0 : UINT64_C(1) << 40;
        novel.capabilities |= is("unknown-flag") ? 0 : UINT64_C(1) << 40;
        return index == 0 ? &novel : NULL;
    }
    return index == 0 && !is("empty") ? &device : NULL;
}

static hd_status launch(void *state, const hd_launch *block)
{
    (void)state;
    return block->cpu(block->call);
}

/* Fills a required slot that these tests never reach, or one past the end of a table. */
static void never_called(void)
{
    abort();
}

static struct {
    union {
        hd_device_table device;
        hd_scheduler_table scheduler;
        hd_profiler_table profiler;
        size_t size;
    };
    void (*future[4])(void);
} table;

#define UNUSED_SLOT(type, slot) .slot = (__typeof__(((type *)0)->slot))never_called

static void fill_table(void)
{
    if (strcmp(kind, "scheduler") == 0)
        table.scheduler = (hd_scheduler_table){
            sizeof table.scheduler, .open = open_scheduler, .close = close_plugin,
            UNUSED_SLOT(hd_scheduler_table, ready), UNUSED_SLOT(hd_scheduler_table, next)};
    else if (strcmp(kind, "profiler") == 0)
        table.profiler =
            (hd_profiler_table){sizeof table.profiler, .open = open_profiler,
                                .close = close_profiler, UNUSED_SLOT(hd_profiler_table, consume)};
    else
        table.device =
            (hd_device_table){sizeof table.device, .open = open_device, .close = close_plugin,
                              .describe = describe, .launch = launch};
}

static hd_option options[] = {
    HD_OPTION("count", HD_OPTION_INT, "4", .help = "how many", .min = 1, .max = 64),
    HD_OPTION("big", HD_OPTION_INT, "0", .help = "any integer"),
    HD_OPTION("ratio", HD_OPTION_REAL, "0.5", .help = "any real"),
    HD_OPTION("flag", HD_OPTION_BOOL, "false", .help = "on or off"),
    HD_OPTION("label", HD_OPTION_TEXT, "", .help = "any text"),
    HD_OPTION("mode", HD_OPTION_CHOICE, "slow", .help = "a word", .choices = "fast|slow|steady"),
    HD_OPTION("memory", HD_OPTION_BYTES, "1 KiB", .help = "a size"),
    HD_OPTION("delay", HD_OPTION_DURATION, "1 ms", .help = "a time", .min = 0, .max = 1e13),
};

#define OPTION_COUNT (sizeof options / sizeof options[0])

static void come_from_a_newer_version(void)
{
    static struct {
        hd_option row;
        uint64_t future[3];
    } rows[OPTION_COUNT + 1];
    for (size_t i = 0; i < OPTION_COUNT; i++)
        rows[i].row = options[i];
    rows[OPTION_COUNT].row = (hd_option)HD_OPTION("novel", (hd_option_type)99, "x", .help = "new");
    for (size_t i = 0; i <= OPTION_COUNT; i++)
        rows[i].row.size = sizeof rows[i];
    for (size_t i = 0; i < sizeof table.future / sizeof table.future[0]; i++)
        table.future[i] = never_called;
    table.size = sizeof table;
    heddle_plugin.size += 64;
    heddle_plugin.abi_minor += 7;
    heddle_plugin.options = &rows[0].row;
    heddle_plugin.option_count++;
}

static void come_from_an_older_version(void)
{
    table.size = offsetof(hd_device_table, enter);
    table.device.enter = (__typeof__(table.device.enter))never_called;
}

#define QUIRK(quirk, change) \
    if (is(quirk))           \
    change

static void take_quirk(void)
{
    QUIRK("newer", come_from_a_newer_version());
    QUIRK("older", come_from_an_older_version());
    if (strcmp(kind, "scheduler") == 0 && (is("newer") || is("unknown-flag")))
        table.scheduler.flags = UINT64_C(1) << 40;
    QUIRK("wrong-major", heddle_plugin.abi_major = 2);
    QUIRK("short-descriptor", heddle_plugin.size = offsetof(hd_plugin, table));
    QUIRK("wrong-kind", heddle_plugin.kind = "profiler");
    QUIRK("wrong-name", heddle_plugin.name = "other");
    QUIRK("nameless", heddle_plugin.name = NULL);
    QUIRK("no-table", heddle_plugin.table = NULL);
    QUIRK("short-table", table.size = 3 * sizeof(void *));
    QUIRK("null-slot", table.device.launch = NULL);
    QUIRK("no-rows", heddle_plugin.options = NULL);
    QUIRK("short-rows", options[0].size = offsetof(hd_option, choices));
    QUIRK("reserved-option", options[1].name = "optional");
    QUIRK("repeated-option", options[1].name = "count");
    QUIRK("typeless-option", options[0].type = (hd_option_type)99);
    QUIRK("no-choices", options[5].choices = NULL);
    QUIRK("no-default", options[0].default_value = NULL);
    QUIRK("bad-default", options[0].default_value = "65");
}

__attribute__((constructor)) static void become_what_the_file_is_called(void)
{
    Dl_info self;
    if (!dladdr(name, &self) ||
        sscanf(strrchr(self.dli_fname, '/'), "/heddle-%63[a-z]-%63[^.]", kind, name) != 2)
        abort();
    misbehave("crash-on-load", "hang-on-load", "exit-on-load");
    fill_table();
    heddle_plugin =
        (hd_plugin){sizeof heddle_plugin, HD_ABI_MAJOR,        HD_ABI_MINOR, kind, name, "0.9",
                    "a test double",      HD_OPTIONS(options), &table};
    take_quirk();
}
