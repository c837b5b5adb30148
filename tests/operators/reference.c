/* Pins the reference to values from PyTorch and gguf-py, and shows that the judge can object. */
#include "implementations.h"
#include "support/harness.h"
#include "trials/trial.h"

#include <math.h>

#define MOST_ELEMENTS 16

static float memory[TRIAL_MOST_OPERANDS][MOST_ELEMENTS];

/* `shapes` has the rows and columns of each operand. Element i of operand j starts as
 * ((7 i + 3 j) % 11 - 5) / 4. */
static void check(const char *name, const void *args, const size_t (*shapes)[2], size_t count,
                  const double *due)
{
    hd_operand operands[TRIAL_MOST_OPERANDS];
    for (size_t j = 0; j < count; j++) {
        for (size_t i = 0; i < MOST_ELEMENTS; i++)
            memory[j][i] = ((float)((7 * i + 3 * j) % 11) - 5) / 4;
        size_t width = shapes[j][1] * sizeof(float);
        operands[j] = (hd_operand){memory[j], width, shapes[j][0], width, 1, 0};
    }
    hd_call call = {sizeof call, operands, count, args, .block_count = 1, .fail = hd_fail};
    assert_ok(reference_find(name)(&call));
    for (size_t i = 0; i < shapes[count - 1][0] * shapes[count - 1][1]; i++)
        if (!(fabs(memory[count - 1][i] - due[i]) < 1e-6))
            fail_msg("element %zu of %s is %.7g, not %.7g", i, name, memory[count - 1][i], due[i]);
}

#define SHAPES(...) \
    (const size_t[][2]){__VA_ARGS__}, sizeof((size_t[][2]){__VA_ARGS__}) / sizeof(size_t[2])
#define ARGS(type, ...) &((type){sizeof(type), HD_F32, __VA_ARGS__})
#define DUE(...) ((const double[]){__VA_ARGS__})

static void products_match_pytorch(void **state)
{
    (void)state;
    check(HD_OP_GEMM, ARGS(hd_gemm_args, HD_TRANSPOSE_A, .alpha.f32 = 2, .beta.f32 = -1),
          SHAPES({3, 2}, {3, 2}, {2, 2}), DUE(1.25, -1.625, -2.375, -0.625));
    check(HD_OP_LINEAR, ARGS(hd_linear_args, HD_ACCUMULATE, .epsilon = 0.25F),
          SHAPES({2, 3}, {2, 3}, {2, 3}, {1, 3}, {1, 2}, {2, 2}),
          DUE(-0.2739312, -0.8536224, -0.6540932, -0.5716447));
}

static void rows_match_pytorch(void **state)
{
    (void)state;
    check(HD_OP_RMS_NORM, ARGS(hd_norm_args, .epsilon = 0.25F), SHAPES({1, 4}, {1, 4}, {1, 4}),
          DUE(0.5812382, 0.5812382, -0.1162476, -0.8718573));
    check(HD_OP_LAYER_NORM, ARGS(hd_norm_args, .epsilon = 0.25F),
          SHAPES({1, 5}, {1, 5}, {1, 5}, {1, 5}),
          DUE(0.9049305, -0.1832332, 0.861457, -0.9068269, -0.7984829));
    check(HD_OP_SOFTMAX, ARGS(hd_plain_args, .flags = 0), SHAPES({1, 4}, {1, 4}),
          DUE(0.04749669, 0.2733246, 0.1005505, 0.5786282));
    check(HD_OP_SWIGLU, ARGS(hd_plain_args, .flags = 0), SHAPES({1, 4}, {1, 4}, {1, 4}),
          DUE(0.1391876, 0.3890371, -0.04719258, -0.7287186));
    check(HD_OP_UNARY, ARGS(hd_function_args, .function = HD_GELU), SHAPES({1, 4}, {1, 4}),
          DUE(-0.1320622, 0.3457312, -0.1542688, 1.117938));
    check(HD_OP_UNARY, ARGS(hd_function_args, .function = HD_GELU_TANH), SHAPES({1, 4}, {1, 4}),
          DUE(-0.1322858, 0.345714, -0.154286, 1.117714));
}

static void tokens_match_pytorch(void **state)
{
    (void)state;
    check(HD_OP_ROPE, ARGS(hd_rope_args, .position = 3, .head_size = 5),
          SHAPES({1, 5}, {1, 2}, {0, 0}, {1, 5}),
          DUE(0.410326, 1.282237, 1.124731, -0.7399185, 0.25));
    check(HD_OP_ROPE, ARGS(hd_rope_args, HD_HALVES, .position = 3, .head_size = 5),
          SHAPES({1, 5}, {1, 2}, {0, 0}, {1, 5}), DUE(-0.587169, 0.304172, 1.2115, -1.31148, 0.25));
    check(HD_OP_ATTENTION,
          ARGS(hd_attention_args, HD_CAUSAL, .position = 2, .head_size = 2, .window = 2,
               .scale = 0.5F),
          SHAPES({1, 8}, {4, 4}, {4, 4}, {0, 0}, {0, 0}, {1, 4}, {1, 8}),
          DUE(-0.1682943, 0.05691192, -0.7719516, 0.5599597, 0.890976, -0.109024, 0.5932648,
              -0.4067352));
}

/* Byte i of each block is (37 i + 11) % 251, except that d is 0.25 and m is -1.5. */
static void blocks_match_gguf_py(void **state)
{
    (void)state;
    static const struct {
        uint32_t type;
        bool has_m;
        double first, last, moment; /* the sum of (i + 1) times element i */
    } known[] = {
        {HD_Q4_0, false, -0.75, 0, -95.75},     {HD_Q4_1, true, 2.25, 1.75, 259},
        {HD_Q5_0, false, 2.25, 0.5, 70},        {HD_Q5_1, true, 4.5, 0, 1225.25},
        {HD_Q8_0, false, 21.25, -7, -716},      {HD_Q4_K, true, 122.75, 54, 3381351.25},
        {HD_Q5_K, true, 316.5, 54, 5622475.75}, {HD_Q6_K, false, -108.75, 580, 144511},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(known); k++) {
        uint32_t type = known[k].type;
        hd_type_info info = hd_type_describe(type);
        uint16_t block[sizeof(hd_q6_k) / 2] = {0};
        for (size_t i = 0; i < info.size; i++)
            ((unsigned char *)block)[i] = (unsigned char)((37 * i + 11) % 251);
        block[type == HD_Q6_K ? info.size / 2 - 1 : 0] = 0x3400;
        block[1] = known[k].has_m ? 0xbe00 : block[1];
        double moment = 0;
        for (size_t i = 0; i < info.block; i++)
            moment += (double)(i + 1) * element_get(type, block, i);
        if (element_get(type, block, 0) != known[k].first ||
            element_get(type, block, info.block - 1) != known[k].last || moment != known[k].moment)
            fail_msg("%s is read wrongly", info.name);
    }
}

static void short_floats_round_to_even(void **state)
{
    (void)state;
    static const struct {
        double value;
        uint16_t f16, bf16;
    } known[] = {{-0.0, 0x8000, 0x8000},        {1 + 0x1p-11, 0x3c00, 0x3f80},
                 {1 + 0x3p-11, 0x3c02, 0x3f80}, {1 + 0x1p-8, 0x3c04, 0x3f80},
                 {1 + 0x3p-8, 0x3c0c, 0x3f82},  {65519, 0x7bff, 0x4780},
                 {-65520, 0xfc00, 0xc780},      {0x1p-25, 0, 0x3300},
                 {0x3p-25, 2, 0x33c0},          {0x1.ffcp-15, 0x400, 0x3880}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        uint16_t bits = 1;
        element_set(HD_F16, &bits, 0, known[i].value);
        assert_int_equal(bits, known[i].f16);
        element_set(HD_BF16, &bits, 0, known[i].value);
        assert_int_equal(bits, known[i].bf16);
    }
}

static void check_objection(trial *one, unsigned char *byte, const char *words)
{
    *byte ^= 0x40;
    const char *complaint = trial_judge(one, TRIAL_SUCCEEDED);
    assert_contains(complaint ? complaint : one->description, words);
    *byte ^= 0x40;
}

static void judge_objects_to_any_wrong_byte(void **state)
{
    (void)state;
    for (const trial_operator *op = trial_operators; op->name; op++) {
        trial *one = trial_new(op, trial_next_type(op, 0), 0);
        assert_non_null(trial_judge(one, TRIAL_SUCCEEDED));
        hd_call call = trial_call(one);
        assert_ok(reference_find(op->name)(&call));
        assert_null(trial_judge(one, TRIAL_SUCCEEDED));
        assert_non_null(trial_judge(one, TRIAL_FAILED));
        const trial_operand *first = one->operands;
        const trial_operand *last = first + one->operand_count - 1;
        check_objection(one, last->memory + last->end, "it is in no element");
        check_objection(one, last->memory + last->end - 1, "should have");
        if (first->mode == HD_READ && last->owner != first)
            check_objection(one, first->memory + first->offset, "that is only read");
        trial_free(one);
    }
}

/* Otherwise nothing would show that an implementation looks at its indices. */
static void quick_cases_include_bad_indices(void **state)
{
    (void)state;
    for (const trial_operator *op = trial_operators; op->name; op++) {
        bool has_indices =
            g_strv_contains((const char *[]){HD_OP_GATHER, HD_OP_STORE_KV, HD_OP_ATTENTION,
                                             HD_OP_CROSS_ENTROPY, HD_OP_CROSS_ENTROPY_BACKWARD,
                                             HD_OP_GATHER_BACKWARD, HD_OP_ADAMW, NULL},
                            op->name);
        size_t bad = 0;
        for (size_t index = 0; index < op->quick; index++) {
            trial *one = trial_new(op, trial_next_type(op, 0), index);
            bad += one->has_bad_index;
            if (one->has_bad_index)
                assert_non_null(trial_judge(one, TRIAL_SUCCEEDED));
            trial_free(one);
        }
        assert_in_range(bad, has_indices, has_indices ? op->quick / 4 : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_pytorch),
        cmocka_unit_test(rows_match_pytorch),
        cmocka_unit_test(tokens_match_pytorch),
        cmocka_unit_test(blocks_match_gguf_py),
        cmocka_unit_test(short_floats_round_to_even),
        cmocka_unit_test(judge_objects_to_any_wrong_byte),
        cmocka_unit_test(quick_cases_include_bad_indices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
