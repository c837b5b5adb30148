#include "pack.h"

#include <stdalign.h>

/* Loops of a fixed length are vectorised at any level of optimisation that vectorises. */
#define CHUNK 16

typedef uint32_t quad __attribute__((vector_size(16)));

const void *words_along(const word_format *format, gemm_factor from, size_t k, void *buffer)
{
    size_t last = (k - 1) / format->group;
    if (!format->widen && (last + 1) * format->group == k)
        return from.data;
    memset((char *)buffer + last * format->size, 0, sizeof(uint32_t));
    if (format->widen)
        format->widen(buffer, from.data, k);
    else
        memcpy(buffer, from.data, k * from.element_size);
    return buffer;
}

static void join_halves(uint16_t *restrict to, const uint16_t *restrict first,
                        const uint16_t *restrict second, size_t count)
{
    for (; count >= CHUNK; count -= CHUNK, to += 2 * CHUNK, first += CHUNK, second += CHUNK)
        for (size_t i = 0; i < CHUNK; i++)
            to[2 * i] = first[i], to[2 * i + 1] = second[i];
    for (size_t i = 0; i < count; i++)
        to[2 * i] = first[i], to[2 * i + 1] = second[i];
}

static void join_bytes(uint8_t *restrict to, const uint8_t *restrict first,
                       const uint8_t *restrict second, size_t count)
{
    for (; count >= CHUNK; count -= CHUNK, to += 2 * CHUNK, first += CHUNK, second += CHUNK)
        for (size_t i = 0; i < CHUNK; i++)
            to[2 * i] = first[i], to[2 * i + 1] = second[i];
    for (size_t i = 0; i < count; i++)
        to[2 * i] = first[i], to[2 * i + 1] = second[i];
}

static const void *row_or_zeros(const word_format *format, gemm_factor from, size_t lines, size_t k,
                                size_t row, void *buffer)
{
    static const uint16_t zeros[RUN_BYTES / 4];
    if (row >= k)
        return zeros;
    if (!format->widen)
        return from.data + row * from.pitch;
    format->widen(buffer, from.data + row * from.pitch, lines);
    return buffer;
}

const void *words_across(const word_format *format, gemm_factor from, size_t lines, size_t k,
                         void *buffer)
{
    if (format->group == 1)
        return row_or_zeros(format, from, lines, k, 0, buffer);
    uint16_t spare[2][RUN_BYTES / 4];
    const void *halves[2];
    for (size_t i = 0; i < 2; i++) {
        if (format->group == 2) {
            halves[i] = row_or_zeros(format, from, lines, k, i, spare[i]);
        } else {
            join_bytes((uint8_t *)spare[i], row_or_zeros(format, from, lines, k, 2 * i, NULL),
                       row_or_zeros(format, from, lines, k, 2 * i + 1, NULL), lines);
            halves[i] = spare[i];
        }
    }
    join_halves(buffer, halves[0], halves[1], lines);
    return buffer;
}

static quad load(const char *from)
{
    quad value;
    memcpy(&value, from, sizeof value);
    return value;
}

static void store(char *to, quad value)
{
    memcpy(to, &value, sizeof value);
}

/* The low or the high words of two vectors, in turns. */
#define ZIP(a, b, half) \
    ((quad){(a)[2 * (half)], (b)[2 * (half)], (a)[2 * (half) + 1], (b)[2 * (half) + 1]})
/* The same, for words of 8 bytes. */
#define ZIP_WIDE(a, b, half) \
    ((quad){(a)[2 * (half)], (a)[2 * (half) + 1], (b)[2 * (half)], (b)[2 * (half) + 1]})

/* Runs of `count` words become columns. Returns how many words of each it did. */
static size_t transpose_squares(const char *const runs[], size_t size, size_t count, char *to,
                                size_t pitch)
{
    size_t bytes = count * size / 16 * 16;
    const char *first = runs[0], *second = runs[1];
    if (size == 8) {
        for (size_t at = 0; at < bytes; at += 16, to += 2 * pitch) {
            quad a = load(first + at), b = load(second + at);
            store(to, ZIP_WIDE(a, b, 0));
            store(to + pitch, ZIP_WIDE(a, b, 1));
        }
        return bytes / 8;
    }
    const char *third = runs[2], *fourth = runs[3];
    for (size_t at = 0; at < bytes; at += 16, to += 4 * pitch) {
        quad a = load(first + at), b = load(second + at), c = load(third + at),
             d = load(fourth + at);
        quad low_ac = ZIP(a, c, 0), low_bd = ZIP(b, d, 0);
        quad high_ac = ZIP(a, c, 1), high_bd = ZIP(b, d, 1);
        store(to, ZIP(low_ac, low_bd, 0));
        store(to + pitch, ZIP(low_ac, low_bd, 1));
        store(to + 2 * pitch, ZIP(high_ac, high_bd, 0));
        store(to + 3 * pitch, ZIP(high_ac, high_bd, 1));
    }
    return bytes / 4;
}

/* What lies in a row of the factor becomes a column of words. */
static void transpose(const word_format *format, gemm_factor from, size_t lines, size_t k, char *to,
                      size_t pitch)
{
    alignas(64) char buffers[4][RUN_BYTES];
    const char *runs[] = {buffers[0], buffers[1], buffers[2], buffers[3]};
    size_t size = format->size, side = 16 / size, depth = pieces_of(k, format->group);
    size_t run_count = from.lines_are_rows ? lines : depth;
    size_t length = from.lines_are_rows ? depth : lines;
    for (size_t first = 0; first < run_count; first += side, to += 16) {
        size_t taken = smaller(run_count - first, side);
        for (size_t i = 0; i < taken; i++) {
            size_t element = (first + i) * format->group;
            runs[i] = from.lines_are_rows
                          ? words_along(format, gemm_factor_from(from, first + i, 0), k, buffers[i])
                          : words_across(format, gemm_factor_from(from, 0, element), lines,
                                         k - element, buffers[i]);
        }
        size_t done = taken == side ? transpose_squares(runs, size, length, to, pitch) : 0;
        for (size_t i = 0; i < taken; i++)
            for (size_t word = done; word < length; word++)
                for (size_t at = 0; at < size; at += 4)
                    memcpy(to + word * pitch + i * size + at, runs[i] + word * size + at, 4);
    }
}

void pack_rows(const word_format *format, gemm_factor from, size_t lines, size_t k, char *to,
               size_t pitch)
{
    if (!from.lines_are_rows) {
        /* Few enough for the rows being written to stay in the first cache. */
        const size_t strip = 128;
        for (size_t line = 0; line < lines; line += strip)
            transpose(format, gemm_factor_from(from, line, 0), smaller(lines - line, strip), k,
                      to + line * pitch, pitch);
        return;
    }
    size_t bytes = pieces_of(k, format->group) * format->size;
    for (size_t line = 0; line < lines; line++, to += pitch) {
        const void *words = words_along(format, gemm_factor_from(from, line, 0), k, to);
        if (words != to)
            memcpy(to, words, bytes);
    }
}

/* Rows of the factor this far ahead are fetched early: each is too short for the hardware to. */
#define ROWS_AHEAD 8

static void spread_rows(const word_format *format, gemm_factor from, size_t lines, size_t k,
                        char *to, size_t pitch, size_t panel_size)
{
    alignas(64) char buffer[RUN_BYTES];
    size_t bytes = lines * format->size;
    for (size_t element = 0; element < k; element += format->group, to += pitch) {
        for (size_t row = element + ROWS_AHEAD;
             row < smaller(element + ROWS_AHEAD + format->group, k); row++)
            for (size_t at = 0; at < lines * from.element_size; at += 64)
                __builtin_prefetch(from.data + row * from.pitch + at);
        const char *words =
            words_across(format, gemm_factor_from(from, 0, element), lines, k - element, buffer);
        char *panel = to;
        size_t done = 0;
        for (; done + pitch <= bytes; done += pitch, panel += panel_size)
            for (size_t at = 0; at < pitch; at += 16)
                store(panel + at, load(words + done + at));
        if (done < bytes)
            memcpy(panel, words + done, bytes - done);
    }
}

void pack_panels(const word_format *format, gemm_factor from, size_t lines, size_t k, char *to,
                 size_t width)
{
    size_t pitch = width * format->size, panel_size = pieces_of(k, format->group) * pitch;
    if (lines % width)
        memset(to + lines / width * panel_size, 0, panel_size);
    if (!from.lines_are_rows) {
        spread_rows(format, from, lines, k, to, pitch, panel_size);
        return;
    }
    for (size_t line = 0; line < lines; line += width, to += panel_size)
        transpose(format, gemm_factor_from(from, line, 0), smaller(lines - line, width), k, to,
                  pitch);
}
