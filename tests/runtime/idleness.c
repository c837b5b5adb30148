/* A runtime with nothing to do leaves the processor alone. Each case is a process, which measures
 * its own processor time and wake-ups; they all wait side by side. */
#include <support/rig.h>

#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_NS (2000 * MILLISECOND)
#define HUNDREDTH_OF_THE_WAIT_US (WAIT_NS / 1000 / 100)
/* Workers take a few naps on their way to sleep. */
#define MOST_WAKE_UPS 60
/* A device with work is polled, at last every 16 ms, and each poll also wakes the waiter. */
#define MOST_POLLS_PER_SECOND 250
#define SANITIZERS_WAKE_UPS_PER_SECOND 50

static const char *const schedulers[] = {"ws", "prio", "numa", "heft", "fifo", "debug"};
static const struct situation {
    const char *name, *device;
    const char *family; /* where a task is held up, if one is */
} situations[] = {
    {"idle", "board", NULL},
    {"with a sleeping task", "board", "cpu"},
    {"with a task on a device that rings", "board", "board"},
    {"with a task on a device that must be polled", "mute-board", "board"},
};

typedef struct usage {
    long microseconds, wake_ups;
    gint64 at;
} usage;

static usage usage_so_far(void)
{
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    return (usage){(own.ru_utime.tv_sec + own.ru_stime.tv_sec) * G_USEC_PER_SEC +
                       own.ru_utime.tv_usec + own.ru_stime.tv_usec,
                   own.ru_nvcsw, g_get_monotonic_time()};
}

static bool stays_quiet(const char *scheduler, const struct situation *how)
{
    rig on = rig_around(open_configured("plugin_path = [ \"" BUILD_DIR
                                        "/tests/runtime/.libs\" ]; scheduler = \"%s\";"
                                        "devices = ( { plugin = \"cpu\"; workers = 2; }, \"%s\" );",
                                        scheduler, how->device));
    rig_increment(&on, 20);
    rig_wait(&on);
    blockade held = {.entered = LATCH, .lifted = LATCH};
    if (how->family) {
        held.task = submit(on.runtime, .kernel = on.signal, HD_ON_FAMILY(how->family),
                           SIGNAL(&held.entered, &held.lifted, 1));
        while (!latch_count(&held.entered))
            assert_error(hd_wait(on.runtime, held.task, MILLISECOND), HD_TIMEOUT, "signal");
    }

    usage before = usage_so_far();
    if (how->family)
        assert_error(hd_wait(on.runtime, held.task, WAIT_NS), HD_TIMEOUT, "signal");
    else
        g_usleep(WAIT_NS / 1000);
    usage after = usage_so_far();
    blockade_lift(&held);
    rig_close(&on);

    long spent = after.microseconds - before.microseconds;
    long wake_ups = after.wake_ups - before.wake_ups;
    long per_second = (g_strcmp0(how->family, "board") == 0 ? MOST_POLLS_PER_SECOND : 0) +
                      (under_sanitizer() ? SANITIZERS_WAKE_UPS_PER_SECOND : 0);
    long polls = per_second * (after.at - before.at) / G_USEC_PER_SEC;
    print_message("%s, %s: %ld us of processor time, %ld wake-ups\n", scheduler, how->name, spent,
                  wake_ups);
    return wake_ups <= MOST_WAKE_UPS + polls &&
           spent < (long)HUNDREDTH_OF_THE_WAIT_US * (under_sanitizer() ? 5 : 1);
}

static void every_scheduler_takes_under_a_hundredth_of_a_core(void **state)
{
    (void)state;
    pid_t children[G_N_ELEMENTS(schedulers) * G_N_ELEMENTS(situations)];
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        (void)fflush(NULL);
        assert_true((children[i] = fork()) >= 0);
        if (children[i])
            continue;
        g_setenv("CMOCKA_TEST_ABORT", "1", TRUE);
        bool quiet = stays_quiet(schedulers[i % G_N_ELEMENTS(schedulers)],
                                 &situations[i / G_N_ELEMENTS(schedulers)]);
        (void)fflush(NULL);
        _exit(!quiet);
    }
    unsigned restless = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        int status = 0;
        restless += waitpid(children[i], &status, 0) != children[i] || status != 0;
    }
    assert_int_equal(restless, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_scheduler_takes_under_a_hundredth_of_a_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
