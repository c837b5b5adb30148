/* A runtime's kernels for the operators, and their submission. */
#include "ops.h"

#include "cpu/blas_guard.h"
#include "cpu/choose.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Less than this is done before another worker could have begun to help. */
#define LEAST_BLOCK_BYTES ((size_t)32 << 10)

/* Enough for any device to be efficient on, and little enough for several to share large work. */
#define MOST_TASK_BYTES ((size_t)64 << 20)

static const operator_desc *const operators[] = {
    &gemm_operator, &syrk_operator, &trsm_operator, &potrf_operator, &linear_operator,
    &rope_operator, &store_kv_operator, &attention_operator, &gather_operator, &rms_norm_operator,
    &layer_norm_operator, &softmax_operator, &swiglu_operator, &unary_operator, &binary_operator,
    &reduce_operator, &cast_operator, &quantise_operator, &dequantise_operator,
    /* For training */
    &attend_operator, &attend_backward_operator, &conv2d_operator, &conv2d_backward_operator,
    &norm_backward_operator, &softmax_backward_operator, &swiglu_backward_operator,
    &map_backward_operator, &cross_entropy_operator, &cross_entropy_backward_operator,
    &gather_backward_operator, &adamw_operator};
#define OPERATOR_COUNT (sizeof operators / sizeof operators[0])

typedef enum tuning {
    TUNED,
    UNTUNED,
    TUNINGS
} tuning;

typedef struct prepared {
    _Atomic(hd_kernel *) kernel;
    cpu_kernel on_cpu; /* set before `kernel` is */
} prepared;

struct hd_ops {
    hd_runtime *runtime;
    cpu_choice cpu;
    uint32_t workers; /* that can share a task's blocks */
    size_t task_bytes;
    uint64_t scratch_bytes; /* for all of a task's blocks */
    pthread_mutex_t creating;
    /* Each type has its own, since a device may be able to run only some. */
    prepared kernels[OPERATOR_COUNT][TYPE_SLOTS][TUNINGS];
    prepared own[OWN_KERNELS];
};

static uint32_t most_workers_of_a_device(const hd_runtime *runtime)
{
    uint32_t most = 1;
    uint32_t run = 0;
    for (size_t i = 0; i < hd_worker_count(runtime); i++) {
        bool goes_on = i && hd_worker(runtime, i)->device == hd_worker(runtime, i - 1)->device;
        run = goes_on ? run + 1 : 1;
        most = run > most ? run : most;
    }
    return most;
}

/* Half of a device's memory lets one task's operands arrive while another runs. */
static size_t task_bytes_for(const hd_runtime *runtime)
{
    /* A device that works alone has nobody to share with, and a large GPU does best on large tasks.
     */
    uint64_t alone = hd_worker_count(runtime) == 1 ? hd_worker(runtime, 0)->memory_size / 8 : 0;
    size_t bytes = alone < MOST_TASK_BYTES ? MOST_TASK_BYTES
                   : alone < INT32_MAX     ? alone
                                           : INT32_MAX;
    for (size_t i = 0; i < hd_worker_count(runtime); i++) {
        uint64_t half = hd_worker(runtime, i)->memory_size / 2;
        bytes = half && half < bytes ? half : bytes;
    }
    return bytes;
}

/* What the operands leave on the roomiest device. */
static uint64_t scratch_bytes_for(const hd_runtime *runtime)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < hd_worker_count(runtime); i++) {
        uint64_t size = hd_worker(runtime, i)->memory_size;
        if (!size)
            return UINT64_MAX;
        bytes = size / 2 > bytes ? size / 2 : bytes;
    }
    return bytes;
}

hd_runtime *ops_runtime(const hd_ops *self)
{
    return self->runtime;
}

size_t ops_task_bytes(const hd_ops *self)
{
    return self->task_bytes;
}

hd_status hd_ops_create_for(hd_runtime *runtime, const char *isa, hd_ops **ops)
{
    if (!runtime || !ops)
        return hd_set_error(HD_INVALID, "the %s is NULL",
                            runtime ? "place for the operators" : "runtime");
    cpu_choice cpu;
    hd_status status = cpu_choice_make(runtime, isa, &cpu);
    if (status != HD_OK || (status = blas_prepare(hd_worker_count(runtime))) != HD_OK)
        return status;
    hd_ops *self = calloc(1, sizeof *self);
    if (!self)
        return hd_set_error(HD_NO_MEMORY, "out of memory for the operators");
    self->runtime = runtime;
    self->cpu = cpu;
    self->workers = most_workers_of_a_device(runtime);
    self->task_bytes = task_bytes_for(runtime);
    self->scratch_bytes = scratch_bytes_for(runtime);
    pthread_mutex_init(&self->creating, NULL);
    *ops = self;
    return HD_OK;
}

hd_status hd_ops_create(hd_runtime *runtime, hd_ops **ops)
{
    return hd_ops_create_for(runtime, NULL, ops);
}

const char *hd_ops_isa(const hd_ops *ops)
{
    return ops ? ops->cpu.set->name : "";
}

void hd_ops_free(hd_ops *ops)
{
    if (ops)
        pthread_mutex_destroy(&ops->creating);
    free(ops);
}

/* NULL, with the error set, if there is none. */
static const operator_desc *find_operator(const char *name)
{
    for (size_t i = 0; name && i < OPERATOR_COUNT; i++)
        if (strcmp(operators[i]->name, name) == 0)
            return operators[i];
    if (name)
        hd_set_error(HD_INVALID, "there is no standard operator called \"%s\"", name);
    else
        hd_set_error(HD_INVALID, "the operator's name is NULL");
    return NULL;
}

static hd_status publish_kernel(hd_ops *self, const char *name, const portable_kernel *portable,
                                prepared *slot)
{
    hd_kernel_desc desc = {.name = name,
                           .cpu = slot->on_cpu.run,
                           .flags = HD_KERNEL_CPU_SCRATCH,
                           HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable->text,
                                            .entry = portable->entry, .groups = portable->groups))};
    hd_kernel *kernel = NULL;
    hd_status status = hd_kernel_create(self->runtime, &desc, &kernel);
    if (status == HD_OK)
        atomic_store_explicit(&slot->kernel, kernel, memory_order_release);
    return status;
}

static hd_status create_kernel(hd_ops *self, const char *name, uint32_t type, tuning how,
                               prepared *slot)
{
    slot->on_cpu = (how == TUNED ? cpu_kernel_choose : cpu_kernel_untuned)(&self->cpu, name, type);
    return publish_kernel(self, name, portable_find(name, type), slot);
}

static hd_status prepare(hd_ops *self, const operator_desc *op, uint32_t type, tuning how,
                         prepared **found)
{
    if (!self)
        return hd_set_error(HD_INVALID, "the hd_ops is NULL");
    size_t index = 0;
    while (operators[index] != op)
        index++;
    prepared *slot = *found = &self->kernels[index][type][how];
    if (atomic_load_explicit(&slot->kernel, memory_order_acquire))
        return HD_OK;
    pthread_mutex_lock(&self->creating);
    hd_status status = slot->kernel ? HD_OK : create_kernel(self, op->name, type, how, slot);
    pthread_mutex_unlock(&self->creating);
    return status;
}

hd_status hd_ops_prepare(hd_ops *ops, const char *name, uint32_t type)
{
    request wanted = {.op = find_operator(name)};
    prepared *found = NULL;
    if (!wanted.op || request_check_type(&wanted, type, wanted.op->types))
        return HD_INVALID;
    return prepare(ops, wanted.op, type, TUNED, &found);
}

static uint32_t blocks_for_bytes(const hd_ops *self, double bytes)
{
    double blocks = bytes / LEAST_BLOCK_BYTES;
    return blocks < 1 ? 1 : blocks < self->workers ? (uint32_t)blocks : self->workers;
}

static uint32_t suitable_blocks(const hd_ops *self, const request *wanted, const cpu_kernel *on_cpu,
                                const hd_call *call)
{
    if (wanted->op->has_one_block || self->workers == 1)
        return 1;
    if (on_cpu->blocks)
        return on_cpu->blocks(call, self->workers);
    double bytes = 0;
    for (size_t i = 0; i < call->operand_count; i++) {
        const hd_operand *one = &call->operands[i];
        bytes += (double)one->width * (double)one->rows * (double)one->planes;
    }
    return blocks_for_bytes(self, bytes);
}

/* Fills in the kernel, its blocks and its scratch. */
static hd_status complete(hd_ops *self, const request *wanted, tuning how, hd_task_desc *desc)
{
    prepared *found = NULL;
    uint32_t type = implementation_type(wanted->op->name, &wanted->args);
    hd_status status = prepare(self, wanted->op, type, how, &found);
    if (status != HD_OK || !found)
        return status;
    hd_call call = {sizeof call, wanted->extents, desc->use_count,
                    desc->args,  desc->args_size, .block_count = 1};
    uint32_t blocks = desc->blocks == HD_BLOCKS_TO_SUIT
                          ? suitable_blocks(self, wanted, &found->on_cpu, &call)
                          : desc->blocks;
    call.block_count = blocks ? blocks : 1;
    size_t scratch_size = found->on_cpu.scratch_size ? found->on_cpu.scratch_size(&call) : 0;
    if (scratch_size > self->scratch_bytes / call.block_count)
        return complete(self, wanted, UNTUNED, desc);
    desc->kernel = found->kernel;
    desc->blocks = blocks;
    desc->scratch_size = scratch_size;
    return HD_OK;
}

hd_status ops_submit(hd_ops *self, request *wanted, hd_task_desc desc, hd_task *task)
{
    hd_status status = request_read(wanted, &desc);
    desc.args = &wanted->args;
    desc.args_size = wanted->op->args_size;
    if (status != HD_OK || (status = complete(self, wanted, TUNED, &desc)) != HD_OK)
        return status;
    return hd_submit_sized(self->runtime, sizeof desc, wanted->file, wanted->line, &desc, task);
}

static hd_status prepare_own(hd_ops *self, const own_entry *entry, prepared *slot)
{
    if (atomic_load_explicit(&slot->kernel, memory_order_acquire))
        return HD_OK;
    pthread_mutex_lock(&self->creating);
    slot->on_cpu.run = entry->kernel.on_host;
    hd_status status =
        slot->kernel ? HD_OK : publish_kernel(self, entry->name, &entry->kernel, slot);
    pthread_mutex_unlock(&self->creating);
    return status;
}

hd_status ops_submit_own(hd_ops *self, own_kernel which, const char *file, int line,
                         hd_task_desc desc)
{
    hd_status status = prepare_own(self, &own_entries[which], &self->own[which]);
    if (status != HD_OK)
        return status;
    double bytes = 0;
    for (size_t i = 0; i < desc.use_count; i++)
        bytes += (double)desc.uses[i].region.width;
    desc.kernel = self->own[which].kernel;
    desc.blocks = blocks_for_bytes(self, bytes);
    return hd_submit_sized(self->runtime, sizeof desc, file, line, &desc, NULL);
}

hd_status hd_ops_submit_sized(hd_ops *ops, size_t desc_size, const char *file, int line,
                              const char *name, const hd_task_desc *desc, hd_task *task)
{
    request wanted = {.op = find_operator(name), .file = file, .line = line};
    if (!wanted.op)
        return HD_INVALID;
    if (!desc)
        return request_refuse(&wanted, "the hd_task_desc is NULL");
    /* The descriptor grows in the same way as arguments do. */
    hd_task_desc ours;
    if (!hd_operator_args(&(hd_call){.args = desc, .args_size = desc_size}, &ours, sizeof ours))
        return request_refuse(&wanted, "the hd_task_desc sets a field that Heddle %s does not have",
                              hd_version());
    return ops_submit(ops, &wanted, ours, task);
}
