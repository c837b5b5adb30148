#include "../implementations.h"
#include "reference.h"

#define EACH_OPERATOR(apply)                                                                       \
    apply(gemm) apply(syrk) apply(trsm) apply(potrf) apply(linear) apply(rope) apply(store_kv)     \
        apply(attention) apply(attend) apply(attend_backward) apply(conv2d) apply(conv2d_backward) \
            apply(gather) apply(rms_norm) apply(layer_norm) apply(softmax) apply(swiglu)           \
                apply(unary) apply(binary) apply(reduce) apply(cast) apply(quantise)               \
                    apply(dequantise)

#define EACH_FOR_TRAINING(apply)                                                            \
    apply(norm_backward) apply(softmax_backward) apply(swiglu_backward) apply(map_backward) \
        apply(cross_entropy) apply(cross_entropy_backward) apply(gather_backward) apply(adamw)

#define DEFINE_FOR_BLOCK_0(name)                             \
    static hd_status name##_in_block_0(const hd_call *call)  \
    {                                                        \
        return call->block ? HD_OK : reference_##name(call); \
    }
EACH_OPERATOR(DEFINE_FOR_BLOCK_0)
EACH_FOR_TRAINING(DEFINE_FOR_BLOCK_0)

#define ENTRY(name) {"hd." #name, name##_in_block_0},

hd_cpu_function reference_find(const char *name)
{
    static const struct {
        const char *name;
        hd_cpu_function run;
    } all[] = {EACH_OPERATOR(ENTRY) EACH_FOR_TRAINING(ENTRY)};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (strcmp(name, all[i].name) == 0)
            return all[i].run;
    return NULL;
}
