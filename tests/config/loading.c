/* Finding, checking and starting plugins. */
#include "fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static hd_status open_text(const char *text, hd_runtime **runtime)
{
    write_file("test.conf", text, -1);
    return hd_open("test.conf", runtime);
}

static void broken_plugins_are_refused_or_skipped(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"wrong-major", "built for plugin ABI 2.0, but this Heddle has ABI 1."},
        {"short-descriptor", "descriptor is too short"},
        {"wrong-kind", "says profiler \"wrong-kind\", but its file name says device"},
        {"wrong-name", "says device \"other\""},
        {"nameless", "lacks a kind or a name"},
        {"no-table", "no function table"},
        {"short-table", "before the required slot \"describe\""},
        {"null-slot", "required slot \"launch\" is null"},
        {"no-rows", "has no table of them"},
        {"short-rows", "option rows cannot be"},
        {"reserved-option", "row 2 of its options"},
        {"repeated-option", "\"count\" is declared twice"},
        {"typeless-option", "no valid type"},
        {"no-choices", "\"mode\" has no choices"},
        {"no-default", "\"count\" has no default"},
        {"bad-default", "bad default: 65 is out of range"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *name = cases[i][0];
        install_double("plugins", "device", name);
        g_autofree char *needed = g_strdup_printf("\ndevices = \"%s\";", name);
        assert_refused(needed, 2, cases[i][1]);
        assert_error_has(here("plugins"));
        assert_int_equal(hd_last_error()->code, HD_BAD_PLUGIN);

        g_autofree char *optional =
            g_strdup_printf("devices = ( \"cpu\", { plugin = \"%s\"; optional = true; } );", name);
        g_autoptr(hd_setup) setup = accepted(optional);
        assert_non_null(strstr(section_of(setup, name)->skip_reason, cases[i][1]));
    }
}

static void every_kind_has_required_slots(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "scheduler", "short-table");
    install_double("plugins", "profiler", "short-table");
    assert_refused("scheduler = \"short-table\";", 1, "before the required slot \"close\"");
    assert_refused("profilers = \"short-table\";", 1, "before the required slot \"close\"");
}

static void only_a_newer_plugin_may_set_unknown_flags(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "scheduler", "unknown-flag");
    install_double("plugins", "scheduler", "newer");
    assert_refused("scheduler = \"unknown-flag\";", 1, "unknown flags 0x10000000000");
    hd_setup_free(accepted("scheduler = \"newer\";"));

    hd_runtime *runtime = NULL;
    install_double("plugins", "device", "unknown-flag");
    install_double("plugins", "device", "unknown-capability");
    assert_int_equal(open_text("devices = \"unknown-flag\";", &runtime), HD_BAD_PLUGIN);
    assert_error_has("an unknown flag or capability");
    assert_int_equal(open_text("devices = \"unknown-capability\";", &runtime), HD_BAD_PLUGIN);
    assert_error_has("an unknown flag or capability");
}

static void damaged_files_are_refused(G_GNUC_UNUSED void **state)
{
    write_file("plugins/heddle-device-text.so", "not a library", -1);
    assert_refused("devices = \"text\";", 1, "cannot be loaded: ");
    assert_int_equal(mkfifo("plugins/heddle-device-pipe.so", 0600), 0);
    assert_refused("devices = \"pipe\";", 1, "not a regular file");
    assert_int_equal(symlink("gone", "plugins/heddle-device-link.so"), 0);
    assert_refused("devices = \"link\";", 1, "No such file");
    assert_int_equal(truncate("plugins/heddle-device-double.so", 2000), 0);
    assert_refused("devices = \"double\";", 1, "heddle-device-double.so: ");
}

static hd_status note_device(const hd_call *call)
{
    **(uint32_t *const *)call->args = call->device;
    return HD_OK;
}

/* Each double aborts if a slot beyond its table, or beyond this version's, is called. */
static void other_minor_versions_run_tasks(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "device", "older");
    install_double("plugins", "device", "newer");
    const char *text =
        "devices = ( \"older\", { plugin = \"newer\"; count = 2; novel = \"y\"; } );";
    g_autoptr(hd_setup) setup = accepted(text);
    assert_int_equal(setting_of(setup, "newer", "delay")->integer, 1000000);
    assert_string_equal(setting_of(setup, "newer", "novel")->text, "y");

    hd_runtime *runtime = NULL;
    hd_kernel *kernel = NULL;
    assert_int_equal(open_text(text, &runtime), HD_OK);
    assert_int_equal(
        hd_kernel_create(runtime, &(hd_kernel_desc){.name = "note", .cpu = note_device}, &kernel),
        HD_OK);
    for (uint32_t worker = 0; worker < 2; worker++) {
        uint32_t device = UINT32_MAX;
        uint32_t *result = &device;
        hd_task_desc task = {.kernel = kernel, HD_ARGS(&result), HD_ON_WORKER(worker)};
        assert_int_equal(hd_submit(runtime, &task, NULL), HD_OK);
        assert_int_equal(hd_wait_all(runtime, HD_FOREVER), HD_OK);
        assert_int_equal(device, worker);
    }
    assert_int_equal(hd_close(runtime), HD_OK);
}

static void assert_found(const char *path)
{
    g_autoptr(hd_setup) setup = try_file("etc/site.conf");
    assert_string_equal(section_of(setup, "cpu")->path, here(path));
}

static void folders_are_searched_in_order(G_GNUC_UNUSED void **state)
{
    write_file("etc/site.conf", "plugin_path = [ \"first\", \"../second\" ];", -1);
    install_double("plugins", "device", "cpu");
    assert_found("plugins/heddle-device-cpu.so");
    install_double("second", "device", "cpu");
    assert_found("second/heddle-device-cpu.so");
    install_double("etc/first", "device", "cpu");
    assert_found("etc/first/heddle-device-cpu.so");
}

static void the_working_directory_is_never_searched(G_GNUC_UNUSED void **state)
{
    install_double(".", "device", "crash-on-load");
    install_double("plugins", "device", "crash-on-load");
    g_setenv("HEDDLE_PLUGIN_PATH", ":.::plugins:", TRUE);
    assert_refused("devices = \"crash-on-load\";", 1, "no device is called \"crash-on-load\"");
}

static void only_named_plugins_are_loaded(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "device", "crash-on-load");
    hd_setup_free(accepted("devices = \"double\";"));
}

static void a_miss_says_where_it_looked(G_GNUC_UNUSED void **state)
{
    assert_refused("plugin_path = \"gone\"; devices = \"duoble\";", 1, "did you mean \"double\"");
    assert_error_has("heddle-device-duoble.so");
    assert_error_has("/gone (No such file");
    assert_error_has(here("plugins"));
    assert_error_has("/.libs/heddle");
    assert_refused("scheduler = \"double\";", 1, "\"double\" is a device");
}

static void a_plugin_that_cannot_start_stops_the_runtime(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "device", "absent");
    hd_runtime *runtime = NULL;
    assert_int_equal(open_text("devices = ( \"cpu\",\n\"absent\" );", &runtime), HD_UNAVAILABLE);
    assert_error_has("test.conf:2: device \"absent\": no board in slot 4");
    assert_null(runtime);
}

static void optional_ones_are_left_out_and_explained(G_GNUC_UNUSED void **state)
{
    install_double("plugins", "device", "absent");
    install_double("plugins", "profiler", "absent");
    hd_runtime *runtime = NULL;
    assert_int_equal(open_text("devices = ( { plugin = \"absent\"; optional = true; count = 7; },"
                               "{ plugin = \"gone\"; optional = true; any = 1; }, \"double\" );"
                               "profilers = { plugin = \"absent\"; optional = true; };",
                               &runtime),
                     HD_OK);
    assert_int_equal(hd_worker_count(runtime), 1);
    assert_string_equal(hd_skip_reason(runtime, "absent"), "no board in slot 7");
    assert_non_null(strstr(hd_skip_reason(runtime, "gone"), "no device is called \"gone\""));
    assert_null(hd_skip_reason(runtime, "double"));
    assert_int_equal(hd_close(runtime), HD_OK);
}

static void optional_does_not_excuse_everything(G_GNUC_UNUSED void **state)
{
    assert_refused("devices = ( \"cpu\", { plugin = \"double\"; optional = true; count = 0; } );",
                   1, "out of range");
    assert_null(try_text("devices = { plugin = \"gone\"; optional = true; };"));
    assert_error_has("could start:\n  test.conf:1: device \"gone\"");

    install_double("plugins", "device", "absent");
    hd_runtime *runtime = NULL;
    assert_int_not_equal(
        open_text("devices = { plugin = \"absent\"; optional = true; };", &runtime), HD_OK);
    assert_error_has("no board in slot 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FRESH_FOLDER(broken_plugins_are_refused_or_skipped),
        IN_FRESH_FOLDER(every_kind_has_required_slots),
        IN_FRESH_FOLDER(only_a_newer_plugin_may_set_unknown_flags),
        IN_FRESH_FOLDER(damaged_files_are_refused),
        IN_FRESH_FOLDER(other_minor_versions_run_tasks),
        IN_FRESH_FOLDER(folders_are_searched_in_order),
        IN_FRESH_FOLDER(the_working_directory_is_never_searched),
        IN_FRESH_FOLDER(only_named_plugins_are_loaded),
        IN_FRESH_FOLDER(a_miss_says_where_it_looked),
        IN_FRESH_FOLDER(a_plugin_that_cannot_start_stops_the_runtime),
        IN_FRESH_FOLDER(optional_ones_are_left_out_and_explained),
        IN_FRESH_FOLDER(optional_does_not_excuse_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
