#include "portable/family.h"

#include "portable/pieces.hdk"

#include "portable/weights/linear_head.hdk"

#include "portable/tile.hdk"

#include "portable/weights/linear.hdk"

TEXT(portable_linear_text,
     PART("pieces") PART("weights/linear_head") PART("tile") PART("weights/linear"));

SAME_ARGS(linear_args, hd_linear_args);
SAME_FIELD(linear_args, hd_linear_args, epsilon);
_Static_assert(LOADERS == TILE * PANEL_PIECES, "each thread brings one piece to the panels");
_Static_assert((LOADERS * PIECE_PITCH) <= (DEPTH * PANEL_PITCH), "a stretch of X fits a panel");

static uint32_t linear_groups(const hd_call *call)
{
    size_t m = result_of(call)->rows;
    size_t weight_rows = call->operands[1].rows * (call->operands[2].width ? 2 : 1);
    return groups_for(call, m <= FEW_ROWS ? m * parts(weight_rows, STRIP)
                                          : parts(m, TILE) * parts(weight_rows, TILE));
}

const portable_kernel portable_linear = {portable_linear_text, "linear", linear, linear_groups};
