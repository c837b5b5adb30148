/* A model's architecture and hyperparameters, from the metadata of its file. */
#ifndef EXAMPLES_LLM_LAYOUT_H
#define EXAMPLES_LLM_LAYOUT_H

#include <heddle/gguf.h>

#define MOST_CONTEXT ((size_t)1 << 24) /* beyond it, an f32 cannot tell positions apart */

typedef struct architecture {
    const char *name;
    bool turns_halves;   /* RoPE pairs a head's two halves, not neighbours */
    bool has_head_norms; /* each head of Q and K has an RMSNorm */
} architecture;

typedef struct layout {
    const architecture *family;
    size_t layers;
    size_t width;
    size_t hidden_width;
    size_t heads;
    size_t kv_heads;
    size_t head_size;
    size_t context; /* that it was trained for */
    double epsilon;
    size_t rope_size; /* the elements of a head that turn */
    double rope_base;
    double rope_stretch; /* divides every frequency */
} layout;

/* HD_INVALID, with the key's name, for what is missing, absurd or not implemented. */
HD_MUST_CHECK hd_status layout_read(const hd_gguf *file, layout *self);

#endif
