/* The real NVRTC compiles the plugin's kernels and the portable operators, and none spills a
 * register. With --all that is every one for every architecture. Otherwise it is one variant of
 * each of the plugin's kernels and a few of the others, with the architectures taken in turn. */
#include "fixture.h"

#include "devices/cuda/variants.h"
#include "portable/kernels.h"

#include <cuda.h>
#include <stdio.h>

#define OWN_NVRTC CUDA_TOOLKIT "/lib64/libnvrtc.so"
#define PORTABLE_SAMPLE_STRIDE 10 /* it meets hd.linear, which needs the most registers */

static const int architectures[] = {80, 90, 100};
static nvrtc_api rtc;
static bool is_exhaustive;

/* Gives the assembler's report, or the errors. */
static char *compile(const char *source, int architecture, unsigned *error)
{
    g_autofree char *target = g_strdup_printf("-arch=sm_%d", architecture);
    /* NVRTC's own cache would give a cubin with no report. */
    const char *options[] = {target, "--ptxas-options=-v", "--no-cache"};
    int major = 0, minor = 0;
    rtc_program program = NULL;
    size_t size = 0;
    assert_int_equal(rtc.Version(&major, &minor), 0);
    assert_int_equal(rtc.CreateProgram(&program, source, "heddle.cu", 0, NULL, NULL), 0);
    *error = rtc.CompileProgram(program, 100 * major + minor >= 1209 ? 3 : 2, options);
    assert_int_equal(rtc.GetProgramLogSize(program, &size), 0);
    char *log = g_malloc0(size + 1);
    assert_int_equal(rtc.GetProgramLog(program, log), 0);
    assert_int_equal(rtc.DestroyProgram(&program), 0);
    return log;
}

static bool shows_no_spill(const char *log)
{
    return strstr(log, " 0 bytes spill stores, 0 bytes spill loads") &&
           !g_regex_match_simple("[1-9][0-9]* bytes spill", log, G_REGEX_RAW, 0);
}

/* Gives the number of architectures that it is wrong for. */
static int count_faults(const char *name, const char *source)
{
    static size_t turn;
    int faults = 0;
    for (size_t i = 0; i < (is_exhaustive ? G_N_ELEMENTS(architectures) : 1); i++) {
        int architecture = architectures[turn++ % G_N_ELEMENTS(architectures)];
        unsigned error = 0;
        g_autofree char *log = compile(source, architecture, &error);
        if (error || !shows_no_spill(log)) {
            print_error("%s, for sm_%d:\n%s\n", name, architecture, log);
            faults++;
        }
    }
    return faults;
}

static void a_spill_would_be_seen(void **state)
{
    (void)state;
    unsigned error = 0;
    g_autofree char *log =
        compile("extern \"C\" __global__ void __launch_bounds__(1024) k(volatile float *x) {\n"
                "    float kept[80];\n"
                "    _Pragma(\"unroll\") for (int i = 0; i < 80; i++) kept[i] = x[i];\n"
                "    _Pragma(\"unroll\") for (int i = 0; i < 80; i++) x[i] = kept[79 - i];\n"
                "}\n",
                architectures[0], &error);
    assert_int_equal(error, 0);
    assert_contains(log, "bytes spill stores");
    assert_false(shows_no_spill(log));
}

static void the_kernels_of_the_plugin_do_not_spill(void **state)
{
    (void)state;
    int faults = 0;
    for (own_kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        int count = 0;
        for (int i = 2 * HD_Q6_K + 1; i >= 0 && (is_exhaustive || !count); i--) {
            variant one = {kernel, (uint32_t)i / 2, i % 2};
            if (!variant_exists(one))
                continue;
            g_autofree char *source = variant_source(one);
            g_autofree char *name = g_strdup_printf("%s with TYPE %u and ALIGNED %d",
                                                    variant_entry(one), one.type, one.is_aligned);
            faults += count_faults(name, source);
            count++;
        }
        assert_int_not_equal(count, 0);
    }
    assert_int_equal(faults, 0);
}

static void nor_do_the_portable_operators(void **state)
{
    (void)state;
    int faults = 0, count = 0;
    for (const portable_entry *each = portable_entries; each->name; each++) {
        if ((each != portable_entries && each->kernel == each[-1].kernel) ||
            (count++ % PORTABLE_SAMPLE_STRIDE && !is_exhaustive))
            continue;
        hd_code code = HD_CODE(.format = HD_FORMAT_PORTABLE, .data = each->kernel->text,
                               .entry = each->kernel->entry);
        const struct hd_portable *facts = NULL;
        assert_ok(hd_portable_check(&code, &facts));
        code.portable = facts;
        g_autofree char *source = source_of_code(&code);
        g_autofree char *name = g_strdup_printf("%s from type %d", each->name, each->first_type);
        faults += count_faults(name, source);
        hd_portable_free(facts);
    }
    assert_int_equal(faults, 0);
}

static bool knows_every_architecture(void)
{
    int count = 0, known[256];
    return rtc.GetNumSupportedArchs(&count) == 0 && count > 0 &&
           count <= (int)G_N_ELEMENTS(known) && rtc.GetSupportedArchs(known) == 0 &&
           known[count - 1] >= architectures[G_N_ELEMENTS(architectures) - 1];
}

int main(int count, char **words)
{
    is_exhaustive = count == 2 && g_str_equal(words[1], "--all");
    /* A distribution's toolkit lies on the compiler's and the loader's own paths. */
    const char *path = g_file_test(OWN_NVRTC, G_FILE_TEST_EXISTS) ? OWN_NVRTC : "auto";
    g_autofree char *obstacle = under_sanitizer() ? g_strdup("a sanitizer sees nothing of NVRTC")
                                                  : nvrtc_api_load(&rtc, path, CUDA_VERSION);
    if (obstacle || !knows_every_architecture()) {
        printf("skipped: %s\n", obstacle ? obstacle : "this NVRTC is too old for sm_100");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_spill_would_be_seen),
        cmocka_unit_test(the_kernels_of_the_plugin_do_not_spill),
        cmocka_unit_test(nor_do_the_portable_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
