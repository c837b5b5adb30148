/* The standard operators: kernels whose names, operands and arguments are the same everywhere.
 * libheddle-ops has a version of each for any device. A device plugin that has its own lists the
 * name in hd_device_desc.operators, and declines in `accepts` whatever it does not implement.
 * Names that start with "hd." are Heddle's; a vendor adds others under its own prefix. This
 * header has the rules and the linear algebra; the *-operators.h beside it have the rest.
 *
 * A matrix is an operand, stored by rows: it has `rows` rows of hd_row_length(type, width)
 * elements. Its start and pitches suit the type's alignment. An operand that is written overlaps no
 * other, except that one which may be "in place" can be the very same region as an input. Any
 * dimension may be zero. An optional operand that is absent has a width of zero. libheddle-ops
 * checks all this and the shapes, so an implementation need not.
 *
 * A task's blocks compute its result between them, divided as the implementation likes. One that
 * launches a task as a whole ignores their number. SYRK, TRSM and POTRF have one.
 *
 * Arguments start with their size and their element type, have no padding, and only grow at the
 * end. In a new field, zero means what the operator did without it. Read them with
 * hd_operator_args. The lists of types and of an operator's flags grow too: decline one that you do
 * not know. A new operand comes last, and only with a new flag.
 */
#ifndef HEDDLE_PLUGIN_OPERATORS_H
#define HEDDLE_PLUGIN_OPERATORS_H

#include <heddle-plugin/elements.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies a call's arguments into the `size` bytes of the struct that you know, with zero for fields
 * that the caller does not know. False if the caller uses a field that you do not: decline then. */
static inline bool hd_operator_args(const hd_call *call, void *args, size_t size)
{
    memset(args, 0, size);
    if (call->args_size)
        memcpy(args, call->args, call->args_size < size ? call->args_size : size);
    for (size_t i = size; i < call->args_size; i++)
        if (((const unsigned char *)call->args)[i])
            return false;
    return true;
}

/* Flags. Below, op(X) is X, or its transpose if that flag is set. */
#define HD_TRANSPOSE_A 1U
#define HD_TRANSPOSE_B 2U
/* The triangle that counts is the upper one, not the lower. Both include the diagonal. The other
 * elements have no effect, and are left as they are. */
#define HD_UPPER 4U
#define HD_RIGHT_SIDE 8U
/* The diagonal counts as all ones, whatever it holds. */
#define HD_UNIT_DIAGONAL 16U

/* C = alpha op(A) op(B) + beta C, for each plane of C.
 *
 * Operands: A, B, C. op(A) is m by k, op(B) is k by n, and C is m by n. A and B each have as many
 * planes as C, or one that serves for all. If beta is zero, what C held has no effect, not even a
 * NaN, and C may be an HD_WRITE region.
 *
 * The type is that of A and B. For f64 and f32, C has it too. For f16 and bf16 the sums and C are
 * f32, and subnormal bf16 numbers may count as zero. For i8 they are i32, and wrap around. */
#define HD_OP_GEMM "hd.gemm"
static inline uint32_t hd_gemm_result_type(uint32_t type)
{
    return type == HD_F64 ? HD_F64 : type == HD_I8 ? HD_I32 : HD_F32;
}
typedef struct hd_gemm_args {
    uint32_t size;
    uint32_t type;     /* an hd_type */
    uint32_t flags;    /* HD_TRANSPOSE_A, HD_TRANSPOSE_B */
    uint32_t reserved; /* zero; decline anything else */
    hd_scalar alpha;
    hd_scalar beta;
} hd_gemm_args;

/* The next three take f64 and f32. */

/* One triangle of C = alpha op(A) op(A)' + beta C.
 *
 * Operands: A, C, of one plane. op(A) is n by k, and C is n by n. If beta is zero, what the
 * triangle held has no effect. */
#define HD_OP_SYRK "hd.syrk"
typedef struct hd_syrk_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_TRANSPOSE_A, HD_UPPER */
    uint32_t reserved;
    hd_scalar alpha;
    hd_scalar beta;
} hd_syrk_args;

/* Replaces B by the X with op(A) X = alpha B; or, with HD_RIGHT_SIDE, X op(A) = alpha B.
 *
 * Operands: A, B, of one plane. B is m by n. A is triangular, of order m, or n on the right side.
 * HD_UPPER speaks of A as it is stored. A zero on its diagonal is not detected. */
#define HD_OP_TRSM "hd.trsm"
typedef struct hd_trsm_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_TRANSPOSE_A, HD_UPPER, HD_RIGHT_SIDE, HD_UNIT_DIAGONAL */
    uint32_t reserved;
    hd_scalar alpha;
} hd_trsm_args;

/* Replaces the lower triangle of the symmetric A by the L with L L' = A; or, with HD_UPPER, the
 * upper one by the U with U' U = A.
 *
 * Operands: A, of one plane, and `info`, one int32_t that is only written. It becomes 0, or the
 * first row, counted from 1, whose pivot is not a positive finite number. The triangle is then
 * unspecified, but the task succeeds: a device's queue need not stop to find out. */
#define HD_OP_POTRF "hd.potrf"
typedef struct hd_potrf_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_UPPER */
    uint32_t reserved;
} hd_potrf_args;

#ifdef __cplusplus
}
#endif
#endif
