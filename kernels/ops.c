/* A runtime's kernels for the operators, and their submission. */
#include "blas_guard.h"
#include "operator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static const operator_desc *const operators[] = {&gemm_operator, &syrk_operator, &trsm_operator,
                                                 &potrf_operator};
#define OPERATOR_COUNT (sizeof operators / sizeof operators[0])

struct hd_ops {
    hd_runtime *runtime;
    pthread_mutex_t creating;
    /* Each type has its own, since a device may be able to run only some. */
    _Atomic(hd_kernel *) kernels[OPERATOR_COUNT][TYPE_SLOTS];
};

hd_status hd_ops_create(hd_runtime *runtime, hd_ops **ops)
{
    if (!runtime || !ops)
        return hd_set_error(HD_INVALID, "the %s is NULL",
                            runtime ? "place for the operators" : "runtime");
    hd_status status = blas_prepare(hd_worker_count(runtime));
    if (status != HD_OK)
        return status;
    hd_ops *self = calloc(1, sizeof *self);
    if (!self)
        return hd_set_error(HD_NO_MEMORY, "out of memory for the operators");
    self->runtime = runtime;
    pthread_mutex_init(&self->creating, NULL);
    *ops = self;
    return HD_OK;
}

void hd_ops_free(hd_ops *ops)
{
    if (ops)
        pthread_mutex_destroy(&ops->creating);
    free(ops);
}

/* OPERATOR_COUNT, with the error set, if there is none. */
static size_t find_operator(const hd_ops *self, const char *name)
{
    if (!self || !name) {
        hd_set_error(HD_INVALID, "the %s is NULL", self ? "operator's name" : "hd_ops");
        return OPERATOR_COUNT;
    }
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (strcmp(operators[i]->name, name) == 0)
            return i;
    hd_set_error(HD_INVALID, "there is no standard operator called \"%s\"", name);
    return OPERATOR_COUNT;
}

static hd_status kernel_of(hd_ops *self, size_t index, uint32_t type, hd_kernel **kernel)
{
    _Atomic(hd_kernel *) *slot = &self->kernels[index][type];
    *kernel = atomic_load_explicit(slot, memory_order_acquire);
    if (*kernel)
        return HD_OK;

    const operator_desc *op = operators[index];
    const portable_kernel *portable = op->portable[type];
    hd_kernel_desc desc = {.name = op->name,
                           .cpu = op->tuned ? op->tuned : portable->on_host,
                           HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable->text,
                                            .entry = portable->entry, .groups = op->groups))};
    hd_status status = HD_OK;
    pthread_mutex_lock(&self->creating);
    *kernel = atomic_load_explicit(slot, memory_order_relaxed);
    if (!*kernel && (status = hd_kernel_create(self->runtime, &desc, kernel)) == HD_OK)
        atomic_store_explicit(slot, *kernel, memory_order_release);
    pthread_mutex_unlock(&self->creating);
    return status;
}

hd_status hd_ops_kernel(hd_ops *ops, const char *name, hd_type type, hd_kernel **kernel)
{
    size_t index = find_operator(ops, name);
    if (index == OPERATOR_COUNT)
        return HD_INVALID;
    if (!hd_type_size(type))
        return hd_set_error(HD_INVALID, "%s: %u is not an element type", name, (unsigned)type);
    if (!kernel)
        return hd_set_error(HD_INVALID, "the place for the kernel of %s is NULL", name);
    return kernel_of(ops, index, type, kernel);
}

hd_status hd_ops_submit_sized(hd_ops *ops, size_t desc_size, const char *file, int line,
                              const char *name, const hd_task_desc *desc, hd_task *task)
{
    size_t index = find_operator(ops, name);
    if (index == OPERATOR_COUNT)
        return HD_INVALID;
    request wanted = {.op = operators[index], .file = file, .line = line};
    if (!desc)
        return request_refuse(&wanted, "the hd_task_desc is NULL");
    /* The descriptor grows in the same way as arguments do. */
    hd_task_desc ours;
    if (!hd_operator_args(&(hd_call){.args = desc, .args_size = desc_size}, &ours, sizeof ours))
        return request_refuse(&wanted, "the hd_task_desc sets a field that Heddle %s does not have",
                              hd_version());

    hd_status status = request_read(&wanted, &ours);
    if (status == HD_OK)
        status = kernel_of(ops, index, wanted.args.head.type, &ours.kernel);
    if (status != HD_OK)
        return status;
    ours.args = &wanted.args;
    ours.args_size = wanted.op->args_size;
    return hd_submit_sized(ops->runtime, sizeof ours, file, line, &ours, task);
}
