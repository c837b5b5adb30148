#include "vocabulary.h"

#include "spelling.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define TOKENS_KEY "tokenizer.ggml.tokens"
#define TYPES_KEY "tokenizer.ggml.token_type"
/* Encoding may compare this many bytes at each byte of a text. */
#define LONGEST_TOKEN 8192

int32_t *empty_slots(size_t count, size_t *mask)
{
    size_t slots = 2;
    while (slots < 2 * count)
        slots *= 2;
    *mask = slots - 1;
    return memset(g_new(int32_t, slots), 0xff, slots * sizeof(int32_t));
}

/* The slot that holds this text, or the empty one that would. */
static int32_t *slot_of(const vocabulary *self, const char *text, size_t size)
{
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    for (size_t place = hash >> 36;; place++) {
        int32_t *slot = &self->slots[place & self->slot_mask];
        if (*slot == NO_TOKEN)
            return slot;
        hd_gguf_string held = vocabulary_text(self, *slot);
        if (held.size == size && memcmp(held.data, text, size) == 0)
            return slot;
    }
}

int32_t vocabulary_find(const vocabulary *self, const char *text, size_t size)
{
    return *slot_of(self, text, size);
}

int32_t vocabulary_find_normal(const vocabulary *self, const char *text, size_t size)
{
    int32_t id = vocabulary_find(self, text, size);
    return id != NO_TOKEN && self->tokens[id].type == TOKEN_NORMAL ? id : NO_TOKEN;
}

hd_status vocabulary_column(const vocabulary *self, const hd_gguf *file, const char *key,
                            hd_gguf_kind kind, hd_gguf_array *column)
{
    hd_status status = hd_gguf_get_array(file, key, kind, column);
    if (status == HD_OK && column->count != self->count)
        return hd_set_error(HD_INVALID, "the key '%s' has %zu elements for %zu tokens", key,
                            column->count, self->count);
    return status;
}

static hd_status read_types(vocabulary *self, const hd_gguf *file)
{
    hd_gguf_array types = {0};
    if (hd_gguf_find(file, TYPES_KEY, NULL) &&
        vocabulary_column(self, file, TYPES_KEY, HD_GGUF_INTEGER, &types) != HD_OK)
        return HD_INVALID;
    for (size_t id = 0; id < self->count; id++) {
        hd_gguf_value type = {.as.integer = TOKEN_NORMAL};
        hd_gguf_next(&types, &type);
        if (type.as.integer < TOKEN_NORMAL || type.as.integer > TOKEN_BYTE)
            return hd_set_error(HD_INVALID, "token %zu has the unknown type %" PRId64, id,
                                type.as.integer);
        self->tokens[id].type = (uint8_t)type.as.integer;
    }
    return HD_OK;
}

/* Files name only one end token, and do not always mark the others as control tokens. */
static bool is_known_end(hd_gguf_string text)
{
    static const char *const ends[] = {"<|im_end|>",   "<|eot_id|>",      "<|eom_id|>",
                                       "<|end|>",      "<|end_of_text|>", "<|endoftext|>",
                                       "<end_of_turn>"};
    if (!text.size || text.data[0] != '<')
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        if (hd_gguf_string_is(text, ends[i]))
            return true;
    return false;
}

/* Writes its bytes, and returns how many. */
static size_t read_token(token_entry *token, hd_gguf_string spelt, bool is_byte_level, char *bytes)
{
    if (is_known_end(spelt))
        *token = (token_entry){token->start, TOKEN_CONTROL, true};
    bool may_be_byte = token->type == TOKEN_BYTE || (token->type == TOKEN_NORMAL && !is_byte_level);
    int byte = may_be_byte ? spelt_byte(spelt) : -1;
    if (byte >= 0) {
        token->type = TOKEN_BYTE;
        *bytes = (char)byte;
        return 1;
    }
    if (token->type == TOKEN_NORMAL || token->type == TOKEN_BYTE) {
        size_t size = MISSPELT;
        if (is_byte_level)
            size = unspell_bytes(spelt.data, spelt.size, bytes);
        else if (!memchr(spelt.data, ' ', spelt.size))
            size = unspell_spaces(spelt.data, spelt.size, bytes);
        token->type = size == MISSPELT ? TOKEN_MISSPELT : TOKEN_NORMAL;
        if (size != MISSPELT)
            return size;
    }
    memcpy(bytes, spelt.data, spelt.size);
    return spelt.size;
}

static hd_status read_texts(vocabulary *self, hd_gguf_array texts, bool is_byte_level)
{
    size_t room = 1;
    hd_gguf_value text;
    hd_gguf_array all = texts;
    for (size_t id = 0; hd_gguf_next(&all, &text); id++) {
        if (text.as.string.size > LONGEST_TOKEN)
            return hd_set_error(HD_INVALID, "token %zu has %zu bytes; the limit is %d", id,
                                text.as.string.size, LONGEST_TOKEN);
        room += text.as.string.size;
    }
    if (room > INT32_MAX)
        return hd_set_error(HD_INVALID, "the tokens have %zu bytes; the limit is 2 GiB", room - 1);
    self->text = g_malloc(room);
    for (token_entry *token = self->tokens; hd_gguf_next(&texts, &text); token++) {
        size_t size = read_token(token, text.as.string, is_byte_level, self->text + token->start);
        token[1].start = token->start + (uint32_t)size;
    }
    return HD_OK;
}

static void index_texts(vocabulary *self)
{
    self->slots = empty_slots(self->count, &self->slot_mask);
    for (size_t byte = 0; byte < 256; byte++)
        self->of_byte[byte] = NO_TOKEN;
    for (int32_t id = 0; id < (int32_t)self->count; id++) {
        hd_gguf_string text = vocabulary_text(self, id);
        token_type type = self->tokens[id].type;
        int32_t *slot = slot_of(self, text.data, text.size);
        if (*slot == NO_TOKEN || (type == TOKEN_NORMAL && self->tokens[*slot].type != type))
            *slot = id;
        if (type == TOKEN_BYTE)
            self->of_byte[(unsigned char)text.data[0]] = id;
    }
    for (size_t byte = 0; byte < 256; byte++)
        if (self->of_byte[byte] == NO_TOKEN)
            self->of_byte[byte] = vocabulary_find_normal(self, &(char){(char)byte}, 1);
}

static int compare_texts(const void *first, const void *second, void *context)
{
    hd_gguf_string one = vocabulary_text(context, *(const int32_t *)first);
    hd_gguf_string other = vocabulary_text(context, *(const int32_t *)second);
    int order = memcmp(one.data, other.data, MIN(one.size, other.size));
    return order ? order : (one.size > other.size) - (one.size < other.size);
}

static void sort_specials(vocabulary *self)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (int32_t id = 0; id < (int32_t)self->count; id++) {
        token_type type = self->tokens[id].type;
        hd_gguf_string text = vocabulary_text(self, id);
        if (text.size && (type == TOKEN_UNKNOWN || type == TOKEN_CONTROL || type == TOKEN_ADDED)) {
            g_array_append_val(ids, id);
            self->starts_special[(unsigned char)text.data[0]] = true;
        }
    }
    g_array_sort_with_data(ids, compare_texts, self);
    self->special_count = ids->len;
    self->specials = (int32_t *)g_array_free(ids, FALSE);
}

/* The first of these specials, which agree before `at`, whose byte there is at least `byte`. */
static size_t first_special(const vocabulary *self, size_t low, size_t high, size_t at, int byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        hd_gguf_string text = vocabulary_text(self, self->specials[middle]);
        if (text.size <= at || (unsigned char)text.data[at] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int32_t vocabulary_match_special(const vocabulary *self, const char *text, size_t size,
                                 bool controls)
{
    int32_t longest = NO_TOKEN;
    size_t low = 0;
    size_t high = size && self->starts_special[(unsigned char)*text] ? self->special_count : 0;
    for (size_t at = 0; at < size && low < high; at++) {
        int byte = (unsigned char)text[at];
        low = first_special(self, low, high, at, byte);
        high = first_special(self, low, high, at, byte + 1);
        if (low == high)
            break;
        int32_t id = self->specials[low];
        if (vocabulary_text(self, id).size == at + 1 &&
            (controls || self->tokens[id].type == TOKEN_ADDED))
            longest = id;
    }
    return longest;
}

hd_status vocabulary_load(vocabulary *self, const hd_gguf *file, bool is_byte_level)
{
    hd_gguf_array texts;
    if (hd_gguf_get_array(file, TOKENS_KEY, HD_GGUF_STRING, &texts) != HD_OK)
        return HD_INVALID;
    if (!texts.count || texts.count > MOST_TOKENS)
        return hd_set_error(HD_INVALID, "the key '" TOKENS_KEY "' has %zu tokens, not 1 to %d",
                            texts.count, MOST_TOKENS);
    self->count = texts.count;
    self->tokens = g_new0(token_entry, self->count + 1);
    if (read_types(self, file) != HD_OK || read_texts(self, texts, is_byte_level) != HD_OK)
        return HD_INVALID;
    index_texts(self);
    sort_specials(self);
    return HD_OK;
}

void vocabulary_free(vocabulary *self)
{
    g_free(self->tokens);
    g_free(self->text);
    g_free(self->slots);
    g_free(self->specials);
}
