#include "samples.h"

#include <string.h>

#define PUT(key, coding, type, value) gguf_put_raw(file, key, coding, &(type){value}, sizeof(type))

gguf_writer *sample_model(void)
{
    gguf_writer *file = gguf_writer_new();
    PUT("u8", GGUF_U8, uint8_t, 200);
    PUT("i8", GGUF_I8, int8_t, -100);
    PUT("u16", GGUF_U16, uint16_t, 60000);
    PUT("i16", GGUF_I16, int16_t, -30000);
    PUT("u32", GGUF_U32, uint32_t, 4000000000);
    PUT("i32", GGUF_I32, int32_t, -2000000000);
    PUT("u64", GGUF_U64, uint64_t, UINT64_MAX);
    PUT("i64", GGUF_I64, int64_t, INT64_MIN);
    PUT("f64", GGUF_F64, double, 0.1);
    gguf_put_f32(file, "f32", 1.5F);
    gguf_put_bool(file, "flag", true);
    gguf_put_string(file, "name", "tiny");
    gguf_put_strings(file, "words", TEXTS("one", "", "three"), 3);
    gguf_put_numbers(file, "numbers", GGUF_I32, (int32_t[]){5, -6, 7}, 3);
    /* [[1, 2], [3]] */
    const uint32_t nested[] = {GGUF_ARRAY, 2, 0, GGUF_U32, 2, 0, 1, 2, GGUF_U32, 1, 0, 3};
    gguf_put_raw(file, "nested", GGUF_ARRAY, nested, sizeof nested);
    gguf_put_tensor(file, "norm", HD_F32, 1, (size_t[]){4}, (float[]){1, 2, 3, 4});
    gguf_put_tensor(file, "weights", HD_Q8_0, 2, (size_t[]){2, 32}, (hd_q8_0[2]){{.q = {9}}});
    return file;
}

static void put_tokens(gguf_writer *file, const char *model, GPtrArray *tokens,
                       const int32_t *types)
{
    gguf_put_string(file, "tokenizer.ggml.model", model);
    gguf_put_strings(file, "tokenizer.ggml.tokens", (const char *const *)tokens->pdata,
                     tokens->len);
    gguf_put_numbers(file, "tokenizer.ggml.token_type", GGUF_I32, types, tokens->len);
}

gguf_writer *sample_bpe(const char *pre, const char *const *merges)
{
    g_autoptr(GPtrArray) tokens = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    for (int byte = 0; byte < 256; byte++)
        g_ptr_array_add(tokens, gguf_spell_bytes(&(char){(char)byte}, 1));
    for (const char *const *text = TEXTS("<|im_start|>", "<|im_end|>", "<stop>", "<think>",
                                         "<think><think>", "whole", "\u200d");
         *text; text++)
        g_ptr_array_add(tokens, g_strdup(*text));
    for (; *merges; merges += 2) {
        g_autofree char *left = gguf_spell_bytes(merges[0], strlen(merges[0]));
        g_autofree char *right = gguf_spell_bytes(merges[1], strlen(merges[1]));
        g_ptr_array_add(tokens, g_strconcat(left, right, NULL));
        g_ptr_array_add(pairs, g_strconcat(left, " ", right, NULL));
    }
    g_autofree int32_t *types = g_new(int32_t, tokens->len);
    for (size_t id = 0; id < tokens->len; id++)
        types[id] = id < BPE_START || id >= BPE_WHOLE ? 1 : id < BPE_THINK ? 3 : 4;

    gguf_writer *file = gguf_writer_new();
    put_tokens(file, "gpt2", tokens, types);
    if (pre)
        gguf_put_string(file, "tokenizer.ggml.pre", pre);
    gguf_put_strings(file, "tokenizer.ggml.merges", (const char *const *)pairs->pdata, pairs->len);
    gguf_put_u32(file, "tokenizer.ggml.bos_token_id", BPE_START);
    gguf_put_u32(file, "tokenizer.ggml.eos_token_id", BPE_STOP);
    return file;
}

gguf_writer *sample_sentencepiece(const char *const *pieces)
{
    g_autoptr(GPtrArray) tokens = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *text = TEXTS("<unk>", "<s>", "</s>"); *text; text++)
        g_ptr_array_add(tokens, g_strdup(*text));
    for (int byte = 0; byte < 256; byte++)
        g_ptr_array_add(tokens, g_strdup_printf("<0x%02X>", byte));
    for (; *pieces; pieces++)
        g_ptr_array_add(tokens, g_strdup(*pieces));
    g_autofree int32_t *types = g_new(int32_t, tokens->len);
    g_autofree float *scores = g_new(float, tokens->len);
    for (size_t id = 0; id < tokens->len; id++) {
        types[id] = id == 0 ? 2 : id < PIECE_BYTES ? 3 : id < PIECE_FIRST ? 6 : 1;
        scores[id] = -(float)id;
    }

    gguf_writer *file = gguf_writer_new();
    put_tokens(file, "llama", tokens, types);
    gguf_put_numbers(file, "tokenizer.ggml.scores", GGUF_F32, scores, tokens->len);
    return file;
}

GByteArray *sample_file(size_t index)
{
    if (index == 0)
        return gguf_writer_finish(sample_model());
    if (index == 1)
        return gguf_writer_finish(sample_sentencepiece(TEXTS("▁t", "he", "▁the", "▁▁", "▁", "é")));
    return gguf_writer_finish(sample_bpe(index == 2 ? "smollm" : "llama-bpe",
                                         TEXTS(" ", "t", "h", "e", " t", "he", " ", " ")));
}
