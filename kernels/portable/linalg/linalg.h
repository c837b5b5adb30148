/* The linear algebra by number, for tests that do not use portable_find. */
#ifndef HEDDLE_KERNELS_LINALG_H
#define HEDDLE_KERNELS_LINALG_H

#include "../kernels.h"

enum {
    LINALG_GEMM,
    LINALG_SYRK,
    LINALG_TRSM,
    LINALG_POTRF,
    LINALG_COUNT
};
#define linalg_f64                                                                      \
    ((const portable_kernel[]){portable_gemm_f64, portable_syrk_f64, portable_trsm_f64, \
                               portable_potrf_f64})
#define linalg_f32                                                                      \
    ((const portable_kernel[]){portable_gemm_f32, portable_syrk_f32, portable_trsm_f32, \
                               portable_potrf_f32})

#endif
