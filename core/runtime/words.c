#include "words.h"

#include "error.h"
#include "support.h"

#include <stdio.h>

#define LEAST_CAPACITY 120

static const char lost[] = "(no memory for these words)";

bool words_are_lost(const char *words)
{
    return words == lost;
}

void words_free(const char *words)
{
    if (words != lost)
        free((char *)words);
}

hd_status words_export(char *words, char **exported)
{
    *exported = words_are_lost(words) ? NULL : words;
    return *exported ? HD_OK : error_no_memory("the text");
}

/* For that many more bytes, and a terminator. */
static bool make_room(prose *self, size_t more)
{
    if (self->is_short || more < self->capacity - self->length)
        return !self->is_short;
    size_t capacity = 2 * self->length + more + LEAST_CAPACITY;
    char *larger = realloc(self->bytes, capacity);
    self->is_short = !larger;
    if (larger) {
        self->bytes = larger;
        self->capacity = capacity;
    }
    return larger != NULL;
}

HD_PRINTF(2, 0) static void add_formatted(prose *self, const char *format, va_list arguments)
{
    for (size_t needed = 0; make_room(self, needed);) {
        size_t room = self->capacity - self->length;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(self->bytes + self->length, room, format, copy);
        va_end(copy);
        self->is_short = length < 0;
        needed = (size_t)length;
        if (needed < room) {
            self->length += needed;
            return;
        }
    }
}

void prose_add(prose *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(self, format, arguments);
    va_end(arguments);
}

void prose_add_bytes(prose *self, const char *bytes, size_t length)
{
    if (!make_room(self, length))
        return;
    memcpy(self->bytes + self->length, bytes, length);
    self->length += length;
    self->bytes[self->length] = '\0';
}

void prose_add_escaped(prose *self, const char *text, size_t most)
{
    static const char special[] = "\b\f\n\r\t\v\\\"";
    static const char letters[] = "bfnrtv\\\"";
    for (size_t i = 0; i < most && text[i]; i++) {
        unsigned char byte = (unsigned char)text[i];
        const char *found = strchr(special, byte);
        if (found)
            prose_add(self, "\\%c", letters[found - special]);
        else if (byte < ' ' || byte > '~')
            prose_add(self, "\\%03o", byte);
        else
            prose_add_bytes(self, &text[i], 1);
    }
}

void prose_add_words(prose *self, char *words)
{
    self->is_short |= words_are_lost(words);
    prose_add_bytes(self, words, strlen(words));
    words_free(words);
}

char *prose_finish(prose *self)
{
    prose_add_bytes(self, "", 0);
    char *words = self->is_short ? (char *)lost : self->bytes;
    if (self->is_short)
        free(self->bytes);
    *self = (prose){0};
    return words;
}

char *words_format_va(const char *format, va_list arguments)
{
    prose made = {0};
    add_formatted(&made, format, arguments);
    return prose_finish(&made);
}

char *words_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *words = words_format_va(format, arguments);
    va_end(arguments);
    return words;
}

char *words_copy(const char *original)
{
    char *copy = original ? strdup(original) : NULL;
    return copy || !original ? copy : (char *)lost;
}
