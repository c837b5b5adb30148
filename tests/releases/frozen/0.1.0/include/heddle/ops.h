/* libheddle-ops: the standard operators, for every device, one task at a time; tensor.h has them
 * for tensors. heddle-plugin/operators.h and those beside it define their operands and
 * arguments. Errors and threads are as in heddle.h. */
#ifndef HEDDLE_OPS_H
#define HEDDLE_OPS_H

#include <heddle-plugin/tensor-operators.h>
#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The operators' kernels in one runtime. Each is created when it is first needed. */
typedef struct hd_ops hd_ops;

/* The runtime's workers are to be the only threads that compute, so this sets OpenBLAS to one
 * thread, for the whole process. HD_NO_MEMORY if BLAS could not map a workspace for each worker. */
HD_EXPORT HD_MUST_CHECK hd_status hd_ops_create(hd_runtime *runtime, hd_ops **ops);
/* The same, with the CPU kernels of this instruction set, such as "avx2", or "portable" or
 * "reference" for those implementations. NULL means $HEDDLE_OPS_ISA, or else the best that the
 * processor has. HD_INVALID for an unknown name, and HD_UNAVAILABLE if the processor or the build
 * lacks the set. */
HD_EXPORT HD_MUST_CHECK hd_status hd_ops_create_for(hd_runtime *runtime, const char *isa,
                                                    hd_ops **ops);
/* The name of the one in use; a constant. */
HD_EXPORT const char *hd_ops_isa(const hd_ops *ops);
/* Before or after hd_close. The kernels and their tasks stay with the runtime. NULL is ignored. */
HD_EXPORT void hd_ops_free(hd_ops *ops);

/* Optional. Ends the threads that OpenBLAS starts before main, which spin for a while even if they
 * are never used. No other thread may be in BLAS meanwhile, so call it first. */
HD_EXPORT void hd_ops_stop_blas_threads(void);

/* Optional. Tunes and compiles an operator, such as HD_OP_GEMM, for one hd_type, as its first task
 * would. */
HD_EXPORT HD_MUST_CHECK hd_status hd_ops_prepare(hd_ops *ops, const char *name, uint32_t type);

/* For hd_task_desc.blocks: as many as suit the work and the workers. */
#define HD_BLOCKS_TO_SUIT UINT32_MAX

/* Like hd_submit, with `kernel` and `scratch_size` left zero. HD_INVALID if the arguments, or the
 * operands' modes, shapes or alignment, do not suit the operator.
 *
 *     hd_gemm_args args = {sizeof args, HD_F32, .alpha.f32 = 1};
 *     hd_ops_submit(ops, HD_OP_GEMM, &(hd_task_desc){
 *         HD_USES(hd_read(a), hd_read(b), hd_write(c)), HD_ARGS(&args)}, NULL);
 */
HD_EXPORT HD_MUST_CHECK hd_status hd_ops_submit_sized(hd_ops *ops, size_t desc_size,
                                                      const char *file, int line, const char *name,
                                                      const hd_task_desc *desc, hd_task *task);
#define hd_ops_submit(ops, ...) \
    hd_ops_submit_sized(ops, sizeof(hd_task_desc), __FILE__, __LINE__, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
