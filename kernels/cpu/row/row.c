#include "rows.h"

static uint32_t blocks_of(const hd_call *call, size_t parts, uint32_t workers)
{
    const hd_operand *x = &call->operands[0];
    return blocks_for(smaller(parts, row_count(x) * x->width / BLOCK_BYTES), workers);
}

static uint32_t by_elements(const hd_call *call, uint32_t workers)
{
    return blocks_of(call, SIZE_MAX, workers);
}

static uint32_t by_rows(const hd_call *call, uint32_t workers)
{
    return blocks_of(call, row_count(&call->operands[0]), workers);
}

static uint32_t by_results(const hd_call *call, uint32_t workers)
{
    const hd_function_args *args = call->args;
    const hd_operand *y = &call->operands[1];
    if (args->flags & HD_DOWN_COLUMNS)
        return blocks_of(call, y->planes * y->width / sizeof(vfloat), workers);
    return by_rows(call, workers);
}

static uint32_t by_parts(const hd_call *call, uint32_t workers)
{
    return blocks_of(call, ISA(norm_backward_parts)(call), workers);
}

/* The first operand may be small or absent, so the work goes by the largest. */
static uint32_t blocks_of_largest(const hd_call *call, size_t parts, uint32_t workers)
{
    size_t bytes = 0;
    for (size_t i = 0; i < call->operand_count; i++)
        bytes = larger(bytes, row_count(&call->operands[i]) * call->operands[i].width);
    return blocks_for(smaller(parts, bytes / BLOCK_BYTES), workers);
}

static uint32_t by_gradient_vectors(const hd_call *call, uint32_t workers)
{
    const hd_operand *d = &call->operands[3];
    return blocks_of_largest(call, row_count(d) * d->width / sizeof(vfloat), workers);
}

static uint32_t by_table_rows(const hd_call *call, uint32_t workers)
{
    return blocks_of_largest(call, call->operands[2].rows, workers);
}

const cpu_kernel ISA(row_kernels)[] = {
    {HD_OP_RMS_NORM, .run = ISA(rms_norm), .blocks = by_rows},
    {HD_OP_LAYER_NORM, .run = ISA(layer_norm), .blocks = by_rows},
    {HD_OP_SOFTMAX, .run = ISA(softmax), .blocks = by_rows},
    {HD_OP_SWIGLU, .run = ISA(swiglu), .blocks = by_elements},
    {HD_OP_UNARY, .run = ISA(unary), .blocks = by_elements},
    {HD_OP_BINARY, .run = ISA(binary), .blocks = by_elements},
    {HD_OP_REDUCE, .run = ISA(reduce), .blocks = by_results},
    {HD_OP_CAST, .run = ISA(cast), .blocks = by_elements},
    {HD_OP_NORM_BACKWARD, .run = ISA(norm_backward), .blocks = by_parts},
    {HD_OP_SOFTMAX_BACKWARD, .run = ISA(softmax_backward), .blocks = by_rows},
    {HD_OP_SWIGLU_BACKWARD, .run = ISA(swiglu_backward), .blocks = by_elements},
    {HD_OP_MAP_BACKWARD, .run = ISA(map_backward), .blocks = by_gradient_vectors},
    {HD_OP_CROSS_ENTROPY, .run = ISA(cross_entropy), .blocks = by_rows},
    {HD_OP_CROSS_ENTROPY_BACKWARD, .run = ISA(cross_entropy_backward), .blocks = by_rows},
    {HD_OP_GATHER_BACKWARD, .run = ISA(gather_backward), .blocks = by_table_rows},
    {HD_OP_ADAMW, .run = ISA(adamw), .blocks = by_elements},
    {0},
};
