/* What exchanges move. It also runs under a launcher, on two ranks or more. */
#include "job.h"

#include <math.h>

/* In words: offered with the terms, just too large for that, and several pieces with a ragged end.
 */
static const size_t lengths[] = {1, 1000, 1001, 700001};
#define BASE(rank) ((int32_t)(rank)*1000000)
#define ADD_WORDS .type = HD_I32, .function = HD_SUM

static int32_t sum_of_bases(uint32_t count)
{
    return BASE(count * (count - 1) / 2);
}

static void sends_go_round_the_ring(job_rank *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        hd_buffer *out = make_counting(self->runtime, lengths[i], BASE(self->rank));
        hd_buffer *in = make_unwritten(self->runtime, NULL, lengths[i] * 4);
        exchange(self, HD_RECEIVE, hd_whole(in), .peer = self->previous);
        exchange(self, HD_SEND, hd_whole(out), .peer = self->next);
        hd_buffer_drop(out);
        assert_counting(self->runtime, hd_whole(in), BASE(self->previous), 1);
    }
}

static void a_send_to_self_may_precede_its_receive(job_rank *self)
{
    hd_buffer *both = make_counting(self->runtime, 3000, 0);
    hd_task sent = exchange(self, HD_SEND, hd_range(both, 0, 8000), .peer = self->rank);
    assert_ok(hd_wait(self->runtime, sent, HD_FOREVER));
    exchange(self, HD_RECEIVE, hd_range(both, 4000, 8000), .peer = self->rank);
    assert_counting(self->runtime, hd_range(both, 4000, 8000), 0, 1);
}

static void collectives_move_every_byte(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        size_t bytes = lengths[i] * 4;
        uint32_t root = (uint32_t)i % self->count;
        hd_buffer *own = make_counting(runtime, lengths[i], BASE(self->rank));
        hd_buffer *all = make_unwritten(runtime, NULL, bytes * self->count);
        hd_buffer *sum = make_unwritten(runtime, NULL, bytes);
        exchange(self, HD_ALLGATHER, hd_whole(own), hd_whole(all));
        exchange(self, HD_ALLREDUCE, hd_whole(own), hd_whole(sum), ADD_WORDS);
        exchange(self, HD_BROADCAST, hd_whole(own), .peer = root);
        for (uint32_t rank = 0; rank < self->count; rank++)
            assert_counting(runtime, hd_range(all, rank * bytes, bytes), BASE(rank), 1);
        assert_counting(runtime, hd_whole(sum), sum_of_bases(self->count), (int32_t)self->count);
        assert_counting(runtime, hd_whole(own), BASE(root), 1);
    }
}

/* More rounds than there is room to stage. */
static void a_long_allreduce_works_in_place(job_rank *self)
{
    hd_buffer *data = make_counting(self->runtime, self->count * 400000 + 3, BASE(self->rank));
    exchange(self, HD_ALLREDUCE, hd_whole(data), ADD_WORDS);
    assert_counting(self->runtime, hd_whole(data), sum_of_bases(self->count), (int32_t)self->count);
}

static void data_and_result_may_overlap(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    const size_t bytes = 400000;
    hd_buffer *shifted = make_counting(runtime, bytes / 4 + 1, BASE(self->rank));
    exchange(self, HD_ALLREDUCE, hd_range(shifted, 0, bytes), hd_range(shifted, 4, bytes),
             ADD_WORDS);
    assert_counting(runtime, hd_range(shifted, 4, bytes), sum_of_bases(self->count),
                    (int32_t)self->count);

    hd_buffer *all = make_counting(runtime, bytes / 4 * self->count, BASE(self->rank));
    exchange(self, HD_ALLGATHER, hd_range(all, 0, bytes), hd_whole(all));
    for (uint32_t rank = 0; rank < self->count; rank++)
        assert_counting(runtime, hd_range(all, rank * bytes, bytes), BASE(rank), 1);
}

static void boxes_leave_their_gaps_alone(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_buffer *cube = make_counting(runtime, 8000, BASE(self->rank));
    hd_buffer *flat = make_zeroed(runtime, 16000);
    hd_region inner = hd_box3(cube, 4, 40, 15, 80, 10, 1600);
    exchange(self, HD_SEND, inner, .peer = self->next);
    exchange(self, HD_RECEIVE, hd_box(flat, 0, 600, 10, 1600), .peer = self->previous);
    exchange(self, HD_ALLREDUCE, inner, .type = HD_I32, .function = HD_MAX);
    const int32_t *reduced = acquire(runtime, hd_read(cube)).operand.data;
    const int32_t *received = acquire(runtime, hd_read(flat)).operand.data;
    for (int32_t i = 0; i < 8000; i++) {
        bool inside = i % 20 >= 1 && i % 20 <= 10 && i / 20 % 20 < 15 && i / 400 < 10;
        assert_int_equal(reduced[i], BASE(inside ? self->count - 1 : self->rank) + i);
    }
    for (int32_t i = 0; i < 4000; i++) {
        int32_t at = i % 400;
        int32_t sent = BASE(self->previous) + i / 400 * 400 + at / 10 * 20 + at % 10 + 1;
        assert_int_equal(received[i], at < 150 ? sent : 0);
    }
}

static void reduce_now(job_rank *self, void *values, size_t size, uint32_t type, uint32_t function)
{
    hd_buffer *buffer = make_wrapped(self->runtime, values, size);
    exchange(self, HD_ALLREDUCE, hd_whole(buffer), .type = type, .function = function);
    assert_ok(hd_buffer_unwrap(buffer));
}

/* Of such different sizes that the order of a sum shows in its bits. */
static double wild(uint32_t rank, size_t i)
{
    uint32_t bits = (uint32_t)(i + 1) * 2654435761U * (2 * rank + 3);
    return i == 5 && rank == 1 ? (double)NAN : ldexp((int32_t)bits / 3.0, (int)(bits >> 9 & 15));
}

#define CHECK_REALS(real, type)                                                                  \
    do {                                                                                         \
        real values[1500];                                                                       \
        for (size_t i = 0; i < length; i++)                                                      \
            values[i] = (real)wild(self->rank, i);                                               \
        reduce_now(self, values, length * sizeof(real), type, function);                         \
        for (size_t i = 0; i < length; i++) {                                                    \
            real wanted = (real)wild(0, i);                                                      \
            for (uint32_t rank = 1; rank < self->count; rank++) {                                \
                real next = (real)wild(rank, i);                                                 \
                bool wins = isnan(next) || (function == HD_MIN ? next < wanted : next > wanted); \
                wanted = function <= HD_MEAN ? wanted + next : wins ? next : wanted;             \
            }                                                                                    \
            wanted /= function == HD_MEAN ? (real)self->count : 1;                               \
            assert_true(isnan(wanted) ? isnan(values[i]) : values[i] == wanted);                 \
        }                                                                                        \
    } while (0)

static void check_floats(job_rank *self, uint32_t function, size_t length)
{
    CHECK_REALS(float, HD_F32);
}

static void check_doubles(job_rank *self, uint32_t function, size_t length)
{
    CHECK_REALS(double, HD_F64);
}

static void reals_are_reduced_in_the_order_of_ranks(job_rank *self)
{
    for (uint32_t function = HD_SUM; function <= HD_MIN; function++) {
        for (size_t length = 300; length <= 1500; length *= 5) {
            check_floats(self, function, length);
            check_doubles(self, function, length);
        }
    }
}

static void narrow_types_are_reduced_widely(job_rank *self)
{
    bool is_first = self->rank == 0;
    int32_t words[] = {INT32_MAX, is_first ? -1 : 0};
    int8_t bytes[] = {-128, is_first ? 100 : -100};
    uint16_t f16 = 0x7BFF; /* the largest */
    uint16_t bf16 = is_first ? 0xC000 : 0x3F80;
    reduce_now(self, words, sizeof words, HD_I32, HD_MEAN);
    reduce_now(self, bytes, sizeof bytes, HD_I8, HD_MAX);
    reduce_now(self, &f16, sizeof f16, HD_F16, HD_MEAN);
    reduce_now(self, &bf16, sizeof bf16, HD_BF16, HD_MIN);
    assert_true(words[0] == INT32_MAX && words[1] == 0 && bytes[0] == -128 && bytes[1] == 100);
    assert_true(f16 == 0x7BFF && bf16 == 0xC000);
}

static void groups_keep_to_themselves(job_rank *self)
{
    uint32_t members[16] = {0};
    uint32_t count = 0;
    int32_t sum = 0;
    for (uint32_t rank = self->count; rank-- > 0;) {
        if (rank % 2 == self->rank % 2) {
            members[count++] = rank;
            sum += BASE(rank);
        }
    }
    hd_group *groups[2];
    hd_buffer *data[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(hd_group_create(self->runtime, members, count, &groups[i]));
        data[i] = make_counting(self->runtime, 2000, BASE(self->rank));
    }
    hd_buffer *all = make_unwritten(self->runtime, NULL, (size_t)count * 8000);
    exchange(self, HD_ALLGATHER, hd_whole(data[0]), hd_whole(all), .group = groups[0]);
    /* Two groups of the same ranks need not be used in the same order. */
    for (size_t i = 0; i < 2; i++) {
        if (i == self->rank / 2 % 2)
            exchange(self, HD_ALLREDUCE, hd_whole(data[0]), ADD_WORDS, .group = groups[0]);
        else
            exchange(self, HD_BROADCAST, hd_whole(data[1]), .peer = members[0], .group = groups[1]);
    }
    for (size_t i = 0; i < count; i++)
        assert_counting(self->runtime, hd_range(all, i * 8000, 8000), BASE(members[i]), 1);
    assert_counting(self->runtime, hd_whole(data[0]), sum, (int32_t)count);
    assert_counting(self->runtime, hd_whole(data[1]), BASE(members[0]), 1);
}

static hd_status count_from(const hd_call *call)
{
    for (size_t i = 0; i < call->operands[0].width / 4; i++)
        ((int32_t *)call->operands[0].data)[i] = *(const int32_t *)call->args + (int32_t)i;
    return HD_OK;
}

#define ROUNDS 40

/* All are of one size, so that a wrong match would show only in the values. */
static void matching_follows_submission(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *fill = make_kernel(runtime, "fill", count_from);
    hd_buffer *out[ROUNDS], *in[ROUNDS];
    for (int32_t i = 0; i < ROUNDS; i++) {
        out[i] = make_unwritten(runtime, NULL, 6000);
        in[i] = make_unwritten(runtime, NULL, 6000);
        submit(runtime, .kernel = fill, HD_USES(hd_write(out[i])),
               HD_ARGS(&(int32_t){BASE(self->rank) + i}));
        exchange(self, HD_SEND, hd_whole(out[i]), .peer = self->next,
                 .tag = i % 2 ? UINT32_MAX : 0);
        exchange(self, HD_ALLREDUCE, hd_whole(out[i]), ADD_WORDS);
    }
    for (int32_t i = 0; i < ROUNDS; i++)
        exchange(self, HD_RECEIVE, hd_whole(in[i ^ 1]), .peer = self->previous,
                 .tag = i % 2 ? 0 : UINT32_MAX);
    for (int32_t i = 0; i < ROUNDS; i++) {
        int32_t count = (int32_t)self->count;
        assert_counting(runtime, hd_whole(in[i]), BASE(self->previous) + i, 1);
        assert_counting(runtime, hd_whole(out[i]), sum_of_bases(self->count) + i * count, count);
    }
}

static void data_on_a_device_is_fetched(job_rank *self)
{
    hd_runtime *runtime = self->runtime;
    hd_kernel *fill = make_kernel(runtime, "fill", count_from);
    hd_buffer *data = make_unwritten(runtime, NULL, 8000);
    for (int32_t i = 0; i < 3; i++) {
        submit(runtime, .kernel = fill, HD_USES(hd_write(data)),
               HD_ARGS(&(int32_t){BASE(self->rank) + i}), HD_ON_DEVICE("board0"));
        exchange(self, HD_ALLREDUCE, hd_whole(data), .type = HD_I32, .function = HD_MAX);
        assert_counting(runtime, hd_whole(data), BASE(self->count - 1) + i, 1);
    }
}

static void empty_regions_are_exchanged(job_rank *self)
{
    hd_region none = hd_range(make_zeroed(self->runtime, 8), 8, 0);
    exchange(self, HD_SEND, none, .peer = self->next);
    exchange(self, HD_RECEIVE, none, .peer = self->previous);
    exchange(self, HD_ALLREDUCE, none, ADD_WORDS);
    exchange(self, HD_ALLGATHER, none, none);
    exchange(self, HD_BROADCAST, none);
    assert_ok(hd_wait_all(self->runtime, HD_FOREVER));
}

#define TINY_WINDOW "devices = { plugin = \"cpu\"; workers = 2; }; runtime = { window = 1; };"
#define CHECKED "devices = { plugin = \"cpu\"; workers = 1; }; runtime = { check_access = true; };"

int main(void)
{
    const struct CMUnitTest with_others[] = {
        JOB(sends_go_round_the_ring, 3),
        JOB(a_send_to_self_may_precede_its_receive, 2),
        JOB(collectives_move_every_byte, 3),
        JOB(a_long_allreduce_works_in_place, 3),
        JOB(data_and_result_may_overlap, 2),
        JOB(boxes_leave_their_gaps_alone, 2),
        JOB(reals_are_reduced_in_the_order_of_ranks, 5),
        JOB(narrow_types_are_reduced_widely, 3),
        JOB(groups_keep_to_themselves, 5),
        JOB(matching_follows_submission, 3, JOB_RANDOM_ORDER),
        JOB(matching_follows_submission, 2, TINY_WINDOW),
        JOB(matching_follows_submission, 2, CHECKED),
        JOB(data_on_a_device_is_fetched, 2, "devices = [ \"cpu\", \"board\" ];"),
        JOB(data_on_a_device_is_fetched, 2, "devices = \"board\";"),
        JOB(empty_regions_are_exchanged, 2),
    };
    const struct CMUnitTest alone[] = {
        JOB(sends_go_round_the_ring, 1),      JOB(a_send_to_self_may_precede_its_receive, 1),
        JOB(collectives_move_every_byte, 1),  JOB(data_and_result_may_overlap, 1),
        JOB(boxes_leave_their_gaps_alone, 1), JOB(matching_follows_submission, 1, JOB_RANDOM_ORDER),
        JOB(empty_regions_are_exchanged, 1),
    };
    return cmocka_run_group_tests(with_others, NULL, NULL) ||
           (!g_getenv("JOB_TRANSPORT") && cmocka_run_group_tests(alone, NULL, NULL));
}
