/* A vocabulary and a text, in a form that survives changes better than GGUF's. The first line is a
 * pre-tokenizer, or "llama" for SentencePiece. The second has the pieces, or both halves of each
 * merge, with | between them. The rest is the text. */
#include "llm/tokenizer/tokenizer.h"

#include "gguf/samples.h"
#include "target.h"

#include <stdlib.h>

#define SPELT_SPACE "\u2581"

static GString *round_trip(const tokenizer *self, const char *text, size_t size, bool specials)
{
    int32_t *ids = NULL;
    size_t count = 0;
    promise(tokenizer_encode(self, text, size, specials ? ENCODE_SPECIALS : ENCODE_BOS, &ids,
                             &count) == HD_OK,
            "a vocabulary with every byte takes any text");
    GString *decoded = g_string_new("");
    /* Without `specials`, a control token has no bytes, and so shows if plain text gave one. */
    size_t first = !specials && tokenizer_wants_bos(self);
    promise(!first || (count && ids[0] == tokenizer_bos(self)), "BOS comes first");
    for (size_t i = first; i < count; i++) {
        promise(ids[i] >= 0 && (size_t)ids[i] < tokenizer_size(self), "an id is in the vocabulary");
        hd_gguf_string piece = tokenizer_decode(
            self, ids[i], (specials ? DECODE_SPECIALS : 0) | (i == first ? DECODE_FIRST : 0));
        g_string_append_len(decoded, piece.data, (gssize)piece.size);
    }
    free(ids);
    return decoded;
}

static void try_text(const tokenizer *self, bool is_byte_level, const char *text, size_t size)
{
    g_autoptr(GString) wanted = g_string_new("");
    for (size_t at = 0; at < size; at++) {
        bool is_space = !is_byte_level && g_str_has_prefix(text + at, SPELT_SPACE);
        g_string_append_c(wanted, is_space ? ' ' : text[at]);
        at += is_space ? strlen(SPELT_SPACE) - 1 : 0;
    }
    g_autoptr(GString) plain = round_trip(self, text, size, false);
    promise(g_string_equal(plain, wanted), "decoding gives the text");
    /* SentencePiece adds a space after each special token. */
    g_autoptr(GString) special = round_trip(self, text, size, true);
    promise(!is_byte_level || g_string_equal(special, wanted),
            "decoding gives the text, with its special tokens");
}

static char *take_line(char **rest)
{
    char *line = *rest, *end = strchr(line, '\n');
    *rest = end ? end + 1 : strchr(line, '\0');
    if (end)
        *end = '\0';
    return line;
}

void fuzz_tokenizer(char *bytes, size_t size)
{
    char *text = bytes;
    const char *kind = take_line(&text);
    g_auto(GStrv) pieces = g_strsplit(take_line(&text), "|", -1);
    bool is_byte_level = !g_str_equal(kind, "llama");
    guint count = g_strv_length(pieces);
    if (is_byte_level && count % 2)
        g_clear_pointer(&pieces[count - 1], g_free);
    g_autoptr(GByteArray) written =
        gguf_writer_finish(is_byte_level ? sample_bpe(kind, (const char *const *)pieces)
                                         : sample_sentencepiece((const char *const *)pieces));
    hd_gguf *file = NULL;
    tokenizer *loaded = NULL;
    promise(hd_gguf_parse(written->data, written->len, &file) == HD_OK, "the file is sound");
    hd_status status = tokenizer_load(file, &loaded);
    hd_gguf_close(file);
    if (status == HD_OK)
        try_text(loaded, is_byte_level, text, size - (size_t)(text - bytes));
    else
        promise(g_str_has_prefix(hd_last_error()->message, "merge ") ||
                    strstr(hd_last_error()->message, "token"),
                "a refusal names its cause");
    tokenizer_free(loaded);
}
