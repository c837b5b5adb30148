/* The choice of an instruction set and of a variant, and the cache of timings. */
#include "cpu/choose.h"
#include "cpu/tune.h"
#include "support/harness.h"

#include <glib/gstdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define HEAD "heddle-tuning 1\nvariant "

static hd_runtime *runtime;
static char *home, *folder;
static bool seems_privileged;

/* A test double, which this program's copy of choose.c calls for getauxval. */
unsigned long getauxval_double(unsigned long type);
unsigned long getauxval_double(unsigned long type)
{
    (void)type;
    return seems_privileged;
}

static void remove_tree(const char *path)
{
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        remove_tree(inner);
    }
    assert_int_equal(g_remove(path), 0);
}

static int set_up(void **state)
{
    (void)state;
    seems_privileged = false;
    home = g_dir_make_tmp("heddle-tuning-XXXXXX", NULL);
    folder = g_build_filename(home, "heddle", "tuning", NULL);
    g_unsetenv("HEDDLE_OPS_ISA");
    g_unsetenv("HEDDLE_OPS_VARIANT");
    return !g_setenv("XDG_CACHE_HOME", home, TRUE) || !g_setenv("HOME", home, TRUE);
}

static int tear_down(void **state)
{
    (void)state;
    remove_tree(home);
    g_free(home);
    g_free(folder);
    return 0;
}

static const char *set_for(const char *isa)
{
    cpu_choice choice;
    assert_ok(cpu_choice_make(runtime, isa, &choice));
    return choice.set->name;
}

static const char *variant_for(uint32_t type)
{
    cpu_choice choice;
    assert_ok(cpu_choice_make(runtime, NULL, &choice));
    return cpu_kernel_choose(&choice, HD_OP_GEMM, type).variant;
}

static void need_variants(void)
{
    const cpu_kernel *variants[MOST_VARIANTS];
    if (instruction_set_variants(instruction_set_best(), HD_OP_GEMM, HD_I8, variants) < 2)
        skip();
}

/* The folder must hold no other. */
static char *cache_file(void)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    assert_non_null(listing);
    char *path = g_build_filename(folder, g_dir_read_name(listing), NULL);
    assert_null(g_dir_read_name(listing));
    return path;
}

static void put(const char *path, const char *text)
{
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void assert_holds(const char *path, const char *wanted)
{
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_string_equal(text, wanted);
}

static void assert_remembered(const char *variant)
{
    g_autofree char *path = cache_file();
    g_autofree char *text = g_strconcat(HEAD, variant, "\n", NULL);
    assert_holds(path, text);
}

static void a_set_is_named_by_the_caller_or_else_the_environment(void **state)
{
    (void)state;
    const char *best = set_for(NULL);
    g_setenv("HEDDLE_OPS_ISA", "reference", TRUE);
    assert_string_equal(set_for(NULL), "reference");
    assert_string_equal(set_for("portable"), "portable");
    g_setenv("HEDDLE_OPS_ISA", "", TRUE);
    assert_string_equal(set_for(NULL), best);

    cpu_choice choice;
    assert_ok(cpu_choice_make(runtime, "reference", &choice));
    assert_true(cpu_kernel_choose(&choice, HD_OP_GEMM, HD_F32).run == reference_find(HD_OP_GEMM));
    assert_ok(cpu_choice_make(runtime, "portable", &choice));
    assert_true(cpu_kernel_choose(&choice, HD_OP_GEMM, HD_F32).run ==
                portable_find(HD_OP_GEMM, HD_F32)->on_host);
}

static void a_refusal_lists_the_choices(void **state)
{
    (void)state;
    const char *best = set_for(NULL);
    cpu_choice choice;
    assert_refused(cpu_choice_make(runtime, "sse", &choice), "called \"sse\"", best,
                   "portable, reference");
    for (const instruction_set *set = instruction_sets; set->name; set++)
        if (!instruction_set_runs(set))
            assert_error(cpu_choice_make(runtime, set->name, &choice), HD_UNAVAILABLE, set->name,
                         set->is_built ? "processor lacks" : "build has no", best);
    g_setenv("HEDDLE_OPS_ISA", "sse", TRUE);
    assert_refused(cpu_choice_make(runtime, NULL, &choice), "HEDDLE_OPS_ISA: ", "\"sse\"");
    need_variants();
    g_setenv("HEDDLE_OPS_VARIANT", "round", TRUE);
    assert_refused(cpu_choice_make(runtime, best, &choice), "HEDDLE_OPS_VARIANT: ", "\"round\"",
                   "first, tall, wide, small", "direct");
}

static void a_privileged_program_ignores_the_environment(void **state)
{
    (void)state;
#ifndef __linux__
    skip();
#endif
    const char *best = set_for(NULL);
    g_setenv("HEDDLE_OPS_ISA", "sse", TRUE);
    g_setenv("HEDDLE_OPS_VARIANT", "round", TRUE);
    seems_privileged = true;
    assert_string_equal(set_for(NULL), best);
    variant_for(HD_I8);
    assert_false(g_file_test(folder, G_FILE_TEST_EXISTS));
}

static void a_choice_is_kept_and_then_believed(void **state)
{
    (void)state;
    need_variants();
    assert_remembered(variant_for(HD_I8));
    g_autofree char *path = cache_file();
    assert_contains(path, PACKAGE_VERSION "_", set_for(NULL), "_hd.gemm_i8");
    put(path, HEAD "small\n");
    assert_string_equal(variant_for(HD_I8), "small");
    put(path, HEAD "wide\n");
    assert_string_equal(variant_for(HD_I8), "wide");

    g_setenv("HEDDLE_OPS_VARIANT", "first", TRUE);
    assert_string_equal(variant_for(HD_I8), "tall");
    g_setenv("HEDDLE_OPS_VARIANT", "small", TRUE);
    assert_string_equal(variant_for(HD_I8), "small");
    assert_string_equal(variant_for(HD_F16), "small");
    g_unsetenv("HEDDLE_OPS_VARIANT");

    runtime = open_runtime("\"ws\"", 1, "deterministic = true;");
    assert_string_equal(variant_for(HD_I8), "tall");
    assert_ok(hd_close(runtime));
    runtime = open_runtime("\"ws\"", 1, "");
    assert_string_equal(variant_for(HD_I8), "wide");
    assert_ok(hd_close(g_steal_pointer(&runtime)));
    assert_remembered("wide");
}

static void a_damaged_file_is_replaced_but_a_newer_one_is_not(void **state)
{
    (void)state;
    need_variants();
    variant_for(HD_I8);
    g_autofree char *path = cache_file();
    const char *const damaged[] = {"", HEAD "wide", HEAD "round\n",
                                   "heddle-tuning -2\nvariant wide\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++) {
        put(path, damaged[i]);
        assert_remembered(variant_for(HD_I8));
    }
    assert_int_equal(g_remove(path) || mkfifo(path, 0600), 0);
    assert_remembered(variant_for(HD_I8));

    put(path, "heddle-tuning 10\nsomething else\n");
    assert_non_null(variant_for(HD_I8));
    assert_holds(path, "heddle-tuning 10\nsomething else\n");
}

static void the_cache_may_be_unwritable_or_under_home(void **state)
{
    (void)state;
    need_variants();
    g_autofree char *obstacle = g_build_filename(home, "heddle", NULL);
    put(obstacle, "a file");
    assert_non_null(variant_for(HD_I8));
    assert_holds(obstacle, "a file");

    g_setenv("XDG_CACHE_HOME", "relative", TRUE);
    g_free(folder);
    folder = g_build_filename(home, ".cache", "heddle", "tuning", NULL);
    assert_remembered(variant_for(HD_I8));
}

static void processes_may_tune_at_once(void **state)
{
    (void)state;
    need_variants();
    cpu_choice choice = {instruction_set_best(), NULL};
    pid_t children[3];
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++)
        if ((children[i] = fork()) == 0)
            _exit(!cpu_kernel_choose(&choice, HD_OP_GEMM, HD_I8).run);
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        int status = 1;
        assert_int_equal(waitpid(children[i], &status, 0), children[i]);
        assert_int_equal(status, 0);
    }
    g_autofree char *path = cache_file();
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    assert_true(g_regex_match_simple("^" HEAD "[a-z]+\n$", text, 0, 0));
}

/* Test doubles for variants. The slow one watches the very clock that the tuner reads. */
static hd_status slow(const hd_call *call)
{
    (void)call;
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 4000000);
    return HD_OK;
}

static hd_status quick(const hd_call *call)
{
    (void)call;
    return HD_OK;
}

static hd_status failing(const hd_call *call)
{
    return (call->fail)("it failed");
}

static void the_quickest_wins_wherever_it_stands(void **state)
{
    (void)state;
    const cpu_kernel loser = {HD_OP_GEMM, HD_F32, "slow", .run = slow};
    const cpu_kernel winner = {HD_OP_GEMM, HD_F32, "quick", .run = quick};
    const cpu_kernel broken = {HD_OP_GEMM, HD_F32, "failing", .run = failing};
    for (size_t place = 0; place < 3; place++) {
        const cpu_kernel *variants[] = {&loser, &loser, &loser};
        variants[place] = &winner;
        assert_ptr_equal(tune(variants, 3, HD_F32), &winner);
    }
    assert_null(tune((const cpu_kernel *[]){&loser, &broken}, 2, HD_F32));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_set_is_named_by_the_caller_or_else_the_environment),
        TEST(a_refusal_lists_the_choices),
        TEST(a_privileged_program_ignores_the_environment),
        TEST(a_choice_is_kept_and_then_believed),
        TEST(a_damaged_file_is_replaced_but_a_newer_one_is_not),
        TEST(the_cache_may_be_unwritable_or_under_home),
        TEST(processes_may_tune_at_once),
        TEST(the_quickest_wins_wherever_it_stands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
