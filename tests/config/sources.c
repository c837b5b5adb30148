/* Which configuration is used, and the overrides on top of it. */
#include "fixture.h"

static int64_t seed_from(const char *path)
{
    g_autoptr(hd_setup) setup = try_file(path);
    return setting_of(setup, "runtime", "seed")->integer;
}

static void the_first_one_found_is_used_alone(G_GNUC_UNUSED void **state)
{
    write_file("home/.config/heddle/heddle.conf", "runtime = { seed = 2; };", -1);
    write_file("xdg/heddle/heddle.conf", "runtime = { seed = 3; window = 5; };", -1);
    write_file("named.conf", "runtime = { seed = 4; };", -1);
    write_file("passed.conf", "", -1);
    assert_int_equal(seed_from(NULL), 3);
    g_setenv("XDG_CONFIG_HOME", "xdg", TRUE); /* a relative one does not count */
    assert_int_equal(seed_from(NULL), 2);
    g_setenv("HEDDLE_CONFIG", "", TRUE);
    assert_int_equal(seed_from(NULL), 2);
    g_setenv("HEDDLE_CONFIG", "named.conf", TRUE);
    assert_int_equal(seed_from(NULL), 4);
    assert_int_equal(seed_from("passed.conf"), 1);
}

static void a_bad_one_is_not_passed_over(G_GNUC_UNUSED void **state)
{
    write_file("xdg/heddle/heddle.conf", "runtime = 1;", -1);
    assert_null(try_file(NULL));
    assert_error_has("xdg/heddle/heddle.conf:1: ");
    g_setenv("HEDDLE_CONFIG", "gone.conf", TRUE);
    assert_null(try_file(NULL));
    assert_error_has("HEDDLE_CONFIG: gone.conf: cannot read");
}

static void overrides_apply_on_top_of_a_passed_path(G_GNUC_UNUSED void **state)
{
    g_setenv("HEDDLE_OVERRIDES",
             "fifo.optional=false scheduler=fifo devices=double runtime.seed=5 runtime.seed=6 "
             "'double.label=a b=c.d' profilers=",
             TRUE);
    g_autoptr(hd_setup) setup =
        accepted("devices = ( \"cpu\", { plugin = \"double\"; count = 9; optional = true; } );\n"
                 "profilers = \"gone\"; runtime = { window = 8; seed = 2; };");
    const char *const names[] = {"fifo", "double", "runtime"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_string_equal(hd_setup_section(setup, i)->name, names[i]);
    assert_null(section_of(setup, "double")->optional);
    assert_int_equal(setting_of(setup, "double", "count")->integer, 9);
    assert_string_equal(setting_of(setup, "double", "label")->text, "a b=c.d");
    assert_int_equal(setting_of(setup, "runtime", "window")->integer, 8);
    assert_int_equal(setting_of(setup, "runtime", "seed")->integer, 6);
    assert_string_equal(setting_of(setup, "runtime", "seed")->origin, "override");
}

static void an_override_reaches_every_mention(G_GNUC_UNUSED void **state)
{
    g_setenv("HEDDLE_OVERRIDES", "double.count=3", TRUE);
    g_autoptr(hd_setup) setup = accepted("devices = [ \"double\", \"double\" ];");
    assert_int_equal(hd_setup_section(setup, 1)->settings[0]->integer, 3);
    assert_int_equal(hd_setup_section(setup, 2)->settings[0]->integer, 3);
}

static void bad_overrides_are_explained(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"window", "expected KEY=VALUE"},
        {"'runtime.seed=1", "HEDDLE_OVERRIDES: "},
        {"window=1", "unknown key \"window\""},
        {"runtime.window=0", "override: runtime.window: 0 is out of range"},
        {"runtime.window=1.5", "expected a whole number"},
        {"runtime.window=", "not a number"},
        {"runtime.=1", "cannot name an option"},
        {"runtime.sped=1", "did you mean \"seed\""},
        {"cup.workers=1", "no plugin called \"cup\" is in use; did you mean \"cpu\""},
        {"devices=double double.ratio=nan", "not a number"},
        {"scheduler=ws,fifo", "exactly one"},
        {"devices=", "at least one"},
        {"transport=mpi,other", "at most one transport"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_setenv("HEDDLE_OVERRIDES", cases[i][0], TRUE);
        assert_null(try_text(""));
        assert_error_has(cases[i][1]);
    }
}

static void assert_limit(const char *head, const char *part, size_t most, const char *cause)
{
    g_autoptr(hd_config) config = NULL;
    assert_int_equal(hd_config_parse("", NULL, &config), HD_OK);
    g_autoptr(GString) overrides = g_string_new(head);
    while (most--)
        g_string_append(overrides, part);
    assert_int_equal(hd_config_override(config, overrides->str), HD_OK);
    g_string_append(overrides, part);
    assert_int_equal(hd_config_override(config, overrides->str), HD_BAD_CONFIG);
    assert_error_has(cause);
}

static void overrides_are_limited(G_GNUC_UNUSED void **state)
{
    assert_limit("devices=cpu", ",cpu", 63, "override: name at most 64 devices");
    assert_limit("", " runtime.seed=1", 1024, "at most 1024 overrides");
    assert_limit("", " ", 1 << 20,
                 "HEDDLE_OVERRIDES: a configuration may not be larger than 1 MiB");
}

static void text_in_memory_stands_alone(G_GNUC_UNUSED void **state)
{
    g_setenv("HEDDLE_OVERRIDES", "nonsense", TRUE);
    hd_config *config = NULL;
    assert_int_equal(hd_config_parse("", "memory", &config), HD_OK);
    assert_null(hd_config_file(config));
    hd_config_free(config);
    assert_int_equal(hd_config_parse("plugin_path = \".\";", "memory", &config), HD_BAD_CONFIG);
    assert_error_has("memory:1: plugin_path: \".\" must be absolute");
    assert_null(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FRESH_FOLDER(the_first_one_found_is_used_alone),
        IN_FRESH_FOLDER(a_bad_one_is_not_passed_over),
        IN_FRESH_FOLDER(overrides_apply_on_top_of_a_passed_path),
        IN_FRESH_FOLDER(an_override_reaches_every_mention),
        IN_FRESH_FOLDER(bad_overrides_are_explained),
        IN_FRESH_FOLDER(overrides_are_limited),
        IN_FRESH_FOLDER(text_in_memory_stands_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
