/* The faulty device's own operators: libheddle-ops's portable kernels, which share no code with the
 * references, given slightly wrong calls. */
#include "faulty_kernels.h"

#include <implementations.h>

typedef union any_args {
    hd_plain_args head;
    hd_gemm_args gemm;
    hd_linear_args linear;
    hd_attention_args attention;
    hd_function_args function;
} any_args;

const char *const faulty_operators[] = {HD_OP_GEMM,   HD_OP_SYRK,      HD_OP_TRSM,  HD_OP_POTRF,
                                        HD_OP_LINEAR, HD_OP_ATTENTION, HD_OP_UNARY, NULL};

/* In the same order. */
static const struct {
    size_t args_size;
    uint32_t flags;
} known[] = {
    {sizeof(hd_gemm_args), HD_TRANSPOSE_A | HD_TRANSPOSE_B},
    {sizeof(hd_syrk_args), HD_TRANSPOSE_A | HD_UPPER},
    {sizeof(hd_trsm_args), HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL},
    {sizeof(hd_potrf_args), HD_UPPER},
    {sizeof(hd_linear_args), HD_ACCUMULATE},
    {sizeof(hd_attention_args), HD_CAUSAL},
    {sizeof(hd_function_args), 0},
};

bool knows_operator(const hd_host *host, const hd_launch *launch)
{
    size_t index = 0;
    while (strcmp(faulty_operators[index], launch->kernel) != 0)
        index++;
    any_args args;
    if (!hd_operator_args(launch->call, &args, known[index].args_size) &&
        !has_fault(host, "accepts-unknown"))
        return false;
    if (strcmp(launch->kernel, HD_OP_UNARY) == 0 && args.function.function > HD_GELU_TANH &&
        !has_fault(host, "accepts-any-function"))
        return false;
    /* It declines one type, which must then take another way. */
    return args.head.type != HD_BF16 && portable_find(launch->kernel, args.head.type) &&
           !(args.head.flags & ~known[index].flags) && !args.head.reserved;
}

hd_status run_operator(const hd_host *host, const hd_launch *launch)
{
    hd_call call = *launch->call;
    any_args args;
    hd_operand operands[7];
    hd_operator_args(&call, &args, sizeof args);
    memcpy(operands, call.operands, call.operand_count * sizeof *operands);
    call.args = &args;
    call.operands = operands;
    call.block = 0;
    call.block_count = 1;

    if (has_fault(host, "ignores-beta"))
        args.gemm.beta = hd_scalar_of(args.head.type, 1);
    args.head.flags &= has_fault(host, "ignores-upper") ? ~HD_UPPER : ~0U;
    args.head.flags &= has_fault(host, "ignores-unit") ? ~HD_UNIT_DIAGONAL : ~0U;
    if (has_fault(host, "drops-odd-block") && args.head.type == HD_Q4_0 &&
        operands[1].width / sizeof(hd_q4_0) == 9) {
        operands[0].width -= 32 * sizeof(float);
        operands[1].width -= sizeof(hd_q4_0);
    }
    if (has_fault(host, "fixes-epsilon"))
        args.linear.epsilon = args.linear.epsilon < 1e-3F ? 1e-6F : args.linear.epsilon;
    if (has_fault(host, "narrows-window") && args.attention.window > 1)
        args.attention.window--;
    if (has_fault(host, "approximates-gelu") && args.function.function == HD_GELU)
        args.function.function = HD_GELU_TANH;
    return portable_find(launch->kernel, args.head.type)->on_host(&call);
}
