/* The Heddle profiler "frozen-profiler": writes a line of CSV for each run of a kernel.
 * <heddle-plugin/profiler.h> has the rules, and the other kinds of event. */
#include <heddle-plugin/profiler.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Several runtimes may use the plugin at once, so it has no global state. Calls never overlap, so
 * it has no lock either. */
typedef struct profiler {
    const hd_host *host;
    const hd_profile_host *profile;
    const char *path;
    FILE *file;
} profiler;

static hd_status cannot_write(const hd_host *host, const char *path)
{
    return host->fail(host, HD_IO, "cannot write '%s': %s", path, strerror(errno));
}

/* The file is opened here, so that a bad path fails before the program has done its work. */
static hd_status profiler_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    profiler *self = malloc(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    const char *path = host->option_text(host, "output");
    *self = (profiler){host, profile, path, fopen(path, "w")};
    if (!self->file) {
        hd_status status = cannot_write(host, path);
        free(self);
        return status;
    }
    (void)fputs("kernel,task,device,lane,begin_ns,end_ns\n", self->file);
    *state = self;
    return HD_OK;
}

/* A name is the program's, and may hold anything. */
static void write_quoted(FILE *file, const char *name)
{
    (void)fputc('"', file);
    for (; *name; name++) {
        if (*name == '"')
            (void)fputc('"', file);
        (void)fputc(*name, file);
    }
    (void)fputc('"', file);
}

static void write_run(const profiler *self, const hd_profile_event *event)
{
    const hd_profile_host *profile = self->profile;
    /* The lane after the last is that of the program's own threads. */
    const char *device =
        event->lane < profile->lane_count ? profile->lanes[event->lane]->device_name : "program";
    write_quoted(self->file, profile->kernel_name(profile, event->detail));
    (void)fprintf(self->file, ",%" PRIu64 ",%s,%u,%" PRIu64 ",%" PRIu64 "\n", event->run.task,
                  device, (unsigned)event->lane, event->run.begin, event->run.end);
}

/* The events last only for this call. Kinds that were not asked for may be among them. */
static hd_status profiler_consume(void *state, const hd_profile_event *events, size_t count)
{
    const profiler *self = state;
    for (size_t i = 0; i < count; i++)
        if (events[i].kind == HD_PROFILE_RUN || events[i].kind == HD_PROFILE_BLOCK)
            write_run(self, &events[i]);
    return ferror(self->file) ? cannot_write(self->host, self->path) : HD_OK;
}

static hd_status profiler_close(void *state)
{
    profiler *self = state;
    hd_status status = fclose(self->file) == 0 ? HD_OK : cannot_write(self->host, self->path);
    free(self);
    return status;
}

static const hd_option options[] = {
    HD_OPTION("output", HD_OPTION_TEXT, "frozen-profiler.csv", .help = "the file to write"),
};

static const hd_profiler_table table = {
    .size = sizeof table,
    .kinds = HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK),
    .open = profiler_open,
    .close = profiler_close,
    .consume = profiler_consume,
};

HD_PLUGIN(.kind = "profiler", .name = "frozen-profiler", .version = "0.1",
          .summary = "a line of CSV for each run", HD_OPTIONS(options), .table = &table);
