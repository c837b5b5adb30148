/* Attention over one page at a time, with a running softmax. Every query head of a sequence shares
 * its keys and values. The operands are listed in order, and the first is the one written.
 *
 * A token is `dim` floats of key, then `dim` of value. A tally is, for each head, the highest score
 * and the sum of the weights relative to it. */
#ifndef PAGED_ATTENTION_KERNELS_H
#define PAGED_ATTENTION_KERNELS_H

#include <heddle/heddle.h>

/* The arguments of every kernel. */
typedef struct page_shape {
    size_t heads;
    size_t dim;
    size_t tokens; /* in use on this page */
    bool is_first;
} page_shape;

typedef struct tally {
    float highest;
    float sum;
} tally;

/* A token's place in the cache; the new token. */
hd_status attention_append(const hd_call *call);
/* Scores, heads by tokens; the query; the page. */
hd_status attention_score(const hd_call *call);
/* Scores, which become weights; the page's tallies, also written. */
hd_status attention_softmax(const hd_call *call);
/* The weighted sum of the page's values, heads by dim; the weights; the page. */
hd_status attention_weigh(const hd_call *call);
/* The output so far and its tallies, both updated; the page's weighted sum and its tallies. */
hd_status attention_merge(const hd_call *call);

#endif
