/* Where tasks run, what is sent for them, and what memory that takes. */
#include "words.h"

#include <heddle/graph.h>
#include <heddle/scope.h>
#include <heddle/tensor.h>

#include <sys/mman.h>
#include <unistd.h>

static void a_task_runs_where_its_output_lives(job_rank *self)
{
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    unsigned runs = 0;
    for (uint32_t i = 0; i < 3 * self->count; i++) {
        hd_region previous = word(words, (i + self->count - 1) % self->count);
        assert_ok(try_submit(
            self->runtime,
            SUM(sum, HD_USES(hd_readwrite(word(words, i % self->count)), hd_read(previous)), 1,
                .runs = &runs)));
    }
    assert_word(self, word(words, self->count - 1), 3 * (int32_t)self->count);
    assert_int_equal(runs, 3);
}

static void a_task_with_no_owned_output_runs_everywhere(job_rank *self)
{
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_buffer *unowned = make_unwritten(self->runtime, NULL, sizeof(int32_t));
    unsigned runs = 0;
    assert_ok(try_submit(self->runtime, SUM(sum, HD_USES(hd_write(word(words, 1))), 5)));
    assert_ok(
        try_submit(self->runtime, SUM(sum, HD_USES(hd_write(unowned), hd_read(word(words, 1))), 1,
                                      .runs = &runs)));
    assert_counting(self->runtime, hd_whole(unowned), 6, 0);
    assert_int_equal(runs, 1);
}

static void outputs_of_several_owners_go_home(job_rank *self)
{
    int32_t memory[4] = {0};
    unsigned runs = 0;
    hd_buffer *words = make_wrapped(self->runtime, memory, sizeof memory);
    for (uint32_t i = 1; i < 4; i++) /* the first has no owner */
        assert_ok(hd_own(self->runtime, word(words, i), i % 3));
    assert_ok(
        try_submit(self->runtime, SUM(make_sum(self), HD_USES(hd_write(words)), 7, .runs = &runs)));
    assert_ok(hd_buffer_unwrap(words));
    assert_int_equal(runs, self->rank == 1);
    for (uint32_t i = 0; i < 4; i++)
        assert_int_equal(memory[i], i == 0 || i % 3 == self->rank || self->rank == 1 ? 7 : 0);
}

/* The owner changes its memory behind the runtime's back, which shows when it is sent. */
static void a_copy_is_sent_once(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    int32_t memory[2] = {10 + (int32_t)self->rank};
    hd_buffer *source = make_wrapped(runtime, memory, sizeof memory);
    assert_ok(hd_own(runtime, hd_whole(source), 0));
    static const int32_t expected[] = {10, 10, 10, 13, 50};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        if (i == 2)
            assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(source, 1))), 9)));
        if (i == 3)
            assert_ok(hd_forget(runtime, hd_whole(source)));
        if (i == 4)
            assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(word(source, 0))), 50)));
        assert_ok(try_submit(
            runtime, SUM(sum, HD_USES(hd_write(word(words, 1)), hd_read(word(source, 0))), 0)));
        assert_word(self, word(words, 1), expected[i]);
        assert_ok(hd_wait_all(runtime, HD_FOREVER));
        memory[0] += self->rank == 0;
    }
    assert_ok(hd_buffer_unwrap(source));
}

/* There are more such sets than a buffer remembers. */
static void any_set_of_ranks_may_have_copies(job_rank *self)
{
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    assert_ok(hd_bring(self->runtime, word(words, 1), 2));
    for (uint32_t set = 1; set < 1U << self->count; set += 2) {
        assert_ok(try_submit(self->runtime, SUM(sum, HD_USES(hd_write(word(words, 0))), 1)));
        for (uint32_t rank = 0; rank < self->count; rank++)
            assert_ok(set >> rank & 1 ? hd_bring(self->runtime, word(words, 0), rank) : HD_OK);
        assert_int_equal(try_reading(self, word(words, 0)),
                         set >> self->rank & 1 ? HD_OK : HD_INVALID);
    }
    assert_int_equal(try_reading(self, word(words, 1)),
                     self->rank == 1 || self->rank == 2 ? HD_OK : HD_INVALID);
}

static bool is_resident(char *address)
{
    char *page = address - (uintptr_t)address % (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char flags = 0;
    return mincore(page, 1, (void *)&flags) == 0 && (flags & 1);
}

static void forgetting_gives_memory_back(job_rank *self)
{
    /* The allocator keeps nothing this large for itself. */
    const size_t size = (size_t)48 << 20;
    const size_t part = (size_t)64 << 10;
    hd_runtime *runtime = self->runtime;
    /* The first is partly unwritten, and so gives back only pages. */
    hd_buffer *both[] = {make_unwritten(runtime, NULL, size), make_zeroed(runtime, size)};
    for (size_t i = 0; i < 2; i++) {
        hd_region used = hd_range(both[i], size / 2, part);
        assert_ok(hd_own(runtime, hd_whole(both[i]), 0));
        assert_ok(try_submit(runtime, SUM(make_sum(self), HD_USES(hd_write(used)), 3)));
        assert_word(self, used, 3);
        hd_access access = acquire(runtime, hd_read(used));
        char *middle = (char *)access.operand.data + part / 2;
        assert_true(is_resident(middle));
        assert_ok(hd_release(runtime, &access));
        assert_ok(hd_forget(runtime, hd_whole(both[i])));
        assert_ok(hd_wait_all(runtime, HD_FOREVER));
#ifdef __linux__
        if (!under_sanitizer())
            assert_int_equal(is_resident(middle), self->rank == 0);
#endif
        assert_ok(hd_wait(runtime, exchange(self, HD_BARRIER), HD_FOREVER));
        assert_word(self, used, 3);
    }
}

static void wrapped_memory_is_never_given_back(job_rank *self)
{
    const size_t size = (size_t)256 << 10;
    g_autofree char *memory = memset(g_malloc(size), 1, size);
    hd_buffer *buffer = make_wrapped(self->runtime, memory, size);
    assert_ok(hd_own(self->runtime, hd_whole(buffer), 0));
    assert_ok(hd_forget(self->runtime, hd_range(buffer, 0, size - 1)));
    assert_ok(hd_buffer_unwrap(buffer));
    assert_null(memchr(memory, 0, size));
}

static void a_rank_allocates_only_what_it_uses(job_rank *self)
{
    if (under_sanitizer()) /* which would end the program at such a request */
        return;
    hd_buffer *vast = make_unwritten(self->runtime, "vast", PTRDIFF_MAX / 2);
    assert_ok(hd_own(self->runtime, hd_whole(vast), 1));
    assert_ok(try_submit(self->runtime, SUM(make_sum(self), HD_USES(hd_write(word(vast, 0))), 1)));
    assert_int_equal(hd_wait_all(self->runtime, HD_FOREVER),
                     self->rank == 1 ? HD_NO_MEMORY : HD_OK);
}

typedef struct parent_args {
    hd_kernel *sum;
    unsigned *runs;
} parent_args;

static hd_status leave_to_child(const hd_call *call)
{
    const parent_args *args = call->args;
    hd_runtime *runtime = hd_call_runtime(call);
    assert_refused(hd_own(runtime, hd_call_region(call, 0), 0), "hd_own was refused", "a kernel");
    return try_submit(
        runtime,
        SUM(args->sum, HD_USES(hd_write(hd_call_region(call, 0)), hd_read(hd_call_region(call, 1))),
            1, .runs = args->runs));
}

static void children_run_with_their_parent(job_rank *self)
{
    hd_buffer *words = make_shared_out(self);
    unsigned runs = 0;
    parent_args args = {make_sum(self), &runs};
    assert_ok(try_submit(self->runtime, SUM(args.sum, HD_USES(hd_write(word(words, 0))), 4)));
    assert_ok(
        try_submit(self->runtime, .kernel = make_kernel(self->runtime, "parent", leave_to_child),
                   HD_USES(hd_write(word(words, 1)), hd_read(word(words, 0))), HD_ARGS(&args)));
    assert_word(self, word(words, 1), 5);
    assert_int_equal(runs, self->rank == 1);
}

static void a_replay_is_placed_as_one_task(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_graph *graph, *with_barrier;
    unsigned runs = 0;
    assert_ok(hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(words)}, &graph));
    for (size_t i = 0; i < 2; i++)
        assert_ok(try_submit(
            runtime,
            SUM(sum, HD_USES(hd_write(word(words, i)), hd_read(word(words, !i))), 1, .runs = &runs),
            .record = graph));
    assert_ok(hd_graph_end(graph));
    assert_ok(hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(words)}, &with_barrier));
    exchange(self, HD_BARRIER, .data = hd_whole(words), .record = with_barrier);
    assert_ok(hd_graph_end(with_barrier));

    for (int i = 0; i < 3; i++)
        assert_ok(hd_replay(runtime, &(hd_replay_desc){graph, HD_BUFFERS(words)}, NULL));
    assert_refused(hd_replay(runtime, &(hd_replay_desc){with_barrier, HD_BUFFERS(words)}, NULL),
                   "rules out exchanges");
    hd_graph_drop(graph);
    hd_graph_drop(with_barrier);
    assert_word(self, word(words, 1), 6);
    assert_int_equal(runs, self->rank == 0 ? 6 : 0);
}

static void scratch_has_owners_for_one_life(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *sum = make_sum(self);
    hd_buffer *words = make_shared_out(self);
    hd_scope *scope;
    hd_buffer *scratch;
    unsigned runs = 0;
    assert_ok(hd_scope_create(runtime, NULL, &scope));
    for (int32_t life = 0; life < 2; life++) {
        assert_ok(hd_scope_scratch(scope, sizeof(int32_t), &scratch));
        if (life == 0)
            assert_ok(hd_own(runtime, hd_whole(scratch), 0));
        assert_ok(try_submit(runtime, SUM(sum, HD_USES(hd_write(scratch)), 8 + life, .runs = &runs),
                             .scope = scope));
        assert_ok(try_submit(runtime,
                             SUM(sum, HD_USES(hd_write(word(words, 1)), hd_read(scratch)), 0),
                             .scope = scope));
        assert_ok(hd_forget(runtime, hd_whole(scratch)));
        hd_buffer_drop(scratch);
        assert_ok(hd_wait_all(runtime, HD_FOREVER));
        assert_word(self, word(words, 1), 8 + life);
    }
    assert_int_equal(runs, self->rank == 0 ? 2 : 1);
    assert_ok(hd_scope_seal(scope));
    assert_refused(
        try_submit(runtime, SUM(sum, HD_USES(hd_write(word(words, 1))), 0), .scope = scope),
        "is sealed");
    hd_scope_close(scope);
}

static void tensor_operators_work_unchanged(job_rank *self)
{
    /* Side by side: A is 2 by 3, B' is 2 by 3, and C is 2 by 2. Each rank has its own alone. */
    static const float whole[2][8] = {{1, 2, 3, 1, 0, 1}, {4, 5, 6, 0, 1, 1}};
    float all[2][8] = {{0}};
    hd_buffer *buffer = make_wrapped(self->runtime, all, sizeof all);
    for (uint32_t rank = 0; rank < 3; rank++) {
        size_t first = 3 * (size_t)rank;
        size_t width = (rank == 2 ? 2 : 3) * sizeof(float);
        for (size_t row = 0; rank == self->rank && row < 2; row++)
            memcpy(&all[row][first], &whole[row][first], width);
        assert_ok(hd_own(self->runtime,
                         hd_box(buffer, first * sizeof(float), width, 2, sizeof all[0]), rank));
    }
    hd_via via = HD_VIA(.ops = NULL);
    assert_ok(hd_ops_create(self->runtime, &via.ops));
    hd_tensor both = hd_tensor_of(buffer, 0, HD_F32, HD_SHAPE(2, 8));
    assert_ok(hd_gemm(
        &via, &(hd_gemm_desc){.a = hd_tensor_slice(both, 1, 0, 3),
                              .b = hd_tensor_transpose(hd_tensor_slice(both, 1, 3, 3), 0, 1),
                              .c = hd_tensor_slice(both, 1, 6, 2),
                              .alpha = 1}));
    assert_ok(hd_bring(self->runtime, hd_whole(buffer), 0));
    assert_ok(hd_buffer_unwrap(buffer));
    hd_ops_free(via.ops);
    assert_memory_equal(&all[1][6], self->rank == 1 ? ((float[]){0, 0}) : ((float[]){10, 11}),
                        2 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOB(a_task_runs_where_its_output_lives, 1),
        JOB(a_task_runs_where_its_output_lives, 4),
        JOB(a_task_with_no_owned_output_runs_everywhere, 3),
        JOB(outputs_of_several_owners_go_home, 3),
        JOB(a_copy_is_sent_once, 2),
        JOB(any_set_of_ranks_may_have_copies, 7),
        JOB(forgetting_gives_memory_back, 2),
        JOB(wrapped_memory_is_never_given_back, 2),
        JOB(a_rank_allocates_only_what_it_uses, 2),
        JOB(children_run_with_their_parent, 2),
        JOB(a_replay_is_placed_as_one_task, 2),
        JOB(scratch_has_owners_for_one_life, 2),
        JOB(tensor_operators_work_unchanged, 3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
