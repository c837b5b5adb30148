/* The implementations of GEMM, SYRK, TRSM and POTRF. */
#ifndef HEDDLE_KERNELS_LINALG_H
#define HEDDLE_KERNELS_LINALG_H

#include "../portable_kernel.h"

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

/* For either type, if the library was built with BLAS. */
hd_status blas_gemm(const hd_call *call);
hd_status blas_syrk(const hd_call *call);
hd_status blas_trsm(const hd_call *call);
hd_status blas_potrf(const hd_call *call);

#endif
