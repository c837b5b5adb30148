/* The cpu device as a compiler of portable source. */
#include "folder.h"
#include "support/harness.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOURCE(body) "HD_KERNEL(k, 1) { HD_OUT(uint64_t, x, 0);\nHD_THREADS(t) { " body " } }"

static hd_runtime *open_with(const char *compiler)
{
    return open_configured("devices = ( { plugin = \"cpu\"; workers = 1; compiler = \"%s\"; } );",
                           compiler);
}

static hd_status create(hd_runtime *runtime, const char *source, hd_kernel **kernel)
{
    hd_kernel_desc desc = {
        .name = "k",
        HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = source, .file = "my \"k\".c",
                         .line = 20)),
    };
    return hd_kernel_create(runtime, &desc, kernel);
}

static uint64_t result_of(const char *compiler, const char *source)
{
    hd_runtime *runtime = open_with(compiler);
    hd_kernel *kernel = NULL;
    assert_ok(create(runtime, source, &kernel));
    hd_buffer *x = make_zeroed(runtime, 8);
    submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(x)));
    uint64_t result = read_number(runtime, x);
    hd_buffer_drop(x);
    assert_ok(hd_close(runtime));
    return result;
}

/* A compiler that leaves a file in runs/ each time. Its path has a space, so this is quoted. */
static char *counting_compiler(const char *folder)
{
    g_autofree char *path = g_strconcat(folder, "/cc", NULL);
    const char *script =
        "#!/bin/sh\nmkdir -p \"${0%/*}/runs\"\n: >\"${0%/*}/runs/$$\"\nexec cc \"$@\"\n";
    assert_true(g_file_set_contents_full(path, script, -1, 0, 0700, NULL));
    return g_shell_quote(path);
}

static void a_kernel_is_compiled_once_until_something_changes(void **state)
{
    g_autofree char *compiler = counting_compiler(*state);
    assert_int_equal(result_of(compiler, SOURCE("*x = 1;")), 1);
    assert_int_equal(result_of(compiler, SOURCE("*x = 1; /* the same */")), 1);
    assert_int_equal(count_files(*state, "runs"), 1);

    g_autoptr(GPtrArray) entries = list_folder(*state, "heddle/cpu");
    assert_int_equal(entries->len, 1);
    assert_int_equal(truncate(entries->pdata[0], 4000), 0);
    assert_int_equal(result_of(compiler, SOURCE("*x = 1;")), 1);
    assert_int_equal(result_of(compiler, SOURCE("*x = 1;")), 1);
    assert_int_equal(count_files(*state, "runs"), 2);

    assert_int_equal(result_of(compiler, SOURCE("*x = 2;")), 2);
    g_autofree char *optimising = g_strconcat(compiler, " -O1", NULL);
    assert_int_equal(result_of(optimising, SOURCE("*x = 2;")), 2);
    assert_int_equal(count_files(*state, "runs"), 4);
}

static void processes_may_compile_one_kernel_at_once(void **state)
{
    pid_t children[3];
    for (int i = 0; i < 3; i++) {
        children[i] = fork();
        if (children[i] == 0) {
            g_setenv("CMOCKA_TEST_ABORT", "1", true);
            /* Some programs never wait for their children. */
            (void)signal(SIGCHLD, i ? SIG_DFL : SIG_IGN);
            _exit((int)result_of("cc", SOURCE("*x = 42;")));
        }
    }
    for (int i = 0; i < 3; i++) {
        int status = 0;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_int_equal(WEXITSTATUS(status), 42);
    }
    assert_int_equal(count_files(*state, "heddle/cpu"), 1);
}

static void names_of_the_c_library_are_free_to_use(void **state)
{
    (void)state;
    assert_int_equal(
        result_of("cc", "HD_FUNCTION int remove(int linux) { return linux + 1; }" SOURCE(
                            "int EOF = 4; *x = remove(EOF);")),
        5);
}

static void errors_name_the_programs_file_and_line(void **state)
{
    (void)state;
    hd_runtime *runtime = open_with("cc");
    hd_kernel *kernel = NULL;
    assert_refused(create(runtime, SOURCE("*x = 0.5;"), &kernel), "my \"k\".c:21: 0.5 is a double");
    assert_refused(create(runtime, SOURCE("switch (t) { case 1:; case 1:; }"), &kernel),
                   "my \"k\".c:21:", "duplicate case");
    assert_ok(hd_close(runtime));
}

static void without_a_compiler_tasks_are_refused_with_the_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "the option `compiler` is empty"},
        {"no-such-cc -O2", "\"no-such-cc\" was not found"},
        {"false", "does not work: it made no library, and its status was 1"},
        {"cc --no-such-flag", "no-such-flag"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        hd_runtime *runtime = open_with(cases[i][0]);
        hd_kernel *kernel = NULL;
        assert_ok(create(runtime, SOURCE(""), &kernel));
        hd_buffer *x = make_zeroed(runtime, 8);
        assert_refused(try_submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(x))),
                       cases[i][1]);
        hd_buffer_drop(x);
        assert_ok(hd_close(runtime));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(processes_may_compile_one_kernel_at_once),
        IN_A_FOLDER(a_kernel_is_compiled_once_until_something_changes),
        IN_A_FOLDER(names_of_the_c_library_are_free_to_use),
        IN_A_FOLDER(errors_name_the_programs_file_and_line),
        IN_A_FOLDER(without_a_compiler_tasks_are_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
