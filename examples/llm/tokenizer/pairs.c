#include "pairs.h"

#include "spelling.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define MERGES_KEY "tokenizer.ggml.merges"

/* The slot that holds this pair, or the empty one that would. */
static int32_t *slot_of(const pair_rules *self, int32_t left, int32_t right)
{
    uint64_t hash = ((uint64_t)left * MOST_TOKENS + (uint64_t)right) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t place = hash >> 36;; place++) {
        int32_t *slot = &self->slots[place & self->slot_mask];
        if (*slot < 0 || (self->merges[*slot].left == left && self->merges[*slot].right == right))
            return slot;
    }
}

int32_t pair_rules_join(const pair_rules *self, int32_t left, int32_t right, hd_gguf_string text,
                        float *rank)
{
    if (self->scores) {
        int32_t joined = vocabulary_find_normal(self->vocabulary, text.data, text.size);
        *rank = joined == NO_TOKEN ? 0 : -self->scores[joined];
        return joined;
    }
    int32_t place = *slot_of(self, left, right);
    *rank = (float)place;
    return place < 0 ? NO_TOKEN : self->merges[place].joined;
}

/* Reads "LEFT RIGHT". Returns what is wrong with it, or NULL. */
static const char *read_merge(const vocabulary *tokens, hd_gguf_string text, GString *scratch,
                              pair_rule *rule)
{
    const char *space = memchr(text.data, ' ', text.size);
    if (!space)
        return "is not two tokens with a space between them";
    char *bytes = g_string_set_size(scratch, text.size)->str;
    size_t before = (size_t)(space - text.data);
    size_t left = unspell_bytes(text.data, before, bytes);
    size_t right =
        left == MISSPELT ? left : unspell_bytes(space + 1, text.size - before - 1, bytes + left);
    if (right == MISSPELT)
        return "has a character that stands for no byte";
    *rule = (pair_rule){vocabulary_find(tokens, bytes, left),
                        vocabulary_find(tokens, bytes + left, right),
                        vocabulary_find(tokens, bytes, left + right)};
    if (rule->left == NO_TOKEN || rule->right == NO_TOKEN || rule->joined == NO_TOKEN)
        return "needs a token that the vocabulary lacks";
    return NULL;
}

static hd_status load_merges(pair_rules *self, const hd_gguf *file)
{
    hd_gguf_array merges;
    if (hd_gguf_get_array(file, MERGES_KEY, HD_GGUF_STRING, &merges) != HD_OK)
        return HD_INVALID;
    if (merges.count > MOST_TOKENS)
        return hd_set_error(HD_INVALID, "the key '" MERGES_KEY "' has %zu merges; the limit is %d",
                            merges.count, MOST_TOKENS);
    self->merges = g_new(pair_rule, merges.count);
    self->slots = empty_slots(merges.count, &self->slot_mask);
    g_autoptr(GString) scratch = g_string_new("");
    hd_gguf_value text;
    for (int32_t rank = 0; hd_gguf_next(&merges, &text); rank++) {
        pair_rule *rule = &self->merges[rank];
        const char *flaw = read_merge(self->vocabulary, text.as.string, scratch, rule);
        if (flaw)
            return hd_set_error(HD_INVALID, "merge %d, '%s', %s", rank, PRINTABLE(text.as.string),
                                flaw);
        /* Plain text must never turn into a control token. */
        int32_t *slot = slot_of(self, rule->left, rule->right);
        if (*slot < 0 && self->vocabulary->tokens[rule->joined].type == TOKEN_NORMAL)
            *slot = rank;
    }
    return HD_OK;
}

static hd_status load_scores(pair_rules *self, const hd_gguf *file)
{
    hd_gguf_array scores;
    if (vocabulary_column(self->vocabulary, file, "tokenizer.ggml.scores", HD_GGUF_REAL, &scores) !=
        HD_OK)
        return HD_INVALID;
    self->scores = g_new(float, scores.count);
    hd_gguf_value score;
    for (size_t id = 0; hd_gguf_next(&scores, &score); id++) {
        if (isnan(score.as.real))
            return hd_set_error(HD_INVALID, "the score of token %zu is not a number", id);
        self->scores[id] = (float)score.as.real;
    }
    return HD_OK;
}

hd_status pair_rules_load(pair_rules *self, const vocabulary *tokens, const hd_gguf *file,
                          bool is_byte_level)
{
    self->vocabulary = tokens;
    return is_byte_level ? load_merges(self, file) : load_scores(self, file);
}

void pair_rules_free(pair_rules *self)
{
    g_free(self->scores);
    g_free(self->merges);
    g_free(self->slots);
}
