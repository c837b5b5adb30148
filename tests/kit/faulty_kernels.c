#include "faulty_kernels.h"

bool is_step(const hd_code *code)
{
    return code->file && strcmp(code->file, "check.step") == 0;
}

bool knows_kernel(const hd_host *host, const hd_launch *launch)
{
    if (launch->way != HD_WAY_OPERATOR)
        return launch->call->block_count == 1 || !has_fault(host, "declines-blocks");
    return knows_operator(host, launch);
}

static uint32_t *row_of(const hd_host *host, const hd_call *call, size_t index, size_t row)
{
    const hd_operand *operand = &call->operands[index];
    hd_place place = call->places[index];
    size_t plane_pitch = has_fault(host, "ignores-plane-pitch") ? operand->rows * operand->pitch
                                                                : operand->plane_pitch;
    size_t offset = has_fault(host, "ignores-operand-offset") ? 0 : place.offset;
    return (uint32_t *)((char *)place.handle + offset + row / operand->rows * plane_pitch +
                        row % operand->rows * operand->pitch);
}

static hd_status run_step(const hd_host *host, const hd_call *call)
{
    const struct {
        uint32_t add, rounds, failing_block;
    } *args = call->args;
    if (args->failing_block)
        return HD_FAILED;
    const hd_operand *shape = &call->operands[0];
    for (size_t row = 0; shape->width && row < shape->rows * shape->planes; row++) {
        uint32_t *target = row_of(host, call, 0, row);
        const uint32_t *origin = row_of(host, call, 1, row);
        for (size_t i = 0; i < shape->width / sizeof *target; i++)
            for (uint32_t round = 0; round < args->rounds; round++)
                target[i] = target[i] * 1664525U + origin[i] + args->add;
    }
    return HD_OK;
}

static hd_status run_blocks(const hd_host *host, const hd_launch *launch)
{
    uint32_t blocks = launch->call->block_count;
    if (has_fault(host, "skips-block") && blocks > 2)
        blocks--;
    hd_status status = has_fault(host, "runs-twice") ? launch->run(launch, 0, 0) : HD_OK;
    for (uint32_t block = 0; block < blocks && status == HD_OK; block++)
        status = launch->run(launch, block, 0);
    return status;
}

hd_status run_kernel(const hd_host *host, const hd_launch *launch)
{
    switch (launch->way) {
    case HD_WAY_OPERATOR:
        return run_operator(host, launch);
    case HD_WAY_PORTABLE:
        return run_step(host, launch->call);
    case HD_WAY_CPU:
        return run_blocks(host, launch);
    default:
        return HD_OK;
    }
}
