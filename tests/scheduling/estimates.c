/* Estimates calibrate themselves, last from run to run, and survive a damaged cache. */
#include "cache_folder.h"
#include "scout.h"

#include <memory/site.h>
#include <support/capture.h>

#define ODD_NAME "nap\tof \"2\" ms\n"
#define NAP_NS 2000000
#define VERSION_1                                                        \
    "heddle estimates 1\n"                                               \
    "board: a test double\trun\tstep\t4096\t777\t16\t" FAR_DAY "\n"      \
    "board: a test double\tcopy\tin\t0\t5000\t16\t" FAR_DAY "\n"         \
    "board: a test double\tcopy\tin\t1048576\t256000\t16\t" FAR_DAY "\n" \
    "another: machine\trun\tstep\t4096\t5\t16\t1\n"

static hd_status nap(const hd_call *call)
{
    (void)call;
    g_usleep(NAP_NS / 1000);
    return HD_OK;
}

/* Runs tasks of that size in a row, and gives all the warnings. The scheduler tells of the last. */
static char *nap_times(int count, size_t size, const char *device)
{
    capture warnings = capture_begin();
    site on = site_open(SCOUT, ONE_CPU BOARD(""));
    hd_kernel *kernel = make_kernel(on.runtime, ODD_NAME, nap);
    hd_buffer *data = make_zeroed(on.runtime, size);
    for (int left = count; left; left--)
        submit(on.runtime, .kernel = kernel, HD_USES(hd_readwrite(data)), HD_ON_DEVICE(device),
               .priority = left == 1 ? TOLD : 0);
    site_close(&on);
    return capture_end(&warnings);
}

static int64_t duration_told(char *warnings)
{
    g_autofree char *text = warnings;
    assert_contains(text, "duration ");
    return g_ascii_strtoll(strstr(text, "duration ") + strlen("duration "), NULL, 10);
}

static char *contents(const char *path)
{
    char *text = NULL;
    (void)g_file_get_contents(path, &text, NULL, NULL);
    assert_non_null(text);
    return text;
}

static void three_runs_calibrate_a_kernel_size_and_device(void **state)
{
    (void)state;
    assert_int_equal(duration_told(nap_times(3, 1000, "cpu0")), -1);
    assert_true(duration_told(nap_times(1, 1000, "cpu0")) >= NAP_NS);
    assert_true(duration_told(nap_times(1, 1001, "cpu0")) >= NAP_NS);
    assert_int_equal(duration_told(nap_times(1, 1200, "cpu0")), -1);
    assert_int_equal(duration_told(nap_times(1, 1000, "board0")), -1);
    assert_true(duration_told(nap_times(3, 1000, "board0")) >= NAP_NS);
}

static char *told_of_a_step(void)
{
    capture warnings = capture_begin();
    site on = site_open(SCOUT, BOARD(""));
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_commute(make_zeroed(on.runtime, 4096))),
           .priority = TOLD);
    site_close(&on);
    return capture_end(&warnings);
}

static void version_1_is_read_and_other_machines_entries_stay(void **state)
{
    write_estimates(*state, VERSION_1);
    g_autofree char *told = told_of_a_step();
    assert_contains(told, "duration 777; transfer 6000.");
    g_autofree char *after = contents(*state);
    assert_contains(after, "\nanother: machine\trun\tstep\t4096\t5\t16\t1\n");
    assert_null(strstr(after, "\trun\tstep\t4096\t777\t16\t" FAR_DAY));
}

static void copies_are_timed(void **state)
{
    g_free(nap_times(1, 100, "board0"));
    g_free(nap_times(1, 100 * KIB, "board0"));
    g_autofree char *after = contents(*state);
    assert_contains(after, "board: a test double\tcopy\tin\t0\t",
                    "board: a test double\tcopy\tin\t1048576\t");
}

static void an_old_estimate_is_learnt_anew(void **state)
{
    write_estimates(*state,
                    "heddle estimates 1\nboard: a test double\trun\tstep\t4096\t777\t16\t1\n");
    assert_int_equal(duration_told(told_of_a_step()), -1);
}

static void assert_rebuilt(const char *path)
{
    g_autofree char *first = told_of_a_step();
    assert_contains(first, path, "are damaged, and will be rebuilt", "duration -1");
    g_autofree char *second = told_of_a_step();
    assert_null(strstr(second, "damaged"));
}

static void a_damaged_cache_is_rebuilt_with_a_warning(void **state)
{
    write_estimates(*state, VERSION_1);
    g_autofree char *sound = contents(*state);
    size_t size = strlen(sound);
    for (size_t kept = 0; kept < size; kept += size / 5) {
        write_bytes(*state, sound, kept);
        assert_rebuilt(*state);
    }
    sound[size / 2] ^= 1;
    write_bytes(*state, sound, size);
    assert_rebuilt(*state);
    write_estimates(*state,
                    "heddle estimates 1\nboard: a test double\trun\tstep\t4096\t-7\t16\t1\n");
    assert_rebuilt(*state);
}

static void a_later_releases_cache_is_left_alone(void **state)
{
    write_estimates(*state, "heddle estimates 2\nwhatever\n");
    g_autofree char *before = contents(*state);
    g_autofree char *told = told_of_a_step();
    g_autofree char *after = contents(*state);
    assert_contains(told, "of a later release", "duration -1");
    assert_string_equal(after, before);
}

static void a_cache_that_cannot_be_written_only_warns(void **state)
{
    g_autofree char *folder = g_path_get_dirname(*state);
    write_bytes(folder, "", 0);
    g_autofree char *told = told_of_a_step();
    assert_contains(told, "the estimates are not kept in", (char *)*state);
}

static void a_scheduler_that_does_not_ask_leaves_no_cache(void **state)
{
    rig on = rig_plain(1);
    rig_increment(&on, 10);
    rig_close(&on);
    assert_false(g_file_test(*state, G_FILE_TEST_EXISTS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_OWN_CACHE(three_runs_calibrate_a_kernel_size_and_device),
        WITH_OWN_CACHE(version_1_is_read_and_other_machines_entries_stay),
        WITH_OWN_CACHE(copies_are_timed),
        WITH_OWN_CACHE(an_old_estimate_is_learnt_anew),
        WITH_OWN_CACHE(a_damaged_cache_is_rebuilt_with_a_warning),
        WITH_OWN_CACHE(a_later_releases_cache_is_left_alone),
        WITH_OWN_CACHE(a_cache_that_cannot_be_written_only_warns),
        WITH_OWN_CACHE(a_scheduler_that_does_not_ask_leaves_no_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
