#include "error.h"

#include <glib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXTS_OF(error)                                                                         \
    {                                                                                           \
        &(error)->message, &(error)->kernel, &(error)->file, &(error)->device, &(error)->detail \
    }

static _Thread_local held_error latest;
static _Thread_local unsigned counter;

static pthread_key_t thread_end;
static bool has_thread_end;

static void forget_latest(void *unused)
{
    (void)unused;
    error_discard(error_take());
}

static void create_thread_end(void)
{
    has_thread_end = pthread_key_create(&thread_end, forget_latest) == 0;
}

held_error error_take(void)
{
    held_error taken = latest;
    latest = (held_error){0};
    return taken;
}

void error_restore(held_error taken)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    free(latest.texts);
    latest = taken;
    pthread_once(&once, create_thread_end);
    if (has_thread_end)
        (void)pthread_setspecific(thread_end, taken.texts);
}

void error_discard(held_error taken)
{
    free(taken.texts);
}

size_t error_texts_size(const hd_error *error)
{
    const char *const *texts[] = TEXTS_OF(error);
    size_t size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        size += (*texts[i] ? strlen(*texts[i]) : 0) + 1;
    return size;
}

void error_move_texts(hd_error *error, char *room)
{
    const char **texts[] = TEXTS_OF(error);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *copy = room;
        room = stpcpy(room, *texts[i] ? *texts[i] : "") + 1;
        *texts[i] = copy;
    }
}

static void drop_texts(hd_error *error)
{
    const char **texts[] = TEXTS_OF(error);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = "";
    error->message =
        error->code == HD_NO_MEMORY ? "out of memory" : "there is no memory to describe this error";
}

hd_status error_copy(const hd_error *error)
{
    held_error held = {*error,
                       words_are_lost(error->message) ? NULL : malloc(error_texts_size(error))};
    if (held.texts)
        error_move_texts(&held.error, held.texts);
    else
        drop_texts(&held.error);
    error_restore(held);
    counter++;
    return held.error.code;
}

hd_status error_set_va(hd_status code, const char *format, va_list arguments)
{
    AUTO_WORDS char *message = words_format_va(format, arguments);
    error_copy(&(hd_error){.code = code, .message = message});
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
    AUTO_WORDS char *context = words_format_va(format, arguments);
    va_end(arguments);

    hd_error error = *hd_last_error();
    AUTO_WORDS char *message = words_format("%s: %s", context, error.message);
    if (words_are_lost(context) || words_are_lost(message))
        return error.code;
    error.message = message;
    return error_copy(&error);
}

hd_status error_no_memory(const char *what)
{
    return error_set(HD_NO_MEMORY, "out of memory for %s", what);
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
    return latest.error.message ? &latest.error : &none;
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
        [HD_INTERRUPTED] = "interrupted",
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
    AUTO_WORDS char *message = words_format_va(format, arguments);
    va_end(arguments);
    if (!words_are_lost(message)) { /* one write, which other processes' cannot cut */
        (void)fprintf(stderr, "heddle: warning: %s\n", message);
        return;
    }
    va_start(arguments, format);
    flockfile(stderr);
    (void)fputs("heddle: warning: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}
