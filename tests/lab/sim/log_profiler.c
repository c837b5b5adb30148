/* A test double: writes each run, fetch and copy as a line of tab-separated fields, in seconds. */
#include <heddle-plugin/profiler.h>

#include <stdio.h>
#include <stdlib.h>

typedef struct logger {
    const hd_profile_host *profile;
    FILE *file;
} logger;

static hd_status log_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    logger *self = malloc(sizeof *self);
    FILE *file = self ? fopen(host->option_text(host, "output"), "w") : NULL;
    if (!file) {
        free(self);
        return host->fail(host, HD_IO, "cannot write the log");
    }
    *self = (logger){profile, file};
    *state = self;
    return HD_OK;
}

static hd_status log_close(void *state)
{
    logger *self = state;
    int failed = fclose(self->file);
    free(self);
    return failed ? HD_IO : HD_OK;
}

static void write_event(const logger *self, const hd_profile_event *event)
{
    const hd_profile_host *profile = self->profile;
    bool is_fetch = event->kind == HD_PROFILE_PHASE && event->detail == HD_PHASE_FETCH;
    if (event->kind == HD_PROFILE_COPY) {
        (void)fprintf(self->file, "%s\t%s\t%llu", event->detail ? "out" : "in",
                      profile->lanes[event->lane]->device_name,
                      (unsigned long long)event->copy.bytes);
    } else if (is_fetch || event->kind == HD_PROFILE_RUN || event->kind == HD_PROFILE_BLOCK) {
        const char *name = profile->task_name(profile, event->run.task);
        (void)fprintf(self->file, "%s\t%u\t%s",
                      is_fetch                        ? "fetch"
                      : event->kind == HD_PROFILE_RUN ? "run"
                                                      : "block",
                      event->lane,
                      name       ? name
                      : is_fetch ? "-"
                                 : profile->kernel_name(profile, event->detail));
    } else {
        return;
    }
    (void)fprintf(self->file, "\t%.15g\t%.15g\n", (double)event->run.begin / 1e9,
                  (double)event->run.end / 1e9);
}

static hd_status log_consume(void *state, const hd_profile_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_event(state, &events[i]);
    return HD_OK;
}

static const hd_option options[] = {HD_OPTION("output", HD_OPTION_TEXT, "log", .help = "the file")};

static const hd_profiler_table table = {
    .size = sizeof table,
    .kinds = HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK) |
             HD_PROFILE_BIT(HD_PROFILE_PHASE) | HD_PROFILE_BIT(HD_PROFILE_COPY),
    .open = log_open,
    .close = log_close,
    .consume = log_consume};

HD_PLUGIN(.kind = "profiler", .name = "log", .version = "1.0", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
