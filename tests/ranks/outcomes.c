/* How failure crosses ranks, and what is refused. It also runs under a launcher. */
#include "job.h"
#include "support/rig.h"

#include <heddle/scope.h>

#define ADD_FLOATS .type = HD_F32, .function = HD_SUM

static hd_status wait_for(const job_rank *self, hd_task task)
{
    return hd_wait(self->runtime, task, HD_FOREVER);
}

static hd_status try_reading(const job_rank *self, hd_buffer *buffer)
{
    hd_access access;
    hd_status status = hd_acquire(self->runtime, hd_read(buffer), NULL, &access);
    return status ? status : hd_release(self->runtime, &access);
}

/* Forgets the failures so far, and shows that the ranks are still in step. */
static void carry_on(job_rank *self)
{
    (void)!hd_wait_all(self->runtime, HD_FOREVER);
    hd_buffer *word = make_counting(self->runtime, 1, 1);
    exchange(self, HD_ALLREDUCE, hd_whole(word), .type = HD_I32, .function = HD_SUM);
    assert_counting(self->runtime, hd_whole(word), (int32_t)self->count, 0);
}

static void a_failure_is_passed_along_with_its_rank(job_rank *self)
{
    rig kit = rig_around(self->runtime);
    hd_buffer *data = make_zeroed(self->runtime, 100000);
    if (self->rank == 0)
        submit(self->runtime, .kernel = kit.failing, HD_USES(hd_write(data)));
    else
        exchange(self, HD_RECEIVE, hd_whole(data), .peer = self->previous);
    if (self->next)
        exchange(self, HD_SEND, hd_whole(data), .peer = self->next);
    hd_task dependant = submit(self->runtime, .kernel = kit.increment, HD_USES(hd_readwrite(data)));
    assert_error(wait_for(self, dependant), HD_FAILED, "outcomes.c:", "failed on cpu0: it broke");
    const hd_error *error = hd_last_error();
    assert_true(
        g_str_has_prefix(error->message, self->rank ? "on rank 0, task 1 (failing" : "task 1"));
    assert_string_equal(error->kernel, "failing");
    assert_string_equal(error->detail, "it broke");
    assert_true(error->line > 0);
    carry_on(self);
}

static void a_failure_spoils_every_collective(job_rank *self)
{
    rig kit = rig_around(self->runtime);
    for (uint64_t kind = HD_ALLREDUCE; kind <= HD_BARRIER; kind++) {
        hd_buffer *data = make_zeroed(self->runtime, 8000);
        hd_buffer *all =
            kind == HD_ALLGATHER ? make_zeroed(self->runtime, (size_t)8000 * self->count) : NULL;
        if (self->rank == 1)
            submit(self->runtime, .kernel = kit.failing, HD_USES(hd_write(data)));
        exchange(self, kind, hd_whole(data), hd_whole(all), .peer = 1, ADD_FLOATS);
        assert_error(try_reading(self, all ? all : data), HD_FAILED,
                     self->rank == 1 ? "it broke" : "on rank 1, task");
    }
    carry_on(self);
}

static void a_cancelled_exchange_takes_part(job_rank *self)
{
    hd_buffer *data = make_zeroed(self->runtime, 8);
    hd_access held = acquire(self->runtime, hd_write(data));
    hd_task barrier = exchange(self, HD_BARRIER, hd_whole(data));
    if (self->rank == 1)
        assert_ok(hd_cancel(self->runtime, barrier));
    assert_ok(hd_release(self->runtime, &held));
    assert_error(wait_for(self, barrier), HD_CANCELLED, "(barrier", "was cancelled");

    hd_scope *scope = NULL;
    assert_ok(hd_scope_create(self->runtime, "doomed", &scope));
    held = acquire(self->runtime, hd_write(data));
    hd_task broadcast = exchange(self, HD_BROADCAST, hd_whole(data), .scope = scope);
    if (self->rank == 1)
        assert_ok(hd_scope_cancel(scope));
    assert_ok(hd_release(self->runtime, &held));
    assert_error(wait_for(self, broadcast), HD_CANCELLED, "(broadcast");
    hd_scope_close(scope);
    carry_on(self);
}

static void an_elision_is_passed_along(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    rig kit = rig_around(runtime);
    hd_region closed = hd_whole(make_zeroed(runtime, 1));
    hd_buffer *data = make_zeroed(runtime, 8000);
    hd_buffer *copy = make_zeroed(runtime, 8000);
    if (self->rank == 0)
        submit(runtime, .kernel = kit.nothing, HD_USES(hd_write(data)), .gate = &closed);
    exchange(self, HD_SEND, hd_whole(data), .peer = self->next);
    exchange(self, HD_RECEIVE, hd_whole(copy), .peer = self->previous);
    exchange(self, HD_ALLREDUCE, hd_whole(data), ADD_FLOATS);
    assert_error(try_reading(self, data), HD_ELIDED, self->rank ? "on rank 0, task" : "task");
    assert_int_equal(try_reading(self, copy), self->rank == 1 ? HD_ELIDED : HD_OK);
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
}

static void collectives_that_disagree_all_fail(job_rank *self)
{
    hd_buffer *data = make_zeroed(self->runtime, 80000);
    const hd_exchange_desc usual = {HD_ALLREDUCE, hd_whole(data), ADD_FLOATS};
    const struct {
        hd_exchange_desc desc;
        const char *words;
    } odd[] = {
        {{HD_ALLREDUCE, hd_range(data, 0, 8), ADD_FLOATS},
         "rank 1 has allreduce (sum of f32) of 8 bytes"},
        {{HD_ALLREDUCE, hd_whole(data), .type = HD_I32, .function = HD_SUM}, "(sum of i32)"},
        {{HD_ALLREDUCE, hd_whole(data), .type = HD_F32, .function = HD_MIN}, "(minimum of f32)"},
        {{.kind = HD_BARRIER}, "rank 1 has barrier"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(odd); i++) {
        hd_task task =
            exchange_at(self->runtime, self->rank == 1 ? &odd[i].desc : &usual, __FILE__, __LINE__);
        assert_error(wait_for(self, task), HD_FAILED, "the ranks disagree about collective",
                     "has allreduce (sum of f32) of 80000 bytes", odd[i].words);
        hd_access healing = acquire(self->runtime, hd_write(data));
        assert_ok(hd_release(self->runtime, &healing));
    }
    assert_error(
        wait_for(self, exchange(self, HD_BROADCAST, hd_whole(data), .peer = self->rank == 1)),
        HD_FAILED, "broadcast from rank 0", "broadcast from rank 1");
    carry_on(self);
}

static void pairs_that_disagree_both_fail(job_rank *self)
{
    if (self->rank < 2) {
        uint32_t other = 1 - self->rank;
        hd_buffer *data = make_zeroed(self->runtime, self->rank ? 8 : 16);
        hd_task task = exchange(self, self->rank ? HD_RECEIVE : HD_SEND, hd_whole(data),
                                .peer = other, .tag = 7);
        assert_error(wait_for(self, task), HD_FAILED, "with tag 7", "rank 0 has send of 16 bytes",
                     "rank 1 has receive of 8 bytes");
        hd_group *pair = NULL;
        assert_ok(hd_group_create(self->runtime, (uint32_t[]){self->rank, other}, 2, &pair));
        assert_error(wait_for(self, exchange(self, HD_BARRIER, .group = pair)), HD_FAILED,
                     "different orders");
    }
    carry_on(self);
}

static void a_rank_that_closes_fails_those_that_wait_for_it(job_rank *self)
{
    if (self->rank == 1)
        return;
    hd_buffer *data = make_zeroed(self->runtime, 8);
    assert_error(wait_for(self, exchange(self, HD_RECEIVE, hd_whole(data), .peer = 1)), HD_FAILED,
                 "on rank 1, the runtime was closed without submitting send 1 to rank");
    assert_error(wait_for(self, exchange(self, HD_BARRIER)), HD_FAILED, "on rank 1, ",
                 "collective 1 of all ranks");
    (void)!hd_wait_all(self->runtime, HD_FOREVER);
}

static void ranks_that_all_close_on_unmatched_receives_do_not_hang(job_rank *self)
{
    exchange(self, HD_RECEIVE, hd_whole(make_zeroed(self->runtime, 8)), .peer = self->next);
    assert_error(hd_close(g_steal_pointer(&self->runtime)), HD_FAILED, "closed without submitting");
}

static hd_status exchange_in_kernel(const hd_call *call)
{
    return hd_exchange(hd_call_runtime(call), &(hd_exchange_desc){.kind = HD_BARRIER}, NULL);
}

static void what_is_refused_takes_no_number(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_region data = hd_whole(make_zeroed(runtime, 6));
    hd_group *group = NULL;
    assert_refused(hd_group_create(runtime, (uint32_t[]){0, 0}, 2, &group), "rank 0 twice");
    assert_refused(hd_group_create(runtime, (uint32_t[]){99}, 1, &group), "rank 99");
    assert_refused(hd_group_create(runtime, NULL, 0, &group), "at least one");
    assert_ok(hd_group_create(runtime, &self->next, 1, &group));
    if (self->rank == 0) {
        assert_refused(try_exchange(self, 9), "its kind is 9");
        assert_refused(try_exchange(self, HD_SEND), "(send, submitted at", "no buffer");
        assert_refused(try_exchange(self, HD_SEND, data, .peer = 99), "peer is rank 99");
        assert_refused(try_exchange(self, HD_SEND, data, data), "has a `result`");
        assert_refused(try_exchange(self, HD_SEND, data, .group = group), "only collectives");
        assert_refused(try_exchange(self, HD_BARRIER, .group = group), "not in its group");
        assert_refused(try_exchange(self, HD_BARRIER, .tag = 1), "no tag");
        assert_refused(try_exchange(self, HD_BROADCAST, data, .peer = 99), "root is rank 99");
        assert_refused(try_exchange(self, HD_ALLGATHER, data), "`result` has no buffer");
        assert_refused(try_exchange(self, HD_ALLGATHER, data, data), "has 6 bytes, but must");
        assert_refused(try_exchange(self, HD_ALLREDUCE, data, .type = HD_Q8_0), "its type");
        assert_refused(try_exchange(self, HD_ALLREDUCE, data, .type = HD_I8), "its function");
        assert_refused(try_exchange(self, HD_ALLREDUCE, data, ADD_FLOATS), "whole number of f32");
        assert_refused(try_exchange(self, HD_BROADCAST, hd_range(data.buffer, 4, 4)),
                       "out of bounds");
        assert_refused(try_exchange(self, HD_BROADCAST, hd_whole(make_unwritten(runtime, NULL, 8))),
                       "no earlier task writes");
        hd_task parent =
            submit(runtime, .kernel = make_kernel(runtime, "parent", exchange_in_kernel));
        assert_refused(wait_for(self, parent), "a kernel may not submit exchanges");
    }
    carry_on(self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(a_failure_is_passed_along_with_its_rank, 3),
        JOB(a_failure_spoils_every_collective, 3),
        JOB(a_failure_spoils_every_collective, 2, JOB_RANDOM_ORDER),
        JOB(a_cancelled_exchange_takes_part, 3),
        JOB(an_elision_is_passed_along, 3),
        JOB(collectives_that_disagree_all_fail, 3),
        JOB(pairs_that_disagree_both_fail, 3),
        JOB(a_rank_that_closes_fails_those_that_wait_for_it, 3),
        JOB(ranks_that_all_close_on_unmatched_receives_do_not_hang, 3),
        JOB(ranks_that_all_close_on_unmatched_receives_do_not_hang, 1),
        JOB(what_is_refused_takes_no_number, 2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
