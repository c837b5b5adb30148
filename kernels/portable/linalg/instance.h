/* Makes the table LINALG_TABLE of linalg.hdk's kernels, for the type in HD_PORTABLE_HEAD. */
#include "linalg.h"

#define LINALG_TEXT_(table) table##_text
#define LINALG_TEXT(table) LINALG_TEXT_(table)
#define HD_PORTABLE_TEXT LINALG_TEXT(LINALG_TABLE)
#define HD_PORTABLE_FILE "portable/linalg/linalg.hdk"
#include <heddle-plugin/portable-host.h>

/* Portable source includes nothing, so it repeats these. */
_Static_assert(TILE == LINALG_TILE, "the tile");
_Static_assert(TRANSPOSE_A == HD_TRANSPOSE_A && TRANSPOSE_B == HD_TRANSPOSE_B &&
                   UPPER == HD_UPPER && RIGHT_SIDE == HD_RIGHT_SIDE &&
                   UNIT_DIAGONAL == HD_UNIT_DIAGONAL,
               "the flags");
_Static_assert(sizeof(product_args) == sizeof(hd_gemm_args), "GEMM's arguments");
_Static_assert(sizeof(product_args) == sizeof(hd_syrk_args), "SYRK's arguments");
_Static_assert(sizeof(trsm_args) == sizeof(hd_trsm_args), "TRSM's arguments");
_Static_assert(sizeof(potrf_args) == sizeof(hd_potrf_args), "POTRF's arguments");

const portable_kernel LINALG_TABLE[LINALG_COUNT] = {
    [LINALG_GEMM] = {LINALG_TEXT(LINALG_TABLE), "gemm", gemm, gemm_groups},
    [LINALG_SYRK] = {LINALG_TEXT(LINALG_TABLE), "syrk", syrk, syrk_groups},
    [LINALG_TRSM] = {LINALG_TEXT(LINALG_TABLE), "trsm", trsm, trsm_groups},
    [LINALG_POTRF] = {LINALG_TEXT(LINALG_TABLE), "potrf", potrf, NULL},
};
