/* For a C file that makes a family of portable kernels. It includes their parts, which gives the
 * host functions, and names the same parts to TEXT, which gives the source for devices. */
#ifndef HEDDLE_KERNELS_PORTABLE_FAMILY_H
#define HEDDLE_KERNELS_PORTABLE_FAMILY_H

#include "portable/kernels.h"

#include <heddle-plugin/portable-host.h>

#include "portable/common.hdk"

#define PART(name) HD_TEXT_OF_("portable/" name ".hdk")
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the parts are strings, to be joined. */
#define TEXT(name, parts) HD_EMBED_(name, PART("common") parts)

#define SAME(name) _Static_assert((int)(name) == (int)HD_##name, #name " is not the header's")
#define SAME_FIELD(ours, theirs, field) \
    _Static_assert(offsetof(ours, field) == offsetof(theirs, field), #field " lies elsewhere")
#define SAME_ARGS(ours, theirs)      \
    SAME_FIELD(ours, theirs, type);  \
    SAME_FIELD(ours, theirs, flags); \
    _Static_assert(sizeof(ours) == sizeof(theirs), #ours " is not " #theirs)

SAME(F64);
SAME(F32);
SAME(F16);
SAME(BF16);
SAME(I8);
SAME(I32);
SAME(Q4_0);
SAME(Q4_1);
SAME(Q5_0);
SAME(Q5_1);
SAME(Q8_0);
SAME(Q4_K);
SAME(Q5_K);
SAME(Q6_K);
SAME(TRANSPOSE_A);
SAME(TRANSPOSE_B);
SAME(UPPER);
SAME(RIGHT_SIDE);
SAME(UNIT_DIAGONAL);
SAME(ACCUMULATE);
SAME(CAUSAL);
SAME(HALVES);
SAME(DOWN_COLUMNS);
SAME(INVERSE);
SAME(CENTRED);
SAME(OF_SECOND);
SAME(ADDS_TO(1));
SAME_ARGS(plain_args, hd_plain_args);

/* More groups than this keep no device busier. */
#define MOST_GROUPS 65535

static inline size_t parts(size_t count, size_t size)
{
    return (count + size - 1) / size;
}

/* One block's share of the jobs. */
static inline uint32_t groups_for(const hd_call *call, size_t jobs)
{
    size_t share = parts(jobs, call->block_count ? call->block_count : 1);
    return share < 1 ? 1 : share > MOST_GROUPS ? MOST_GROUPS : (uint32_t)share;
}

static inline uint32_t flags_of(const hd_call *call)
{
    return ((const hd_plain_args *)call->args)->flags;
}

static inline const hd_operand *result_of(const hd_call *call)
{
    return &call->operands[call->operand_count - 1];
}

static inline size_t all_rows(const hd_operand *operand)
{
    return operand->planes * operand->rows;
}

/* For a kernel whose jobs are that many elements of an operand, whatever their rows. */
static inline uint32_t item_groups(const hd_call *call, const hd_operand *operand, uint32_t type,
                                   size_t in_job)
{
    return groups_for(call, parts(all_rows(operand) * hd_row_length(type, operand->width), in_job));
}

#endif
