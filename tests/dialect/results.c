/* The samples give the right answers in every way that they can run here. */
#include "samples.h"
#include "support/harness.h"

#include <math.h>

typedef struct way {
    const char *name;
    const char *device;
    bool built_in;
    bool has_f64;
} way;

static const way *current;
static hd_runtime *runtime;
static hd_kernel *kernels[SAMPLE_COUNT];
static uint32_t group_count;

static uint32_t count_groups(const hd_call *call)
{
    (void)call;
    return group_count;
}

static hd_kernel *kernel_of(int index)
{
    const portable_kernel *sample = &samples[index];
    hd_kernel_desc desc = {
        .name = sample->entry ? sample->entry : "only",
        .cpu = current->built_in ? sample->on_host : NULL,
        HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = sample->text, .entry = sample->entry,
                         .groups = count_groups)),
    };
    if (!kernels[index])
        assert_ok(hd_kernel_create(runtime, &desc, &kernels[index]));
    return kernels[index];
}

/* Waits for the task, and unwraps its buffers, which must all differ. */
#define run(sample, ...) run_task(&(hd_task_desc){.kernel = kernel_of(sample), __VA_ARGS__})
static hd_status run_task(const hd_task_desc *desc)
{
    hd_task task;
    hd_status status = hd_submit(runtime, desc, &task);
    hd_status outcome = status ? status : hd_wait(runtime, task, HD_FOREVER);
    for (size_t i = 0; i < desc->use_count; i++) {
        hd_status unwrapped = hd_buffer_unwrap(desc->uses[i].region.buffer);
        assert_true(unwrapped == HD_OK || unwrapped == outcome);
    }
    if (!status)
        assert_int_equal(hd_wait_all(runtime, HD_FOREVER), outcome);
    return outcome;
}

#define WRAP(array) make_wrapped(runtime, array, sizeof(array))
#define ROWS_OF(array) \
    hd_box(WRAP(array), 0, sizeof((array)[0]), G_N_ELEMENTS(array), sizeof((array)[0]))

#define assert_near(got, wanted, tolerance) check_near(got, wanted, tolerance, __LINE__)
static void check_near(double got, double wanted, double tolerance, int line)
{
    if (!(fabs(got - wanted) <= tolerance * fabs(wanted)))
        fail_msg("line %d: got %.17g, and wanted %.17g", line, got, wanted);
}

static void a_reduction_is_right_for_any_count_of_groups(void **state)
{
    (void)state;
    const uint32_t counts[] = {1, 2, 9};
    for (size_t n = 0; n < G_N_ELEMENTS(counts); n++) {
        group_count = counts[n];
        float x[5][40];
        for (int r = 0; r < 5; r++)
            for (int c = 0; c < 40; c++)
                x[r][c] = (float)(c * (r + 1));
        /* Columns 1 to 38: their mean is 19.5, and their squares sum to 19019. */
        assert_ok(run(STANDARDISE, HD_USES(hd_readwrite(hd_box(WRAP(x), 4, 38 * 4, 5, 160)))));
        for (int r = 0; r < 5; r++) {
            for (int c = 1; c < 39; c++)
                assert_near(x[r][c], (c - 19.5) / 19019 / (r + 1), 1e-5);
            assert_near(x[r][39], 39 * (r + 1), 0);
        }
    }
}

static void tiles_follow_offsets_pitches_and_planes(void **state)
{
    (void)state;
    group_count = 5;
    static float a[2][12][20], b[2][19][21], c[2][13][22];
    struct {
        uint8_t transposed;
        int64_t bias;
        float scale;
    } args = {.bias = -7, .scale = 2};
    for (int i = 0; i < 2 * 19 * 21; i++) {
        b[i / 399][i / 21 % 19][i % 21] = (float)(i * 5 % 13 - 6);
        a[i % 2][i % 11][i % 19] = (float)(i * 3 % 7 - 2);
    }
    for (; args.transposed < 2; args.transposed++) {
        memset(c, 0, sizeof c);
        assert_ok(run(PRODUCT, HD_ARGS(&args),
                      HD_USES(hd_read(hd_box3(WRAP(a), 0, 19 * 4, 11, 80, 2, sizeof a[0])),
                              hd_read(hd_box3(WRAP(b), 8, 19 * 4, 19, 84, 2, sizeof b[0])),
                              hd_write(hd_box3(WRAP(c), 88 + 4, 19 * 4, 11, 88, 2, sizeof c[0])))));
        for (int n = 0; n < 2 * 13 * 22; n++) {
            int p = n / 286;
            int i = n / 22 % 13 - 1;
            int j = n % 22 - 1;
            bool inside = i >= 0 && i < 11 && j >= 0 && j < 19;
            double wanted = inside ? -7 : 0;
            for (int k = 0; inside && k < 19; k++)
                wanted += 2 * a[p][i][k] * (args.transposed ? b[p][j][k + 2] : b[p][k][j + 2]);
            assert_near(c[p][i + 1][j + 1], wanted, 0);
        }
    }
}

static void group_code_fails_with_its_words(void **state)
{
    (void)state;
    group_count = 2;
    float x[4][3] = {{1}, {2}, {3}, {0}};
    assert_error(run(STANDARDISE, HD_USES(hd_readwrite(ROWS_OF(x)))), HD_FAILED,
                 "row 3 is 100% \"empty\"");
}

static void a_thread_that_fails_stops_its_group(void **state)
{
    (void)state;
    group_count = 2;
    int places[3][40];
    float table[] = {2.5F, 10, 100};
    float found[3][40];
    for (int i = 0; i < 120; i++)
        places[i / 40][i % 40] = i % 3;
#define GATHER_USES \
    HD_USES(hd_read(ROWS_OF(places)), hd_read(WRAP(table)), hd_write(ROWS_OF(found)))
    places[2][21] = -2000000000; /* reading there would crash */
    assert_error(run(GATHER, GATHER_USES), HD_FAILED,
                 "-2000000000 is not an index; the table starts with 2.5");

    places[2][21] = 0;
    assert_ok(run(GATHER, GATHER_USES));
    for (int r = 0; r < 3; r++)
        for (int c = 0; c < 40; c++)
            assert_near(found[r][c], table[places[r][c]] + table[places[r][39 - c]], 0);
}

static void blocks_have_their_own_index_and_scratch(void **state)
{
    (void)state;
    group_count = 2;
    uint32_t rows[5][48];
    uint32_t count[1] = {0};
    const uint32_t args[3] = {7, 8, 9};
    assert_ok(run(NUMBER, HD_ARGS(&args), .blocks = 5, .scratch_size = sizeof rows[0],
                  HD_USES(hd_write(ROWS_OF(rows)), hd_readwrite(WRAP(count)))));
    for (int block = 0; block < 5; block++)
        for (int i = 0; i < 48; i++)
            assert_int_equal(rows[block][i], 7 + 15 - i % 16 + 1000 * block);
    assert_int_equal(count[0], 5 * 48 * 5);
}

typedef struct conversion {
    uint32_t bits;
    float from_f16, from_bf16;
    uint16_t to_f16, to_bf16;
} conversion;

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A 16-bit float with this many bits of fraction, by the definition. Infinity comes out as the
 * next power of two, which is what rounding goes by. */
static double decode(uint32_t stored, int fraction_bits)
{
    int exponent = (int)(stored & 0x7fff) >> fraction_bits;
    int fraction = (int)stored & ((1 << fraction_bits) - 1);
    int bias = (1 << (14 - fraction_bits)) - 1;
    double size = ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                        MAX(exponent, 1) - bias - fraction_bits);
    return stored & 0x8000 ? -size : size;
}

static void check_conversions(conversion *all, int fraction_bits)
{
    const uint32_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
    bool is_f16 = fraction_bits == 10;
    /* Just below the middle of two neighbours, on it, and just above. */
    for (int nudge = -1; nudge <= 1; nudge++) {
        for (uint32_t i = 0; i <= UINT16_MAX; i++)
            all[i].bits =
                (i & 0x7fff) < infinity
                    ? bits_of(
                          (float)((decode(i, fraction_bits) + decode(i + 1, fraction_bits)) / 2)) +
                          nudge
                    : 0x7f800000 | (i & 0x8000) << 16 | ((i & 0x7fff) - infinity) << 13;
        float none[1];
        assert_ok(
            run(FUNCTIONS, HD_USES(hd_write(hd_box(WRAP(none), 0, 4, 0, 4)),
                                   hd_readwrite(make_wrapped(runtime, all, sizeof *all << 16)))));
        for (uint32_t i = 0; i <= UINT16_MAX; i++) {
            float from = is_f16 ? all[i].from_f16 : all[i].from_bf16;
            uint16_t to = is_f16 ? all[i].to_f16 : all[i].to_bf16;
            if ((i & 0x7fff) < infinity) {
                assert_int_equal(bits_of(from), bits_of((float)decode(i, fraction_bits)));
                assert_int_equal(to, i + (nudge ? nudge > 0 : i % 2));
                assert_int_not_equal(all[i].bits >> 31, i >> 15);
            } else if ((i & 0x7fff) == infinity) {
                assert_true(isinf(from) && to == i);
            } else {
                assert_true(isnan(from) && (to & 0x7fff) > infinity);
            }
        }
    }
}

static void every_16_bit_float_converts_both_ways(void **state)
{
    (void)state;
    group_count = 3;
    g_autofree conversion *all = g_new0(conversion, 1 << 16);
    check_conversions(all, 10);
    check_conversions(all, 7);
}

static void functions_agree_with_the_c_library(void **state)
{
    (void)state;
    group_count = 1;
    float rows[3][28] = {{0.3F}, {2.5F}, {7.75F}};
    conversion none[1];
    assert_ok(
        run(FUNCTIONS, HD_USES(hd_readwrite(ROWS_OF(rows)), hd_write(hd_range(WRAP(none), 0, 0)))));
    for (int r = 0; r < 3; r++) {
        double x = rows[r][0];
        double y = -0.75;
        const double wanted[28] = {
            x,       sqrt(x),  1 / sqrt(x), exp(x),  exp2(x),   log(x),      log2(x),
            sin(x),  cos(x),   tan(x),      tanh(x), erf(x),    x,           floor(x),
            ceil(x), trunc(x), round(x),    rint(x), pow(x, y), atan2(x, y), fmod(x, y),
            y,       x,        -x,          y,       x,         x * x + 1,   x < 1 ? 7 : 3};
        for (int i = 0; i < 28; i++)
            assert_near(rows[r][i], wanted[i], 2e-6);
    }
}

static void f64_runs_only_where_there_is_f64(void **state)
{
    (void)state;
    group_count = 2;
    double x[30];
    for (int i = 0; i < 30; i++)
        x[i] = i;
    hd_status status = run(ROOTS, HD_ARGS(&(double){1e-10}), HD_USES(hd_readwrite(WRAP(x))));
    if (!current->has_f64) {
        assert_int_not_equal(status, HD_OK);
        assert_contains(hd_last_error()->message, "f64");
        return;
    }
    assert_ok(status);
    for (int i = 0; i < 30; i++)
        assert_near(x[i], i * 0.5e-10, 1e-5);
}

static void a_task_that_does_not_fit_its_kernel_is_not_run(void **state)
{
    (void)state;
    group_count = 1;
    float x[8] = {1, 2};
    uint32_t count[1] = {0};
    assert_int_not_equal(run(STANDARDISE, HD_USES(hd_readwrite(hd_range(WRAP(x), 0, 7)))), HD_OK);
    assert_contains(hd_last_error()->message, "operand 0", "whole number of its elements");
    assert_int_not_equal(run(NUMBER, HD_ARGS(&(uint16_t){1}), .scratch_size = 1,
                             HD_USES(hd_write(WRAP(x)), hd_readwrite(WRAP(count)))),
                         HD_OK);
    assert_contains(hd_last_error()->message, "arguments");
    assert_near(x[0], 1, 0);
}

static hd_status open_way(void)
{
    g_autofree char *text = g_strdup_printf("plugin_path = [ \"" BUILD_DIR
                                            "/tests/dialect/.libs\" ]; devices = ( { %s } );",
                                            current->device);
    guard_against_hang("%s", text);
    hd_config *config = NULL;
    hd_status status = hd_config_parse(text, "test.conf", &config);
    if (status == HD_OK)
        status = hd_open_with(config, &runtime);
    hd_config_free(config);
    memset(kernels, 0, sizeof kernels);
    return status;
}

int main(int argc, char **argv)
{
    static const way ways[] = {
        {"compiled in", "plugin = \"cpu\"; compiler = \"\";", true, true},
        {"compiled at run time", "plugin = \"cpu\";", false, true},
        {"a double of CUDA", "plugin = \"stand-in\";", false, true},
        {"a double of Metal", "plugin = \"stand-in\"; language = \"metal\"; backwards = true;",
         false, false},
        {"opencl", "plugin = \"opencl\";", false, true},
    };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reduction_is_right_for_any_count_of_groups),
        cmocka_unit_test(tiles_follow_offsets_pitches_and_planes),
        cmocka_unit_test(group_code_fails_with_its_words),
        cmocka_unit_test(a_thread_that_fails_stops_its_group),
        cmocka_unit_test(blocks_have_their_own_index_and_scratch),
        cmocka_unit_test(every_16_bit_float_converts_both_ways),
        cmocka_unit_test(functions_agree_with_the_c_library),
        cmocka_unit_test(f64_runs_only_where_there_is_f64),
        cmocka_unit_test(a_task_that_does_not_fit_its_kernel_is_not_run),
    };
    int failed = 0;
    for (current = ways; current < ways + G_N_ELEMENTS(ways); current++) {
        if (argc > 1 && !strstr(current->name, argv[1]))
            continue;
        print_message("== %s\n", current->name);
        if (open_way() != HD_OK) {
            bool may_be_absent = strcmp(current->name, "opencl") == 0 && argc == 1;
            print_message("%s: %s\n", may_be_absent ? "skipped" : "failed",
                          hd_last_error()->message);
            failed += !may_be_absent;
            continue;
        }
        failed += cmocka_run_group_tests_name(current->name, tests, NULL, NULL);
        failed += hd_close(runtime) != HD_OK;
    }
    return failed != 0;
}
