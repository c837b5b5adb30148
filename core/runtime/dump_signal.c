/* `runtime.dump_signal`. Signal handlers belong to the process, so glib shares this one among the
 * runtimes; each has a thread that does the printing. */
#include "dump.h"

#include <glib-unix.h>

typedef struct dump_signal {
    GMainContext *context;
    GSource *source;
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
} dump_signal;

static gboolean dump(void *runtime)
{
    dump_report(runtime, "the unfinished tasks, as the signal asked", DUMP_FULLY);
    return G_SOURCE_CONTINUE;
}

static void *listen_for_signal(void *argument)
{
    dump_signal *self = argument;
    while (!atomic_load(&self->stopping))
        g_main_context_iteration(self->context, TRUE);
    return NULL;
}

hd_status dump_signal_start(hd_runtime *runtime)
{
    if (!runtime->options.dump_signal)
        return HD_OK;
    dump_signal *self = runtime->dump_signal = g_new0(dump_signal, 1);
    self->context = g_main_context_new();
    self->source = g_unix_signal_source_new(runtime->options.dump_signal);
    g_source_set_callback(self->source, dump, runtime, NULL);
    g_source_attach(self->source, self->context);
    hd_status status = thread_start(&self->thread, listen_for_signal, self);
    self->has_thread = status == HD_OK;
    return status;
}

void dump_signal_stop(hd_runtime *runtime)
{
    dump_signal *self = runtime->dump_signal;
    if (!self)
        return;
    atomic_store(&self->stopping, true);
    g_main_context_wakeup(self->context);
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    g_source_destroy(self->source);
    g_source_unref(self->source);
    g_main_context_unref(self->context);
    g_free(self);
}
