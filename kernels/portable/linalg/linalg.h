/* The portable kernels of GEMM, SYRK, TRSM and POTRF. */
#ifndef HEDDLE_KERNELS_LINALG_H
#define HEDDLE_KERNELS_LINALG_H

#include "../../implementations.h"

/* The order of the part of a result that a group of a portable kernel works on. */
#define LINALG_TILE 64

enum {
    LINALG_GEMM,
    LINALG_SYRK,
    LINALG_TRSM,
    LINALG_POTRF,
    LINALG_COUNT
};
extern const portable_kernel linalg_f64[LINALG_COUNT], linalg_f32[LINALG_COUNT];

uint32_t gemm_groups(const hd_call *call);
uint32_t syrk_groups(const hd_call *call);
uint32_t trsm_groups(const hd_call *call);

#endif
