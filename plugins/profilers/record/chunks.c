#include "chunks.h"

#include <string.h>
#include <zlib.h>

#define FORMAT_VERSION 1
#define LONGEST_TEXT 65536

static void append_word(GString *bytes, uint32_t word)
{
    word = GUINT32_TO_LE(word);
    g_string_append_len(bytes, (const char *)&word, sizeof word);
}

void append_number(GString *body, uint64_t number)
{
    uint8_t bytes[LONGEST_NUMBER];
    g_string_append_len(body, (const char *)bytes, put_number(bytes, number) - bytes);
}

void append_text(GString *body, const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    append_number(body, length);
    g_string_append_len(body, text, (gssize)length);
}

hd_status chunks_open(chunks *self, const hd_host *host, const char *path)
{
    hd_status status = output_open(&self->file, host, path);
    if (status != HD_OK)
        return status;
    self->check = 0;
    self->pending = g_string_new("\x89HDREC\r\n");
    append_word(self->pending, FORMAT_VERSION);
    return HD_OK;
}

void chunks_add(chunks *self, const char *kind, const void *body, size_t size)
{
    GString *bytes = self->pending;
    size_t start = bytes->len;
    g_string_append_len(bytes, kind, 4);
    append_word(bytes, (uint32_t)size);
    append_word(bytes, (uint32_t)crc32(0, body, (uInt)size));
    self->check =
        (uint32_t)crc32(self->check, (const Bytef *)bytes->str + start, (uInt)(bytes->len - start));
    append_word(bytes, self->check);
    g_string_append_len(bytes, body, (gssize)size);
}

void chunks_write(chunks *self)
{
    output_write(&self->file, self->pending->str, self->pending->len);
    g_string_truncate(self->pending, 0);
}

hd_status chunks_flush(chunks *self)
{
    const output *file = &self->file;
    chunks_write(self);
    return file->error ? file->host->fail(file->host, HD_IO, "cannot write '%s': %s", file->path,
                                          g_strerror(file->error))
                       : HD_OK;
}

hd_status chunks_close(chunks *self)
{
    chunks_write(self);
    g_string_free(self->pending, true);
    return output_close(&self->file);
}
