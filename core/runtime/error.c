#include "error.h"

#include <glib.h>
#include <stdio.h>

typedef struct held_error {
    hd_error error;
    char *text[5];
} held_error;

static void held_error_free(void *pointer)
{
    held_error *held = pointer;
    for (size_t i = 0; i < G_N_ELEMENTS(held->text); i++)
        g_free(held->text[i]);
    g_free(held);
}

static GPrivate latest = G_PRIVATE_INIT(held_error_free);
static _Thread_local unsigned counter;

hd_status error_copy(const hd_error *error)
{
    held_error *held = g_new(held_error, 1);
    held->error = *error;
    const char **fields[] = {&held->error.message, &held->error.kernel, &held->error.file,
                             &held->error.device, &held->error.detail};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        *fields[i] = held->text[i] = g_strdup(*fields[i] ? *fields[i] : "");
    g_private_replace(&latest, held);
    counter++;
    return held->error.code;
}

hd_status error_set_va(hd_status code, const char *format, va_list arguments)
{
    char *message = g_strdup_vprintf(format, arguments);
    error_copy(&(hd_error){.code = code, .message = message});
    g_free(message);
    return code;
}

hd_status error_set(hd_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(code, format, arguments);
    va_end(arguments);
    return code;
}

hd_status hd_set_error(hd_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(code, format, arguments);
    va_end(arguments);
    return code;
}

hd_status hd_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(HD_FAILED, format, arguments);
    va_end(arguments);
    return HD_FAILED;
}

hd_status error_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    hd_error error = *hd_last_error();
    char *message = g_strconcat(context, ": ", error.message, NULL);
    error.message = message;
    error_copy(&error);
    g_free(message);
    g_free(context);
    return error.code;
}

hd_status error_no_memory(const char *what)
{
    return error_set(HD_NO_MEMORY, "out of memory for %s", what);
}

void *error_take(void)
{
    void *taken = g_private_get(&latest);
    g_private_set(&latest, NULL);
    return taken;
}

void error_restore(void *taken)
{
    g_private_replace(&latest, taken);
}

void error_discard(void *taken)
{
    if (taken)
        held_error_free(taken);
}

const unsigned *error_counter(void)
{
    return &counter;
}

const char *error_since(unsigned before, hd_status status)
{
    if (counter == before)
        error_set(status, "it returned %d (%s) and gave no reason", status, hd_status_name(status));
    return hd_last_error()->message;
}

const hd_error *hd_last_error(void)
{
    static const hd_error none = {HD_OK, 0, "no error", 0, "", "", "", ""};
    const held_error *held = g_private_get(&latest);
    return held ? &held->error : &none;
}

const char *hd_status_name(hd_status status)
{
    static const char *const names[] = {
        [HD_OK] = "ok",
        [HD_FAILED] = "failed",
        [HD_INVALID] = "invalid",
        [HD_NO_MEMORY] = "out of memory",
        [HD_BAD_CONFIG] = "bad configuration",
        [HD_BAD_PLUGIN] = "bad plugin",
        [HD_UNAVAILABLE] = "unavailable",
        [HD_IO] = "input/output error",
        [HD_BUSY] = "busy",
        [HD_TIMEOUT] = "timed out",
        [HD_CANCELLED] = "cancelled",
        [HD_ELIDED] = "elided",
        [HD_STALLED] = "stalled",
        [HD_FORKED] = "used after fork",
        [HD_DEVICE_LOST] = "device lost",
    };
    return (size_t)status < G_N_ELEMENTS(names) ? names[status] : "unknown";
}

const char *hd_version(void)
{
    return PACKAGE_VERSION;
}

void warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "heddle: warning: %s\n", message);
    g_free(message);
}
