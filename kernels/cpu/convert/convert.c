/* hd.quantise, hd.dequantise and hd.gather. */
#include "convert.h"

#include "../simd/sizes.h"

/* In elements. Every type's block divides it. */
#define LONGEST_BLOCK 256

static uint32_t type_of(const hd_call *call)
{
    return ((const hd_plain_args *)call->args)->type;
}

/* Blocks may share a row, since a tensor can be a single long one. */
static void convert(const hd_call *call, bool quantises)
{
    const hd_operand *floats = &call->operands[quantises ? 0 : 1];
    const hd_operand *packed = &call->operands[quantises ? 1 : 0];
    size_t columns = floats->width / sizeof(float);
    span part = block_span(call, floats->planes * floats->rows * columns, LONGEST_BLOCK);
    while (part.begin < part.end) {
        size_t row = part.begin / columns;
        size_t first = part.begin % columns;
        size_t count = smaller(part.end - part.begin, columns - first);
        float *values = (float *)operand_row(floats, row) + first;
        char *bytes = (char *)operand_row(packed, row) + hd_row_size(type_of(call), first);
        if (quantises)
            ISA(quantise_row)(type_of(call), values, bytes, count);
        else
            ISA(dequantise_row)(type_of(call), bytes, values, count);
        part.begin += count;
    }
}

static hd_status quantise(const hd_call *call)
{
    convert(call, true);
    return HD_OK;
}

static hd_status dequantise(const hd_call *call)
{
    convert(call, false);
    return HD_OK;
}

static hd_status gather(const hd_call *call)
{
    const hd_operand *table = &call->operands[0];
    const hd_operand *indices = &call->operands[1];
    const hd_operand *y = &call->operands[2];
    span rows = block_span(call, y->rows, 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        int32_t index = *(const int32_t *)operand_row(indices, row);
        if (index < 0 || (size_t)index >= table->rows)
            return call->fail("index %zu is %d, and the table has %zu rows", row, index,
                              table->rows);
        if (y->width)
            ISA(dequantise_row)
        (type_of(call), operand_row(table, (size_t)index), operand_row(y, row),
         y->width / sizeof(float));
    }
    return HD_OK;
}

/* It searches for scales, so even a little of it is worth sharing. */
static uint32_t quantise_blocks(const hd_call *call, uint32_t workers)
{
    const hd_operand *x = &call->operands[0];
    return blocks_for(x->planes * x->rows * x->width / (BLOCK_BYTES / 8), workers);
}

/* The table's size says nothing about the work. */
static uint32_t gather_blocks(const hd_call *call, uint32_t workers)
{
    const hd_operand *y = &call->operands[2];
    return blocks_for(smaller(y->rows, y->rows * y->width / BLOCK_BYTES), workers);
}

const cpu_kernel ISA(convert_kernels)[] = {
    {HD_OP_QUANTISE, .run = quantise, .blocks = quantise_blocks},
    {HD_OP_DEQUANTISE, .run = dequantise},
    {HD_OP_GATHER, .run = gather, .blocks = gather_blocks},
    {0}};
