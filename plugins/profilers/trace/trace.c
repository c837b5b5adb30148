/* The `trace` profiler: a timeline for Perfetto or chrome://tracing. While the program runs it only
 * spools events; the JSON is written at close. */
#include "timeline.h"

#include <glib.h>

typedef struct trace {
    const hd_host *host;
    const hd_profile_host *profile;
    output file;
    spool events;
} trace;

static void trace_free(trace *self)
{
    spool_free(&self->events);
    g_free(self);
}

static hd_status trace_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    trace *self = g_new0(trace, 1);
    self->host = host;
    self->profile = profile;
    int error = spool_init(&self->events, host->option_int(host, "arrows"));
    hd_status status = error ? scratch_fail(host, error)
                             : output_open(&self->file, host, host->option_text(host, "output"));
    if (status == HD_OK)
        *state = self;
    else
        trace_free(self);
    return status;
}

static hd_status trace_consume(void *state, const hd_profile_event *events, size_t count)
{
    trace *self = state;
    int error = spool_append(&self->events, events, count);
    return error ? scratch_fail(self->host, error) : HD_OK;
}

static hd_status trace_close(void *state)
{
    trace *self = state;
    int error = timeline_write(&self->events, self->profile, &self->file);
    hd_status status = output_close(&self->file);
    if (status == HD_OK && error)
        status = scratch_fail(self->host, error);
    trace_free(self);
    return status;
}

static const hd_option options[] = {
    HD_OPTION("output", HD_OPTION_TEXT, "heddle-trace.json",
              .help = "the file to write the trace to"),
    HD_OPTION("arrows", HD_OPTION_BOOL, "true",
              .help = "draw dependencies, which are most of a trace's size"),
};

static const hd_profiler_table slots = {
    .size = sizeof slots,
    .kinds = SPOOL_KINDS,
    .open = trace_open,
    .close = trace_close,
    .consume = trace_consume,
};

HD_PLUGIN(.kind = "profiler", .name = "trace", .version = PACKAGE_VERSION,
          .summary = "a timeline of tasks and dependencies, for Perfetto or chrome://tracing",
          HD_OPTIONS(options), .table = &slots);
