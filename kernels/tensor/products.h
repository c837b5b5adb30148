/* What GEMM on tensors shares with its gradients. */
#ifndef HEDDLE_KERNELS_TENSOR_PRODUCTS_H
#define HEDDLE_KERNELS_TENSOR_PRODUCTS_H

#include "job.h"

/* Whether its last two axes have dense rows or dense columns, which do not overlap. */
bool tensor_is_matrices(const hd_tensor *tensor);

/* Refuses shapes unless c, which has this name, can be a b. */
hd_status job_expect_product(const job *self, const hd_tensor *a, const hd_tensor *b,
                             const char *name, const hd_tensor *c);

#endif
