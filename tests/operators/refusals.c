/* What libheddle-ops refuses, and the nearest things that it accepts. */
#include "support/harness.h"

#include <heddle/ops.h>

#define PITCH (16 * sizeof(float))

static hd_runtime *runtime;
static hd_ops *ops;
static hd_buffer *buffer;

static const hd_gemm_args gemm = {sizeof gemm, HD_F32, .alpha.f32 = 1};
static const hd_syrk_args syrk = {sizeof syrk, HD_F32, .alpha.f32 = 1};
static const hd_trsm_args trsm = {sizeof trsm, HD_F32, .alpha.f32 = 1};
static const hd_potrf_args potrf = {sizeof potrf, HD_F32, .flags = 0};

static int set_up(void **state)
{
    (void)state;
    runtime = open_runtime("\"ws\"", 2, "");
    buffer = make_zeroed(runtime, 16 * PITCH);
    return (int)hd_ops_create(runtime, &ops);
}

static int tear_down(void **state)
{
    (void)state;
    hd_ops_free(ops);
    return (int)hd_close(runtime);
}

/* Part of a 16 by 16 matrix. */
static hd_region at(size_t row, size_t column, size_t rows, size_t columns)
{
    return hd_box(buffer, row * PITCH + column * sizeof(float), columns * sizeof(float), rows,
                  PITCH);
}

static hd_region stacked(hd_region region, size_t planes)
{
    region.planes = planes;
    region.plane_pitch = 4 * PITCH;
    return region;
}

#define A at(0, 0, 2, 3)
#define B at(0, 4, 3, 4)
#define C at(0, 8, 2, 4)
#define INFO hd_write(at(15, 15, 1, 1))
#define RUN(name, ...) hd_ops_submit(ops, name, &(hd_task_desc){__VA_ARGS__}, NULL)
#define GEMM_WITH(a, b, c, ...) \
    RUN(HD_OP_GEMM, HD_USES(hd_read(a), hd_read(b), hd_write(c)), __VA_ARGS__)
#define GEMM(a, b, c) GEMM_WITH(a, b, c, HD_ARGS(&gemm))
#define GEMM_ARGS(...) GEMM_WITH(A, B, C, HD_ARGS(&(hd_gemm_args){__VA_ARGS__}))

static void shapes_must_agree(void **state)
{
    (void)state;
    assert_ok(GEMM(A, B, C));
    assert_refused(GEMM(A, at(0, 4, 2, 4), C), "hd.gemm, submitted at ",
                   "refusals.c:", "op(A) is 2 by 3, op(B) is 2 by 4 and C is 2 by 4");
    assert_refused(GEMM(A, B, at(0, 8, 3, 4)), "C is 3 by 4");
    assert_refused(GEMM(A, B, at(0, 8, 2, 5)), "C is 2 by 5");
    assert_refused(GEMM_ARGS(sizeof gemm, HD_F32, .flags = HD_TRANSPOSE_B), "op(B) is 4 by 3");
    assert_refused(GEMM(stacked(A, 2), B, stacked(C, 3)), "A has 2 planes, but C has 3");
    assert_refused(GEMM(A, stacked(B, 2), C), "B has 2 planes, but C has 1");

    assert_refused(RUN(HD_OP_SYRK, HD_USES(hd_read(A), hd_readwrite(C)), HD_ARGS(&syrk)),
                   "op(A) is 2 by 3, so C must be 2 by 2, not 2 by 4");
    assert_refused(RUN(HD_OP_TRSM, HD_USES(hd_read(A), hd_readwrite(C)), HD_ARGS(&trsm)),
                   "B is 2 by 4, so on its left A must be 2 by 2, not 2 by 3");
    assert_refused(RUN(HD_OP_TRSM, HD_USES(hd_read(at(0, 0, 2, 2)), hd_readwrite(C)),
                       HD_ARGS(&(hd_trsm_args){sizeof trsm, HD_F32, .flags = HD_RIGHT_SIDE})),
                   "on its right A must be 4 by 4");
    assert_refused(RUN(HD_OP_POTRF, HD_USES(hd_readwrite(A), INFO), HD_ARGS(&potrf)),
                   "A must be square, not 2 by 3");
    assert_refused(
        RUN(HD_OP_POTRF, HD_USES(hd_readwrite(stacked(at(0, 0, 2, 2), 2)), INFO), HD_ARGS(&potrf)),
        "A has 2 planes, and must have one");
    assert_refused(
        RUN(HD_OP_POTRF, HD_USES(hd_readwrite(at(0, 0, 2, 2)), hd_write(C)), HD_ARGS(&potrf)),
        "info must be 1 by 1, not 2 by 4");
}

static void regions_must_hold_whole_elements(void **state)
{
    (void)state;
    assert_refused(GEMM(hd_box(buffer, 2, 12, 2, PITCH), B, C), "the offset of A is 2 bytes");
    assert_refused(GEMM(hd_box(buffer, 0, 13, 2, PITCH), B, C), "the width of A is 13 bytes");
    assert_refused(GEMM(A, hd_box(buffer, 16, 16, 3, 66), C), "the pitch of B is 66 bytes");
    assert_refused(GEMM(A, B, hd_box3(buffer, 32, 16, 2, PITCH, 2, 258)), "the plane pitch of C");
    assert_refused(GEMM(at(0, 0, (size_t)1 << 31, 3), B, C), "of A is above 2147483647 elements");
    assert_refused(GEMM(hd_whole(NULL), B, C), "A has no buffer");
    assert_refused(GEMM(hd_whole(buffer), B, hd_whole(make_zeroed(runtime, 16))),
                   "op(A) is 1 by 256");
    assert_ok(GEMM(hd_box(buffer, 0, 12, 1, 7), B, at(0, 8, 1, 4)));
    assert_refused(GEMM(A, B, at(15, 8, 2, 4)), "hd.gemm", "refusals.c:");
}

static void a_result_may_touch_an_input_but_not_overlap_it(void **state)
{
    (void)state;
    for (size_t row = 0; row <= 10; row++)
        for (size_t column = 0; column <= 12; column++) {
            hd_status status = GEMM(at(14, 0, 2, 3), at(4, 6, 3, 4), at(row, column, 2, 4));
            if (row + 2 > 4 && row < 7 && column + 4 > 6 && column < 10)
                assert_refused(status, "C is written, and overlaps B");
            else
                assert_ok(status);
        }
    assert_ok(GEMM(at(0, 0, 2, 2), at(0, 0, 2, 2), at(0, 2, 2, 2)));
    assert_refused(RUN(HD_OP_POTRF, HD_USES(hd_readwrite(at(14, 14, 2, 2)), INFO), HD_ARGS(&potrf)),
                   "info is written, and overlaps A");
}

static void modes_must_match_what_is_done(void **state)
{
    (void)state;
    hd_region square = at(0, 8, 2, 2);
    assert_refused(GEMM_ARGS(sizeof gemm, HD_F32, .beta.f32 = 1), "beta is not zero");
    assert_refused(RUN(HD_OP_GEMM, HD_USES(hd_write(A), hd_read(B), hd_write(C)), HD_ARGS(&gemm)),
                   "A is only read");
    assert_refused(RUN(HD_OP_GEMM, HD_USES(hd_read(A), hd_read(B), hd_read(C)), HD_ARGS(&gemm)),
                   "C is written");
    assert_ok(RUN(HD_OP_GEMM, HD_USES(hd_read(A), hd_read(B), hd_commute(C)), HD_ARGS(&gemm)));
    assert_refused(RUN(HD_OP_SYRK, HD_USES(hd_read(A), hd_write(square)), HD_ARGS(&syrk)),
                   "C is changed in place");
}

static void arguments_may_be_longer_but_not_unknown(void **state)
{
    (void)state;
    assert_refused(GEMM_WITH(A, B, C, .args = NULL), "its arguments take 32 bytes, not 0");
    assert_refused(GEMM_WITH(A, B, C, HD_ARGS(&trsm)), "take 32 bytes, not 24");
    assert_refused(GEMM_ARGS(.type = HD_F32), "their `size` is 0");
    assert_refused(GEMM_ARGS(.size = sizeof gemm), "0 is not an element type");
    assert_refused(GEMM_ARGS(sizeof gemm, 99, .flags = 0), "99 is not an element type");
    assert_refused(GEMM_ARGS(sizeof gemm, HD_F32, .flags = HD_UPPER), "the flags 0x4");
    assert_refused(GEMM_ARGS(sizeof gemm, HD_F32, .reserved = 1), "set a field that Heddle");

    struct {
        hd_gemm_args known;
        uint64_t added;
    } newer = {gemm, 0};
    newer.known.size = sizeof newer;
    assert_ok(GEMM_WITH(A, B, C, HD_ARGS(&newer)));
    newer.added = 1;
    assert_refused(GEMM_WITH(A, B, C, HD_ARGS(&newer)), "set a field that Heddle");
}

static void calls_must_be_sound(void **state)
{
    (void)state;
    assert_ok(hd_ops_prepare(ops, HD_OP_GEMM, HD_F32));
    assert_refused(hd_ops_prepare(ops, "gemm", HD_F32), "no standard operator called");
    assert_refused(hd_ops_prepare(ops, HD_OP_GEMM, (hd_type)0), "not an element type");
    assert_refused(hd_ops_prepare(ops, HD_OP_SYRK, HD_F16), "does not take f16");
    assert_refused(hd_ops_prepare(NULL, HD_OP_GEMM, HD_F32), "NULL");
    assert_refused(hd_ops_create(NULL, &ops), "the runtime is NULL");
    assert_refused(hd_ops_submit(ops, HD_OP_GEMM, NULL, NULL), "the hd_task_desc is NULL");
    assert_refused(RUN(NULL, HD_ARGS(&gemm)), "name is NULL");
    assert_refused(RUN(HD_OP_GEMM, HD_USES(hd_read(A)), HD_ARGS(&gemm)), "3 operands, not 1");
    assert_refused(RUN(HD_OP_SYRK, HD_ARGS(&syrk), .blocks = 2), "one block, not 2");
    assert_refused(GEMM_WITH(A, B, C, HD_ARGS(&gemm), .kernel = (hd_kernel *)ops),
                   "leave `kernel` NULL");
    assert_refused(GEMM_WITH(A, B, C, HD_ARGS(&gemm), .scratch_size = 1), "chooses the scratch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_must_agree),
        cmocka_unit_test(regions_must_hold_whole_elements),
        cmocka_unit_test(a_result_may_touch_an_input_but_not_overlap_it),
        cmocka_unit_test(modes_must_match_what_is_done),
        cmocka_unit_test(arguments_may_be_longer_but_not_unknown),
        cmocka_unit_test(calls_must_be_sound),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
