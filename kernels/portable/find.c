#include "linalg/linalg.h"

const portable_kernel *portable_find(const char *name, uint32_t type)
{
    static const char *const names[] = {[LINALG_GEMM] = HD_OP_GEMM,
                                        [LINALG_SYRK] = HD_OP_SYRK,
                                        [LINALG_TRSM] = HD_OP_TRSM,
                                        [LINALG_POTRF] = HD_OP_POTRF};
    for (size_t i = 0; i < LINALG_COUNT && (type == HD_F64 || type == HD_F32); i++)
        if (strcmp(name, names[i]) == 0)
            return &(type == HD_F64 ? linalg_f64 : linalg_f32)[i];
    return NULL;
}
