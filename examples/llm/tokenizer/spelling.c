#include "spelling.h"

#include <glib.h>
#include <string.h>

/* Bytes that are not printable in Latin-1 take the characters from U+0100 on, in order. */
static int byte_of(unsigned character)
{
    if (character < 0x100) {
        bool is_unprintable =
            character <= ' ' || (character >= 0x7f && character <= 0xa0) || character == 0xad;
        return is_unprintable ? -1 : (int)character;
    }
    int place = (int)character - 0x100;
    if (place <= ' ')
        return place;
    place += 0x7f - (' ' + 1);
    return place <= 0xa0 ? place : place == 0xa1 ? 0xad : -1;
}

size_t unspell_bytes(const char *text, size_t size, char *bytes)
{
    const unsigned char *spelt = (const unsigned char *)text;
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        unsigned lead = spelt[at++];
        int byte = -1;
        if (lead < 0x80)
            byte = byte_of(lead);
        else if (lead >= 0xc2 && lead <= 0xc5 && at < size && (spelt[at] & 0xc0) == 0x80)
            byte = byte_of((lead & 0x1f) << 6 | (spelt[at++] & 0x3f));
        if (byte < 0)
            return MISSPELT;
        bytes[count++] = (char)byte;
    }
    return count;
}

size_t unspell_spaces(const char *text, size_t size, char *bytes)
{
    static const char mark[3] = {'\xe2', '\x96', '\x81'};
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        if (size - at >= sizeof mark && memcmp(text + at, mark, sizeof mark) == 0) {
            bytes[count++] = ' ';
            at += sizeof mark;
        } else {
            bytes[count++] = text[at++];
        }
    }
    return count;
}

int spelt_byte(hd_gguf_string text)
{
    if (text.size != 6 || memcmp(text.data, "<0x", 3) != 0 || text.data[5] != '>')
        return -1;
    int high = g_ascii_xdigit_value(text.data[3]);
    int low = g_ascii_xdigit_value(text.data[4]);
    return high < 0 || low < 0 ? -1 : 16 * high + low;
}

const char *printable_text(hd_gguf_string text, char shown[static PRINTABLE_SIZE])
{
    size_t size = MIN(text.size, PRINTABLE_SIZE - 1);
    for (size_t i = 0; i < size; i++)
        shown[i] = (char)(g_ascii_iscntrl(text.data[i]) ? '?' : text.data[i]);
    shown[size] = '\0';
    for (const char *bad = shown; !g_utf8_validate(bad, -1, &bad);)
        shown[bad - shown] = '?';
    return shown;
}
