/* How many groups the kernels of linalg.hdk can keep busy. */
#include "linalg.h"

/* More groups than this keep no device busier. */
#define MOST_GROUPS 65535

typedef struct tiles {
    size_t planes, rows, columns;
} tiles;

/* Of the last operand. */
static tiles result_tiles(const hd_call *call)
{
    const hd_plain_args *args = call->args;
    const hd_operand *result = &call->operands[call->operand_count - 1];
    size_t tile_width = LINALG_TILE * (args->type == HD_F64 ? sizeof(double) : sizeof(float));
    return (tiles){result->planes, (result->rows + LINALG_TILE - 1) / LINALG_TILE,
                   (result->width + tile_width - 1) / tile_width};
}

static uint32_t groups_for(size_t pieces)
{
    return pieces < 1 ? 1 : pieces > MOST_GROUPS ? MOST_GROUPS : (uint32_t)pieces;
}

uint32_t gemm_groups(const hd_call *call)
{
    tiles count = result_tiles(call);
    return groups_for(count.planes * count.rows * count.columns);
}

uint32_t syrk_groups(const hd_call *call)
{
    size_t side = result_tiles(call).rows;
    return groups_for(side * (side + 1) / 2);
}

uint32_t trsm_groups(const hd_call *call)
{
    const hd_plain_args *args = call->args;
    tiles count = result_tiles(call);
    return groups_for(args->flags & HD_RIGHT_SIDE ? count.rows : count.columns);
}
