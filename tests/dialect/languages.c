/* The samples and the standard operators compile as CUDA, with NVIDIA's own compiler if it is here,
 * and as Metal against a double of its library. Nothing runs. */
#include "checking.h"
#include "devices/cpu/workshop.h"
#include "portable/kernels.h"
#include "samples.h"

#include <heddle-plugin/portable-preludes.h>

#include <dlfcn.h>

/* Returns NULL, or the compiler's complaint for g_free. */
typedef char *(*compile_function)(const hd_portable *facts);

static struct {
    int (*create)(void **program, const char *source, const char *name, int header_count,
                  const char *const *headers, const char *const *header_names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*log_size)(void *program, size_t *size);
    int (*log)(void *program, char *log);
    int (*destroy)(void **program);
} nvrtc;

static bool load_nvrtc(void)
{
    void *library = dlopen("libnvrtc.so", RTLD_NOW);
    if (!library && !(library = dlopen("/usr/local/cuda/lib64/libnvrtc.so", RTLD_NOW)))
        return false;
    *(void **)&nvrtc.create = dlsym(library, "nvrtcCreateProgram");
    *(void **)&nvrtc.compile = dlsym(library, "nvrtcCompileProgram");
    *(void **)&nvrtc.log_size = dlsym(library, "nvrtcGetProgramLogSize");
    *(void **)&nvrtc.log = dlsym(library, "nvrtcGetProgramLog");
    *(void **)&nvrtc.destroy = dlsym(library, "nvrtcDestroyProgram");
    return true;
}

static char *compile_cuda(const hd_portable *facts)
{
    g_autofree char *source = g_strconcat(HD_PRELUDE_CUDA, facts->source, NULL);
    void *program = NULL;
    assert_int_equal(nvrtc.create(&program, source, "kernel.cu", 0, NULL, NULL), 0);
    char *log = NULL;
    size_t size = 0;
    if (nvrtc.compile(program, 1, (const char *[]){"-arch=sm_80"}) != 0) {
        assert_int_equal(nvrtc.log_size(program, &size), 0);
        log = g_malloc0(size + 1);
        assert_int_equal(nvrtc.log(program, log), 0);
    }
    assert_int_equal(nvrtc.destroy(&program), 0);
    return log;
}

static char *compile_as_cxx(const char *source)
{
    char *const command[] = {"c++",
                             "-xc++",
                             "-std=c++14",
                             "-c",
                             "-I" STAND_INS,
                             "-I" SOURCE_DIR "/plugin-api",
                             "-I" SOURCE_DIR "/tests",
                             NULL};
    g_autofree char *program = g_find_program_in_path(command[0]);
    workshop place;
    assert_non_null(program);
    assert_int_equal(workshop_open(&place), 0);
    char *complaint = workshop_compile(&place, program, command, source);
    workshop_close(&place);
    return complaint;
}

static char *compile_metal(const hd_portable *facts)
{
    g_autofree char *source = g_strconcat(HD_PRELUDE_METAL, facts->source, NULL);
    return compile_as_cxx(source);
}

static void assert_compiles(compile_function compile, const hd_portable *facts)
{
    g_autofree char *complaint = compile(facts);
    if (complaint)
        fail_msg("%s: %s", facts->entry, complaint);
}

/* Each kernel once, however many types it serves. Only those for f64 may need it. */
static void assert_operators_compile(compile_function compile, bool with_f64)
{
    /* A sanitizer sees the checker, but nothing of the compilers. */
    const char *sanitizer = g_getenv("SANITIZER");
    bool only_checks = sanitizer && *sanitizer;
    for (const portable_entry *each = portable_entries; each->name; each++) {
        if (each != portable_entries && each->kernel == each[-1].kernel)
            continue;
        g_autoptr(hd_portable) facts = check(each->kernel->text, each->kernel->entry);
        assert_int_equal(facts->needs, each->last_type == HD_F64 ? HD_CAN_F64 : 0);
        assert_in_range(facts->threads, 1, 256);
        if (!only_checks && (with_f64 || !facts->needs))
            assert_compiles(compile, facts);
    }
}

/* A repeated case is left to the compiler. Macros, and a kernel that is left out, move no line. */
static void assert_error_at(compile_function compile, const char *place)
{
    g_autoptr(hd_portable) facts = check("#define TWO \\\n 2\n"
                                         "HD_KERNEL(other, 1)\n{\n}\n"
                                         "HD_KERNEL(k, TWO) { HD_FAIL(\"%u\",\n TWO);\n"
                                         "switch (HD_GROUP) { case 2:; case TWO:; } }",
                                         "k");
    g_autofree char *complaint = compile(facts);
    if (!complaint || !strstr(complaint, place))
        fail_msg("\"%s\" is not in: %s", place, complaint);
}

static void nvrtc_compiles_them(void **state)
{
    (void)state;
    if (!load_nvrtc()) {
        print_message("NVRTC is not installed, so nothing is compiled as real CUDA\n");
        skip();
    }
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        g_autoptr(hd_portable) facts = check(samples[i].text, samples[i].entry);
        assert_compiles(compile_cuda, facts);
    }
    assert_operators_compile(compile_cuda, true);
    assert_error_at(compile_cuda, "k.hdk(17)");
}

/* The samples are built like this when they are run. */
static void a_double_of_metal_compiles_them(void **state)
{
    (void)state;
    assert_operators_compile(compile_metal, false);
    assert_error_at(compile_metal, "k.hdk:17:");
}

static void a_cxx_program_can_have_host_functions(void **state)
{
    (void)state;
    g_autofree char *complaint = compile_as_cxx("#define HD_PORTABLE_HEAD \"dialect/wide.hdk\"\n"
                                                "#define HD_PORTABLE_FILE \"dialect/samples.hdk\"\n"
                                                "#define HD_PORTABLE_TEXT text\n"
                                                "#include <heddle-plugin/portable-host.h>\n");
    if (complaint)
        fail_msg("%s", complaint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvrtc_compiles_them),
        cmocka_unit_test(a_double_of_metal_compiles_them),
        cmocka_unit_test(a_cxx_program_can_have_host_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
