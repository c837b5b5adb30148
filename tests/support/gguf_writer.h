/* Writes GGUF files for tests. It checks nothing, so that it can write bad ones too. */
#ifndef HEDDLE_TESTS_GGUF_WRITER_H
#define HEDDLE_TESTS_GGUF_WRITER_H

#include <heddle-plugin/elements.h>

#include <glib.h>

/* As files number them. */
typedef enum gguf_coding {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64
} gguf_coding;

typedef struct gguf_writer gguf_writer;

gguf_writer *gguf_writer_new(void);

void gguf_put_u32(gguf_writer *self, const char *key, uint32_t value);
void gguf_put_f32(gguf_writer *self, const char *key, float value);
void gguf_put_bool(gguf_writer *self, const char *key, bool value);
void gguf_put_string(gguf_writer *self, const char *key, const char *value);
void gguf_put_strings(gguf_writer *self, const char *key, const char *const *values, size_t count);
/* An array of GGUF_I32 or GGUF_F32. */
void gguf_put_numbers(gguf_writer *self, const char *key, gguf_coding coding, const void *values,
                      size_t count);
/* Any value, as its bytes. */
void gguf_put_raw(gguf_writer *self, const char *key, uint32_t coding, const void *bytes,
                  size_t size);
/* Puts general.alignment, and keeps to it. Before any tensor. */
void gguf_put_alignment(gguf_writer *self, uint32_t alignment);

/* A byte-level BPE tokenizer of `size` tokens, 258 at least. Token i < 256 is the byte i, 256 is
 * <|im_start|> and BOS, which is not added, and 257 is <|im_end|> and EOS. Any others spell "<258>"
 * and so on, and no text encodes to them. */
void gguf_put_byte_tokenizer(gguf_writer *self, size_t size);
/* How byte-level BPE spells these bytes in a file. The caller frees it. */
char *gguf_spell_bytes(const char *bytes, size_t size);

/* The shape has rows last, as in Heddle. The data is copied. */
void gguf_put_tensor(gguf_writer *self, const char *name, hd_type type, uint32_t rank,
                     const size_t *shape, const void *data);

/* Both free the writer. */
GByteArray *gguf_writer_finish(gguf_writer *self);
bool gguf_writer_save(gguf_writer *self, const char *path);

#endif
