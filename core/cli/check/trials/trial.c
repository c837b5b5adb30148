#include "implementations.h"
#include "making.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define F32 (1U << HD_F32)
#define REALS (1U << HD_F64 | F32)
#define FLOATS (F32 | 1U << HD_F16 | 1U << HD_BF16)
#define QUANTISED ((2U << HD_Q6_K) - (1U << HD_Q4_0))

const trial_operator trial_operators[] = {
    {HD_OP_GEMM, 1U << HD_F64 | FLOATS | 1U << HD_I8, 12, 140, .make = make_gemm},
    {HD_OP_SYRK, REALS, 8, 52, make_syrk, .has_one_block = true},
    {HD_OP_TRSM, REALS, 32, 208, make_trsm, .has_one_block = true},
    {HD_OP_POTRF, REALS, 23, 78, make_potrf, .has_one_block = true},
    {HD_OP_LINEAR, FLOATS | QUANTISED, 16, 120, .make = make_linear},
    {HD_OP_ROPE, F32, 16, 100, .make = make_rope},
    {HD_OP_STORE_KV, FLOATS, 16, 80, .make = make_store_kv},
    {HD_OP_ATTENTION, FLOATS, 24, 140, .make = make_attention},
    {HD_OP_ATTEND, F32, 12, 50, .make = make_attend},
    {HD_OP_ATTEND_BACKWARD, F32, 12, 50, .make = make_attend_backward},
    {HD_OP_CONV2D, F32, 10, 50, .make = make_conv2d},
    {HD_OP_CONV2D_BACKWARD, F32, 10, 50, .make = make_conv2d_backward},
    {HD_OP_GATHER, FLOATS | QUANTISED, 8, 24, .make = make_gather},
    {HD_OP_RMS_NORM, F32, 13, 80, .make = make_rms_norm},
    {HD_OP_LAYER_NORM, F32, 13, 80, .make = make_layer_norm},
    {HD_OP_SOFTMAX, F32, 13, 80, .make = make_softmax},
    {HD_OP_SWIGLU, F32, 13, 60, .make = make_swiglu},
    {HD_OP_UNARY, F32, 33, 209, make_unary, .has_function = true},
    {HD_OP_BINARY, F32, 24, 168, make_binary, .has_function = true},
    {HD_OP_REDUCE, F32, 30, 230, make_reduce, .has_function = true},
    {HD_OP_CAST, 1U << HD_F64 | FLOATS | 1U << HD_I8 | 1U << HD_I32, 18, 114, .make = make_cast},
    {HD_OP_QUANTISE, QUANTISED, 6, 19, .make = make_quantise},
    {HD_OP_DEQUANTISE, QUANTISED, 6, 19, .make = make_dequantise},
    {HD_OP_NORM_BACKWARD, F32, 16, 80, .make = make_norm_backward},
    {HD_OP_SOFTMAX_BACKWARD, F32, 13, 40, .make = make_softmax_backward},
    {HD_OP_SWIGLU_BACKWARD, F32, 13, 40, .make = make_swiglu_backward},
    {HD_OP_MAP_BACKWARD, F32, 46, 276, make_map_backward, .has_function = true},
    {HD_OP_CROSS_ENTROPY, F32, 13, 40, .make = make_cross_entropy},
    {HD_OP_CROSS_ENTROPY_BACKWARD, F32, 13, 40, .make = make_cross_entropy_backward},
    {HD_OP_GATHER_BACKWARD, F32, 9, 36, .make = make_gather_backward},
    {HD_OP_ADAMW, FLOATS, 8, 24, .make = make_adamw},
    {0},
};

uint32_t trial_next_type(const trial_operator *op, uint32_t type)
{
    while (++type < TYPE_SLOTS)
        if (op->types >> type & 1)
            return type;
    return 0;
}

void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        (void)fputs("out of memory for an operator's trial\n", stderr);
        _Exit(1);
    }
    return memory;
}

void note(trial *self, const char *format, ...)
{
    size_t used = strlen(self->description);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(self->description + used, sizeof self->description - used, format, values);
    va_end(values);
}

void set_args(trial *self, const void *args)
{
    hd_plain_args head;
    memcpy(&head, args, sizeof head);
    self->args_size = head.size;
    memcpy(self->args, args, head.size);
    if (head.flags)
        note(self, ", flags %u", head.flags);
}

void set_plain_args(trial *self)
{
    set_args(self, &(hd_plain_args){sizeof(hd_plain_args), .type = self->type});
}

trial *trial_new(const trial_operator *op, uint32_t type, size_t index)
{
    trial *self = zeroed(1, sizeof *self);
    self->op = op;
    self->type = type;
    self->index = index;
    self->random = index << 8 | type;
    for (const char *letter = op->name; *letter; letter++)
        self->random = self->random * 31 + (unsigned char)*letter;
    note(self, "%s for %s, case %zu", op->name, hd_type_describe(type).name, index);
    op->make(self);
    trial_reset(self);
    return self;
}

void trial_free(trial *self)
{
    for (trial_operand *one = self->operands; one < self->operands + self->operand_count; one++) {
        free(one->tolerances);
        if (one->owner == one) {
            free(one->memory);
            free(one->before);
            free(one->after);
        }
    }
    free(self);
}

void trial_reset(trial *self)
{
    for (size_t i = 0; i < self->operand_count; i++)
        memcpy(self->operands[i].memory, self->operands[i].before, self->operands[i].size);
}

static HD_PRINTF(1, 2) hd_status fail_silently(const char *format, ...)
{
    (void)format;
    return HD_FAILED;
}

hd_call trial_call(const trial *self)
{
    return (hd_call){sizeof(hd_call), self->extents,    self->operand_count, self->args,
                     self->args_size, .block_count = 1, .part_count = 1,     .fail = fail_silently};
}

void solve(trial *self)
{
    hd_operand operands[TRIAL_MOST_OPERANDS];
    for (size_t i = 0; i < self->operand_count; i++) {
        memcpy(self->operands[i].after, self->operands[i].before, self->operands[i].size);
        operands[i] = self->operands[i].due.bytes;
    }
    hd_call call = trial_call(self);
    call.operands = operands;
    self->has_bad_index = reference_find(self->op->name)(&call) != HD_OK;
}
