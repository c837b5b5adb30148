/* Makes the kernels NAMED(gemm) and, WITH_TRIANGLES, the others, for the types in TYPE_FILE. */
#include "portable/family.h"

#include TYPE_FILE

#include "portable/tile.hdk"

#include "portable/linalg/views.hdk"

#include "portable/linalg/gemm.hdk"

#define GEMM_PARTS HD_TEXT_OF_(TYPE_FILE) PART("tile") PART("linalg/views") PART("linalg/gemm")
TEXT(NAMED(gemm_text), GEMM_PARTS);

SAME_ARGS(product_args, hd_gemm_args);
SAME_FIELD(product_args, hd_gemm_args, alpha);
SAME_FIELD(product_args, hd_gemm_args, beta);

static size_t tiles_down(const hd_call *call)
{
    return parts(result_of(call)->rows, TILE);
}

static size_t tiles_across(const hd_call *call)
{
    return parts(result_of(call)->width / sizeof(real), TILE);
}

static uint32_t gemm_groups(const hd_call *call)
{
    return groups_for(call, result_of(call)->planes * tiles_down(call) * tiles_across(call));
}

const portable_kernel NAMED(gemm) = {NAMED(gemm_text), "gemm", gemm, gemm_groups};

#ifdef WITH_TRIANGLES
#include "portable/linalg/triangles.hdk"

TEXT(NAMED(triangles_text), GEMM_PARTS PART("linalg/triangles"));

SAME_ARGS(product_args, hd_syrk_args);
SAME_FIELD(product_args, hd_syrk_args, alpha);
SAME_FIELD(product_args, hd_syrk_args, beta);
SAME_ARGS(trsm_args, hd_trsm_args);
SAME_FIELD(trsm_args, hd_trsm_args, alpha);
SAME_ARGS(plain_args, hd_potrf_args);

static uint32_t syrk_groups(const hd_call *call)
{
    return groups_for(call, tiles_down(call) * (tiles_down(call) + 1) / 2);
}

static uint32_t trsm_groups(const hd_call *call)
{
    return groups_for(call, flags_of(call) & RIGHT_SIDE ? tiles_down(call) : tiles_across(call));
}

const portable_kernel NAMED(syrk) = {NAMED(triangles_text), "syrk", syrk, syrk_groups};
const portable_kernel NAMED(trsm) = {NAMED(triangles_text), "trsm", trsm, trsm_groups};
const portable_kernel NAMED(potrf) = {NAMED(triangles_text), "potrf", potrf, NULL};
#endif
