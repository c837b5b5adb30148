/* The keys and values of every layer. Several sequences share them page by page. */
#ifndef EXAMPLES_LLM_CACHE_H
#define EXAMPLES_LLM_CACHE_H

#include "layout.h"

#include <heddle/tensor.h>

#define PAGE_SLOTS 32

typedef struct kv_cache {
    hd_runtime *runtime;
    hd_tensor all;   /* [2 layers, heads, slots, head size] */
    hd_tensor pages; /* absent for one sequence, whose slots are its positions */
    size_t sequences;
    size_t *lengths;
    size_t pages_in_use;
} kv_cache;

/* The slots for sequences that grow to these lengths. */
size_t cache_slots(const size_t *lengths, size_t sequences);

/* Call cache_free even after a failure. */
HD_MUST_CHECK hd_status cache_create(kv_cache *self, hd_runtime *runtime, const layout *sizes,
                                     hd_type type, const size_t *lengths, size_t sequences);
void cache_free(kv_cache *self);

/* Adds a position to the end of a sequence, and a page if that needs one. */
HD_MUST_CHECK hd_status cache_extend(kv_cache *self, size_t sequence, size_t *position);
/* Empties every sequence. */
void cache_clear(kv_cache *self);

hd_kv_cache cache_of_layer(const kv_cache *self, size_t index);

#endif
