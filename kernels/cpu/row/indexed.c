/* Cross-entropy, its gradient, and the gradient of the gather. */
#include "rows.h"

static hd_status find_target(const hd_call *call, size_t row, int32_t *target)
{
    size_t count = call->operands[0].width / sizeof(float);
    *target = *(const int32_t *)operand_row(&call->operands[1], row);
    if (*target >= 0 && (size_t)*target >= count)
        return call->fail("target %zu is %d, and there are %zu logits", row, *target, count);
    return HD_OK;
}

hd_status ISA(cross_entropy)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    size_t count = given[0].width / sizeof(float);
    span rows = block_span(call, given[0].rows, 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        int32_t target = 0;
        hd_status status = find_target(call, row, &target);
        if (status != HD_OK)
            return status;
        float *loss = operand_row(&given[2], row);
        *loss = 0;
        if (target < 0)
            continue;
        const float *x = operand_row(&given[0], row);
        float largest = ISA(largest_of)(x, count);
        double sum = ISA(exponentials)(NULL, x, count, largest);
        *loss = (float)(log(sum) + ((double)largest - x[target]));
    }
    return HD_OK;
}

static void differentiate_loss(float *dx, const float *x, size_t count, float dy, bool adds)
{
    float largest = ISA(largest_of)(x, count);
    float scale = (float)(dy / ISA(exponentials)(adds ? NULL : dx, x, count, largest));
    if (adds)
        EACH_VECTOR(i, lanes, count, {
            vfloat power = vf_exp(vf_load_some(x + i, lanes, largest) - largest);
            vf_put_some(dx + i, power * scale, lanes, true);
        });
    else
        scale_row(dx, dx, count, scale);
}

hd_status ISA(cross_entropy_backward)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    bool adds = adds_to(call, 0);
    span rows = block_span(call, row_count(&given[3]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        int32_t target = 0;
        hd_status status = find_target(call, row, &target);
        if (status != HD_OK)
            return status;
        float *dx = operand_row(&given[3], row);
        float dy = *(const float *)operand_row(&given[2], given[2].rows == 1 ? 0 : row);
        if (target >= 0) {
            differentiate_loss(dx, operand_row(&given[0], row), given[0].width / sizeof(float), dy,
                               adds);
            dx[target] -= dy;
        } else if (!adds) {
            memset(dx, 0, given[3].width);
        }
    }
    return HD_OK;
}

/* Blocks take the table's rows in turn, since frequent indices tend to lie together. Each reads all
 * the indices, so a row's terms are added in their order. */
hd_status ISA(gather_backward)(const hd_call *call)
{
    const hd_operand *dy = &call->operands[1];
    const hd_operand *table = &call->operands[2];
    if (!table->width)
        return HD_OK;
    for (size_t row = call->block; !adds_to(call, 0) && row < table->rows; row += call->block_count)
        memset(operand_row(table, row), 0, table->width);
    for (size_t row = 0; row < dy->rows; row++) {
        int32_t index = *(const int32_t *)operand_row(&call->operands[0], row);
        if (index < 0 || (size_t)index >= table->rows)
            return call->fail("index %zu is %d, and the table has %zu rows", row, index,
                              table->rows);
        if ((uint32_t)index % call->block_count != call->block)
            continue;
        const float *from = operand_row(dy, row);
        float *to = operand_row(table, (size_t)index);
        EACH_VECTOR(i, lanes, table->width / sizeof(float),
                    vf_put_some(to + i, vf_load_some(from + i, lanes, 0), lanes, true));
    }
    return HD_OK;
}
