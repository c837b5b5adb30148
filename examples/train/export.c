#include "export.h"

#include "../common/access.h"
#include "draft.h"

#include <sys/stat.h>

#define ARCHITECTURE "llama"
#define ALL_F32 0

typedef struct vocabulary {
    char letters[VOCABULARY][2];
    hd_gguf_string tokens[VOCABULARY];
} vocabulary;

/* As byte-level BPE does: the bytes that Latin-1 cannot print take the characters from U+0100 on.
 */
static void spell_bytes(vocabulary *self)
{
    gunichar spare = 0x100;
    for (gunichar byte = 0; byte < VOCABULARY; byte++) {
        bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        int size = g_unichar_to_utf8(is_printable ? byte : spare++, self->letters[byte]);
        self->tokens[byte] = (hd_gguf_string){self->letters[byte], (size_t)size};
    }
}

static void begin_file(draft *file, const char *path, const model *network)
{
    const recipe *sizes = &network->sizes;
    vocabulary words;
    spell_bytes(&words);
    const hd_gguf_new_key keys[] = {
        TEXT_KEY("general.architecture", ARCHITECTURE),
        COUNT_KEY("general.file_type", ALL_F32),
        COUNT_KEY("llama.vocab_size", VOCABULARY),
        COUNT_KEY("llama.context_length", sizes->context),
        COUNT_KEY("llama.embedding_length", sizes->width),
        COUNT_KEY("llama.block_count", sizes->layers),
        COUNT_KEY("llama.feed_forward_length", sizes->hidden),
        COUNT_KEY("llama.attention.head_count", sizes->heads),
        COUNT_KEY("llama.attention.head_count_kv", sizes->kv_heads),
        KEY_OF("llama.attention.layer_norm_rms_epsilon", HD_GGUF_AS_F32, float, NORM_EPSILON),
        COUNT_KEY("llama.rope.dimension_count", sizes->width / sizes->heads),
        KEY_OF("llama.rope.freq_base", HD_GGUF_AS_F32, float, ROPE_BASE),
        TEXT_KEY("tokenizer.ggml.model", "gpt2"),
        TEXT_KEY("tokenizer.ggml.pre", "gpt-2"),
        {"tokenizer.ggml.tokens", HD_GGUF_AS_STRING, words.tokens, true, VOCABULARY},
        {"tokenizer.ggml.merges", HD_GGUF_AS_STRING, .is_array = true},
        /* Other programs need these two. No text has a NUL. */
        COUNT_KEY("tokenizer.ggml.bos_token_id", 0),
        COUNT_KEY("tokenizer.ggml.eos_token_id", 0),
        KEY_OF("tokenizer.ggml.add_bos_token", HD_GGUF_AS_BOOL, uint8_t, false),
    };
    hd_gguf_new_tensor *tensors = g_new(hd_gguf_new_tensor, network->parameter_count);
    for (size_t i = 0; i < network->parameter_count; i++) {
        const parameter *one = &network->parameters[i];
        tensors[i] = one->rows
                         ? (hd_gguf_new_tensor){one->name, HD_F32, 2, {one->rows, one->columns}}
                         : (hd_gguf_new_tensor){one->name, HD_F32, 1, {one->columns}};
    }
    draft_begin(file, path, NULL, keys, G_N_ELEMENTS(keys), tensors, network->parameter_count);
    g_free(tensors);
}

bool export_may_replace(const char *path)
{
    struct stat old;
    if (stat(path, &old) != 0 || !old.st_size)
        return true;
    hd_gguf *file = NULL;
    hd_gguf_string kind;
    bool is_model = hd_gguf_open(path, &file) == HD_OK &&
                    hd_gguf_get_string(file, "general.architecture", &kind) == HD_OK &&
                    hd_gguf_string_is(kind, ARCHITECTURE);
    hd_gguf_close(file);
    return is_model;
}

outcome export_model(const trainer *from, const char *path)
{
    const model *network = from->network;
    hd_access access;
    if (tensor_acquire(from->runtime, from->tensors[WEIGHTS], HD_READ, &access) != HD_OK)
        return runtime_failed();
    const float *weights = access.operand.data;
    draft file;
    begin_file(&file, path, network);
    for (size_t i = 0; i < network->parameter_count; i++) {
        const parameter *one = &network->parameters[i];
        draft_add_floats(&file, weights + one->first, parameter_length(one));
        draft_end_tensor(&file);
    }
    return draft_finish(&file, outcome_of(hd_release(from->runtime, &access)));
}
