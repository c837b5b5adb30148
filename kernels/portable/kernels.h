/* The portable kernels. Most serve all of an operator's types. */
#ifndef HEDDLE_KERNELS_PORTABLE_KERNELS_H
#define HEDDLE_KERNELS_PORTABLE_KERNELS_H

#include "implementations.h"

extern const portable_kernel portable_attend, portable_attend_backward, portable_conv2d,
    portable_conv2d_backward;
extern const portable_kernel portable_gemm_f64, portable_gemm_f32, portable_gemm_f16,
    portable_gemm_i8, portable_syrk_f64, portable_syrk_f32, portable_trsm_f64, portable_trsm_f32,
    portable_potrf_f64, portable_potrf_f32, portable_linear, portable_gather, portable_dequantise,
    portable_quantise, portable_rope, portable_store_kv, portable_attention, portable_rms_norm,
    portable_layer_norm, portable_softmax, portable_reduce, portable_swiglu, portable_unary,
    portable_binary, portable_cast, portable_cast_f64;
extern const portable_kernel portable_norm_backward, portable_softmax_backward,
    portable_swiglu_backward, portable_map_backward, portable_cross_entropy,
    portable_cross_entropy_backward, portable_gather_backward, portable_adamw;

typedef struct portable_entry {
    const char *name;
    hd_type first_type, last_type;
    const portable_kernel *kernel;
} portable_entry;

/* All of them, up to one without a name. A kernel's entries are neighbours. */
extern const portable_entry portable_entries[];

#endif
