/* The framing of a record, as docs/records.md describes it. */
#ifndef HEDDLE_RECORD_CHUNKS_H
#define HEDDLE_RECORD_CHUNKS_H

#include "common/output.h"

#include <glib.h>

#define LONGEST_NUMBER 10

/* Whole chunks gather in `pending` until they are flushed. */
typedef struct chunks {
    output file;
    GString *pending;
    uint32_t check; /* of the last chunk's header */
} chunks;

/* On failure there is nothing to close. */
hd_status chunks_open(chunks *self, const hd_host *host, const char *path);
/* `kind` is four letters. */
void chunks_add(chunks *self, const char *kind, const void *body, size_t size);
/* The first keeps a failure for later, and the second reports it. */
void chunks_write(chunks *self);
hd_status chunks_flush(chunks *self);
hd_status chunks_close(chunks *self);

/* Each returns the end of what it wrote. */
static inline uint8_t *put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline uint8_t *put_step(uint8_t *at, uint64_t from, uint64_t to)
{
    uint64_t step = to - from;
    return put_number(at, step << 1 ^ -(step >> 63));
}

void append_number(GString *body, uint64_t number);
/* NULL is stored as "". */
void append_text(GString *body, const char *text);

#endif
