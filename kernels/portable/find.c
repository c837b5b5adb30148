#include "portable/kernels.h"

const portable_entry portable_entries[] = {
    {HD_OP_GEMM, HD_F64, HD_F64, &portable_gemm_f64},
    {HD_OP_GEMM, HD_F32, HD_F32, &portable_gemm_f32},
    {HD_OP_GEMM, HD_F16, HD_BF16, &portable_gemm_f16},
    {HD_OP_GEMM, HD_I8, HD_I8, &portable_gemm_i8},
    {HD_OP_SYRK, HD_F64, HD_F64, &portable_syrk_f64},
    {HD_OP_SYRK, HD_F32, HD_F32, &portable_syrk_f32},
    {HD_OP_TRSM, HD_F64, HD_F64, &portable_trsm_f64},
    {HD_OP_TRSM, HD_F32, HD_F32, &portable_trsm_f32},
    {HD_OP_POTRF, HD_F64, HD_F64, &portable_potrf_f64},
    {HD_OP_POTRF, HD_F32, HD_F32, &portable_potrf_f32},
    {HD_OP_LINEAR, HD_F32, HD_BF16, &portable_linear},
    {HD_OP_LINEAR, HD_Q4_0, HD_Q6_K, &portable_linear},
    {HD_OP_GATHER, HD_F32, HD_BF16, &portable_gather},
    {HD_OP_GATHER, HD_Q4_0, HD_Q6_K, &portable_gather},
    {HD_OP_DEQUANTISE, HD_Q4_0, HD_Q6_K, &portable_dequantise},
    {HD_OP_QUANTISE, HD_Q4_0, HD_Q6_K, &portable_quantise},
    {HD_OP_ROPE, HD_F32, HD_F32, &portable_rope},
    {HD_OP_STORE_KV, HD_F32, HD_BF16, &portable_store_kv},
    {HD_OP_ATTENTION, HD_F32, HD_BF16, &portable_attention},
    {HD_OP_ATTEND, HD_F32, HD_F32, &portable_attend},
    {HD_OP_ATTEND_BACKWARD, HD_F32, HD_F32, &portable_attend_backward},
    {HD_OP_CONV2D, HD_F32, HD_F32, &portable_conv2d},
    {HD_OP_CONV2D_BACKWARD, HD_F32, HD_F32, &portable_conv2d_backward},
    {HD_OP_RMS_NORM, HD_F32, HD_F32, &portable_rms_norm},
    {HD_OP_LAYER_NORM, HD_F32, HD_F32, &portable_layer_norm},
    {HD_OP_SOFTMAX, HD_F32, HD_F32, &portable_softmax},
    {HD_OP_REDUCE, HD_F32, HD_F32, &portable_reduce},
    {HD_OP_SWIGLU, HD_F32, HD_F32, &portable_swiglu},
    {HD_OP_UNARY, HD_F32, HD_F32, &portable_unary},
    {HD_OP_BINARY, HD_F32, HD_F32, &portable_binary},
    {HD_OP_CAST, HD_F64, HD_F64, &portable_cast_f64},
    {HD_OP_CAST, HD_F32, HD_I32, &portable_cast},
    {HD_OP_NORM_BACKWARD, HD_F32, HD_F32, &portable_norm_backward},
    {HD_OP_SOFTMAX_BACKWARD, HD_F32, HD_F32, &portable_softmax_backward},
    {HD_OP_SWIGLU_BACKWARD, HD_F32, HD_F32, &portable_swiglu_backward},
    {HD_OP_MAP_BACKWARD, HD_F32, HD_F32, &portable_map_backward},
    {HD_OP_CROSS_ENTROPY, HD_F32, HD_F32, &portable_cross_entropy},
    {HD_OP_CROSS_ENTROPY_BACKWARD, HD_F32, HD_F32, &portable_cross_entropy_backward},
    {HD_OP_GATHER_BACKWARD, HD_F32, HD_F32, &portable_gather_backward},
    {HD_OP_ADAMW, HD_F32, HD_BF16, &portable_adamw},
    {0},
};

const portable_kernel *portable_find(const char *name, uint32_t type)
{
    for (const portable_entry *each = portable_entries; each->name; each++)
        if (strcmp(each->name, name) == 0 && each->first_type <= type && type <= each->last_type)
            return each->kernel;
    return NULL;
}
