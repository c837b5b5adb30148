#include "harness.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define HANG_SECONDS 120

void check_contains(const char *text, const char *const *fragments, const char *file, int line)
{
    for (; *fragments; fragments++) {
        if (!strstr(text, *fragments)) {
            print_error("\"%s\" is not in: %s\n", *fragments, text);
            _fail(file, line);
        }
    }
}

void check_status(hd_status got, hd_status wanted, const char *const *fragments, const char *file,
                  int line)
{
    const hd_error *error = hd_last_error();
    if (got != wanted || (got && error->code != got)) {
        print_error("wanted \"%s\" but got \"%s\"; the last error is \"%s\": %s\n",
                    hd_status_name(wanted), hd_status_name(got), hd_status_name(error->code),
                    error->message);
        _fail(file, line);
    }
    check_contains(error->message, fragments, file, line);
}

bool under_sanitizer(void)
{
    const char *sanitizer = g_getenv("SANITIZER");
    return sanitizer && *sanitizer && !g_str_equal(sanitizer, "no");
}

unsigned rounds_of(unsigned count)
{
    return under_sanitizer() ? (count + 4) / 5 : count;
}

static char last_words[1024];

static void report_hang(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, last_words, strlen(last_words));
    abort();
}

void guard_against_hang(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *words = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_snprintf(last_words, sizeof last_words, "the test hangs: %s\n", words);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang}, NULL);
    alarm(HANG_SECONDS);
}

hd_runtime *open_configured(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    guard_against_hang("%s", text);

    hd_config *config = NULL;
    hd_runtime *runtime = NULL;
    assert_ok(hd_config_parse(text, "test.conf", &config));
    hd_status status = hd_open_with(config, &runtime);
    hd_config_free(config);
    assert_ok(status);
    return runtime;
}

hd_runtime *open_runtime(const char *scheduler, unsigned workers, const char *options)
{
    return open_configured("plugin_path = [ \"%s\" ]; scheduler = %s; runtime = { %s };"
                           "devices = ( { plugin = \"cpu\"; workers = %u; } );",
                           BUILD_DIR "/tests/runtime/.libs", scheduler, options, workers);
}

hd_kernel *make_kernel(hd_runtime *runtime, const char *name, hd_cpu_function body)
{
    hd_kernel *kernel = NULL;
    assert_ok(hd_kernel_create(runtime, &(hd_kernel_desc){.name = name, .cpu = body}, &kernel));
    return kernel;
}

hd_kernel *make_waiting_kernel(hd_runtime *runtime, const char *name, hd_cpu_function body)
{
    hd_kernel *kernel = NULL;
    hd_kernel_desc desc = {.name = name, .cpu = body, .flags = HD_KERNEL_WAITS};
    assert_ok(hd_kernel_create(runtime, &desc, &kernel));
    return kernel;
}

static hd_buffer *make_buffer(hd_runtime *runtime, hd_buffer_desc desc)
{
    hd_buffer *buffer = NULL;
    assert_ok(hd_buffer_create(runtime, &desc, &buffer));
    return buffer;
}

hd_buffer *make_zeroed(hd_runtime *runtime, size_t size)
{
    return make_buffer(runtime, (hd_buffer_desc){.size = size, .flags = HD_BUFFER_ZEROED});
}

hd_buffer *make_unwritten(hd_runtime *runtime, const char *name, size_t size)
{
    return make_buffer(runtime, (hd_buffer_desc){.size = size, .name = name});
}

hd_buffer *make_wrapped(hd_runtime *runtime, void *memory, size_t size)
{
    return make_buffer(runtime, (hd_buffer_desc){.size = size, .memory = memory});
}

hd_access acquire(hd_runtime *runtime, hd_use use)
{
    hd_access access = {0};
    assert_ok(hd_acquire(runtime, use, NULL, &access));
    return access;
}

uint64_t read_number(hd_runtime *runtime, hd_buffer *buffer)
{
    uint64_t number;
    hd_access access = acquire(runtime, hd_read(hd_range(buffer, 0, sizeof number)));
    memcpy(&number, access.operand.data, sizeof number);
    assert_ok(hd_release(runtime, &access));
    return number;
}

hd_task submit_at(hd_runtime *runtime, const hd_task_desc *desc, const char *file, int line)
{
    hd_task task = {0};
    check_status(hd_submit_sized(runtime, sizeof *desc, file, line, desc, &task), HD_OK,
                 (const char *[]){NULL}, file, line);
    return task;
}
