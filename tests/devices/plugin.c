/* The built plugin on this machine, driven by a double of the host. */
#ifndef __linux__
int main(void)
{
    return 77; /* affinity masks are Linux's */
}
#else
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <errno.h>
#include <glib.h>
#include <heddle-plugin/device.h>
#include <link.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PIN_AUTO,
    PIN_ALWAYS,
    PIN_NEVER
};

typedef struct host_double {
    hd_host services;
    int64_t workers;
    int64_t pin;
    const char *topology;
    int warnings;
    char message[512];
    void *device;
} host_double;

static const hd_device_table *cpu;
static cpu_set_t original_mask;
static bool refuse_pinning;

/* A double that can refuse, as a sandbox does. */
HD_EXPORT int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset)
{
    if (!refuse_pinning)
        return (int)syscall(SYS_sched_setaffinity, pid, cpusetsize, cpuset);
    errno = EPERM;
    return -1;
}

static int64_t option_int(const hd_host *host, const char *name)
{
    const host_double *self = (const host_double *)host;
    return strcmp(name, "pin") == 0 ? self->pin : self->workers;
}

static const char *option_text(const hd_host *host, const char *name)
{
    if (strcmp(name, "compiler") == 0)
        return "";
    assert_string_equal(name, "topology");
    const char *topology = ((const host_double *)host)->topology;
    return topology ? topology : "auto";
}

HD_PRINTF(3, 4)
static hd_status keep_failure(const hd_host *host, hd_status code, const char *format, ...)
{
    host_double *self = (host_double *)host;
    va_list values;
    va_start(values, format);
    g_vsnprintf(self->message, sizeof self->message, format, values);
    va_end(values);
    return code;
}

HD_PRINTF(2, 3) static void keep_warning(const hd_host *host, const char *format, ...)
{
    host_double *self = (host_double *)host;
    self->warnings++;
    va_list values;
    va_start(values, format);
    g_vsnprintf(self->message, sizeof self->message, format, values);
    va_end(values);
}

static hd_status try_open(host_double *host)
{
    host->services = (hd_host){sizeof(hd_host), option_int,   NULL,        option_text,
                               keep_failure,    keep_warning, HD_ABI_MINOR};
    return cpu->open(&host->services, NULL, &host->device);
}

static const hd_device_desc *open_device(host_double *host)
{
    assert_int_equal(try_open(host), HD_OK);
    assert_null(cpu->describe(host->device, 1));
    return cpu->describe(host->device, 0);
}

static int load_plugin(void **state)
{
    (void)state;
    void *library = dlopen(BUILD_DIR "/.libs/heddle-device-cpu.so", RTLD_NOW | RTLD_LOCAL);
    const hd_plugin *plugin = library ? dlsym(library, "heddle_plugin") : NULL;
    if (!plugin)
        return -1;
    cpu = plugin->table;
    return sched_getaffinity(0, sizeof original_mask, &original_mask);
}

static int restore_mask(void **state)
{
    (void)state;
    refuse_pinning = false;
    return sched_setaffinity(0, sizeof original_mask, &original_mask);
}

static int count_library(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    /* The loader's own total, which also counts libraries that were closed again. */
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

static void opening_loads_no_library(void **state)
{
    (void)state;
    unsigned long long before = 0;
    unsigned long long after = 0;
    dl_iterate_phdr(count_library, &before);
    host_double host = {0};
    open_device(&host);
    dl_iterate_phdr(count_library, &after);
    assert_int_equal(after, before);

    g_autofree char *maps = NULL;
    assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
    assert_non_null(strstr(maps, "heddle-device-cpu.so"));
    const char *unwanted[] = {"/hwloc_", "libOpenCL", "libX11", "libpciaccess", "libcuda"};
    for (size_t i = 0; i < G_N_ELEMENTS(unwanted); i++)
        assert_null(strstr(maps, unwanted[i]));
    cpu->close(host.device);
}

static void a_mask_without_the_first_processor_is_followed(void **state)
{
    (void)state;
    if (CPU_COUNT(&original_mask) < 2)
        skip();
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &original_mask))
        last--;
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(last, &mask);
    assert_int_equal(sched_setaffinity(0, sizeof mask, &mask), 0);

    host_double host = {0};
    const hd_device_desc *device = open_device(&host);
    assert_int_equal(device->engine_count, 1);
    assert_int_equal(device->engines[0].os_cpu, last);
    assert_int_equal(device->flags,
                     HD_DEVICE_RUNS_CPU_FUNCTIONS | HD_DEVICE_LENDS_ENGINES | HD_DEVICE_FILLS_HOST);
    assert_non_null(
        strstr(device->description, "1 worker, one for each processor in the affinity"));
    cpu->close(host.device);
}

static void expect_pinning(const char *topology)
{
    host_double host = {
        .workers = CPU_COUNT(&original_mask) + 1, .pin = PIN_ALWAYS, .topology = topology};
    const hd_device_desc *device = open_device(&host);
    assert_int_equal(device->engine_count, host.workers);
    for (uint32_t i = 0; i < device->engine_count; i++) {
        cpu->enter(host.device, 0, i);
        cpu_set_t mask;
        assert_int_equal(sched_getaffinity(0, sizeof mask, &mask), 0);
        assert_int_equal(CPU_COUNT(&mask), 1);
        assert_true(CPU_ISSET(device->engines[i].os_cpu, &mask));
        assert_true(CPU_ISSET(device->engines[i].os_cpu, &original_mask));
    }
    assert_int_equal(host.warnings, 0);
    cpu->close(host.device);
}

static void entering_pins_the_thread(void **state)
{
    expect_pinning("auto");
    assert_int_equal(restore_mask(state), 0);
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE); /* they only slow the test */
    expect_pinning("hwloc");
    g_unsetenv("HWLOC_PLUGINS_PATH");
}

static void failed_pinning_is_one_warning(void **state)
{
    (void)state;
    host_double host = {.workers = 2, .pin = PIN_ALWAYS};
    open_device(&host);
    refuse_pinning = true;
    cpu->enter(host.device, 0, 0);
    cpu->enter(host.device, 0, 1);
    assert_int_equal(host.warnings, 1);
    assert_non_null(strstr(host.message, "cannot pin worker 0"));
    assert_non_null(strstr(host.message, g_strerror(EPERM)));
    cpu->close(host.device);
}

static void never_leaves_the_thread_alone(void **state)
{
    (void)state;
    host_double host = {.pin = PIN_NEVER};
    assert_int_equal(open_device(&host)->engines[0].os_cpu, -1);
    refuse_pinning = true;
    cpu->enter(host.device, 0, 0);
    assert_int_equal(host.warnings, 0);
    cpu->close(host.device);
}

static void a_bad_topology_is_named(void **state)
{
    (void)state;
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE);
    host_double host = {.topology = "hwlock"};
    assert_int_equal(try_open(&host), HD_BAD_CONFIG);
    assert_non_null(strstr(host.message, "\"hwlock\" is not"));
    g_unsetenv("HWLOC_PLUGINS_PATH");
}

static hd_status cancel_block_seven(const hd_call *call)
{
    return call->block == 7 ? HD_CANCELLED : HD_OK;
}

static void a_launch_returns_the_status_of_the_kernel(void **state)
{
    (void)state;
    host_double host = {0};
    open_device(&host);
    hd_call call = {.size = sizeof call};
    hd_launch launch = {.size = sizeof launch, .cpu = cancel_block_seven, .call = &call};
    assert_int_equal(cpu->launch(host.device, &launch), HD_OK);
    call.block = 7;
    assert_int_equal(cpu->launch(host.device, &launch), HD_CANCELLED);
    cpu->close(host.device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_loads_no_library),
        cmocka_unit_test_teardown(a_mask_without_the_first_processor_is_followed, restore_mask),
        cmocka_unit_test_teardown(entering_pins_the_thread, restore_mask),
        cmocka_unit_test_teardown(failed_pinning_is_one_warning, restore_mask),
        cmocka_unit_test_teardown(never_leaves_the_thread_alone, restore_mask),
        cmocka_unit_test(a_bad_topology_is_named),
        cmocka_unit_test(a_launch_returns_the_status_of_the_kernel),
    };
    return cmocka_run_group_tests(tests, load_plugin, NULL);
}
#endif
