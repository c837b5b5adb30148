#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_TEXT_BYTES ((size_t)1 << 30)
#define UTF8_MARK "\xef\xbb\xbf"
#define REPLACEMENT "\xef\xbf\xbd"

bool text_append(text *self, const char *bytes, size_t size)
{
    if (size > self->capacity - self->size) {
        size_t capacity = 2 * self->capacity + size;
        char *data = realloc(self->data, capacity);
        if (!data)
            return false;
        self->data = data;
        self->capacity = capacity;
    }
    if (size)
        memcpy(self->data + self->size, bytes, size);
    self->size += size;
    return true;
}

place text_source(const char *path)
{
    return (place){.name = strcmp(path, "-") == 0 ? "standard input" : path};
}

static bool starts_with(const char *bytes, size_t size, const char *start, size_t start_size)
{
    return size >= start_size && memcmp(bytes, start, start_size) == 0;
}

static outcome read_all(text *self, FILE *file, place source)
{
    char piece[BUFSIZ];
    size_t size = fread(piece, 1, sizeof piece, file);
    if (starts_with(piece, size, "\xff\xfe", 2) || starts_with(piece, size, "\xfe\xff", 2) ||
        starts_with(piece, size, "\0\0\xfe\xff", 4))
        return bad_input(source, "the text is UTF-16 or UTF-32; save it as UTF-8");
    size_t mark = starts_with(piece, size, UTF8_MARK, strlen(UTF8_MARK)) ? strlen(UTF8_MARK) : 0;
    struct stat about;
    bool is_huge = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode) &&
                   about.st_size - ftello(file) > (off_t)MOST_TEXT_BYTES;
    for (; size; size = fread(piece, 1, sizeof piece, file), mark = 0) {
        if (is_huge || self->size + size > MOST_TEXT_BYTES)
            return bad_input(source, "the text is longer than 1 GiB");
        if (!text_append(self, piece + mark, size - mark))
            return bad_input(source, "the text is too large for memory");
    }
    return ferror(file) ? bad_input(source, "cannot read the file: %s", strerror(errno)) : FINE;
}

outcome text_read(text *self, const char *path)
{
    if (strcmp(path, "-") == 0)
        return read_all(self, stdin, text_source(path));
    FILE *file = fopen(path, "rb");
    if (!file)
        return bad_input(text_source(path), "cannot open the file: %s", strerror(errno));
    outcome result = read_all(self, file, text_source(path));
    (void)fclose(file);
    return result;
}

void text_drop_last_newline(text *self)
{
    if (!self->size || self->data[self->size - 1] != '\n')
        return;
    self->size--;
    self->size -= self->size && self->data[self->size - 1] == '\r';
}

/* How many of the first bytes could belong to one character, and how many that has in all. */
static size_t match_character(const unsigned char *bytes, size_t size, size_t *whole)
{
    unsigned lead = bytes[0];
    *whole = lead < 0x80                  ? 1
             : lead < 0xc2 || lead > 0xf4 ? 0
             : lead < 0xe0                ? 2
             : lead < 0xf0                ? 3
                                          : 4;
    /* The second byte's range rules out overlong forms, surrogates and what is above U+10FFFF. */
    unsigned least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t count = 1;
    for (; count < *whole && count < size && bytes[count] >= least && bytes[count] <= most; count++)
        least = 0x80, most = 0xbf;
    return count;
}

void text_warn_unless_utf8(const text *self, place source)
{
    for (size_t at = 0, whole = 0; at < self->size; at += whole) {
        const unsigned char *next = (const unsigned char *)self->data + at;
        if (match_character(next, self->size - at, &whole) != whole || !*next) {
            complain(source, "warning: this is not UTF-8 text; it has 0x%02x at byte %zu", *next,
                     at);
            return;
        }
    }
}

static void print_in_json(FILE *out, unsigned char ascii)
{
    if (ascii == '\n')
        (void)fputs("\\n", out);
    else if (ascii < ' ')
        (void)fprintf(out, "\\u%04x", ascii);
    else
        (void)fprintf(out, ascii == '"' || ascii == '\\' ? "\\%c" : "%c", ascii);
}

size_t text_print(FILE *out, const char *bytes, size_t size, printing how)
{
    const char *quote = how == PRINT_JSON ? "\"" : "";
    (void)fputs(quote, out);
    size_t done = 0;
    while (done < size) {
        const unsigned char *next = (const unsigned char *)bytes + done;
        size_t whole = 0;
        size_t count = match_character(next, size - done, &whole);
        if (how == PRINT_SO_FAR && count < whole && done + count == size)
            break;
        if (count != whole)
            (void)fputs(REPLACEMENT, out);
        else if (how == PRINT_JSON && whole == 1)
            print_in_json(out, *next);
        else
            (void)fwrite(next, 1, count, out);
        done += count;
    }
    (void)fputs(quote, out);
    return done;
}
