/* Opening, waiting and closing, and a transport that breaks. All ranks are in this process. */
#include "job.h"
#include "support/capture.h"
#include "support/latch.h"
#include "support/rig.h"

#include <stdio.h>

static latch steps = LATCH;
static capture errors;

static void an_exchange_holds_no_worker(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_buffer *data = make_counting(runtime, 100000, (int32_t)self->rank);
    if (self->rank == 1) {
        latch_await(&steps, 1);
        exchange(self, HD_SEND, hd_whole(data));
        assert_ok(hd_wait(runtime, exchange(self, HD_BARRIER, hd_whole(data)), HD_FOREVER));
        latch_raise(&steps);
        return;
    }
    exchange(self, HD_RECEIVE, hd_whole(data), .peer = 1);
    hd_task barrier = exchange(self, HD_BARRIER);
    assert_int_equal(hd_wait(runtime, barrier, MILLISECOND), HD_TIMEOUT);
    /* The only worker is in this kernel, and the program calls nothing, while both go through. */
    submit(runtime, .kernel = rig_around(runtime).signal,
           HD_ARGS(&(signal_args){&steps, &steps, 2}));
    latch_await(&steps, 2);
    assert_counting(runtime, hd_whole(data), 1, 1);
}

static char *be_impatient(uint32_t rank)
{
    return g_strdup(rank ? "" : "'runtime.stall_timeout=50 ms'");
}

static void wait_in_silence(job_rank *self)
{
    hd_group *pair = NULL;
    assert_ok(hd_group_create(self->runtime, (uint32_t[]){0, 2}, 2, &pair));
    if (self->rank == 2)
        capture_await(&errors, "is collective 1 of a group, and is waiting for rank 2");
    if (self->rank != 1)
        (void)!hd_wait(self->runtime, exchange(self, HD_BARRIER, .group = pair), HD_FOREVER);
}

static void a_silent_rank_is_named(void **state)
{
    (void)state;
    errors = capture_begin();
    job_run(&(job){.body = wait_in_silence, .count = 3, .overrides = be_impatient});
    g_autofree char *report = capture_end(&errors);
    assert_contains(report, "on rank 0, no task has finished", "(barrier, submitted at");
}

static void close_late(job_rank *self)
{
    if (self->rank == 1)
        capture_await(&errors, "rank 0 has waited 0.05 s for rank 1 to close");
}

static void a_rank_that_is_late_to_close_is_named(void **state)
{
    (void)state;
    errors = capture_begin();
    job_run(&(job){.body = close_late, .count = 2, .overrides = be_impatient});
    g_autofree char *report = capture_end(&errors);
    assert_contains(report, "heddle: warning: rank 0 has waited");
}

static char *spoil_a_profiler(uint32_t rank)
{
    return g_strdup(rank == 1 ? "profilers=trace trace.output=/nowhere/run.json" : "");
}

static void a_rank_that_cannot_open_fails_all(void **state)
{
    (void)state;
    job_run(&(job){.count = 3,
                   .overrides = spoil_a_profiler,
                   .open_error = "cannot open '/nowhere/run.rank1.json'"});
}

static char *cut_the_cable(uint32_t rank)
{
    return g_strdup(rank == 1 ? "threads.transfers=40" : "");
}

static char *garble(uint32_t rank)
{
    return g_strdup(rank == 1 ? "threads.transfers=4 threads.garble=true" : "");
}

static void a_broken_transport_fails_every_exchange(job_rank *self)
{
    hd_buffer *data = make_counting(self->runtime, 500000, 0);
    for (size_t i = 0; i < 10; i++)
        exchange(self, HD_ALLREDUCE, hd_whole(data), .type = HD_I32, .function = HD_MAX);
    const char *cause = self->job->overrides == garble ? "makes no sense" : "the cable was cut";
    assert_int_not_equal(hd_wait_all(self->runtime, HD_FOREVER), HD_OK);
    assert_contains(hd_last_error()->message, "transport \"threads\"",
                    self->rank == 1 ? cause : "is gone");
    exchange(self, HD_BARRIER);
    assert_int_not_equal(hd_wait_all(self->runtime, HD_FOREVER), HD_OK);
}

static char *drop_a_task(uint32_t rank)
{
    return g_strdup(rank == 1 ? "scheduler=double double.drop=nothing" : "");
}

static void a_close_that_stalls_fails_those_that_wait_for_it(job_rank *self)
{
    hd_buffer *data = make_zeroed(self->runtime, 8);
    submit(self->runtime, .kernel = rig_around(self->runtime).nothing, HD_USES(hd_readwrite(data)));
    exchange(self, HD_BARRIER, hd_whole(data));
    hd_status status = hd_close(g_steal_pointer(&self->runtime));
    if (self->rank == 1)
        assert_error(status, HD_STALLED, "withholds");
    else
        assert_error(status, HD_FAILED, "on rank 1, ", "closed without starting collective 1");
}

#define SPREAD_WORDS 50000

static char *allow_twice_the_data(uint32_t rank)
{
    (void)rank;
    return g_strdup_printf("threads.bytes=%zu", sizeof(int32_t) * SPREAD_WORDS * 2);
}

static void a_broadcast_is_spread_over_the_ranks(job_rank *self)
{
    hd_buffer *data = make_counting(self->runtime, SPREAD_WORDS, (int32_t)self->rank);
    exchange(self, HD_BROADCAST, hd_whole(data), .peer = 2);
    assert_counting(self->runtime, hd_whole(data), 2, 1);
}

static void an_allreduce_is_spread_over_the_ranks(job_rank *self)
{
    hd_buffer *data = make_counting(self->runtime, SPREAD_WORDS, (int32_t)self->rank);
    exchange(self, HD_ALLREDUCE, hd_whole(data), .type = HD_I32, .function = HD_MIN);
    assert_counting(self->runtime, hd_whole(data), 0, 1);
}

#define THREADS \
    "plugin_path = \"" BUILD_DIR "/tests/ranks/.libs\"; transport = { plugin = \"threads\"; "

static hd_status try_opening(const char *text)
{
    hd_config *config = NULL;
    hd_runtime *runtime = NULL;
    hd_status status = hd_config_parse(text, "test.conf", &config);
    status = status ? status : hd_open_with(config, &runtime);
    hd_config_free(config);
    return status;
}

static void a_transport_may_be_optional(void **state)
{
    (void)state;
    assert_error(try_opening(THREADS "job = \"absent\"; };"), HD_UNAVAILABLE,
                 "test.conf:1: transport \"threads\": there is no such job");
    assert_error(try_opening(THREADS "rank = 1; };"), HD_BAD_PLUGIN, "rank 1 of 1");
    hd_runtime *runtime = open_configured(THREADS "job = \"absent\"; optional = true; };");
    assert_true(hd_rank(runtime) == 0 && hd_rank_count(runtime) == 1);
    assert_contains(hd_skip_reason(runtime, "threads"), "no such job");
    assert_ok(hd_close(runtime));
}

static char *scratch_folder;

static char *write_outputs(uint32_t rank)
{
    (void)rank;
    return g_strdup_printf("profilers=stats stats.format=json 'stats.output=%s/all.json'",
                           scratch_folder);
}

static void pass_a_barrier(job_rank *self)
{
    exchange(self, HD_BARRIER);
}

static void each_rank_has_its_own_output(void **state)
{
    (void)state;
    scratch_folder = g_dir_make_tmp(NULL, NULL);
    job_run(&(job){.body = pass_a_barrier, .count = 2, .overrides = write_outputs});
    for (unsigned rank = 0; rank < 2; rank++) {
        g_autofree char *path = g_strdup_printf("%s/all.rank%u.json", scratch_folder, rank);
        g_autofree char *wanted = g_strdup_printf("\"rank\": %u", rank);
        g_autofree char *text = NULL;
        assert_true(g_file_get_contents(path, &text, NULL, NULL));
        assert_contains(text, wanted, "\"barrier\"");
        assert_int_equal(remove(path), 0);
    }
    assert_int_equal(remove(scratch_folder), 0);
    g_free(scratch_folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(an_exchange_holds_no_worker, 2),
        cmocka_unit_test(a_silent_rank_is_named),
        cmocka_unit_test(a_rank_that_is_late_to_close_is_named),
        cmocka_unit_test(a_rank_that_cannot_open_fails_all),
        JOB(a_broken_transport_fails_every_exchange, 3, .overrides = cut_the_cable),
        JOB(a_broken_transport_fails_every_exchange, 2, .overrides = garble),
        JOB(a_close_that_stalls_fails_those_that_wait_for_it, 3, .overrides = drop_a_task),
        JOB(a_broadcast_is_spread_over_the_ranks, 6, .overrides = allow_twice_the_data),
        JOB(an_allreduce_is_spread_over_the_ranks, 6, .overrides = allow_twice_the_data),
        cmocka_unit_test(each_rank_has_its_own_output),
        cmocka_unit_test(a_transport_may_be_optional),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
