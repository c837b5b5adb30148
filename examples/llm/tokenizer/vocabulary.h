/* The tokens, as the bytes that they stand for. */
#ifndef EXAMPLES_LLM_VOCABULARY_H
#define EXAMPLES_LLM_VOCABULARY_H

#include "tokenizer.h"

/* A float holds every rank up to this exactly. */
#define MOST_TOKENS (1 << 24)

/* As files number them. */
typedef enum token_type {
    TOKEN_NORMAL = 1,
    TOKEN_UNKNOWN,
    TOKEN_CONTROL,
    TOKEN_ADDED, /* stands for its text wherever that occurs */
    TOKEN_UNUSED,
    TOKEN_BYTE,
    TOKEN_MISSPELT /* ours, for a normal one that no text encodes to; it decodes as it is spelt */
} token_type;

typedef struct token_entry {
    uint32_t start; /* in `text`; it ends where the next starts */
    uint8_t type;
    bool ends_generation;
} token_entry;

typedef struct vocabulary {
    size_t count;
    token_entry *tokens;
    char *text;
    int32_t *slots; /* a hash table of ids */
    size_t slot_mask;
    int32_t of_byte[256];
    int32_t *specials; /* sorted by their text */
    size_t special_count;
    bool starts_special[256];
} vocabulary;

/* Free it even if this fails. */
HD_MUST_CHECK hd_status vocabulary_load(vocabulary *self, const hd_gguf *file, bool is_byte_level);
void vocabulary_free(vocabulary *self);

static inline hd_gguf_string vocabulary_text(const vocabulary *self, int32_t id)
{
    const token_entry *token = &self->tokens[id];
    return (hd_gguf_string){self->text + token->start, token[1].start - token->start};
}

/* A normal token if there is one, and otherwise any other. */
int32_t vocabulary_find(const vocabulary *self, const char *text, size_t size);
int32_t vocabulary_find_normal(const vocabulary *self, const char *text, size_t size);
/* The longest added token that starts the text, or with `controls` any special one. */
int32_t vocabulary_match_special(const vocabulary *self, const char *text, size_t size,
                                 bool controls);

/* An array with one element for each token. */
HD_MUST_CHECK hd_status vocabulary_column(const vocabulary *self, const hd_gguf *file,
                                          const char *key, hd_gguf_kind kind,
                                          hd_gguf_array *column);

/* A hash table that is at most half full with `count` entries, all -1 at first. */
int32_t *empty_slots(size_t count, size_t *mask);

#endif
