/* Tiny models with random weights. Their tokens below 256 are bytes. */
#ifndef HEDDLE_TESTS_LLM_TINY_H
#define HEDDLE_TESTS_LLM_TINY_H

#include <heddle-plugin/elements.h>

#include <glib.h>

enum {
    TINY_LAYERS = 2,
    TINY_WIDTH = 64,
    TINY_HIDDEN = 96,
    TINY_HEADS = 4,
    TINY_KV_HEADS = 2,
    TINY_VOCABULARY = 270,
    TINY_CONTEXT = 160,
    TINY_EOS = 257,
    TINY_ROPE_BASE = 500
};
#define TINY_EPSILON 1e-2F /* large enough to matter */

/* Zero is the usual, except for the architecture. */
typedef struct recipe {
    const char *architecture;
    hd_type type;      /* of the matrices */
    hd_type gate_type; /* if it differs */
    size_t head_size;
    size_t rope_size;
    float rope_stretch;
    bool has_rope_divisors;
    bool has_every_bias;
    bool is_tied;
    bool adds_bos;
} recipe;

typedef struct tiny {
    recipe is;           /* with the type and the sizes filled in */
    GHashTable *keys;    /* each is a GVariant */
    GHashTable *tensors; /* private */
} tiny;

tiny *tiny_new(recipe wanted);
void tiny_free(tiny *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tiny, tiny_free)

/* The value is a uint32, double, boolean or string as GVariant writes it; NULL removes the key. */
void tiny_set_key(tiny *self, const char *key, const char *value);
/* Adds or replaces a tensor: a vector, if `rows` is 0. With no columns it removes it. */
void tiny_set_tensor(tiny *self, const char *name, hd_type type, size_t rows, size_t columns);
/* A tensor's elements, which may be changed; NULL if there is none. Its type holds them exactly. */
float *tiny_values(const tiny *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

void tiny_save(const tiny *self, const char *path);

#endif
