#include "verdict.h"

#include "device/rig.h"
#include "transport/launch.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define TEXT_SIZE 2048

static verdict_handler handle_verdict;
static pthread_mutex_t verdict_lock = PTHREAD_MUTEX_INITIALIZER;
static char circumstance[TEXT_SIZE];
static char remark[TEXT_SIZE];
static _Thread_local char cause[TEXT_SIZE];
static _Thread_local bool has_cause;
static atomic_bool warned;

/* The lock is kept, so that the first verdict stands. */
G_GNUC_NORETURN static void conclude(const char *result, const char *detail)
{
    pthread_mutex_lock(&verdict_lock);
    bool is_placed = circumstance[0] && g_str_equal(result, RESULT_FAIL);
    g_autofree char *whole =
        is_placed ? g_strconcat(circumstance, ": ", detail, NULL) : g_strdup(detail);
    handle_verdict(json_pack("{ss so}", "result", result, "detail", text_to_json(whole)));
    abort();
}

/* Not inlined: a debugger's breakpoint goes here. */
__attribute__((noinline)) void broken(const char *format, ...)
{
    char detail[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    conclude(RESULT_FAIL, detail);
}

void not_supported(const char *reason)
{
    conclude(RESULT_NOT_SUPPORTED, reason);
}

void set_circumstance(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&verdict_lock);
    g_vsnprintf(circumstance, sizeof circumstance, format, arguments);
    pthread_mutex_unlock(&verdict_lock);
    va_end(arguments);
}

void set_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(remark, sizeof remark, format, arguments);
    va_end(arguments);
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, function, argument);
    require(!error, "it could not be tried, for want of a thread: %s", g_strerror(error));
    return thread;
}

HD_PRINTF(3, 4)
static hd_status keep_cause(const hd_host *host, hd_status code, const char *format, ...)
{
    (void)host;
    va_list arguments;
    va_start(arguments, format);
    has_cause = g_vsnprintf(cause, sizeof cause, format, arguments) > 0;
    va_end(arguments);
    return code;
}

HD_PRINTF(2, 3) static void print_warning(const hd_host *host, const char *format, ...)
{
    (void)host;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "warning: %s\n", message);
    warned = true;
}

hd_host *watched_host(const subject *tested)
{
    hd_host *host = NULL;
    require(hd_host_create(tested->config, tested->plugin, &host) == HD_OK, "%s",
            hd_last_error()->message);
    host->fail = keep_cause;
    host->warn = print_warning;
    return host;
}

const char *take_cause(void)
{
    bool had_cause = has_cause;
    has_cause = false;
    return had_cause ? cause : NULL;
}

const char *explain(hd_status status)
{
    static _Thread_local char text[TEXT_SIZE];
    const char *words = take_cause();
    g_snprintf(text, sizeof text, "%s (%s)", hd_status_name(status),
               words ? words : "with no cause from host->fail");
    return text;
}

bool has_warned(void)
{
    return warned;
}

void require_opened(hd_status status)
{
    require(status != HD_UNAVAILABLE, "it cannot be checked on this machine: \"open\" gave %s",
            explain(status));
    require(status == HD_OK, "\"open\" gave %s", explain(status));
}

static void load(subject *tested)
{
    child_stage("loading");
    require(hd_plugin_load(tested->path, &tested->plugin) == HD_OK, "%s", hd_last_error()->message);
    hd_setup *setup = NULL;
    if (hd_setup_create(tested->config, &setup) != HD_OK)
        conclude(RESULT_REFUSED, hd_last_error()->message);
    hd_setup_free(setup);
}

const char *try_case(const subject *tested, const check_case *one)
{
    if (one->run_on_ranks)
        return tested->is_rank ? one->run_on_ranks(tested) : run_on_new_ranks(tested);
    return one->run ? one->run(tested) : on_each_device(tested, one);
}

void run_case(subject tested, const check_case *one, const char *folder, verdict_handler handler)
{
    handle_verdict = handler;
    load(&tested);
    require(chdir(folder) == 0, "it could not be tried in %s: %s", folder, g_strerror(errno));
    const char *excuse = try_case(&tested, one);
    conclude(excuse ? RESULT_NOT_SUPPORTED : RESULT_PASS, excuse      ? excuse
                                                          : remark[0] ? remark
                                                                      : NULL);
}
