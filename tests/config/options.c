/* Options: their types, their ranges, and how a plugin reads them. */
#include "fixture.h"

static char *with_option(const char *name, const char *value)
{
    return g_strdup_printf("devices = ( { plugin = \"double\";\n%s = %s; } );", name, value);
}

static void values_arrive_exactly(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *name, *written;
        int64_t value;
    } cases[] = {
        {"big", "2147483648", 2147483648},
        {"big", "4294967296", 4294967296},
        {"big", "0xFFFFFFFF", 4294967295},
        {"big", "8589934593L", 8589934593},
        {"big", "9223372036854775807", INT64_MAX},
        {"big", "-9223372036854775808", INT64_MIN},
        {"count", "1", 1},
        {"count", "64", 64},
        {"flag", "TRUE", 1},
        {"mode", "\"steady\"", 2},
        {"memory", "\"8 GiB\"", 8589934592},
        {"memory", "\"1.5MB\"", 1500000},
        {"memory", "4096", 4096},
        {"memory", "\"9007199254740993 B\"", 9007199254740993},
        {"delay", "\"30 s\"", 30000000000},
        {"delay", "\"0.3 ms\"", 300000},
        {"delay", "\"2\u00A0\u00B5s\"", 2000},
        {"delay", "\"2 min\"", 120000000000},
        {"delay", "0", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = with_option(cases[i].name, cases[i].written);
        g_autoptr(hd_setup) setup = accepted(text);
        const hd_setting *setting = setting_of(setup, "double", cases[i].name);
        assert_int_equal(setting->integer, cases[i].value);
        assert_string_equal(setting->origin, "test.conf:2");
    }
}

static void bad_values_are_explained(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"cuont", "1", "double has no option \"cuont\"; did you mean \"count\""},
        {"optinal", "true", "did you mean \"optional\""},
        {"optional", "1", "expected true or false"},
        {"count", "0", "double.count: 0 is out of range: it must be from 1 to 64"},
        {"count", "65", "out of range"},
        {"count", "1.0", "expected a whole number, not 1.0"},
        {"count", "1e1", "expected a whole number"},
        {"count", "\"4\"", "not the string \"4\""},
        {"count", "true", "expected a whole number"},
        {"ratio", "\"half\"", "expected a number"},
        {"flag", "1", "expected true or false"},
        {"flag", "\"true\"", "expected true or false"},
        {"label", "5", "expected a string"},
        {"mode", "\"Fast\"", "did you mean \"fast\""},
        {"memory", "\"8 G\"", "has no known unit"},
        {"memory", "\"1,5 GiB\"", "has no known unit"},
        {"memory", "-1", "expected a size"},
        {"memory", "\"8388608 TiB\"", "too large"},
        {"memory", "\"9999999.5 TiB\"", "too large"},
        {"delay", "30", "needs a unit"},
        {"delay", "\"0.1 ns\"", "too small"},
        {"delay", "\"3 h\"", "from 0 to 10000000000000 ns"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = with_option(cases[i][0], cases[i][1]);
        assert_refused(text, 2, cases[i][2]);
        assert_int_equal(hd_last_error()->code, HD_BAD_CONFIG);
    }
}

static void the_runtime_group_is_checked_like_a_plugin(G_GNUC_UNUSED void **state)
{
    g_autoptr(hd_setup) setup = accepted("");
    assert_int_equal(setting_of(setup, "runtime", "window")->integer, 1024);
    assert_int_equal(setting_of(setup, "runtime", "spin")->integer, 50000);
    assert_int_equal(setting_of(setup, "runtime", "stall_timeout")->integer, 30000000000);
    assert_string_equal(setting_of(setup, "runtime", "seed")->origin, "default");
    assert_refused("runtime = { widnow = 1; };", 1, "did you mean \"window\"");
    assert_refused("runtime = { window = 0; };", 1, "from 1 to 16777216");
    assert_refused("runtime = { optional = true; };", 1, "no option \"optional\"");
}

static void a_plugin_reads_them_through_the_host(G_GNUC_UNUSED void **state)
{
    g_autoptr(hd_config) config = NULL;
    assert_int_equal(hd_config_parse("devices = { plugin = \"double\"; ratio = 2; mode = \"fast\";"
                                     "label = \"a\\\\b \\\"c\\\" \\x41 # /* \u00E9\"; };",
                                     "text", &config),
                     HD_OK);
    const hd_plugin *descriptor = NULL;
    assert_int_equal(hd_plugin_load("plugins/heddle-device-double.so", &descriptor), HD_OK);
    hd_host *host = NULL;
    assert_int_equal(hd_host_create(config, descriptor, &host), HD_OK);
    assert_true(host->option_real(host, "ratio") == 2.0);
    assert_string_equal(host->option_text(host, "label"), "a\\b \"c\" A # /* \u00E9");
    assert_string_equal(host->option_text(host, "mode"), "fast");
    assert_int_equal(host->option_int(host, "memory"), 1024);
    assert_int_equal(host->option_int(host, "unknown"), 0);
    assert_null(host->option_text(host, "unknown"));
    assert_int_equal((host->fail)(host, HD_IO, "cause %d", 5), HD_IO);
    assert_string_equal(hd_last_error()->message, "cause 5");
    hd_host_free(host);
}

static void each_mention_of_a_device_has_its_own(G_GNUC_UNUSED void **state)
{
    g_autoptr(hd_setup) setup =
        accepted("devices = ( { plugin = \"double\"; count = 9; }, \"double\" );");
    assert_int_equal(hd_setup_section(setup, 1)->settings[0]->integer, 9);
    assert_int_equal(hd_setup_section(setup, 2)->settings[0]->integer, 4);
    assert_int_equal(hd_setup_setting(setup, "double", "count")->integer, 9);
    assert_int_equal(hd_setup_setting(setup, "runtime", "deterministic")->integer, 0);
    assert_null(hd_setup_setting(setup, "double", "deterministic"));
    assert_null(hd_setup_setting(setup, "absent", "count"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FRESH_FOLDER(values_arrive_exactly),
        IN_FRESH_FOLDER(bad_values_are_explained),
        IN_FRESH_FOLDER(the_runtime_group_is_checked_like_a_plugin),
        IN_FRESH_FOLDER(a_plugin_reads_them_through_the_host),
        IN_FRESH_FOLDER(each_mention_of_a_device_has_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
