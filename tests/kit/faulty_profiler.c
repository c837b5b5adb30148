/* A test double: it lists the kernels that ran, as JSON, with a fault of choice. */
#include "faulty.h"

#include <heddle-plugin/profiler.h>

#define OUTPUT "faulty.json"

typedef struct faulty {
    const hd_host *host;
    const hd_profile_host *profile;
    FILE *file;
    const hd_profile_event *latest;
    size_t runs;
} faulty;

static hd_status faulty_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    FILE *file = has_fault(host, "opens-late") ? tmpfile() : fopen(OUTPUT, "w");
    if (!file)
        return has_fault(host, "fails-mutely") ? HD_IO : host->fail(host, HD_IO, "no output");
    faulty *self = *state = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (faulty){host, profile, .file = file};
    (void)fputs("[\"\"", file);
    return HD_OK;
}

static void write_name(const faulty *self, const char *name)
{
    bool escapes = !has_fault(self->host, "no-escaping");
    (void)fputs(",\"", self->file);
    for (; *name; name++)
        (void)fputc(escapes && (*name < 'a' || *name > 'z') ? '_' : *name, self->file);
    (void)fputc('"', self->file);
}

static hd_status take(faulty *self, const hd_profile_event *event)
{
    const hd_host *host = self->host;
    if (has_fault(host, "chokes-on-unknown") && event->kind > HD_PROFILE_TERMS)
        return host->fail(host, HD_FAILED, "what is kind %u?", event->kind);
    if (has_fault(host, "chokes-on-unasked") && event->kind != HD_PROFILE_RUN)
        crash();
    if (event->kind != HD_PROFILE_RUN)
        return HD_OK;
    if (has_fault(host, "workers-only") && event->lane >= self->profile->worker_count)
        crash();
    maybe_die(host);
    write_name(self, self->profile->kernel_name(self->profile, event->detail));
    return HD_OK;
}

static hd_status faulty_consume(void *state, const hd_profile_event *events, size_t count)
{
    faulty *self = state;
    if (has_fault(self->host, "keeps-batch") && self->latest)
        self->runs += self->latest->kind == HD_PROFILE_RUN;
    self->latest = events;
    hd_status status = HD_OK;
    for (size_t i = 0; i < count && status == HD_OK; i++)
        status = take(self, &events[i]);
    return status;
}

static hd_status faulty_close(void *state)
{
    faulty *self = state;
    const hd_host *host = self->host;
    (void)fputs("]\n", self->file);
    bool failed = ferror(self->file);
    failed |= fclose(self->file) != 0;
    free(self);
    FILE *late = has_fault(host, "opens-late") ? fopen(OUTPUT, "w") : NULL;
    if (late)
        (void)fclose(late);
    return failed && !has_fault(host, "swallows-error") ? host->fail(host, HD_IO, "cannot write")
                                                        : HD_OK;
}

static struct {
    hd_profiler_table known;
    any_slot future[4];
} table = {.known = {.kinds = HD_PROFILE_BIT(HD_PROFILE_RUN),
                     .open = faulty_open,
                     .close = faulty_close,
                     .consume = faulty_consume}};

__attribute__((constructor)) static void prepare(void)
{
    shape_table(&table, sizeof table.known, sizeof table.known, sizeof table);
}

static const hd_option options[] = {FAULT_OPTION};

HD_PLUGIN(.kind = "profiler", .name = "faulty", .version = "1.0", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
