/* The `record` profiler: a run as `heddle sim` and `heddle report` read it. Events are stored as
 * they come, each as its difference from the last of its kind. See docs/records.md. */
#include "chunks.h"

#include <heddle-plugin/profiler.h>
#include <string.h>

#define KEPT_KINDS                                                         \
    (HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK) |   \
     HD_PROFILE_BIT(HD_PROFILE_FAULT) | HD_PROFILE_BIT(HD_PROFILE_EDGE) |  \
     HD_PROFILE_BIT(HD_PROFILE_PHASE) | HD_PROFILE_BIT(HD_PROFILE_TASK) |  \
     HD_PROFILE_BIT(HD_PROFILE_USE) | HD_PROFILE_BIT(HD_PROFILE_ROWS) |    \
     HD_PROFILE_BIT(HD_PROFILE_PLANES) | HD_PROFILE_BIT(HD_PROFILE_COPY) | \
     HD_PROFILE_BIT(HD_PROFILE_LAUNCH) | HD_PROFILE_BIT(HD_PROFILE_TERMS))

enum {
    SHORT_KINDS = 14,
    TAG_LANE = 0xe0,
    FIELDS = 4,
    LONGEST_EVENT = 2 + (FIELDS + 1) * LONGEST_NUMBER,
    /* Small, since a cut loses the chunk that it falls in. */
    CHUNK_BYTES = 2048,
    MOST_PENDING_BYTES = 1 << 16,
    REMEMBERED_BUFFERS = 4096
};

_Static_assert(KEPT_KINDS >> SHORT_KINDS == 0, "a later kind needs the long form of an event");

typedef enum named {
    NAMED_KERNEL,
    NAMED_BUFFER,
    NAMED_TASK
} named;

typedef struct record {
    const hd_profile_host *profile;
    chunks file;

    GString *names;
    uint64_t named_kernels;
    /* Numbers plus one. A buffer that is forgotten is named again. */
    uint64_t named_buffers[REMEMBERED_BUFFERS];

    uint8_t events[CHUNK_BYTES + LONGEST_EVENT];
    size_t used;
    uint16_t lane;
    uint64_t last[SHORT_KINDS][FIELDS];
} record;

static void add_lane(record *self, const hd_worker_info *lane)
{
    g_autoptr(GString) body = g_string_new(NULL);
    append_text(body, lane->device_name);
    append_text(body, lane->family);
    append_text(body, lane->engine);
    append_number(body, lane->device);
    append_number(body, (uint32_t)lane->os_cpu + 1U);
    append_number(body, (uint32_t)lane->numa_node + 1U);
    append_number(body, (uint32_t)lane->package + 1U);
    append_number(body, lane->memory_size);
    chunks_add(&self->file, "LANE", body->str, body->len);
}

static void add_heading(record *self)
{
    const hd_profile_host *profile = self->profile;
    g_autoptr(GString) body = g_string_new(NULL);
    append_number(body, profile->lane_count);
    append_number(body, profile->worker_count);
    append_text(body, profile->scheduler);
    append_number(body, profile->simulated_machine != NULL);
    append_text(body, profile->simulated_machine);
    chunks_add(&self->file, "HEAD", body->str, body->len);
    for (size_t i = 0; i < profile->lane_count; i++)
        add_lane(self, profile->lanes[i]);
}

static void end_names(record *self)
{
    if (self->names->len)
        chunks_add(&self->file, "NAME", self->names->str, self->names->len);
    g_string_truncate(self->names, 0);
}

static void add_name(record *self, named what, uint64_t number, const char *name)
{
    if (!name && what != NAMED_KERNEL)
        return;
    append_number(self->names, what);
    append_number(self->names, number);
    append_text(self->names, name);
    if (self->names->len >= CHUNK_BYTES)
        end_names(self);
}

static void name_what_is_new(record *self, const hd_profile_event *event)
{
    const hd_profile_host *profile = self->profile;
    switch (event->kind) {
    case HD_PROFILE_USE: {
        uint64_t buffer = event->use.buffer;
        uint64_t *known = &self->named_buffers[buffer % REMEMBERED_BUFFERS];
        if (*known != buffer + 1)
            add_name(self, NAMED_BUFFER, buffer, profile->buffer_name(profile, buffer));
        *known = buffer + 1;
        break;
    }
    case HD_PROFILE_TASK:
    case HD_PROFILE_RUN:
    case HD_PROFILE_BLOCK:
    case HD_PROFILE_FAULT:
    case HD_PROFILE_LAUNCH:
        for (; self->named_kernels <= event->detail; self->named_kernels++)
            add_name(self, NAMED_KERNEL, self->named_kernels,
                     profile->kernel_name(profile, (uint32_t)self->named_kernels));
        if (event->kind == HD_PROFILE_TASK && profile->task_name)
            add_name(self, NAMED_TASK, event->task.id, profile->task_name(profile, event->task.id));
        break;
    default:
        break;
    }
}

/* Names come before the events that need them. */
static void end_events(record *self)
{
    end_names(self);
    if (self->used)
        chunks_add(&self->file, "EVNT", self->events, self->used);
    self->used = 0;
    self->lane = 0;
    memset(self->last, 0, sizeof self->last);
}

static void add_event(record *self, const hd_profile_event *event)
{
    uint8_t *at = self->events + self->used;
    if (event->lane != self->lane) {
        *at++ = TAG_LANE;
        at = put_number(at, self->lane = event->lane);
    }
    const uint64_t fields[FIELDS] = {event->detail, event->run.task, event->run.begin,
                                     event->run.end};
    uint64_t *last = self->last[event->kind];
    uint8_t *tag = at++;
    unsigned changed = 0;
    for (unsigned i = 0; i < FIELDS; i++) {
        if (fields[i] == last[i])
            continue;
        changed |= 1U << i;
        at = put_step(at, last[i], fields[i]);
        last[i] = fields[i];
    }
    *tag = (uint8_t)(event->kind << 4 | changed);
    self->used = (size_t)(at - self->events);
}

static bool is_kept(const hd_profile_event *event)
{
    if (event->kind == HD_PROFILE_PHASE)
        return event->detail == HD_PHASE_WAIT || event->detail == HD_PHASE_WINDOW ||
               event->detail == HD_PHASE_FETCH;
    return event->kind < SHORT_KINDS && (KEPT_KINDS & HD_PROFILE_BIT(event->kind));
}

static hd_status record_consume(void *state, const hd_profile_event *events, size_t count)
{
    record *self = state;
    for (size_t i = 0; i < count; i++) {
        if (!is_kept(&events[i]))
            continue;
        name_what_is_new(self, &events[i]);
        add_event(self, &events[i]);
        if (self->used >= CHUNK_BYTES)
            end_events(self);
        if (self->file.pending->len >= MOST_PENDING_BYTES && chunks_flush(&self->file) != HD_OK)
            return HD_IO;
    }
    /* A device's engines send a few events at a time, which wait for a chunk to fill. */
    if (self->lane < self->profile->worker_count || self->lane >= self->profile->lane_count)
        end_events(self);
    return chunks_flush(&self->file);
}

static hd_status record_open(const hd_host *host, const hd_profile_host *profile, void **state)
{
    g_autofree record *self = g_new0(record, 1);
    hd_status status = chunks_open(&self->file, host, host->option_text(host, "output"));
    if (status != HD_OK)
        return status;
    self->profile = profile;
    self->names = g_string_new(NULL);
    add_heading(self);
    /* As with any full disk, the program still runs, and hears of it when it closes. */
    chunks_write(&self->file);
    *state = g_steal_pointer(&self);
    return HD_OK;
}

static hd_status record_close(void *state)
{
    g_autofree record *self = state;
    end_events(self);
    chunks_add(&self->file, "DONE", "", 0);
    g_string_free(self->names, true);
    return chunks_close(&self->file);
}

static const hd_option options[] = {
    HD_OPTION("output", HD_OPTION_TEXT, "heddle.record", .help = "the file to write the record to"),
};

static const hd_profiler_table slots = {
    .size = sizeof slots,
    .kinds = KEPT_KINDS,
    .open = record_open,
    .close = record_close,
    .consume = record_consume,
};

HD_PLUGIN(.kind = "profiler", .name = "record", .version = PACKAGE_VERSION,
          .summary = "tasks, regions, times and transfers, for `heddle sim` and `heddle report`",
          HD_OPTIONS(options), .table = &slots);
