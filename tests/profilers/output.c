/* What the profilers must get right about their output. */
#include "host_double.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLACEMENT "\xef\xbf\xbd"

static const char *plugin;

static void assert_only_kernel(const char *path, const char *name)
{
    json_t *root = read_json(path);
    if (strcmp(plugin, "stats") == 0)
        assert_int_equal(integer_at(row_of(root, "kernels", "kernel", name), "tasks"), 1);
    else
        assert_int_equal(count_with(root, "name", name), 1);
    json_decref(root);
}

/* A profiler that writes as it goes may fail at either step. */
static hd_status finish(host_double *host)
{
    hd_status sent = double_send(host, &RUN(0, 0, 1, 10, 20), 1);
    hd_status closed = double_close(host);
    return sent ? sent : closed;
}

static void assert_name_becomes(const char *name, const char *expected)
{
    host_double host = {.plugin = plugin, .output = "out", .name = name};
    double_open(&host);
    assert_int_equal(finish(&host), HD_OK);
    assert_only_kernel("out", expected);
}

static void any_name_gives_valid_json(void **state)
{
    (void)state;
    /* The longest comes first, so the others also show that an old file is emptied. */
    char *huge = g_strnfill(200000, '"');
    assert_name_becomes(huge, huge);
    g_free(huge);
    static const char awkward[] = "\"\\\n\t\x1b[0m\x7f %s%n \xc2\x9b \xc3\xa9 \xf0\x9f\xa7\xb5";
    assert_name_becomes(awkward, awkward);
    assert_name_becomes("x\xffy\xc3", "x" REPLACEMENT "y" REPLACEMENT);
    assert_name_becomes("\xc0\xaf", REPLACEMENT REPLACEMENT);
    assert_name_becomes("\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT);
}

static void a_bad_path_fails_at_once(void **state)
{
    (void)state;
    const char *const paths[] = {"missing/out", ".", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        host_double host = {.plugin = plugin, .output = paths[i]};
        assert_int_equal(double_try_open(&host), HD_IO);
        char *start = g_strdup_printf("cannot open '%s' for writing: ", paths[i]);
        assert_contains(host.failure, start);
        g_free(start);
    }
}

static void a_file_in_use_is_left_alone(void **state)
{
    (void)state;
    const char *const written[] = {"out.json", "out.2.json", "out.3.json"};
    host_double hosts[G_N_ELEMENTS(written)];
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        hosts[i] = (host_double){.plugin = plugin, .output = "out.json", .name = written[i]};
        double_open(&hosts[i]);
    }
    assert_string_equal(hosts[0].warning, "");
    assert_contains(hosts[2].warning, "this one writes 'out.3.json'");
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        assert_int_equal(finish(&hosts[i]), HD_OK);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        assert_only_kernel(written[i], written[i]);
}

static void a_standard_stream_is_continued(void **state)
{
    (void)state;
    int usual = dup(STDERR_FILENO);
    int file = open("log", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(file, "before\n", 7), 7);
    host_double host = {.plugin = plugin, .output = "/dev/stderr"};
    dup2(file, STDERR_FILENO);
    hd_status status = double_try_open(&host);
    dup2(usual, STDERR_FILENO);
    assert_int_equal(status, HD_OK);
    assert_int_equal(finish(&host), HD_OK);
    assert_int_equal(write(file, "after", 5), 5);
    close(file);
    close(usual);

    char *text = read_text("log");
    assert_true(g_str_has_prefix(text, "before\n{"));
    assert_true(g_str_has_suffix(text, "]}\nafter"));
    g_free(text);
}

static void a_broken_pipe_is_an_error_and_no_signal(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_true(reader >= 0);
    host_double host = {.plugin = plugin, .output = "pipe"};
    double_open(&host);
    close(reader);
    assert_int_equal(finish(&host), HD_IO);
    assert_string_equal(host.failure, "cannot write 'pipe': Broken pipe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(any_name_gives_valid_json),
        IN_FOLDER(a_bad_path_fails_at_once),
        IN_FOLDER(a_file_in_use_is_left_alone),
        IN_FOLDER(a_standard_stream_is_continued),
        IN_FOLDER(a_broken_pipe_is_an_error_and_no_signal),
    };
    plugin = "stats";
    int failures = cmocka_run_group_tests_name(plugin, tests, NULL, NULL);
    plugin = "trace";
    failures += cmocka_run_group_tests_name(plugin, tests, NULL, NULL);
    const struct CMUnitTest of_any_format[] = {
        IN_FOLDER(a_bad_path_fails_at_once),
        IN_FOLDER(a_broken_pipe_is_an_error_and_no_signal),
    };
    plugin = "record";
    failures += cmocka_run_group_tests_name(plugin, of_any_format, NULL, NULL);
    plugin = "graph";
    return failures + cmocka_run_group_tests_name(plugin, of_any_format, NULL, NULL);
}
