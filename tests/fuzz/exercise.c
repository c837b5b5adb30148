#include "exercise.h"

#include "llm/tokenizer/tokenizer.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static bool lies_within(const hd_gguf *file, const void *data, size_t size)
{
    size_t file_size;
    uintptr_t offset = (uintptr_t)data - (uintptr_t)hd_gguf_bytes(file, &file_size);
    return offset <= file_size && size <= file_size - offset;
}

static bool is_sound(const hd_gguf *file, hd_gguf_value value)
{
    if (value.kind == HD_GGUF_STRING)
        return lies_within(file, value.as.string.data, value.as.string.size);
    if (value.kind != HD_GGUF_ARRAY)
        return true;
    for (hd_gguf_value element; hd_gguf_next(&value.as.array, &element);)
        if (element.kind != value.as.array.kind || !is_sound(file, element))
            return false;
    return true;
}

static const char *walk(const hd_gguf *file)
{
    for (size_t i = 0; i < hd_gguf_key_count(file); i++) {
        hd_gguf_value value;
        if (!hd_gguf_find(file, hd_gguf_key(file, i), &value) || !is_sound(file, value))
            return "a value cannot be found, or lies outside the file";
    }
    for (size_t i = 0; i < hd_gguf_tensor_count(file); i++) {
        const hd_gguf_tensor *tensor = hd_gguf_tensor_at(file, i);
        size_t size = hd_row_size(tensor->type, tensor->shape[tensor->rank - 1]);
        for (uint32_t axis = 0; axis + 1 < tensor->rank; axis++)
            if (__builtin_mul_overflow(size, tensor->shape[axis], &size))
                return "a tensor's shape overflows";
        if (size != tensor->size || !lies_within(file, tensor->data, size) ||
            (uintptr_t)tensor->data % 8 || hd_gguf_find_tensor(file, tensor->name) != tensor)
            return "a tensor is misplaced, or cannot be found";
    }
    return NULL;
}

static const char *encode(const tokenizer *self, const char *text, size_t size, unsigned flags)
{
    int32_t *ids;
    size_t count;
    if (tokenizer_encode(self, text, size, flags, &ids, &count) != HD_OK)
        return NULL;
    g_autoptr(GString) decoded = g_string_new("");
    for (size_t i = 0; i < count; i++) {
        hd_gguf_string piece = tokenizer_decode(self, ids[i], DECODE_SPECIALS);
        g_string_append_len(decoded, piece.data, (gssize)piece.size);
    }
    free(ids);
    /* SentencePiece adds spaces, and reads U+2581 as one. */
    size_t at = 0;
    for (size_t i = 0; i < decoded->len; i++) {
        if (at < size && decoded->str[i] == text[at])
            at++;
        else if (decoded->str[i] != ' ')
            return "decoding gives another text";
    }
    return at == size ? NULL : "decoding gives a shorter text";
}

static const char *tokenize(const hd_gguf *file, const char *bytes, size_t size)
{
    static const char prose[] = "<|im_start|>He's  the 1234 \xff\0é\r\n <think></s>whole \xe2\x96";
    tokenizer *self;
    if (tokenizer_load(file, &self) != HD_OK)
        return NULL;
    const char *fault = encode(self, prose, sizeof prose - 1, ENCODE_SPECIALS);
    /* The file's last bytes are a text that the fuzzer can vary. */
    size_t length = MIN(size, 64);
    const char *tail = bytes + size - length;
    if (!fault && !memmem(tail, length, "\u2581", 3))
        fault = encode(self, tail, length, 0);
    tokenizer_free(self);
    return fault;
}

const char *exercise(const void *bytes, size_t size)
{
    g_autofree char *copy = g_memdup2(bytes, size);
    hd_gguf *file;
    hd_status status = hd_gguf_parse(copy, size, &file);
    if (status != HD_OK)
        return status == HD_INVALID ? NULL : "a refusal is not HD_INVALID";
    const char *fault = walk(file);
    if (!fault)
        fault = tokenize(file, copy, size);
    hd_gguf_close(file);
    return fault;
}
