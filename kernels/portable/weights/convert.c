#include "portable/family.h"

#include "portable/pieces.hdk"

#include "portable/weights/expand.hdk"
#include "portable/weights/quantise.hdk"

TEXT(portable_expand_text, PART("pieces") PART("weights/expand"));
TEXT(portable_quantise_text, PART("pieces") PART("weights/quantise"));

_Static_assert(sizeof(hd_q4_0) == Q4_0_BYTES && sizeof(hd_q4_1) == Q4_0_BYTES + 2 &&
                   sizeof(hd_q5_0) == Q4_0_BYTES + 4 && sizeof(hd_q5_1) == Q4_0_BYTES + 6 &&
                   sizeof(hd_q8_0) == Q8_0_BYTES,
               "the short blocks");
_Static_assert(sizeof(hd_q4_k) == Q4_K_BYTES && sizeof(hd_q5_k) == Q4_K_BYTES + 32 &&
                   offsetof(hd_q4_k, scales) == K_SCALES_AT && offsetof(hd_q5_k, high) == K_HIGH_AT,
               "Q4_K and Q5_K");
_Static_assert(sizeof(hd_q6_k) == Q6_K_BYTES && offsetof(hd_q6_k, high) == Q6_K_HIGH_AT &&
                   offsetof(hd_q6_k, scales) == Q6_K_SCALES_AT && offsetof(hd_q6_k, d) == Q6_K_D_AT,
               "Q6_K");
_Static_assert(QUANTISE_THREADS % RUNS == 0, "a long block lies within one job");

static uint32_t expand_groups(const hd_call *call)
{
    return item_groups(call, result_of(call), HD_F32, EXPAND_THREADS * PIECE);
}

static uint32_t quantise_groups(const hd_call *call)
{
    return item_groups(call, &call->operands[0], HD_F32, QUANTISE_THREADS * RUN);
}

const portable_kernel portable_gather = {portable_expand_text, "gather", gather, expand_groups};
const portable_kernel portable_dequantise = {portable_expand_text, "dequantise", dequantise,
                                             expand_groups};
const portable_kernel portable_quantise = {portable_quantise_text, "quantise", quantise,
                                           quantise_groups};
