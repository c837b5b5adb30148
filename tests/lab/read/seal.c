#include "seal.h"

#include <zlib.h>

static void put_word(uint8_t *at, uLong word)
{
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(word >> 8 * i);
}

void seal_record(uint8_t *bytes, size_t size)
{
    uLong check = 0;
    for (size_t at = RECORD_START_BYTES; at + CHUNK_HEADER_BYTES <= size;) {
        uint8_t *header = bytes + at;
        size_t length = header[4] | header[5] << 8 | header[6] << 16 | (size_t)header[7] << 24;
        at += CHUNK_HEADER_BYTES + length;
        if (at <= size)
            put_word(header + 8, crc32(0, header + CHUNK_HEADER_BYTES, (uInt)length));
        put_word(header + 12, check = crc32(check, header, 12));
    }
}
