/* Exchanges in graphs. It also runs under a launcher. */
#include "job.h"
#include "support/rig.h"

#include <heddle/graph.h>

#define WORDS 2000
#define ADD_WORDS .type = HD_I32, .function = HD_SUM

/* Passes `data` on round the ring, and then adds up what all ranks got. `graph` may be NULL. */
static void submit_step(job_rank *self, hd_buffer *data, hd_buffer *spare, hd_graph *graph)
{
    exchange(self, HD_SEND, hd_whole(data), .peer = self->next, .record = graph);
    exchange(self, HD_RECEIVE, hd_whole(spare), .peer = self->previous, .record = graph);
    exchange(self, HD_ALLREDUCE, hd_whole(spare), hd_whole(data), ADD_WORDS, .record = graph);
}

static hd_graph *record_step(job_rank *self, hd_buffer *data)
{
    hd_graph *graph = NULL;
    hd_buffer *spare = NULL;
    assert_ok(hd_graph_begin(self->runtime, &(hd_graph_desc){HD_BUFFERS(data), .scalars_size = 3},
                             &graph));
    assert_ok(hd_graph_scratch(graph, hd_buffer_size(data), &spare));
    submit_step(self, data, spare, graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}

#define replay(self, ...) \
    replay_with(self, &(hd_replay_desc){.scalars = "abc", .scalars_size = 3, .graph = __VA_ARGS__})

static hd_task replay_with(job_rank *self, const hd_replay_desc *desc)
{
    hd_task task = {0};
    assert_ok(hd_replay(self->runtime, desc, &task));
    return task;
}

/* Two steps, on two buffers. */
static hd_graph *record_pair(job_rank *self, hd_graph *step, hd_buffer *first, hd_buffer *second)
{
    hd_graph *graph = NULL;
    assert_ok(hd_graph_begin(
        self->runtime, &(hd_graph_desc){HD_BUFFERS(first, second), .scalars_size = 3}, &graph));
    replay(self, step, HD_BUFFERS(first), .record = graph);
    replay(self, step, HD_BUFFERS(second), .record = graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}

#define BUFFERS 12

/* The steps are independent, so they run in any order, and several instances at once. */
static void replayed_nested_and_direct_exchanges_match(job_rank *self)
{
    hd_buffer *data[BUFFERS];
    for (int32_t i = 0; i < BUFFERS; i++)
        data[i] = make_counting(self->runtime, WORDS, i * 10000);
    hd_graph *step = record_step(self, data[0]);
    hd_graph *pair = record_pair(self, step, data[0], data[1]);
    for (size_t i = 0; i < BUFFERS; i += 2) {
        size_t way = (i / 2 + self->rank) % 3;
        if (way == 0)
            replay(self, pair, HD_BUFFERS(data[i], data[i + 1]));
        for (size_t k = i; way == 1 && k < i + 2; k++)
            replay(self, step, HD_BUFFERS(data[k]));
        for (size_t k = i; way == 2 && k < i + 2; k++)
            submit_step(self, data[k], make_zeroed(self->runtime, hd_buffer_size(data[k])), NULL);
    }
    int32_t count = (int32_t)self->count;
    for (int32_t i = 0; i < BUFFERS; i++)
        assert_counting(self->runtime, hd_whole(data[i]), i * 10000 * count, count);
}

static void a_replay_that_does_not_run_takes_part(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    rig kit = rig_around(runtime);
    hd_buffer *data[5];
    for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
        data[i] = make_counting(runtime, WORDS, 1);
    hd_graph *step = record_step(self, data[0]);
    hd_graph *pair = record_pair(self, step, data[0], data[1]);
    bool is_faulty = self->rank == 1;

    hd_task first = submit(runtime, .kernel = is_faulty ? kit.failing : kit.nothing);
    hd_task skipped = replay(self, pair, HD_BUFFERS(data[0], data[1]), HD_AFTER(first));
    assert_error(hd_wait(runtime, skipped, HD_FOREVER), HD_FAILED, "it broke");

    hd_access held = acquire(runtime, hd_readwrite(data[2]));
    hd_task cancelled = replay(self, step, HD_BUFFERS(data[2]));
    if (is_faulty)
        assert_ok(hd_cancel(runtime, cancelled));
    assert_ok(hd_release(runtime, &held));
    assert_error(hd_wait(runtime, cancelled, HD_FOREVER), HD_CANCELLED, "was cancelled");

    if (is_faulty)
        submit(runtime, .kernel = kit.failing, HD_USES(hd_write(data[3])));
    assert_error(hd_wait(runtime, replay(self, step, HD_BUFFERS(data[3])), HD_FOREVER), HD_FAILED,
                 "it broke");

    replay(self, step, HD_BUFFERS(data[4]));
    assert_counting(runtime, hd_whole(data[4]), (int32_t)self->count, (int32_t)self->count);
    (void)!hd_wait_all(runtime, HD_FOREVER);
}

static hd_status replay_in_kernel(const hd_call *call)
{
    hd_replay_desc desc = {*(hd_graph *const *)call->args,
                           HD_BUFFERS(hd_call_region(call, 0).buffer), .scalars = "abc",
                           .scalars_size = 3};
    return hd_replay(hd_call_runtime(call), &desc, NULL);
}

static void a_kernel_may_not_replay_exchanges(job_rank *self)
{
    hd_buffer *data = make_counting(self->runtime, WORDS, 0);
    hd_graph *step = record_step(self, data);
    submit(self->runtime, .kernel = make_kernel(self->runtime, "parent", replay_in_kernel),
           HD_USES(hd_readwrite(data)), .args = (void *)&step, .args_size = sizeof(hd_graph *));
    assert_refused(hd_wait_all(self->runtime, HD_FOREVER), "a kernel may not submit exchanges");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(replayed_nested_and_direct_exchanges_match, 1),
        JOB(replayed_nested_and_direct_exchanges_match, 3),
        JOB(replayed_nested_and_direct_exchanges_match, 3, JOB_RANDOM_ORDER),
        JOB(replayed_nested_and_direct_exchanges_match, 2, "scheduler = \"heft\";"),
        JOB(replayed_nested_and_direct_exchanges_match, 2, "devices = \"board\";"),
        JOB(a_replay_that_does_not_run_takes_part, 3),
        JOB(a_kernel_may_not_replay_exchanges, 1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
