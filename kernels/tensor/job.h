/* One call of an operator on tensors, on its way to becoming tasks. */
#ifndef HEDDLE_KERNELS_TENSOR_JOB_H
#define HEDDLE_KERNELS_TENSOR_JOB_H

#include "../ops.h"
#include "layout.h"

typedef struct job {
    request task; /* its operator, its place and its arguments */
    hd_via via;
    hd_use uses[MOST_OPERANDS];
    hd_binding binding; /* unless its size is 0 */
} job;

/* What every operator's function is given. */
typedef struct caller {
    const hd_via *via;
    size_t desc_size;
    const char *file;
    int line;
    const void *desc;
} caller;

/* Defines an operator's public function, around `hd_status name(job *, desc_type *)`. */
#define DEFINE_OPERATOR(name, desc_type, operator)                                               \
    hd_status hd_##name##_sized(size_t desc_size, const char *file, int line, const hd_via *via, \
                                const desc_type *desc)                                           \
    {                                                                                            \
        job self;                                                                                \
        desc_type ours;                                                                          \
        caller from = {via, desc_size, file, line, desc};                                        \
        return job_begin(&self, &(operator), from, &ours, sizeof ours) ? HD_INVALID              \
                                                                       : name(&self, &ours);     \
    }

/* Copies the caller's descriptor to `ours`. */
hd_status job_begin(job *self, const operator_desc *op, caller from, void *ours, size_t size);

/* A fresh one, for a further operator that the same call needs. */
job job_like(const job *other, const operator_desc *op);

/* A dense, uninitialised f32 tensor for the call's tasks, also in a recording. Drop its buffer once
 * they are submitted. */
hd_status job_temporary(const job *self, uint32_t rank, const size_t *extents, hd_tensor *made);

#define job_refuse(self, ...) request_refuse(&(self)->task, __VA_ARGS__)

/* For a field of the arguments, which the operator's own check then refuses. */
static inline uint32_t saturated(uint64_t value)
{
    return value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

/* For job_check, in place of a type or a rank. */
#define ANY UINT32_MAX

typedef struct named_tensor {
    const char *name;
    const hd_tensor *tensor;
    uint32_t type, rank;
    operand_role role;
} named_tensor;

/* Refuses flaws, other types and ranks, and a result that overlaps itself or another. */
hd_status job_check(const job *self, const named_tensor *tensors, size_t count);
#define JOB_CHECK(self, ...) \
    job_check(self, (const named_tensor[]){__VA_ARGS__}, HD_COUNT_(named_tensor, __VA_ARGS__))

/* Refuses a tensor that does not have the shape of `like`. If it may `broadcast`, it can also lack
 * the first axes, or have an extent of 1 in any. */
hd_status job_expect(const job *self, const char *name, const hd_tensor *tensor,
                     const hd_tensor *like, bool broadcast);

/* Makes a tensor of up to three axes an operand, as planes, rows and columns. An absent one becomes
 * an empty region of the first operand's buffer. */
hd_status job_use(job *self, size_t operand, hd_mode mode, hd_tensor tensor);

/* Whether the operands are too large for one task. */
bool job_is_large(const job *self);
/* One task, of the uses and arguments as they stand. */
hd_status job_submit(job *self);

/* False unless the tensor has up to three axes, which nest in that order. */
bool tensor_as_box(hd_tensor tensor, hd_region *region);
bool region_is_box(const hd_region *region);

#endif
