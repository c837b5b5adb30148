/* The `stats` profiler: where the time went, by kernel, device, worker and phase. */
#include "common/output.h"
#include "report.h"

#include <string.h>

typedef struct stats {
    output file;
    bool json;
    totals sums;
} stats;

static hd_status stats_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    output file;
    hd_status status = output_open(&file, host, host->option_text(host, "output"));
    if (status != HD_OK)
        return status;
    stats *self = g_new(stats, 1);
    *self = (stats){.file = file, .json = strcmp(host->option_text(host, "format"), "json") == 0};
    totals_init(&self->sums, profile);
    *state = self;
    return HD_OK;
}

static hd_status stats_consume(void *state, const hd_profile_event *events, size_t count)
{
    stats *self = state;
    totals_add(&self->sums, events, count);
    return HD_OK;
}

static hd_status stats_close(void *state)
{
    stats *self = state;
    /* In one piece, so that the reports of two runtimes do not mingle on a shared stream. */
    GString *text = report_create(&self->sums, self->json);
    output_write(&self->file, text->str, text->len);
    g_string_free(text, TRUE);
    hd_status status = output_close(&self->file);
    totals_free(&self->sums);
    g_free(self);
    return status;
}

static const hd_option options[] = {
    HD_OPTION("output", HD_OPTION_TEXT, "/dev/stderr", .help = "the file to write the tables to"),
    HD_OPTION("format", HD_OPTION_CHOICE, "text", .help = "aligned text, or one JSON object",
              .choices = "text|json"),
};

static const hd_profiler_table slots = {
    .size = sizeof slots,
    .kinds = HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK) |
             HD_PROFILE_BIT(HD_PROFILE_FAULT) | HD_PROFILE_BIT(HD_PROFILE_PHASE) |
             HD_PROFILE_BIT(HD_PROFILE_COPY) | HD_PROFILE_BIT(HD_PROFILE_LAUNCH),
    .open = stats_open,
    .close = stats_close,
    .consume = stats_consume,
};

HD_PLUGIN(.kind = "profiler", .name = "stats", .version = PACKAGE_VERSION,
          .summary = "time per kernel, utilisation, copies and the runtime's overhead",
          HD_OPTIONS(options), .table = &slots);
