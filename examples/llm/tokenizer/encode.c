/* Text to ids: special tokens cut it into stretches, which are cut into words and merged. */
#include "loaded.h"
#include "merger.h"
#include "spelling.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT ((size_t)1 << 30)

typedef struct encoder {
    const tokenizer *tokenizer;
    const char *text;
    size_t size;
    merger merger;
    int32_t *ids;
    size_t count;
} encoder;

static hd_status out_of_memory(const encoder *self)
{
    return hd_set_error(HD_NO_MEMORY, "out of memory for the tokens of %zu bytes", self->size);
}

/* `source` is at or shortly before the word in the text; the word itself may be a copy. */
static hd_status refuse_byte(const encoder *self, const char *source, unsigned char byte)
{
    const char *found = memchr(source, byte, self->size - (size_t)(source - self->text));
    return hd_set_error(HD_INVALID,
                        "the vocabulary has no token for 0x%02x, at byte %td of the text", byte,
                        (found ? found : source) - self->text);
}

static hd_status encode_word(encoder *self, const char *word, size_t size, const char *source)
{
    if (!merger_run(&self->merger, word, (uint32_t)size))
        return out_of_memory(self);
    for (size_t at = 0; at < size;) {
        symbol next = self->merger.symbols[at];
        if (next.id != NO_TOKEN) {
            self->ids[self->count++] = next.id;
            at = next.end;
        }
        for (; at < next.end; at++) {
            int32_t id = self->tokenizer->vocabulary.of_byte[(unsigned char)word[at]];
            if (id == NO_TOKEN)
                return refuse_byte(self, source, (unsigned char)word[at]);
            self->ids[self->count++] = id;
        }
    }
    return HD_OK;
}

static hd_status encode_words(encoder *self, const char *text, size_t size)
{
    const pretokenizer *words = self->tokenizer->words;
    hd_status status = HD_OK;
    for (size_t at = 0, length; at < size && status == HD_OK; at += length) {
        const char *word = text + at;
        length = word_size(words, word, size - at);
        int32_t whole = words->ignores_merges
                            ? vocabulary_find_normal(&self->tokenizer->vocabulary, word, length)
                            : NO_TOKEN;
        if (whole != NO_TOKEN)
            self->ids[self->count++] = whole;
        else
            status = encode_word(self, word, length, word);
    }
    return status;
}

/* SentencePiece has no words, but merging is much faster in parts that no token can span. */
static hd_status encode_sentence(encoder *self, const char *text, size_t size)
{
    char *sentence = malloc(size + 1);
    if (!sentence)
        return out_of_memory(self);
    sentence[0] = ' ';
    size_t length = self->tokenizer->adds_space;
    length += unspell_spaces(text, size, sentence + length);
    hd_status status = HD_OK;
    for (size_t at = 0, part; at < length && status == HD_OK; at += part) {
        part = self->tokenizer->has_phrases ? length : spaced_word_size(sentence + at, length - at);
        status = encode_word(self, sentence + at, part, text + (at ? at - 1 : 0));
    }
    free(sentence);
    return status;
}

static hd_status encode_text(encoder *self, bool controls)
{
    const vocabulary *tokens = &self->tokenizer->vocabulary;
    hd_status status = HD_OK;
    for (size_t at = 0; at < self->size && status == HD_OK;) {
        size_t start = at;
        int32_t special = NO_TOKEN;
        for (; at < self->size; at++) {
            special = vocabulary_match_special(tokens, self->text + at, self->size - at, controls);
            if (special != NO_TOKEN)
                break;
        }
        if (at > start)
            status = (self->tokenizer->words ? encode_words : encode_sentence)(
                self, self->text + start, at - start);
        if (special != NO_TOKEN) {
            self->ids[self->count++] = special;
            at += vocabulary_text(tokens, special).size;
        }
    }
    return status;
}

hd_status tokenizer_encode(const tokenizer *self, const char *text, size_t size, unsigned flags,
                           int32_t **ids, size_t *count)
{
    if (size > LONGEST_TEXT)
        return hd_set_error(HD_INVALID, "the text has %zu bytes; the limit is %zu", size,
                            LONGEST_TEXT);
    encoder work = {self, text, size, .merger.rules = &self->pairs};
    /* At most BOS, and a token and an added space for each byte. Few of the pages are touched. */
    work.ids = malloc((2 * size + 1) * sizeof *work.ids);
    if (!work.ids)
        return out_of_memory(&work);
    bool controls = flags & ENCODE_SPECIALS;
    if ((flags & ENCODE_BOS) && self->wants_bos &&
        vocabulary_match_special(&self->vocabulary, text, size, controls) != self->bos)
        work.ids[work.count++] = self->bos;
    hd_status status = encode_text(&work, controls);
    merger_free(&work.merger);
    if (status != HD_OK) {
        free(work.ids);
        return status;
    }
    *ids = work.ids;
    *count = work.count;
    return HD_OK;
}
