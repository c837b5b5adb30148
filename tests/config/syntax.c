/* The text of a configuration, and above all what libconfig alone would get wrong. */
#include "fixture.h"

#include <locale.h>
#include <sys/stat.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static void harmless_differences_change_nothing(G_GNUC_UNUSED void **state)
{
    static const char *const texts[] = {
        "\xEF\xBB\xBFruntime = { window = 7; };\n",
        "# comment\r\n\r\nruntime = {\r\n  window = 7;\r\n};\r\n",
        "# comment\rruntime = { window = 7; };\r",
        "runtime = { window = 7; }; # no final newline",
        "runtime = { window = 7; }; // no final newline",
        "runtime\u00A0=\u00A0{ window = 7; };",
        "# Latin-1: caf\xE9, \" and /* and @include \"/\"\nruntime : { window : 7, }",
        "/* \" # */ runtime = { window /**/ = /* 8 */ +7L }",
        "devices = [ \"cpu\", ]; profilers = ( ); runtime = { window = 0x7; };",
        "devices = [ { plugin = \"cpu\"; }, \"double\" ]; runtime = { window = 7; };",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(hd_setup) setup = accepted(texts[i]);
        assert_int_equal(setting_of(setup, "runtime", "window")->integer, 7);
    }
}

static void mistakes_are_named_with_their_line(G_GNUC_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"/* runtime = {};\n\n", "comment that starts here is never closed"},
        {"scheduler = \"ws\"; \"\nruntime = {};", "found a quote"},
        {"scheduler = \"ws;\ndevices = \"cpu\";", "string is not closed"},
        {"scheduler = \u201Cws\u201D;", "curly quote"},
        {"scheduler = 'ws';", "single quote"},
        {"scheduler = ws;", "ws is not a value"},
        {"scheduler = \"caf\xE9\";", "0xE9 is not UTF-8"},
        {"scheduler = ;", "expected a value"},
        {"scheduler =", "the file ends"},
        {"scheduler\n\"ws\";", "expected = after \"scheduler\""},
        {"scheduler = \"ws\"; scheduler = \"ws\";", "\"scheduler\" is set twice"},
        {"scheduler = \"ws\"; };", "found \"}\""},
        {"runtime = {\nwindow = 1;\n", "{ here is never closed"},
        {"runtime.window = 1;", "cannot have a dot"},
        {"runtime = { deterministic = yes; };", "yes is not a value"},
        {"runtime = { window = 4G; };", "in quotes"},
        {"runtime = { spin = 50 us; };", "put the whole value in double quotes"},
        {"runtime = { window = 1,024; };", "a comma in a number"},
        {"runtime = { window = 010; };", "leading zero"},
        {"runtime = { window = .; };", "not a number"},
        {"runtime = { window = 1e999; };", "beyond the range"},
        {"runtime = { window = 4294967297; };", "4294967297 is out of range"},
        {"runtime = { seed = 9223372036854775808L; };", "64-bit"},
        {"runtime = { seed = 0xFFFFFFFFFFFFFFFF; };", "64-bit"},
        {"runtime = { true = \"x\"; };", "\"true\" cannot name a setting"},
        {"runtime = { window = [1, 2.0, 3L]; };", "expected one value"},
        {"runtime = 5;", "expected a group"},
        {"devices = [ \"cpu\" \"double\" ];", "expected a comma or ]"},
        {"devices = [ \"cpu\" );", "expected a comma or ]"},
        {"devices = [ 1 ];", "expected a device as"},
        {"devices = [ ];", "at least one device"},
        {"devices = ( { workers = 1; } );", "has no name"},
        {"devices = \"../cpu\";", "not the name of a device"},
        {"devices = [ \"cpv\"\n\n];", "did you mean \"cpu\""},
        {"scheduler = [ \"ws\", \"fifo\" ];", "exactly one scheduler"},
        {"scheduler = { plugin = \"ws\"; optional = true; };", "cannot be optional"},
        {"profilers = [ \"stats\", \"stats\" ];", "listed twice"},
        {"plugin_path = \"C:\\new\";", "backslash"},
        {"plugin_path = \"a\\x00b\";", "backslash"},
        {"plugin_path = [ \"\" ];", "expected the path of a folder"},
        {"plugin_path = [ \"~/plugins\" ];", "~ is not expanded"},
        {"@include \"/\"", "@include is not supported"},
        {"@include \"test.conf\"", "@include is not supported"},
        {"transport = [ \"mpi\", \"other\" ];", "at most one transport"},
        {"shceduler = \"ws\";", "did you mean \"scheduler\""},
        {"\u200Bscheduler = \"ws\";", "U+200B"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("/* one\r\n two */\n", cases[i][0], NULL);
        assert_refused(text, 3, cases[i][1]);
    }
}

static void utf16_is_read_and_binary_is_not(G_GNUC_UNUSED void **state)
{
    glong length = 0;
    g_autofree gunichar2 *wide = g_utf8_to_utf16("\uFEFFruntime={seed=9}", -1, NULL, &length, NULL);
    write_file("wide.conf", (const char *)wide, 2 * length);
    g_autoptr(hd_setup) setup = try_file("wide.conf");
    assert_int_equal(setting_of(setup, "runtime", "seed")->integer, 9);

    write_file("nul.conf", "\n\0runtime = 1;", 14);
    assert_null(try_file("nul.conf"));
    assert_error_has("nul.conf:2: a NUL byte");
}

static void only_regular_files_are_read(G_GNUC_UNUSED void **state)
{
    assert_null(try_file("missing.conf"));
    assert_error_has("missing.conf: cannot read the configuration: No such file");
    assert_null(try_file("plugins"));
    assert_error_has("it is a directory");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_null(try_file("pipe"));
    assert_error_has("not a regular file");
}

static void size_and_nesting_are_limited(G_GNUC_UNUSED void **state)
{
    g_autofree char *padding = g_strnfill((1 << 20) + 1, ' ');
    hd_setup_free(accepted(padding + 1));
    assert_null(try_text(padding));
    assert_error_has("larger than 1 MiB");

    g_autofree char *brackets = g_strnfill(100000, '(');
    g_autofree char *deep = g_strconcat("devices = ", brackets, NULL);
    assert_refused(deep, 1, "nested more than 16 deep");

    g_autoptr(GString) many = g_string_new("");
    for (int i = 0; i < 5000; i++)
        g_string_append_printf(many, "k%d = 1;\n", i);
    assert_refused(many->str, 4097, "more than 4096 values");
}

static void the_thread_keeps_its_locale(G_GNUC_UNUSED void **state)
{
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t former = uselocale(own);
    hd_setup_free(accepted("runtime = { seed = 2; };"));
    assert_ptr_equal(uselocale(former), own);
    freelocale(own);
}

/* Whatever the pre-scan lets through, libconfig must take. */
static void damage_never_gets_a_bare_syntax_error(G_GNUC_UNUSED void **state)
{
    static const char sound[] =
        "devices = ( { plugin = \"a\\\\\"; x = -1.5e3; y = TRUE, }, \"b\" );"
        " /* c */\nplugin_path = [ \"/d\" ]; runtime : { z = 0x1FL } # e";
    static const char marks[] = "{}[]();,:=\"\\/*#@.-+eLx0 \n\r\xC2";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autofree char *text = g_strdup(sound);
        for (int i = 0; i <= round % 3; i++)
            text[g_rand_int(random) % (sizeof sound - 1)] =
                marks[g_rand_int(random) % sizeof marks];
        g_autoptr(hd_config) config = NULL;
        if (hd_config_parse(text, "damaged", &config) == HD_OK)
            continue;
        assert_error_has("damaged:");
        if (strstr(hd_last_error()->message, "syntax error"))
            fail_msg("%s\ngave: %s", text, hd_last_error()->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FRESH_FOLDER(harmless_differences_change_nothing),
        IN_FRESH_FOLDER(mistakes_are_named_with_their_line),
        IN_FRESH_FOLDER(utf16_is_read_and_binary_is_not),
        IN_FRESH_FOLDER(only_regular_files_are_read),
        IN_FRESH_FOLDER(size_and_nesting_are_limited),
        IN_FRESH_FOLDER(the_thread_keeps_its_locale),
        IN_FRESH_FOLDER(damage_never_gets_a_bare_syntax_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
