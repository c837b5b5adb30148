/* Loading a tokenizer, and all that it does but encode. */
#include "loaded.h"
#include "spelling.h"

#include <glib.h>
#include <string.h>

#define PRE_KEY "tokenizer.ggml.pre"
#define BOS_KEY "tokenizer.ggml.bos_token_id"

static hd_status read_kind(tokenizer *self, const hd_gguf *file)
{
    hd_gguf_string name;
    if (hd_gguf_get_string(file, "tokenizer.ggml.model", &name) != HD_OK)
        return HD_INVALID;
    if (hd_gguf_string_is(name, "llama"))
        return HD_OK;
    if (!hd_gguf_string_is(name, "gpt2"))
        return hd_set_error(
            HD_INVALID,
            "the tokenizer '%s' is not supported; these are: gpt2 (byte-level BPE), "
            "llama (SentencePiece)",
            PRINTABLE(name));
    if (!hd_gguf_find(file, PRE_KEY, NULL))
        return hd_set_error(HD_INVALID, "the file names no pre-tokenizer: the key '" PRE_KEY
                                        "' is missing; convert the model again");
    if (hd_gguf_get_string(file, PRE_KEY, &name) != HD_OK)
        return HD_INVALID;
    self->words = pretokenizer_find(name);
    return self->words ? HD_OK : HD_INVALID;
}

static hd_status read_flag(const hd_gguf *file, const char *key, bool fallback, bool *flag)
{
    *flag = fallback;
    return hd_gguf_find(file, key, NULL) ? hd_gguf_get_bool(file, key, flag) : HD_OK;
}

static hd_status read_id(const tokenizer *self, const hd_gguf *file, const char *key, int32_t *id)
{
    int64_t number = NO_TOKEN;
    hd_gguf_value value;
    hd_status status = HD_OK;
    /* Some converters write "none" as -1 in a u32. */
    if (hd_gguf_find(file, key, &value) &&
        !(value.kind == HD_GGUF_INTEGER && value.as.integer == UINT32_MAX))
        status =
            hd_gguf_get_integer(file, key, NO_TOKEN, (int64_t)tokenizer_size(self) - 1, &number);
    *id = (int32_t)number;
    return status;
}

/* SentencePiece's own BOS or EOS, for a file that leaves its key out. */
static int32_t conventional(const tokenizer *self, const char *text)
{
    int32_t id = self->words ? NO_TOKEN : vocabulary_find(&self->vocabulary, text, strlen(text));
    return id != NO_TOKEN && self->vocabulary.tokens[id].type == TOKEN_CONTROL ? id : NO_TOKEN;
}

static hd_status read_ends(tokenizer *self, const hd_gguf *file)
{
    static const char *const keys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                       "tokenizer.ggml.eom_token_id"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        int32_t id;
        if (read_id(self, file, keys[i], &id) != HD_OK)
            return HD_INVALID;
        if (i == 0)
            self->eos = id = hd_gguf_find(file, keys[i], NULL) ? id : conventional(self, "</s>");
        if (id != NO_TOKEN)
            self->vocabulary.tokens[id].ends_generation = true;
    }
    return HD_OK;
}

static hd_status read_start(tokenizer *self, const hd_gguf *file)
{
    if (read_id(self, file, BOS_KEY, &self->bos) != HD_OK)
        return HD_INVALID;
    if (!hd_gguf_find(file, BOS_KEY, NULL))
        self->bos = conventional(self, "<s>");
    bool is_usual = self->bos != NO_TOKEN && (!self->words || self->words->wants_bos);
    if (read_flag(file, "tokenizer.ggml.add_bos_token", is_usual, &self->wants_bos) != HD_OK)
        return HD_INVALID;
    if (self->wants_bos && self->bos == NO_TOKEN)
        return hd_set_error(HD_INVALID, "a text must start with BOS, but '" BOS_KEY "' names none");
    if (self->words)
        return HD_OK;
    return read_flag(file, "tokenizer.ggml.add_space_prefix", true, &self->adds_space);
}

static bool finds_phrase(const vocabulary *tokens)
{
    for (int32_t id = 0; id < (int32_t)tokens->count; id++) {
        hd_gguf_string text = vocabulary_text(tokens, id);
        if (tokens->tokens[id].type == TOKEN_NORMAL &&
            spaced_word_size(text.data, text.size) < text.size)
            return true;
    }
    return false;
}

hd_status tokenizer_load(const hd_gguf *file, tokenizer **loaded)
{
    tokenizer *self = g_new0(tokenizer, 1);
    if (read_kind(self, file) != HD_OK ||
        vocabulary_load(&self->vocabulary, file, self->words != NULL) != HD_OK ||
        pair_rules_load(&self->pairs, &self->vocabulary, file, self->words != NULL) != HD_OK ||
        read_start(self, file) != HD_OK || read_ends(self, file) != HD_OK) {
        tokenizer_free(self);
        return HD_INVALID;
    }
    self->has_phrases = !self->words && finds_phrase(&self->vocabulary);
    *loaded = self;
    return HD_OK;
}

void tokenizer_free(tokenizer *self)
{
    if (!self)
        return;
    pair_rules_free(&self->pairs);
    vocabulary_free(&self->vocabulary);
    g_free(self);
}

size_t tokenizer_size(const tokenizer *self)
{
    return self->vocabulary.count;
}

int32_t tokenizer_bos(const tokenizer *self)
{
    return self->bos;
}

int32_t tokenizer_eos(const tokenizer *self)
{
    return self->eos;
}

bool tokenizer_wants_bos(const tokenizer *self)
{
    return self->wants_bos;
}

static bool has_token(const tokenizer *self, int32_t id)
{
    return id >= 0 && (size_t)id < tokenizer_size(self);
}

bool tokenizer_ends_generation(const tokenizer *self, int32_t id)
{
    return has_token(self, id) && self->vocabulary.tokens[id].ends_generation;
}

hd_gguf_string tokenizer_decode(const tokenizer *self, int32_t id, unsigned flags)
{
    static const hd_gguf_string nothing = {"", 0};
    if (!has_token(self, id))
        return nothing;
    token_type type = self->vocabulary.tokens[id].type;
    hd_gguf_string text = vocabulary_text(&self->vocabulary, id);
    if (type == TOKEN_CONTROL || type == TOKEN_UNKNOWN || type == TOKEN_UNUSED)
        return flags & DECODE_SPECIALS ? text : nothing;
    if ((flags & DECODE_FIRST) && self->adds_space && type != TOKEN_ADDED && text.size &&
        text.data[0] == ' ')
        return (hd_gguf_string){text.data + 1, text.size - 1};
    return text;
}
