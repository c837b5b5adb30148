/* Strided tensors over buffers, and the standard operators on them.
 *
 * An operator checks its tensors, submits tasks and returns; the data orders them, like any others.
 * It cuts large work into several tasks, and shares each among the workers as blocks. A tensor that
 * does not suit is refused with HD_INVALID before anything is submitted. If hd_submit refuses a
 * later task, the earlier ones stand. heddle-plugin/tensor-operators.h says what each computes.
 * Errors, threads and the growth of descriptors are as in heddle.h. hd_tensor, hd_positions and
 * hd_kv_cache never change: what an operator gains goes at the end of its descriptor. */
#ifndef HEDDLE_TENSOR_H
#define HEDDLE_TENSOR_H

#include <heddle/ops.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_MAX_RANK 4

/* A plain value, which does not keep its buffer alive. All zero is an absent tensor. The last
 * dimension is a row; that of a quantised type is whole blocks, and its stride is a block's. */
typedef struct hd_tensor {
    hd_buffer *buffer;
    size_t offset; /* in bytes */
    uint32_t type; /* an hd_type */
    uint32_t rank;
    size_t shape[HD_MAX_RANK];
    size_t strides[HD_MAX_RANK]; /* in bytes */
    /* NULL, or static words on why the function that made it could not. Operators refuse it with
     * them, and views of it keep them. */
    const char *flaw;
} hd_tensor;

/* In C, HD_SHAPE(3, 4) stands for the arguments `rank` and `shape`. */
#define HD_SHAPE(...) (uint32_t) HD_COUNT_(size_t, __VA_ARGS__), ((const size_t[]){__VA_ARGS__})

/* Dense, with rows last. `type` is an hd_type. */
HD_EXPORT hd_tensor hd_tensor_of(hd_buffer *buffer, size_t offset, uint32_t type, uint32_t rank,
                                 const size_t *shape);
/* A dense tensor in a new, zeroed buffer, which the caller drops. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tensor_create(hd_runtime *runtime, uint32_t type,
                                                   uint32_t rank, const size_t *shape,
                                                   hd_tensor *tensor);

/* Views of the same bytes */

HD_EXPORT hd_tensor hd_tensor_slice(hd_tensor tensor, uint32_t axis, size_t first, size_t count);
/* Without that axis. */
HD_EXPORT hd_tensor hd_tensor_select(hd_tensor tensor, uint32_t axis, size_t index);
HD_EXPORT hd_tensor hd_tensor_transpose(hd_tensor tensor, uint32_t axis, uint32_t other);
/* It may cut any axis, and join those that lie densely within each other. */
HD_EXPORT hd_tensor hd_tensor_reshape(hd_tensor tensor, uint32_t rank, const size_t *shape);

/* For hd_acquire and the program's own tasks. HD_INVALID unless its elements are one box. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tensor_region(hd_tensor tensor, hd_region *region);

/* How operators' tasks are submitted. All but `ops` are as in hd_task_desc. It grows like a
 * descriptor.
 *
 *     hd_via via = HD_VIA(.ops = ops); // before C++20, set `size` to sizeof via instead
 *     status = hd_softmax(&via, &(hd_rows_desc){.x = logits, .y = logits});
 */
typedef struct hd_via {
    size_t size;
    hd_ops *ops;
    hd_graph *record;
    hd_scope *scope;
    const hd_where *where;
    int32_t priority;
    uint32_t reserved; /* zero */
} hd_via;
#define HD_VIA(...)                         \
    {                                       \
        .size = sizeof(hd_via), __VA_ARGS__ \
    }

/* Each operator is called as name(via, desc), which is sugar for name_sized. */
#define HD_OPERATOR_(name, desc_type)                                                            \
    HD_EXPORT HD_MUST_CHECK hd_status name##_sized(size_t desc_size, const char *file, int line, \
                                                   const hd_via *via, const desc_type *desc)
#define HD_APPLY_(name, desc_type, ...) \
    name##_sized(sizeof(desc_type), __FILE__, __LINE__, __VA_ARGS__)

/* c = alpha a b + beta c, over the last two axes; either of those may be the dense one, so a
 * transposed view costs nothing. a and b may lack c's other axes, or have an extent of 1 there. */
typedef struct hd_gemm_desc {
    hd_tensor a, b, c;
    double alpha, beta; /* whole numbers for i8 */
} hd_gemm_desc;
HD_OPERATOR_(hd_gemm, hd_gemm_desc);
#define hd_gemm(...) HD_APPLY_(hd_gemm, hd_gemm_desc, __VA_ARGS__)

/* x is [m, k] or [k], the weights and the gate [n, k], the gain [k], the bias [n], and y [m, n] or
 * [n]. The gate, gain and bias may be absent. */
typedef struct hd_linear_desc {
    hd_tensor x, weights, gate, gain, bias, y;
    float epsilon;
    uint32_t flags; /* HD_ACCUMULATE */
} hd_linear_desc;
HD_OPERATOR_(hd_linear, hd_linear_desc);
#define hd_linear(...) HD_APPLY_(hd_linear, hd_linear_desc, __VA_ARGS__)

/* Where m tokens stand. */
typedef struct hd_positions {
    hd_tensor tokens; /* i32 [m, 2], or absent */
    uint32_t position;
    /* In a recording: `position` is rather the uint32_t at this offset of each replay's scalars. */
    uint32_t is_bound;
    size_t scalars_offset;
} hd_positions;

/* Each cache is [slots, heads, head size]. Transpose a dense [heads, slots, head size] for a cache
 * that keeps a head's slots together, which is faster. */
typedef struct hd_kv_cache {
    hd_tensor keys, values;
    hd_tensor pages; /* i32 [sequences, pages], or absent */
    size_t page_size;
} hd_kv_cache;

/* x and y are [m, heads, head size], with a token's heads side by side, as below. */
typedef struct hd_rope_desc {
    hd_tensor x, frequencies, y;
    hd_positions at;
    uint64_t flags; /* HD_HALVES */
} hd_rope_desc;
HD_OPERATOR_(hd_rope, hd_rope_desc);
#define hd_rope(...) HD_APPLY_(hd_rope, hd_rope_desc, __VA_ARGS__)

typedef struct hd_store_kv_desc {
    hd_tensor keys, values;
    hd_kv_cache cache;
    hd_positions at;
} hd_store_kv_desc;
HD_OPERATOR_(hd_store_kv, hd_store_kv_desc);
#define hd_store_kv(...) HD_APPLY_(hd_store_kv, hd_store_kv_desc, __VA_ARGS__)

typedef struct hd_attention_desc {
    hd_tensor q, y;
    hd_kv_cache cache;
    hd_positions at;
    hd_tensor slopes; /* [heads], or absent */
    float scale;      /* 0 means 1 / sqrt(head size) */
    uint32_t flags;   /* HD_CAUSAL */
    uint32_t length;  /* without HD_CAUSAL or pages, 0 means all the cache's slots */
    uint32_t window;
} hd_attention_desc;
HD_OPERATOR_(hd_attention, hd_attention_desc);
#define hd_attention(...) HD_APPLY_(hd_attention, hd_attention_desc, __VA_ARGS__)

/* The table is [n, k], the indices i32 [m], and y [m, k]. */
typedef struct hd_gather_desc {
    hd_tensor table, indices, y;
} hd_gather_desc;
HD_OPERATOR_(hd_gather, hd_gather_desc);
#define hd_gather(...) HD_APPLY_(hd_gather, hd_gather_desc, __VA_ARGS__)

/* The rest take any rank. Except in hd_fold, y may be x itself. */

/* Along the last axis, which is dense. */
typedef struct hd_norm_desc {
    hd_tensor x, gain, bias, y; /* the gain and LayerNorm's bias may be absent */
    double epsilon;
} hd_norm_desc;
HD_OPERATOR_(hd_rms_norm, hd_norm_desc);
#define hd_rms_norm(...) HD_APPLY_(hd_rms_norm, hd_norm_desc, __VA_ARGS__)
HD_OPERATOR_(hd_layer_norm, hd_norm_desc);
#define hd_layer_norm(...) HD_APPLY_(hd_layer_norm, hd_norm_desc, __VA_ARGS__)

typedef struct hd_rows_desc {
    hd_tensor x, y;
} hd_rows_desc;
HD_OPERATOR_(hd_softmax, hd_rows_desc);
#define hd_softmax(...) HD_APPLY_(hd_softmax, hd_rows_desc, __VA_ARGS__)
/* Copies, casts, quantises or dequantises, as the two types require. Where one is quantised,
 * the other is the same or f32. An x with strides of 0 fills y. */
HD_OPERATOR_(hd_convert, hd_rows_desc);
#define hd_convert(...) HD_APPLY_(hd_convert, hd_rows_desc, __VA_ARGS__)

typedef struct hd_swiglu_desc {
    hd_tensor gate, x, y;
} hd_swiglu_desc;
HD_OPERATOR_(hd_swiglu, hd_swiglu_desc);
#define hd_swiglu(...) HD_APPLY_(hd_swiglu, hd_swiglu_desc, __VA_ARGS__)

/* y = function(x), or function(x, other) for a binary one. `other` may lack x's first axes, or have
 * an extent of 1 in any. */
typedef struct hd_map_desc {
    uint64_t function; /* an hd_function, such as HD_GELU or HD_ADD */
    hd_tensor x, other, y;
    float alpha, beta;
} hd_map_desc;
HD_OPERATOR_(hd_map, hd_map_desc);
#define hd_map(...) HD_APPLY_(hd_map, hd_map_desc, __VA_ARGS__)

/* y has x's shape, with an extent of 1 on that axis, or without the axis. */
typedef struct hd_fold_desc {
    uint32_t function; /* such as HD_SUM */
    uint32_t axis;
    hd_tensor x, y;
} hd_fold_desc;
HD_OPERATOR_(hd_fold, hd_fold_desc);
#define hd_fold(...) HD_APPLY_(hd_fold, hd_fold_desc, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
