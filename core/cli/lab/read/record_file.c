/* The bytes of a record, as docs/records.md describes them. */
#include "journal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define FORMAT_VERSION 1
#define MAGIC_BYTES (sizeof RECORD_MAGIC - 1)
#define HEADER_BYTES 16
#define LONGEST_CHUNK (16U << 20)
#define EVENTS_AT_ONCE 256

enum {
    SHORT_KINDS = 14,
    KIND_LANE = 14,
    KIND_LONG = 15,
    FIELDS = 4
};

enum {
    NAMED_KERNEL = 0,
    NAMED_TASK = 2
};

/* Past the end it gives zeros, and remembers. */
typedef struct cursor {
    const uint8_t *at, *end;
    bool is_spoiled;
} cursor;

typedef struct parser {
    journal *journal;
    timeline *run;
    GStringChunk *strings;
    FILE *file;
    uint64_t offset; /* of the chunk */
    uint32_t check;  /* of the one before */
    char kind[5];
    GByteArray *body;
    uint32_t lanes_due;
    bool is_done;
} parser;

static inline uint64_t take_number(cursor *self)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && self->at < self->end; shift += 7) {
        uint8_t byte = *self->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    *self = (cursor){self->end, self->end, true};
    return 0;
}

/* Valid UTF-8, which lasts as long as the dag. */
static const char *take_text(cursor *self, GStringChunk *strings)
{
    uint64_t length = take_number(self);
    if (length > (size_t)(self->end - self->at)) {
        *self = (cursor){self->end, self->end, true};
        return "";
    }
    const char *text = (const char *)self->at;
    self->at += length;
    if (!strings)
        return NULL;
    if (g_utf8_validate_len(text, length, NULL))
        return g_string_chunk_insert_len(strings, text, (gssize)length);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    return g_string_chunk_insert(strings, valid);
}

static bool parse_head(parser *self, cursor *body, GError **error)
{
    timeline *run = self->run;
    uint64_t lanes = take_number(body), workers = take_number(body);
    if (run->lanes)
        return refuse(error, "there is a second heading");
    if (lanes > UINT16_MAX || workers == 0 || workers > lanes)
        return refuse(error, "there cannot be %" PRIu64 " workers on %" PRIu64 " lanes", workers,
                      lanes);
    self->lanes_due = (uint32_t)lanes;
    run->lanes = g_new0(lane, lanes);
    run->worker_count = (uint32_t)workers;
    run->scheduler = g_strdup(take_text(body, self->strings));
    bool is_simulated = take_number(body) != 0;
    const char *machine = take_text(body, self->strings);
    run->simulated_machine = is_simulated ? g_strdup(machine) : NULL;
    return true;
}

static bool parse_lane(parser *self, cursor *body, GError **error)
{
    if (self->run->lane_count == self->lanes_due)
        return refuse(error, "there are more lanes than the heading says");
    lane *added = &self->run->lanes[self->run->lane_count++];
    hd_worker_info *info = &added->info;
    added->slices = g_array_new(false, false, sizeof(slice));
    info->size = sizeof *info;
    info->device_name = take_text(body, self->strings);
    info->family = take_text(body, self->strings);
    info->engine = take_text(body, self->strings);
    uint64_t device = take_number(body);
    if (device >= self->lanes_due)
        return refuse(error, "device %" PRIu64 " is beyond the number of lanes", device);
    info->device = (uint32_t)device;
    info->os_cpu = (int32_t)(take_number(body) - 1);
    info->numa_node = (int32_t)(take_number(body) - 1);
    info->package = (int32_t)(take_number(body) - 1);
    info->memory_size = take_number(body);
    if (self->run->lane_count == self->lanes_due)
        journal_start(self->journal);
    return true;
}

static bool parse_names(parser *self, cursor *body, GError **error)
{
    GPtrArray *kernels = self->journal->kernels;
    while (body->at < body->end) {
        uint64_t what = take_number(body), number = take_number(body);
        bool is_needed = what == NAMED_KERNEL || what == NAMED_TASK;
        const char *name = take_text(body, is_needed ? self->strings : NULL);
        if (body->is_spoiled || !is_needed)
            continue;
        if (what == NAMED_TASK)
            journal_name_task(self->journal, number, name);
        else if (number == kernels->len)
            g_ptr_array_add(kernels, (char *)name);
        else
            return refuse(error, "kernel %" PRIu64 " is named out of turn", number);
    }
    return true;
}

static inline uint64_t take_field(cursor *body, bool has_changed, uint64_t *last)
{
    if (!has_changed)
        return *last;
    uint64_t step = take_number(body);
    return *last += step >> 1 ^ -(step & 1);
}

static bool parse_events(parser *self, cursor *body, GError **error)
{
    uint64_t last[KIND_LONG + 1][FIELDS] = {0};
    hd_profile_event events[EVENTS_AT_ONCE];
    size_t count = 0;
    uint64_t on_lane = 0;
    while (body->at < body->end) {
        unsigned tag = *body->at++;
        uint64_t kind = tag >> 4;
        uint64_t *fields = last[kind];
        if (kind == KIND_LANE) {
            on_lane = take_number(body);
            if (on_lane > self->run->lane_count)
                return refuse(error, "there is no lane %" PRIu64, on_lane);
            continue;
        }
        if (kind == KIND_LONG) {
            kind = take_number(body);
            memset(fields, 0, sizeof last[0]);
        }
        uint64_t detail = take_field(body, tag & 1, &fields[0]);
        uint64_t first = take_field(body, tag & 2, &fields[1]);
        uint64_t second = take_field(body, tag & 4, &fields[2]);
        uint64_t third = take_field(body, tag & 8, &fields[3]);
        if (body->is_spoiled || kind >= SHORT_KINDS)
            continue;
        events[count++] = (hd_profile_event){(uint16_t)kind, (uint16_t)on_lane, (uint32_t)detail,
                                             .run = {first, second, third}};
        if (count == EVENTS_AT_ONCE && !journal_add(self->journal, events, count, error))
            return false;
        count %= EVENTS_AT_ONCE;
    }
    return journal_add(self->journal, events, count, error);
}

static bool parse_end(parser *self, cursor *body, GError **error)
{
    (void)body;
    self->is_done = true;
    return getc(self->file) == EOF || refuse(error, "there are more bytes after the record's end");
}

static bool parse_chunk(parser *self, GError **error)
{
    static const struct {
        const char *kind;
        bool (*parse)(parser *, cursor *, GError **);
        bool needs_lanes;
    } known[] = {{"EVNT", parse_events, true},
                 {"NAME", parse_names, true},
                 {"HEAD", parse_head, false},
                 {"LANE", parse_lane, false},
                 {"DONE", parse_end, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (strcmp(self->kind, known[i].kind) != 0)
            continue;
        if (known[i].needs_lanes && !self->journal->lanes)
            return refuse(error, "the heading or a lane is missing");
        cursor body = {self->body->data, self->body->data + self->body->len, false};
        return known[i].parse(self, &body, error) &&
               (!body.is_spoiled || refuse(error, "the %s chunk is malformed", self->kind));
    }
    return true;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return GUINT32_FROM_LE(word);
}

/* False at the cut, or with an error. */
static bool take_bytes(parser *self, uint8_t *bytes, size_t count, GError **error)
{
    if (fread(bytes, 1, count, self->file) == count)
        return true;
    return ferror(self->file) && refuse(error, "%s", g_strerror(errno));
}

static bool refuse_damage(const parser *self, GError **error)
{
    if (!self->journal->lanes)
        return refuse(error, "the record is damaged: a checksum differs");
    return refuse(error,
                  "the record is damaged: a checksum differs; what comes before can be read from a "
                  "copy made with `head -c %" PRIu64 "`",
                  self->offset);
}

/* The header has a checksum of its own, so that a damaged length is not taken for a cut. */
static bool take_chunk(parser *self, GError **error)
{
    uint8_t header[HEADER_BYTES];
    if (!take_bytes(self, header, sizeof header, error))
        return false;
    self->check = (uint32_t)crc32(self->check, header, HEADER_BYTES - 4);
    if (self->check != word_at(header + 12))
        return refuse_damage(self, error);
    uint32_t size = word_at(header + 4);
    if (size > LONGEST_CHUNK)
        return refuse(error, "a chunk is longer than the limit of %u MiB", LONGEST_CHUNK >> 20);
    memcpy(self->kind, header, 4);
    g_byte_array_set_size(self->body, size);
    return take_bytes(self, self->body->data, size, error) &&
           (crc32(0, self->body->data, size) == word_at(header + 8) || refuse_damage(self, error));
}

static bool take_start(parser *self, GError **error)
{
    uint8_t start[MAGIC_BYTES + 4];
    size_t count = fread(start, 1, sizeof start, self->file);
    if (memcmp(start, RECORD_MAGIC, MIN(count, MAGIC_BYTES)) != 0)
        return refuse(error, "this is neither a Heddle record nor a WfFormat workflow");
    if (count == sizeof start && word_at(start + MAGIC_BYTES) != FORMAT_VERSION)
        return refuse(error, "unknown record format version %u: only version %d is read",
                      word_at(start + MAGIC_BYTES), FORMAT_VERSION);
    self->offset = count;
    return true;
}

bool journal_read(journal *self, FILE *file, GStringChunk *strings, GError **error)
{
    g_autoptr(GByteArray) body = g_byte_array_sized_new(4096);
    parser reading = {self, self->run, strings, file, .body = body};
    if (!take_start(&reading, error))
        return false;
    GError *fault = NULL;
    while (!reading.is_done && take_chunk(&reading, &fault) && parse_chunk(&reading, &fault))
        reading.offset += HEADER_BYTES + body->len;
    if (fault) {
        g_propagate_prefixed_error(error, fault, "the chunk at byte %" PRIu64 ": ", reading.offset);
        return false;
    }
    if (!self->lanes)
        return refuse(error, "the record is cut off within its heading, before any event");
    self->run->is_cut_off = !reading.is_done;
    return journal_finish(self, error);
}
