#include "json_stream.h"

#include <errno.h>
#include <string.h>

#ifndef WINDOW_BYTES /* the fuzzer makes them small */
#define WINDOW_BYTES ((size_t)1 << 18)
#define ARENA_BYTES ((size_t)1 << 16)
#endif
/* A value made of small parts takes up to 80 times its text. */
#define MOST_PARSED_BYTES (256U << 20)
/* jansson may look this far past the place that it reports. */
#define LOOK_AHEAD 8

struct json_stream {
    FILE *file;
    char *window;
    size_t room, next, end;
    bool is_drained;
    uint64_t line, column; /* of `next`; the column counts bytes from 0 */
    char *fault;

    json_t *value;
    json_malloc_t usual_allocate;
    json_free_t usual_release;
    size_t arena_used, heap_used;
    _Alignas(16) char arena[ARENA_BYTES];
};

/* jansson gives its allocator no context. */
static json_stream *current;

static void *allocate(size_t size)
{
    if (size >= ARENA_BYTES - current->arena_used) {
        current->heap_used += size;
        return g_malloc(size);
    }
    void *memory = current->arena + current->arena_used;
    current->arena_used += (size + 15) & ~(size_t)15;
    return memory;
}

static void release(void *memory)
{
    if ((uintptr_t)memory - (uintptr_t)current->arena >= ARENA_BYTES)
        g_free(memory);
}

static void drop_value(json_stream *self)
{
    json_decref(g_steal_pointer(&self->value));
    self->arena_used = self->heap_used = 0;
}

G_GNUC_PRINTF(2, 3) static bool fail(json_stream *self, const char *format, ...)
{
    if (self->fault)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    self->fault = g_strdup_printf("line %" G_GUINT64_FORMAT ", column %" G_GUINT64_FORMAT ": %s",
                                  (guint64)self->line, (guint64)self->column + 1, cause);
    return false;
}

/* False if there is no more. */
static bool read_more(json_stream *self)
{
    if (self->is_drained)
        return false;
    self->end -= self->next;
    memmove(self->window, self->window + self->next, self->end);
    self->next = 0;
    if (self->end == self->room) {
        if (self->room >= JSON_STREAM_MOST_BYTES)
            return fail(self, "this value is longer than the limit of %u MiB",
                        JSON_STREAM_MOST_BYTES >> 20);
        self->room *= 2;
        self->window = g_realloc(self->window, self->room);
    }
    size_t count = fread(self->window + self->end, 1, self->room - self->end, self->file);
    self->end += count;
    self->is_drained = self->end < self->room;
    return ferror(self->file) ? fail(self, "%s", g_strerror(errno)) : count > 0;
}

static void pass(json_stream *self, size_t count)
{
    const char *at = self->window + self->next, *end = at + count;
    for (const char *found; (found = memchr(at, '\n', (size_t)(end - at))); at = found + 1) {
        self->line++;
        self->column = 0;
    }
    self->column += (size_t)(end - at);
    self->next += count;
}

json_stream *json_stream_new(FILE *file)
{
    json_stream *self = g_new0(json_stream, 1);
    self->file = file;
    self->room = WINDOW_BYTES;
    self->window = g_malloc(self->room);
    self->line = 1;
    json_get_alloc_funcs(&self->usual_allocate, &self->usual_release);
    current = self;
    json_set_alloc_funcs(allocate, release);

    read_more(self);
    if (self->end >= 3 && memcmp(self->window, "\xef\xbb\xbf", 3) == 0)
        self->next = 3;
    return self;
}

void json_stream_free(json_stream *self)
{
    drop_value(self);
    json_set_alloc_funcs(self->usual_allocate, self->usual_release);
    current = NULL;
    g_free(self->window);
    g_free(self->fault);
    g_free(self);
}

const char *json_stream_fault(const json_stream *self)
{
    return self->fault;
}

uint64_t json_stream_line(const json_stream *self)
{
    return self->line;
}

int json_stream_peek(json_stream *self)
{
    while (!self->fault && (self->next < self->end || read_more(self))) {
        unsigned char character = (unsigned char)self->window[self->next];
        if (character == '\n') {
            self->line++;
            self->column = 0;
        } else if (character == ' ' || character == '\t' || character == '\r') {
            self->column++;
        } else {
            return character;
        }
        self->next++;
    }
    return EOF;
}

static bool take(json_stream *self, char character)
{
    if (json_stream_peek(self) != character)
        return false;
    self->next++;
    self->column++;
    return true;
}

static bool expected(json_stream *self, const char *what)
{
    return json_stream_peek(self) == EOF ? fail(self, "the file ends where %s is expected", what)
                                         : fail(self, "%s is expected", what);
}

static bool comes_next(const json_stream *self, const char *text)
{
    size_t length = strlen(text);
    return self->end - self->next >= length && memcmp(self->window + self->next, text, length) == 0;
}

static void report(json_stream *self, json_error_t *error)
{
    pass(self, MIN((size_t)MAX(error->position, 1) - 1, self->end - self->next));
    bool is_not_finite = json_error_code(error) == json_error_numeric_overflow ||
                         comes_next(self, "-Infinity") || g_str_has_suffix(error->text, "'NaN'") ||
                         g_str_has_suffix(error->text, "'Infinity'");
    for (char *c = error->text; *c; c++)
        if (!g_ascii_isprint(*c))
            *c = '?';
    if (json_error_code(error) == json_error_null_character)
        fail(self, "a string may not contain \\u0000");
    if (json_error_code(error) == json_error_stack_overflow)
        fail(self, "brackets are nested more than %d deep", JSON_PARSER_MAX_DEPTH);
    fail(self, "%s%s", is_not_finite ? "a number is not finite: " : "", error->text);
}

json_t *json_stream_value(json_stream *self)
{
    const size_t flags =
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES;
    json_error_t error;
    json_stream_peek(self);
    /* A value that reaches the window's end may go on beyond it. */
    do {
        drop_value(self);
        if (self->fault)
            return NULL;
        self->value = json_loadb(self->window + self->next, self->end - self->next, flags, &error);
        if (self->heap_used > MOST_PARSED_BYTES) {
            fail(self, "this value takes more than the limit of %u MiB of memory",
                 MOST_PARSED_BYTES >> 20);
            return NULL;
        }
    } while ((size_t)error.position + LOOK_AHEAD >= self->end - self->next &&
             (read_more(self) || self->fault));

    if (self->value)
        pass(self, (size_t)error.position);
    else
        report(self, &error);
    return self->value;
}

const char *json_stream_member(json_stream *self, size_t index)
{
    if (index == 0 && !take(self, '{'))
        expected(self, "an object");
    if (take(self, '}'))
        return NULL;
    if (index > 0 && !take(self, ','))
        expected(self, "',' or '}'");
    if (json_stream_peek(self) != '"')
        expected(self, "a name in double quotes");
    const char *name = json_string_value(json_stream_value(self));
    return take(self, ':') || expected(self, "':'") ? name : NULL;
}

bool json_stream_element(json_stream *self, size_t index)
{
    if (index == 0 && !take(self, '['))
        return expected(self, "an array");
    if (take(self, ']'))
        return false;
    return index == 0 || take(self, ',') || expected(self, "',' or ']'");
}

void json_stream_finish(json_stream *self)
{
    if (json_stream_peek(self) != EOF)
        fail(self, "there is more text after the end");
}
