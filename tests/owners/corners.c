/* Handles, failures, refusals, and programs that differ. */
#include "words.h"

static void a_handle_has_the_outcome_on_every_rank(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    unsigned runs = 0;
    hd_task sound = submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 1));
    hd_task failed = submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 1))), 0, .fails = true),
                            HD_AFTER(sound));
    hd_task skipped = submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 2))), 0, .runs = &runs),
                             HD_AFTER(failed));
    assert_ok(hd_wait(runtime, sound, HD_FOREVER));
    assert_error(hd_wait(runtime, failed, HD_FOREVER), HD_FAILED, "out of thread");
    assert_error(hd_wait(runtime, skipped, HD_FOREVER), HD_FAILED, "out of thread");
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, "out of thread");
    assert_int_equal(runs, 0);
}

static void a_failure_reaches_only_its_dependants(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 0, .fails = true)));
    for (size_t i = 1; i < 3; i++)
        assert_ok(try_submit(
            runtime, SUM(sum, HD_USES(hd_write(word(words, i)), hd_read(word(words, i - 1))), 1)));
    if (self->rank == 3) {
        assert_ok(hd_wait_all(runtime, HD_FOREVER));
    } else {
        assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, self->rank ? "on rank 0" : "task",
                     "out of thread");
        assert_string_equal(hd_last_error()->kernel, "sum");
    }
    assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 4)));
    assert_word(self, word(words, 0), 4);
}

static void a_cancelled_task_fails_its_dependants(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_access held = self->rank == 0 ? acquire(runtime, hd_read(word(words, 0))) : (hd_access){0};
    hd_task doomed = submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 1));
    assert_ok(hd_cancel(runtime, doomed));
    if (self->rank == 0)
        assert_ok(hd_release(runtime, &held));
    assert_ok(hd_bring(runtime, word(words, 0), 1));
    assert_error(try_reading(self, word(words, 0)), HD_CANCELLED, "cancelled");
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_CANCELLED, "cancelled");
}

/* Every rank takes the copy to be current from then on, so it would stay spoiled. */
static void cancelling_all_spares_the_copy_of_an_input(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 5)));
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    hd_access held =
        self->rank == 0 ? acquire(runtime, hd_readwrite(word(words, 0))) : (hd_access){0};
    assert_ok(hd_bring(runtime, word(words, 0), 1));
    assert_ok(hd_cancel_all(runtime));
    if (self->rank == 0)
        assert_ok(hd_release(runtime, &held));
    assert_word(self, word(words, 0), 5);
}

/* Rank 1 has no second worker. */
static char *one_worker_on_rank_1(uint32_t rank)
{
    return g_strdup_printf("cpu.workers=%d", rank == 1 ? 1 : 2);
}

static void a_task_that_one_rank_refuses_fails(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    for (size_t i = 0; i < 2; i++)
        assert_ok(
            try_submit(runtime, SUM(sum, HD_USES(hd_write(word(words, i))), 3), HD_ON_WORKER(1)));
    assert_word(self, word(words, 0), 3);
    assert_ok(hd_bring(runtime, word(words, 1), HD_EVERY_RANK));
    assert_refused(try_reading(self, word(words, 1)), "corners.c", "(sum) was refused", "worker");
    assert_refused(hd_wait_all(runtime, HD_FOREVER), "(sum) was refused");
}

static void refusals_are_alike_and_leave_no_trace(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_buffer *blank = make_unwritten(runtime, "blank", 3 * sizeof(int32_t));
    hd_use output = hd_write(word(words, 0));
    assert_refused(try_submit(runtime, SUM(sum, HD_USES(output, hd_read(blank)), 0)), "use 1 reads",
                   "\"blank\"", "no earlier task writes");
    assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(blank, 0))), 2)));
    assert_refused(hd_own(runtime, hd_whole(blank), 1), "only some of bytes 0 to 11");
    assert_ok(hd_own(runtime, hd_range(blank, 4, 8), 1));
    assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(blank, 1))), 3)));
    assert_refused(try_submit(runtime, SUM(sum, HD_USES(output, hd_read(blank)), 0)),
                   "reads bytes 8 to 11");
    assert_refused(hd_bring(runtime, hd_whole(blank), 0), "hd_bring was refused", "bytes 8 to 11");
    assert_refused(try_submit(runtime, SUM(sum, HD_USES(output, hd_read(word(words, 9))), 0)),
                   "out of bounds");
    assert_refused(try_submit(runtime, SUM(sum, HD_USES(output, hd_reduce(words, NULL)), 0)),
                   "no reducer");
    assert_refused(try_submit(runtime, SUM(sum, HD_USES(output, hd_untracked(word(words, 1))), 0)),
                   "use 1 is untracked", "rank 1 owns");
    assert_refused(try_exchange(self, HD_BROADCAST, .data = hd_whole(words)), "rank 0 owns",
                   "exchanges");
    exchange(self, HD_BROADCAST, .data = word(blank, 0));
    assert_ok(try_submit(
        runtime, SUM(sum, HD_USES(output, hd_read(word(blank, 0)), hd_read(word(blank, 1))), 0)));
    assert_word(self, word(words, 0), 5);
}

static void bad_arguments_are_refused(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    assert_refused(hd_own(self->runtime, hd_whole(words), self->count), "there is no rank");
    assert_refused(hd_bring(self->runtime, hd_whole(NULL), 0), "its buffer is NULL");
    assert_refused(hd_forget(self->runtime, word(words, 9)), "out of bounds");
    assert_refused(hd_forget(NULL, hd_whole(words)), "the runtime is NULL");
    assert_refused(hd_bring(self->runtime, hd_whole(make_unwritten(self->runtime, NULL, 4)), 0),
                   "no earlier task writes");
    assert_ok(hd_own(self->runtime, hd_range(words, 0, 0), 0));
}

static void an_acquire_takes_only_what_is_here(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_buffer *words = make_shared_out(self);
    hd_buffer *blank = make_unwritten(runtime, NULL, sizeof(int32_t));
    hd_region own = word(words, self->rank);
    hd_access access;
    assert_ok(hd_own(runtime, hd_whole(blank), 0));
    assert_refused(hd_acquire(runtime, hd_write(blank), NULL, &access),
                   self->rank ? "only the owner" : "HD_BUFFER_ZEROED");
    assert_refused(try_reading(self, hd_whole(words)), "no copy", "hd_bring");
    for (int32_t round = 1; round <= 2; round++) {
        access = acquire(runtime, hd_write(own));
        *(int32_t *)access.operand.data = round * 10 + (int32_t)self->rank;
        assert_ok(hd_release(runtime, &access));
        assert_ok(hd_bring(runtime, hd_whole(words), HD_EVERY_RANK));
        assert_counting(runtime, hd_whole(words), round * 10, 1);
        assert_refused(hd_try_acquire(runtime, hd_readwrite(own), NULL, &access), "hd_forget");
        assert_ok(hd_forget(runtime, hd_whole(words)));
    }
    assert_ok(hd_own(runtime, hd_whole(words), HD_EVERY_RANK));
    access = acquire(runtime, hd_readwrite(words));
    assert_int_equal(((int32_t *)access.operand.data)[self->next], 20 + self->next);
    assert_ok(hd_release(runtime, &access));
}

static void expect_close_to_fail(job_rank *self, const char *words)
{
    assert_error(hd_close(g_steal_pointer(&self->runtime)), HD_FAILED, words);
}

/* The transfer has the same size on both ranks, and only one knows of the write before it. */
static void programs_that_differ_fail_their_transfers(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    if (self->rank == 1)
        assert_ok(
            try_submit(self->runtime, SUM(make_sum(self), HD_USES(hd_write(word(words, 0))), 1)));
    assert_ok(hd_bring(self->runtime, word(words, 0), 1));
    if (self->rank == 1)
        assert_error(try_reading(self, word(words, 0)), HD_FAILED, "their programs differ");
    assert_error(hd_wait_all(self->runtime, HD_FOREVER), HD_FAILED, "their programs differ");
    expect_close_to_fail(self, "did not submit the same program");
}

static void a_transfer_that_one_rank_lacks_fails(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    if (self->rank == 1) {
        assert_ok(hd_bring(self->runtime, word(words, 0), 1));
        assert_error(hd_wait_all(self->runtime, HD_FOREVER), HD_FAILED,
                     "closed without submitting");
    }
    expect_close_to_fail(self, "did not submit the same program");
}

/* One sees why, and the other may see only that it is gone. */
static void expect_to_give_up(job_rank *self, hd_task waiting)
{
    assert_int_not_equal(hd_wait(self->runtime, waiting, HD_FOREVER), HD_OK);
    if (!strstr(hd_last_error()->message, "their programs differ"))
        assert_contains(hd_last_error()->message, "transport \"threads\"");
    assert_int_not_equal(hd_close(g_steal_pointer(&self->runtime)), HD_OK);
}

static void ranks_that_wait_for_each_other_give_up(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    expect_to_give_up(
        self,
        submit(self->runtime, SUM(make_sum(self), HD_USES(hd_write(word(words, self->next))), 1)));
}

/* Rank 0 has the shorter program, and goes on to a barrier that rank 1 never comes to. */
static void a_difference_ends_every_later_wait(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    hd_kernel *sum = make_sum(self);
    assert_ok(hd_forget(self->runtime, word(words, self->rank)));
    assert_ok(hd_bring(self->runtime, word(words, 0), 1));
    expect_to_give_up(
        self, self->rank ? submit(self->runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 1))
                         : exchange(self, HD_BARRIER));
}

static void tasks_with_no_owners_may_differ(job_rank *self)
{
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_buffer *local = make_zeroed(self->runtime, sizeof(int32_t));
    for (uint32_t i = 0; i < self->rank; i++)
        assert_ok(
            try_submit(self->runtime, SUM(sum, HD_USES(hd_readwrite(local), hd_read(local)), 1)));
    assert_ok(
        try_submit(self->runtime, SUM(sum, HD_USES(hd_write(word(words, 2)), hd_read(local)), 0)));
    assert_word(self, word(words, 2), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(a_handle_has_the_outcome_on_every_rank, 3),
        JOB(a_failure_reaches_only_its_dependants, 4),
        JOB(a_cancelled_task_fails_its_dependants, 2),
        JOB(cancelling_all_spares_the_copy_of_an_input, 2),
        JOB(a_task_that_one_rank_refuses_fails, 3, .overrides = one_worker_on_rank_1),
        JOB(refusals_are_alike_and_leave_no_trace, 3),
        JOB(bad_arguments_are_refused, 1),
        JOB(bad_arguments_are_refused, 2),
        JOB(an_acquire_takes_only_what_is_here, 3),
        JOB(programs_that_differ_fail_their_transfers, 2),
        JOB(a_transfer_that_one_rank_lacks_fails, 2),
        JOB(ranks_that_wait_for_each_other_give_up, 3),
        JOB(a_difference_ends_every_later_wait, 2),
        JOB(tasks_with_no_owners_may_differ, 3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
