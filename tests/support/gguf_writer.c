#include "gguf_writer.h"

#include <string.h>

struct gguf_writer {
    GByteArray *metadata, *directory, *data;
    uint64_t keys, tensors;
    uint32_t alignment;
};

static void add(GByteArray *to, const void *bytes, size_t size)
{
    g_byte_array_append(to, bytes, (guint)size);
}

static void add_u32(GByteArray *to, uint32_t value)
{
    add(to, &value, sizeof value);
}

static void add_u64(GByteArray *to, uint64_t value)
{
    add(to, &value, sizeof value);
}

static void add_string(GByteArray *to, const char *text)
{
    add_u64(to, strlen(text));
    add(to, text, strlen(text));
}

static void pad(GByteArray *to, uint32_t alignment)
{
    while (to->len % alignment)
        add(to, "", 1);
}

gguf_writer *gguf_writer_new(void)
{
    gguf_writer *self = g_new(gguf_writer, 1);
    *self = (gguf_writer){g_byte_array_new(), g_byte_array_new(), g_byte_array_new(), 0, 0, 32};
    return self;
}

void gguf_put_raw(gguf_writer *self, const char *key, uint32_t coding, const void *bytes,
                  size_t size)
{
    self->keys++;
    add_string(self->metadata, key);
    add_u32(self->metadata, coding);
    add(self->metadata, bytes, size);
}

void gguf_put_u32(gguf_writer *self, const char *key, uint32_t value)
{
    gguf_put_raw(self, key, GGUF_U32, &value, sizeof value);
}

void gguf_put_f32(gguf_writer *self, const char *key, float value)
{
    gguf_put_raw(self, key, GGUF_F32, &value, sizeof value);
}

void gguf_put_bool(gguf_writer *self, const char *key, bool value)
{
    gguf_put_raw(self, key, GGUF_BOOL, &(uint8_t){value}, 1);
}

void gguf_put_string(gguf_writer *self, const char *key, const char *value)
{
    gguf_put_raw(self, key, GGUF_STRING, NULL, 0);
    add_string(self->metadata, value);
}

static void begin_array(gguf_writer *self, const char *key, uint32_t coding, size_t count)
{
    gguf_put_raw(self, key, GGUF_ARRAY, &coding, sizeof coding);
    add_u64(self->metadata, count);
}

void gguf_put_strings(gguf_writer *self, const char *key, const char *const *values, size_t count)
{
    begin_array(self, key, GGUF_STRING, count);
    for (size_t i = 0; i < count; i++)
        add_string(self->metadata, values[i]);
}

void gguf_put_numbers(gguf_writer *self, const char *key, gguf_coding coding, const void *values,
                      size_t count)
{
    begin_array(self, key, coding, count);
    add(self->metadata, values, count * 4);
}

void gguf_put_alignment(gguf_writer *self, uint32_t alignment)
{
    gguf_put_u32(self, "general.alignment", alignment);
    self->alignment = alignment;
}

char *gguf_spell_bytes(const char *bytes, size_t size)
{
    GString *spelt = g_string_new("");
    for (size_t i = 0; i < size; i++) {
        gunichar byte = (unsigned char)bytes[i];
        if (byte <= ' ')
            byte += 0x100;
        else if (byte >= 0x7f && byte <= 0xa0)
            byte += 0x121 - 0x7f;
        else if (byte == 0xad)
            byte = 0x143;
        g_string_append_unichar(spelt, byte);
    }
    return g_string_free(spelt, FALSE);
}

void gguf_put_byte_tokenizer(gguf_writer *self, size_t size)
{
    char **tokens = g_new0(char *, size + 1);
    int32_t *types = g_new(int32_t, size);
    for (size_t i = 0; i < size; i++) {
        bool is_control = i == 256 || i == 257;
        types[i] = is_control ? 3 : 1;
        if (is_control)
            tokens[i] = g_strdup(i == 256 ? "<|im_start|>" : "<|im_end|>");
        else
            tokens[i] =
                i < 256 ? gguf_spell_bytes(&(char){(char)i}, 1) : g_strdup_printf("<%zu>", i);
    }
    gguf_put_string(self, "tokenizer.ggml.model", "gpt2");
    gguf_put_string(self, "tokenizer.ggml.pre", "gpt-2");
    gguf_put_strings(self, "tokenizer.ggml.tokens", (const char *const *)tokens, size);
    gguf_put_numbers(self, "tokenizer.ggml.token_type", GGUF_I32, types, size);
    gguf_put_strings(self, "tokenizer.ggml.merges", NULL, 0);
    gguf_put_u32(self, "tokenizer.ggml.bos_token_id", 256);
    gguf_put_u32(self, "tokenizer.ggml.eos_token_id", 257);
    g_strfreev(tokens);
    g_free(types);
}

void gguf_put_tensor(gguf_writer *self, const char *name, hd_type type, uint32_t rank,
                     const size_t *shape, const void *data)
{
    static const uint32_t numbers[] = {
        [HD_F32] = 0,  [HD_F16] = 1,  [HD_Q4_0] = 2,  [HD_Q4_1] = 3,  [HD_Q5_0] = 6,
        [HD_Q5_1] = 7, [HD_Q8_0] = 8, [HD_Q4_K] = 12, [HD_Q5_K] = 13, [HD_Q6_K] = 14,
        [HD_I8] = 24,  [HD_I32] = 26, [HD_F64] = 28,  [HD_BF16] = 30};
    self->tensors++;
    add_string(self->directory, name);
    add_u32(self->directory, rank);
    size_t elements = 1;
    for (uint32_t axis = rank; axis--;) {
        add_u64(self->directory, shape[axis]);
        elements *= shape[axis];
    }
    add_u32(self->directory, numbers[type]);
    pad(self->data, self->alignment);
    add_u64(self->directory, self->data->len);
    add(self->data, data, hd_row_size(type, elements));
}

static void move(GByteArray *to, GByteArray *part)
{
    add(to, part->data, part->len);
    g_byte_array_unref(part);
}

GByteArray *gguf_writer_finish(gguf_writer *self)
{
    GByteArray *file = g_byte_array_new();
    add(file, "GGUF", 4);
    add_u32(file, 3);
    add_u64(file, self->tensors);
    add_u64(file, self->keys);
    move(file, self->metadata);
    move(file, self->directory);
    if (self->tensors)
        pad(file, self->alignment);
    move(file, self->data);
    g_free(self);
    return file;
}

bool gguf_writer_save(gguf_writer *self, const char *path)
{
    g_autoptr(GByteArray) file = gguf_writer_finish(self);
    return g_file_set_contents_full(path, (const char *)file->data, file->len,
                                    G_FILE_SET_CONTENTS_NONE, 0666, NULL);
}
