/* What an operator takes, and how that is checked. */
#ifndef HEDDLE_KERNELS_OPERATOR_H
#define HEDDLE_KERNELS_OPERATOR_H

#include "../implementations.h"

#include <heddle/ops.h>

#define MOST_OPERANDS 7

#define TYPE_BIT(type) (1U << (type))
#define REAL_TYPES (TYPE_BIT(HD_F64) | TYPE_BIT(HD_F32))
#define FLOAT_TYPES (TYPE_BIT(HD_F32) | TYPE_BIT(HD_F16) | TYPE_BIT(HD_BF16))
#define PLAIN_TYPES (REAL_TYPES | FLOAT_TYPES | TYPE_BIT(HD_I8) | TYPE_BIT(HD_I32))
#define QUANTISED_TYPES (TYPE_BIT(HD_Q6_K + 1) - TYPE_BIT(HD_Q4_0))
#define WEIGHT_TYPES (FLOAT_TYPES | QUANTISED_TYPES)

typedef union any_args {
    hd_plain_args head;
    hd_gemm_args gemm;
    hd_syrk_args syrk;
    hd_trsm_args trsm;
    hd_potrf_args potrf;
    hd_linear_args linear;
    hd_rope_args rope;
    hd_store_kv_args store_kv;
    hd_attention_args attention;
    hd_attend_args attend;
    hd_conv2d_args conv2d;
    hd_norm_args norm;
    hd_function_args function;
    hd_cast_args cast;
    hd_map_backward_args map_backward;
    hd_adamw_args adamw;
} any_args;

/* Counted in elements. */
typedef struct shape {
    size_t planes, rows, columns;
} shape;

typedef enum operand_role {
    OPERAND_INPUT,
    OPERAND_OPTIONAL, /* an input that may be absent */
    OPERAND_UPDATED,
    OPERAND_RESULT,   /* may be an HD_WRITE region, as far as the operator's `check` allows */
    OPERAND_IN_PLACE, /* a result that may be the same region as an input */
    OPERAND_OPTIONAL_RESULT,
    OPERAND_GRADIENT /* an optional result, which the flag HD_ADDS_TO makes an update */
} operand_role;

static inline bool role_is_input(operand_role role)
{
    return role == OPERAND_INPUT || role == OPERAND_OPTIONAL;
}

static inline bool role_is_optional(operand_role role)
{
    return role == OPERAND_OPTIONAL || role == OPERAND_OPTIONAL_RESULT || role == OPERAND_GRADIENT;
}

/* In place of an operand's hd_type. */
enum {
    TYPE_OF_ARGS = 0,
    TYPE_OF_RESULT = TYPE_SLOTS /* operator_desc.result_type gives it */
};

typedef struct operand_desc {
    const char *name;
    operand_role role;
    uint32_t type;
    bool has_planes;
} operand_desc;

/* A task on its way to hd_submit. */
typedef struct request {
    const struct operator_desc *op;
    const char *file;
    int line;
    any_args args;
    const hd_use *uses;
    bool has_bindings;
    shape shapes[MOST_OPERANDS];
    hd_operand extents[MOST_OPERANDS];
} request;

typedef struct operator_desc {
    const char *name;
    size_t args_size;
    uint32_t types; /* a TYPE_BIT for each that it takes */
    uint32_t flags; /* those that it knows, besides an HD_ADDS_TO for each gradient */
    /* NULL, or the name of an input that its first gradient may be in place of. */
    const char *replaced;
    bool has_one_block;
    /* The bytes of the arguments that a replay may rebind; no check depends on them. */
    size_t bindable_offset, bindable_size;
    size_t operand_count;
    operand_desc operands[MOST_OPERANDS];
    uint32_t (*result_type)(const any_args *args);
    /* Whether the arguments and shapes fit together; each is sound by itself. */
    hd_status (*check)(const request *task);
} operator_desc;

#define OPERANDS(...) \
    .operands = {__VA_ARGS__}, .operand_count = HD_COUNT_(operand_desc, __VA_ARGS__)
#define BINDABLE(type, first, last)           \
    .bindable_offset = offsetof(type, first), \
    .bindable_size = offsetof(type, last) + sizeof(((type *)0)->last) - offsetof(type, first)

static inline bool type_is_among(uint32_t type, uint32_t types)
{
    return type < TYPE_SLOTS && (types & TYPE_BIT(type));
}

/* Gives HD_INVALID, with the operator and the place of the submission before these words. */
hd_status request_refuse(const request *task, const char *format, ...) HD_PRINTF(2, 3);
hd_status request_check_type(const request *task, uint32_t type, uint32_t types);
hd_status request_check_epsilon(const request *task, float epsilon);
/* Of a convolution's arguments, with that many channels and filters in all. */
hd_status request_check_geometry(const request *task, size_t channels, size_t filters);
hd_status request_check_derivative(const request *task, uint32_t function, bool of_second);
/* Fills in the rest of a request whose `op`, `file` and `line` are set, or refuses it. */
hd_status request_read(request *task, const hd_task_desc *desc);

static inline bool request_has(const request *task, size_t operand)
{
    return task->shapes[operand].columns != 0;
}

/* Refuses the request unless the operand has this shape, or is optional and absent. */
hd_status request_expect(const request *task, size_t operand, shape wanted);

extern const operator_desc attend_operator, attend_backward_operator, conv2d_operator,
    conv2d_backward_operator;
extern const operator_desc gemm_operator, syrk_operator, trsm_operator, potrf_operator,
    linear_operator, rope_operator, store_kv_operator, attention_operator, gather_operator,
    rms_norm_operator, layer_norm_operator, softmax_operator, swiglu_operator, unary_operator,
    binary_operator, reduce_operator, cast_operator, quantise_operator, dequantise_operator;
extern const operator_desc norm_backward_operator, softmax_backward_operator,
    swiglu_backward_operator, map_backward_operator, cross_entropy_operator,
    cross_entropy_backward_operator, gather_backward_operator, adamw_operator;

#endif
