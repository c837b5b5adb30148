/* What the library knows of one operator. */
#ifndef HEDDLE_KERNELS_OPERATOR_H
#define HEDDLE_KERNELS_OPERATOR_H

#include "portable_kernel.h"

#include <heddle/ops.h>

#define MOST_OPERANDS 3
/* The length of an array that is indexed by hd_type. */
#define TYPE_SLOTS (HD_F32 + 1)

/* How every operator's arguments start. */
typedef struct args_head {
    uint32_t size, type, flags, reserved;
} args_head;

typedef union any_args {
    args_head head;
    hd_gemm_args gemm;
    hd_syrk_args syrk;
    hd_trsm_args trsm;
    hd_potrf_args potrf;
} any_args;

/* Counted in elements. */
typedef struct shape {
    size_t planes, rows, columns;
} shape;

typedef enum operand_role {
    OPERAND_INPUT,
    OPERAND_UPDATED,
    OPERAND_RESULT, /* may be an HD_WRITE region, as far as the operator's `check` allows */
    OPERAND_INFO    /* one int32_t */
} operand_role;

/* A task on its way to hd_submit. */
typedef struct request {
    const struct operator_desc *op;
    const char *file;
    int line;
    any_args args;
    size_t element_size;
    const hd_use *uses;
    shape shapes[MOST_OPERANDS];
} request;

typedef struct operator_desc {
    const char *name;
    size_t args_size;
    uint32_t flags; /* those that it knows */
    bool batched;   /* whether its matrices may have several planes */
    size_t operand_count;
    struct {
        const char *name;
        operand_role role;
    } operands[MOST_OPERANDS];
    /* Whether the shapes fit together; each is sound by itself. */
    hd_status (*check)(const request *task);
    hd_cpu_function tuned; /* or NULL to run the portable kernel on the host too */
    const portable_kernel *portable[TYPE_SLOTS];
    hd_groups_function groups;
} operator_desc;

/* Gives HD_INVALID, with the operator and the place of the submission before these words. */
hd_status request_refuse(const request *task, const char *format, ...) HD_PRINTF(2, 3);
/* Fills in the rest of a request whose `op`, `file` and `line` are set, or refuses it. */
hd_status request_read(request *task, const hd_task_desc *desc);

extern const operator_desc gemm_operator, syrk_operator, trsm_operator, potrf_operator;

#endif
