/* Random programs equal their serial meaning, under every scheduler, and on mixes of devices
 * with little memory.
 *
 * HEDDLE_TEST_SEEDS=17 reruns one seed and lists its program; HEDDLE_TEST_SEEDS=1-100000 runs many.
 * An argument picks tests by name, such as '*queued*'.
 */
#include "devices.h"
#include "generate.h"
#include "model.h"
#include "run.h"

#include <support/harness.h>

/* So many seeds give every fate. */
#define ENOUGH_SEEDS 600
#define ENOUGH_DEVICE_SEEDS 250

static void list_program(const program *plan)
{
    for (int i = 0; i < step_count(plan); i++) {
        g_autofree char *line = step_describe(plan, i);
        print_message("%s\n", line);
    }
}

static bool seed_passes(uint32_t seed, bool with_devices, bool verbose, tally *counts)
{
    program *plan = program_generate(seed);
    if (with_devices)
        program_add_devices(plan);
    if (verbose)
        list_program(plan);
    record *seen = program_run(plan);
    g_autofree char *objection = model_judge(plan, seen, counts);
    if (objection) {
        g_autofree char *configuration = program_configuration(plan);
        print_error("HEDDLE_TEST_SEEDS=%u fails under\n%s\n", seed, configuration);
        print_error("%s\n", objection);
    }
    record_free(seen);
    program_free(plan);
    return !objection;
}

static uint32_t parse_seed(const char *text)
{
    guint64 seed = 0;
    if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT32, &seed, NULL))
        fail_msg("HEDDLE_TEST_SEEDS must be SEED or FIRST-LAST");
    return (uint32_t)seed;
}

static void check_tally(const tally *counts, bool is_complete)
{
    static const struct {
        const char *name;
        bool occurs[SETTINGS];
    } fates[FATES] = {
        [FATE_REFUSED] = {"refused", {true, true, false}},
        [FATE_HAZARD] = {"refused as a hazard", {false, true, false}},
        [FATE_BUSY] = {"busy", {true, true, false}},
        [FATE_STALLED] = {"stalled", {true, false, false}},
        [FATE_RESUMED] = {"resumed", {false, true, false}},
        [FATE_RELEASED_EARLY] = {"released early", {false, true, false}},
        [FATE_REPLAYED] = {"replayed", {true, true, true}},
        [FATE_RAN] = {"ran", {true, true, true}},
        [FATE_FAILED] = {"failed", {true, true, true}},
        [FATE_CANCELLED] = {"cancelled", {true, true, true}},
        [FATE_SKIPPED] = {"skipped", {true, true, true}},
        [FATE_SKIPPED_BY_PEER] = {"skipped by a peer", {true, false, false}},
        [FATE_GATED_OFF] = {"gated off", {true, true, true}},
        [FATE_ELIDED] = {"elided", {true, true, true}},
    };
    print_message("%10s %10s %10s\n", "program", "kernels", "graphs");
    for (fate one = FATE_REFUSED; one < FATES; one++) {
        const size_t *count = counts->of[one];
        print_message("%10zu %10zu %10zu %s\n", count[IN_PROGRAM], count[IN_KERNEL],
                      count[IN_GRAPH], fates[one].name);
        for (setting where = 0; is_complete && where < SETTINGS; where++)
            assert_true(count[where] || !fates[one].occurs[where]);
    }
}

static void check_queued(const tally *counts, bool is_complete)
{
    print_message("on queued devices, %zu ran, %zu failed, and %zu ran early and were skipped\n",
                  counts->queued[FATE_RAN], counts->queued[FATE_FAILED],
                  counts->queued[FATE_SKIPPED]);
    assert_true(!is_complete || (counts->queued[FATE_RAN] > counts->of[FATE_RAN][IN_PROGRAM] / 10 &&
                                 counts->queued[FATE_FAILED]));
}

static void try_seeds(bool with_devices)
{
    const char *asked = g_getenv("HEDDLE_TEST_SEEDS");
    uint32_t first = 1, last = rounds_of(with_devices ? ENOUGH_DEVICE_SEEDS : ENOUGH_SEEDS);
    if (asked) {
        g_auto(GStrv) bounds = g_strsplit(asked, "-", 2);
        first = parse_seed(bounds[0]);
        last = bounds[1] ? parse_seed(bounds[1]) : first;
    }
    assert_true(first <= last);

    tally counts = {0};
    for (uint32_t seed = first; seed <= last; seed++)
        assert_true(seed_passes(seed, with_devices, first == last, &counts));
    check_tally(&counts, last - first + 1 >= ENOUGH_SEEDS);
    if (with_devices)
        check_queued(&counts, last - first + 1 >= ENOUGH_DEVICE_SEEDS);
}

static void random_programs_equal_a_serial_run(void **state)
{
    (void)state;
    try_seeds(false);
}

static void so_do_they_on_queued_devices(void **state)
{
    (void)state;
    try_seeds(true);
}

/* A judge that accepts anything would pass the test above. */
static void the_model_objects_to_a_falsified_record(void **state)
{
    (void)state;
    tally counts = {0};
    int falsified = 0;
    for (uint32_t seed = 1; seed <= 20; seed++) {
        program *plan = program_generate(seed);
        record *seen = program_run(plan);
        int last_run = step_count(plan) - 1;
        while (last_run &&
               !(step_at(plan, last_run)->kind == STEP_ACQUIRE && seen->steps[last_run].runs))
            last_run--;
        if (last_run) {
            seen->steps[last_run].digest++;
            g_autofree char *objection = model_judge(plan, seen, &counts);
            assert_contains(objection ? objection : "", "it read the wrong contents");
            falsified++;
        }
        record_free(seen);
        program_free(plan);
    }
    assert_true(falsified > 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_equal_a_serial_run),
        cmocka_unit_test(so_do_they_on_queued_devices),
        cmocka_unit_test(the_model_objects_to_a_falsified_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
