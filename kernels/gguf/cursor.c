/* Bounded reading, and messages that say where it failed. */
#include "reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void gguf_refuse(gguf_cursor *in, size_t byte, const char *format, ...)
{
    if (in->status != HD_OK)
        return;
    char cause[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    if (in->name)
        in->status =
            hd_set_error(HD_INVALID, "byte %zu, %s '%.100s': %s", byte, in->noun, in->name, cause);
    else if (in->noun)
        in->status =
            hd_set_error(HD_INVALID, "byte %zu, %s %zu: %s", byte, in->noun, in->number, cause);
    else
        in->status = hd_set_error(HD_INVALID, "byte %zu: %s", byte, cause);
}

const unsigned char *gguf_take(gguf_cursor *in, uint64_t size)
{
    if (size > in->size - in->at)
        gguf_refuse(in, in->at,
                    "the file is truncated: it has %zu bytes, and needs at least %" PRIu64 " more",
                    in->size, size - (in->size - in->at));
    if (in->status != HD_OK)
        return NULL;
    in->at += size;
    return in->bytes + in->at - size;
}

static void take_into(gguf_cursor *in, void *number, size_t size)
{
    const unsigned char *bytes = gguf_take(in, size);
    if (bytes)
        memcpy(number, bytes, size);
}

uint32_t gguf_take_u32(gguf_cursor *in)
{
    uint32_t number = 0;
    take_into(in, &number, sizeof number);
    return number;
}

uint64_t gguf_take_u64(gguf_cursor *in)
{
    uint64_t number = 0;
    take_into(in, &number, sizeof number);
    return number;
}

size_t gguf_take_count(gguf_cursor *in, size_t least_size, const char *things)
{
    size_t byte = in->at;
    uint64_t count = gguf_take_u64(in);
    if (count <= (in->size - in->at) / least_size)
        return count;
    gguf_refuse(in, byte,
                "the file is truncated or damaged: %" PRIu64
                " %s cannot fit in the %zu bytes that are left",
                count, things, in->size - in->at);
    return 0;
}
