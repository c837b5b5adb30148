#include "portable/family.h"

#include "portable/pieces.hdk"
#include "portable/tokens/tokens.hdk"

#include "portable/tokens/attention.hdk"

TEXT(portable_tokens_text, PART("tokens/tokens"));
TEXT(portable_attention_text, PART("pieces") PART("tokens/tokens") PART("tokens/attention"));

#define SAME_TOKEN_ARGS(ours, theirs)   \
    SAME_ARGS(ours, theirs);            \
    SAME_FIELD(ours, theirs, position); \
    SAME_FIELD(ours, theirs, head_size)

SAME_TOKEN_ARGS(rope_args, hd_rope_args);
SAME_TOKEN_ARGS(store_kv_args, hd_store_kv_args);
SAME_FIELD(store_kv_args, hd_store_kv_args, page_size);
SAME_TOKEN_ARGS(attention_args, hd_attention_args);
SAME_FIELD(attention_args, hd_attention_args, page_size);
SAME_FIELD(attention_args, hd_attention_args, length);
SAME_FIELD(attention_args, hd_attention_args, window);
SAME_FIELD(attention_args, hd_attention_args, scale);
_Static_assert(HD_MAX_HEAD_SIZE <= THREADS * PIECE, "a group has at least one team");

static uint32_t rope_groups(const hd_call *call)
{
    return item_groups(call, &call->operands[0], HD_F32, THREADS * 2);
}

static uint32_t store_kv_groups(const hd_call *call)
{
    return item_groups(call, &call->operands[0], HD_F32, THREADS);
}

static uint32_t attention_groups(const hd_call *call)
{
    const hd_attention_args *args = call->args;
    return item_groups(call, &call->operands[0], HD_F32, args->head_size);
}

const portable_kernel portable_rope = {portable_tokens_text, "rope", rope, rope_groups};
const portable_kernel portable_store_kv = {portable_tokens_text, "store_kv", store_kv,
                                           store_kv_groups};
const portable_kernel portable_attention = {portable_attention_text, "attention", attention,
                                            attention_groups};
