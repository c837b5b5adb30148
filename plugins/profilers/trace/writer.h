/* Buffered text for an output. A trace has millions of numbers, which printf would be slow at. */
#ifndef HEDDLE_TRACE_WRITER_H
#define HEDDLE_TRACE_WRITER_H

#include "common/output.h"

#include <string.h>

enum {
    WRITER_BYTES = 1 << 17,
    MAX_DIGITS = 20
};

typedef struct writer {
    output *file;
    size_t used;
    char buffer[WRITER_BYTES];
} writer;

static inline void writer_flush(writer *self)
{
    output_write(self->file, self->buffer, self->used);
    self->used = 0;
}

/* Returns where the next `size` bytes go, at most WRITER_BYTES. The caller adds to `used`. */
static inline char *writer_reserve(writer *self, size_t size)
{
    if (size > WRITER_BYTES - self->used)
        writer_flush(self);
    return self->buffer + self->used;
}

/* Always inlined, so that a literal becomes a few stores. */
__attribute__((always_inline)) static inline void put_text(writer *self, const char *text)
{
    size_t size = strlen(text);
    if (size > WRITER_BYTES) {
        writer_flush(self);
        output_write(self->file, text, size);
        return;
    }
    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the buffer has a length instead
    memcpy(writer_reserve(self, size), text, size);
    self->used += size;
}

static inline void put_number(writer *self, uint64_t number)
{
    size_t length = 1;
    for (uint64_t bound = 10; length < MAX_DIGITS && number >= bound; bound *= 10)
        length++;
    char *digits = writer_reserve(self, length);
    for (size_t i = length; i-- > 0; number /= 10)
        digits[i] = (char)('0' + number % 10);
    self->used += length;
}

static inline void put_microseconds(writer *self, uint64_t nanoseconds)
{
    put_number(self, nanoseconds / 1000);
    unsigned rest = nanoseconds % 1000;
    char *fraction = writer_reserve(self, 4);
    fraction[0] = '.';
    fraction[1] = (char)('0' + rest / 100);
    fraction[2] = (char)('0' + rest / 10 % 10);
    fraction[3] = (char)('0' + rest % 10);
    self->used += 4;
}

#endif
