/* The standard operators for tensors and neural networks. The rules are in operators.h.
 *
 * Operands are f32 and have one plane, unless said otherwise. "Any weight type" is f32, f16, bf16
 * or a quantised type. An index that is out of range fails the task. A device whose queue cannot
 * report that leaves the result unspecified, but touches nothing outside the operands. */
#ifndef HEDDLE_PLUGIN_TENSOR_OPERATORS_H
#define HEDDLE_PLUGIN_TENSOR_OPERATORS_H

#include <heddle-plugin/operators.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_ACCUMULATE 32U
#define HD_CAUSAL 64U
#define HD_HALVES 128U
#define HD_DOWN_COLUMNS 256U
#define HD_INVERSE 512U

/* For an operator that has no arguments of its own. */
typedef struct hd_plain_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags;
    uint32_t reserved; /* zero, here and below */
} hd_plain_args;

/* Y = N W' + bias, where N is X or, with a gain, the RMSNorm of X. With gate weights G, each
 * element of that is multiplied by the one of silu(N G'). With HD_ACCUMULATE the result is added to
 * Y.
 *
 * Operands: X, m by k; W, n by k, of any weight type; optional G, like W; optional gain, 1 by k;
 * optional bias, 1 by n; Y, m by n. For quantised weights N may first be rounded to eight bits,
 * with a scale for each 32 elements. */
#define HD_OP_LINEAR "hd.linear"
typedef struct hd_linear_args {
    uint32_t size;
    uint32_t type;  /* of W and G */
    uint32_t flags; /* HD_ACCUMULATE */
    uint32_t reserved;
    float epsilon; /* of the norm */
} hd_linear_args;

/* Tokens. In the next three operators each row of the first operand is a token, with a sequence and
 * a position. The optional operand `tokens` has a row of two i32 for each: its sequence, and a
 * number that is added to the argument `position`. Without it, row r is of sequence 0, at
 * position + r. A position lies from 0 to INT32_MAX.
 *
 * A cache, K or V, is f32, f16 or bf16. It has a row for each slot, and either a plane for each
 * head, or one plane with the heads side by side. The optional operand `pages` has a row of i32 for
 * each sequence; position p then lies in slot pages[p / page_size] * page_size + p % page_size.
 * Without it the slot is p, and the only sequence is 0. */

/* Rotary position embedding. In each head, pair i turns by the f32 product of the position and
 * frequencies[i]: (a, b) becomes (a cos - b sin, a sin + b cos). It is elements 2 i and 2 i + 1 or,
 * with HD_HALVES, i and i + p. Elements from 2 p on are copied. With HD_INVERSE it turns the
 * other way, which makes the gradient of X from that of Y. With HD_ACCUMULATE it adds to Y.
 *
 * Operands: X, m by whole heads; frequencies, 1 by p, with 2 p <= head_size; optional tokens; Y,
 * like X, perhaps in place. */
#define HD_OP_ROPE "hd.rope"
typedef struct hd_rope_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_HALVES, HD_INVERSE, HD_ACCUMULATE */
    uint32_t reserved;
    uint32_t position;
    uint32_t head_size;
} hd_rope_args;

/* Writes each token's key and value to its slot. No two tokens may have the same.
 *
 * Operands: keys and values, each m by whole heads; optional tokens; optional pages; the caches K
 * and V, alike, whose other slots stay as they are. */
#define HD_OP_STORE_KV "hd.store_kv"
typedef struct hd_store_kv_args {
    uint32_t size;
    uint32_t type; /* of the caches */
    uint32_t flags;
    uint32_t reserved;
    uint32_t position;
    uint32_t head_size;
    uint32_t page_size; /* in slots; 0 without pages */
} hd_store_kv_args;

/* For each token and head, the mean of the values that it sees, weighted by the softmax of their
 * scores. For a token at p, the key at j scores scale q.k - slopes[head] |p - j|.
 *
 * With HD_CAUSAL it sees the positions j <= p of its sequence, and otherwise j < length. A window
 * narrows that to |p - j| < window. What it does not see has no effect, not even a NaN or a wrong
 * page. If it sees nothing, its result is zero. Each of the cache's heads serves an equal run of
 * Q's.
 *
 * Operands: Q, m by whole heads; the caches K and V, alike; optional tokens; optional pages;
 * optional slopes, 1 by Q's heads, for ALiBi; O, like Q. */
#define HD_OP_ATTENTION "hd.attention"
#define HD_MAX_HEAD_SIZE 256
typedef struct hd_attention_args {
    uint32_t size;
    uint32_t type;  /* of the caches */
    uint32_t flags; /* HD_CAUSAL */
    uint32_t reserved;
    uint32_t position;
    uint32_t head_size; /* from 1 to HD_MAX_HEAD_SIZE */
    uint32_t page_size;
    uint32_t length; /* 0 with HD_CAUSAL */
    uint32_t window; /* 0 for none */
    float scale;
} hd_attention_args;

/* Y's row r becomes the table's row indices[r], as f32. It takes hd_plain_args.
 *
 * Operands: the table, of any weight type; indices, i32, m by 1; Y, m by the table's columns. */
#define HD_OP_GATHER "hd.gather"

/* From here on X may have any number of planes. Y has X's shape unless said otherwise. */

/* Each row becomes x / sqrt(mean(x x) + epsilon) gain.
 *
 * Operands: X; optional gain, one row; Y, perhaps in place. */
#define HD_OP_RMS_NORM "hd.rms_norm"
/* Each row becomes (x - mean(x)) / sqrt(variance(x) + epsilon) gain + bias.
 *
 * Operands: X; optional gain and optional bias, one row each; Y, perhaps in place. */
#define HD_OP_LAYER_NORM "hd.layer_norm"
typedef struct hd_norm_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags;
    uint32_t reserved;
    float epsilon;
} hd_norm_args;

/* Each row becomes exp(x) / sum(exp(x)), without overflow. An x of minus infinity gives 0, if some
 * other is finite. It takes hd_plain_args.
 *
 * Operands: X; Y, perhaps in place. */
#define HD_OP_SOFTMAX "hd.softmax"

/* Y = silu(G) X, element by element. It takes hd_plain_args.
 *
 * Operands: G and X, alike; Y, perhaps in place. */
#define HD_OP_SWIGLU "hd.swiglu"

/* The list grows. */
typedef enum hd_function {
    /* For HD_OP_UNARY */
    HD_AFFINE = 1, /* alpha x + beta */
    HD_ABS = 2,
    HD_SQRT = 3,
    HD_EXP = 4,
    HD_LOG = 5,
    HD_TANH = 6,
    HD_SIGMOID = 7,
    HD_RELU = 8,
    HD_SILU = 9,       /* x sigmoid(x) */
    HD_GELU = 10,      /* x (1 + erf(x / sqrt 2)) / 2 */
    HD_GELU_TANH = 11, /* x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x x x))) / 2 */
    /* For HD_OP_BINARY. With a NaN, a maximum or minimum is unspecified, here and below. */
    HD_ADD = 64,
    HD_SUBTRACT = 65,
    HD_MULTIPLY = 66,
    HD_DIVIDE = 67,
    HD_MAXIMUM = 68,
    HD_MINIMUM = 69,
    /* For HD_OP_REDUCE */
    HD_SUM = 128,
    HD_MEAN = 129,
    HD_MAX = 130,
    HD_MIN = 131,
    HD_ARGMAX = 132 /* the first index of the largest; Y is i32 */
} hd_function;

/* Operands: X; Y, perhaps in place. */
#define HD_OP_UNARY "hd.unary"
/* Operands: A; B, whose planes, rows and columns are each as many as A's, or one that serves for
 * all; Y, like A, perhaps in place. */
#define HD_OP_BINARY "hd.binary"
/* Reduces each row to one column or, with HD_DOWN_COLUMNS, each plane to one row. Only HD_SUM can
 * reduce no elements.
 *
 * Operands: X; Y. */
#define HD_OP_REDUCE "hd.reduce"
typedef struct hd_function_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags;
    uint32_t reserved;
    uint32_t function; /* an hd_function; decline one that you do not know */
    float alpha, beta; /* zero unless the function has them */
} hd_function_args;

/* Converts between any two of f64, f32, f16, bf16, i8 and i32, rounding to nearest even. Between
 * different types, the value passes through f32 unless they are f64 and i32. An integer result
 * saturates, and is 0 for a NaN.
 *
 * Operands: X; Y. */
#define HD_OP_CAST "hd.cast"
typedef struct hd_cast_args {
    uint32_t size;
    uint32_t type; /* of X */
    uint32_t flags;
    uint32_t reserved;
    uint32_t result_type;
} hd_cast_args;

/* Both take hd_plain_args, with the quantised type. Quantising picks scales as it likes, so two
 * implementations need not give the same bytes; X must be finite, and its scales fit an f16.
 *
 * Operands: X, f32; Y, quantised. */
#define HD_OP_QUANTISE "hd.quantise"
/* Operands: X, quantised; Y, f32. */
#define HD_OP_DEQUANTISE "hd.dequantise"

#ifdef __cplusplus
}
#endif
#endif
