/* What the backward operators on tensors share. */
#ifndef HEDDLE_KERNELS_TENSOR_GRADIENT_H
#define HEDDLE_KERNELS_TENSOR_GRADIENT_H

#include "job.h"

#include <heddle/training.h>

static inline bool gradient_is_wanted(const hd_gradient *gradient)
{
    return !tensor_is_absent(&gradient->to);
}

static inline hd_mode gradient_mode(const hd_gradient *gradient)
{
    return gradient->adds ? HD_COMMUTE : HD_WRITE;
}

typedef struct named_gradient {
    const char *name;
    const hd_gradient *gradient;
    const hd_tensor *like;     /* has its shape */
    const hd_tensor *replaces; /* NULL, or an input that it may be, unless it adds */
} named_gradient;

/* Checks the inputs as job_check does, and then the gradients that are wanted: they are f32, or
 * f64 where `like` is, have their shapes, and overlap nothing. One that adds may be the very same
 * tensor as an earlier one.
 */
hd_status job_check_gradients(const job *self, const named_tensor *inputs, size_t input_count,
                              const named_gradient *gradients, size_t count);
/* JOB_CHECK_GRADIENTS(self, INPUTS({"x", ...}, ...), {"dx", &desc->dx, &desc->x, NULL}, ...) */
#define INPUTS(...) (const named_tensor[]){__VA_ARGS__}, HD_COUNT_(named_tensor, __VA_ARGS__)
#define JOB_CHECK_GRADIENTS(self, inputs, ...)                               \
    job_check_gradients(self, inputs, (const named_gradient[]){__VA_ARGS__}, \
                        HD_COUNT_(named_gradient, __VA_ARGS__))

/* As job_submit, for an operator with OPERAND_GRADIENTs. It sets HD_ADDS_TO for each whose use is
 * not HD_WRITE. If two are the same region, each gradient gets a task of its own, in order; if none
 * is wanted, there is no task. */
hd_status job_submit_gradients(job *self);

/* Sums `terms` over the axes that `into` lacks, or where that has an extent of 1, which gives zero
 * if there are none. Both have been checked. Any mode but HD_WRITE adds to what is there. */
hd_status job_sum_into(const job *from, hd_tensor terms, hd_tensor into, hd_mode mode);

/* hd_gemm's work, where `update` is the mode of c if beta is not zero. */
hd_status job_gemm(const job *from, const hd_gemm_desc *desc, hd_mode update);

#endif
