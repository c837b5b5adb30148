#include "kernels.h"

#include "arithmetic.h"

#include <support/harness.h>

static size_t bytes_in(const hd_operand *operand)
{
    return operand->width * operand->rows * operand->planes;
}

static uint8_t *byte_of(const hd_operand *operand, size_t index)
{
    size_t row = index / operand->width;
    return (uint8_t *)operand->data + row / operand->rows * operand->plane_pitch +
           row % operand->rows * operand->pitch + index % operand->width;
}

bool is_filled(const void *memory, size_t size, uint8_t value)
{
    for (size_t i = 0; i < size; i++) {
        if (((const uint8_t *)memory)[i] != value)
            return false;
    }
    return true;
}

void job_require(const job *self, bool holds, const char *complaint)
{
    if (!holds)
        atomic_store(&self->seen->complaint, complaint);
}

uint32_t job_read(const job *self, const hd_operand *operands)
{
    const step *plan = self->plan;
    uint32_t digest = (uint32_t)plan->index;
    for (int u = 0; u < operand_count(plan); u++) {
        for (size_t i = 0; feeds_digest(plan, plan->uses[u].mode) && i < bytes_in(&operands[u]);
             i++)
            digest = digest_byte(digest, *byte_of(&operands[u], i));
    }
    return digest;
}

/* Each block contributes to all of a reduction. */
void job_write(const job *self, const hd_operand *operands, uint32_t digest, unsigned block)
{
    const step *plan = self->plan;
    for (int u = 0; u < operand_count(plan); u++) {
        const use_plan *use = &plan->uses[u];
        if (use->mode == HD_READ || use->mode == HD_UNTRACKED)
            continue;
        for (size_t i = 0; i < bytes_in(&operands[u]); i++) {
            uint8_t *byte = byte_of(&operands[u], i);
            uint8_t term = term_for(digest, u, i, block);
            if (use->mode == HD_REDUCE)
                *byte = accumulated_byte(use->reduction, *byte, term);
            else if (block_that_writes(plan, u, i) == block)
                *byte = updated_byte(plan, use->mode, commutes_in_order(self->program, plan),
                                     use->mode == HD_WRITE ? 0 : *byte, term);
        }
    }
    atomic_fetch_add_explicit(&self->seen->runs, 1, memory_order_relaxed);
    atomic_fetch_or_explicit(&self->seen->blocks, 1U << block, memory_order_relaxed);
    atomic_fetch_add_explicit(&self->seen->digest, digest, memory_order_relaxed);
}

static bool has_shape(const hd_operand *operand, const program *whole, const use_plan *use)
{
    hd_region box = box_of(whole, use);
    return operand->width == box.width && operand->rows == box.rows &&
           operand->planes == box.planes;
}

void job_check_call(const job *self, const hd_call *call)
{
    const step *plan = self->plan;
    job_require(self, call->operand_count == (size_t)operand_count(plan), "wrong operand count");
    for (int u = 0; u < operand_count(plan); u++)
        job_require(self, has_shape(&call->operands[u], self->program, &plan->uses[u]),
                    "an operand has the wrong shape");
    job_require(self, call->block_count == block_count(plan), "wrong block count");
    job_require(self,
                call->scratch_size == plan->scratch_size && (uintptr_t)call->scratch % 64 == 0,
                "wrong scratch");
    job_require(self, plan->on_worker < 0 || call->worker == (uint32_t)plan->on_worker,
                "it ran on the wrong worker");
    const program *whole = self->program;
    bool is_queued = call->device >= (uint32_t)whole->devices;
    const char *name = is_queued ? whole->queued_names[call->device - whole->devices] : NULL;
    job_require(self,
                (is_queued || call->device == call->worker / (uint32_t)whole->workers_per_device) &&
                    (plan->on_device < 0 || call->device == (uint32_t)plan->on_device) &&
                    (!plan->on_queued || plan->on_queued == name) &&
                    !(plan->needs_host && is_queued),
                "it ran on the wrong device");
    if (is_queued)
        atomic_store_explicit(&self->seen->was_queued, true, memory_order_relaxed);
}

static hd_status start_copy(const hd_call *call, reduction kind)
{
    for (size_t i = 0; i < bytes_in(call->operands); i++)
        *byte_of(call->operands, i) = identity_of(kind);
    return HD_OK;
}

static hd_status fold_copy(const hd_call *call, reduction kind, bool deterministic)
{
    for (size_t i = 0; i < bytes_in(call->operands); i++) {
        uint8_t *byte = byte_of(&call->operands[0], i);
        *byte = folded_byte(kind, deterministic, *byte, *byte_of(&call->operands[1], i));
    }
    return HD_OK;
}

static hd_status start_sum(const hd_call *call)
{
    return start_copy(call, REDUCE_SUM);
}

static hd_status start_product(const hd_call *call)
{
    return start_copy(call, REDUCE_PRODUCT);
}

static hd_status fold_sum(const hd_call *call)
{
    return fold_copy(call, REDUCE_SUM, false);
}

static hd_status fold_product(const hd_call *call)
{
    return fold_copy(call, REDUCE_PRODUCT, false);
}

static hd_status fold_in_order(const hd_call *call)
{
    return fold_copy(call, REDUCE_SUM, true);
}

hd_reducer *make_step_reducer(hd_runtime *runtime, reduction kind, bool deterministic)
{
    static const hd_cpu_function starts[] = {start_sum, start_product};
    static const hd_cpu_function folds[] = {fold_sum, fold_product};
    hd_kernel *start = make_kernel(runtime, "start", starts[kind]);
    hd_kernel *fold = make_kernel(runtime, "fold", deterministic ? fold_in_order : folds[kind]);
    hd_reducer *reducer = NULL;
    assert_ok(hd_reducer_create(runtime, start, fold, &reducer));
    return reducer;
}
