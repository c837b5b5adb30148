#include "fenced.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLOT_SIZE ((size_t)64 << 20)
#define SCRATCH_PLOT TRIAL_MOST_OPERANDS

/* `size` bytes that end at a page which cannot be touched. */
static unsigned char *before_fence(size_t plot, size_t size)
{
    static unsigned char *plots[SCRATCH_PLOT + 1];
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (!plots[plot]) {
        plots[plot] = mmap(NULL, PLOT_SIZE + page, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (plots[plot] == MAP_FAILED || mprotect(plots[plot] + PLOT_SIZE, page, PROT_NONE) != 0) {
            perror("cannot map memory");
            exit(1);
        }
    }
    if (size > PLOT_SIZE) {
        (void)fprintf(stderr, "a small case needs %zu bytes\n", size);
        exit(1);
    }
    return plots[plot] + PLOT_SIZE - size;
}

/* Scratch is aligned to 64 bytes, so the few before the fence are checked instead. */
static hd_status run_block(const cpu_kernel *kernel, hd_call *call)
{
    size_t padded = (call->scratch_size + 63) / 64 * 64;
    unsigned char *scratch = before_fence(SCRATCH_PLOT, padded);
    memset(scratch, 0xff, call->scratch_size);
    memset(scratch + call->scratch_size, 0x5a, padded - call->scratch_size);
    call->scratch = padded ? scratch : NULL;
    hd_status status = kernel->run(call);
    for (size_t i = call->scratch_size; i < padded; i++) {
        if (scratch[i] != 0x5a) {
            (void)fprintf(stderr, "byte %zu of %zu of scratch is written\n", i, call->scratch_size);
            abort();
        }
    }
    return status;
}

/* As libheddle-ops does, it asks with no data. The position is 0, as a replay may have it. */
static void plan(const trial *one, const cpu_kernel *kernel, hd_call *call, uint32_t blocks)
{
    hd_operand extents[TRIAL_MOST_OPERANDS];
    for (size_t i = 0; i < one->operand_count; i++) {
        extents[i] = call->operands[i];
        extents[i].data = NULL;
    }
    _Alignas(16) unsigned char args[sizeof one->args];
    memcpy(args, one->args, sizeof args);
    if (strcmp(one->op->name, HD_OP_ATTENTION) == 0)
        memset(args + offsetof(hd_attention_args, position), 0, sizeof(uint32_t));
    hd_call asked = *call;
    asked.operands = extents;
    asked.args = args;
    asked.block_count = blocks ? blocks : kernel->blocks ? kernel->blocks(&asked, 3) : 3;
    call->block_count = asked.block_count;
    call->scratch_size = kernel->scratch_size ? kernel->scratch_size(&asked) : 0;
}

trial_outcome run_fenced(trial *one, const cpu_kernel *kernel, uint32_t blocks)
{
    trial_reset(one);
    hd_operand operands[TRIAL_MOST_OPERANDS];
    unsigned char *copies[TRIAL_MOST_OPERANDS];
    size_t count = one->operand_count;
    for (size_t i = 0; i < count; i++) {
        const trial_operand *each = &one->operands[i];
        copies[i] = before_fence((size_t)(each->owner - one->operands), each->end);
        memcpy(copies[i], each->memory, each->end);
        operands[i] = one->extents[i];
        operands[i].data = copies[i] + each->offset;
        /* A pitch means nothing where there is no second row or plane. */
        if (operands[i].rows <= 1)
            operands[i].pitch = 0;
        if (operands[i].planes <= 1)
            operands[i].plane_pitch = 0;
    }
    hd_call call = trial_call(one);
    call.operands = operands;
    plan(one, kernel, &call, blocks);
    trial_outcome outcome = TRIAL_SUCCEEDED;
    for (uint32_t left = call.block_count; left > 0; left--) {
        call.block = left - 1;
        if (run_block(kernel, &call) != HD_OK)
            outcome = TRIAL_FAILED;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(one->operands[i].memory, copies[i], one->operands[i].end);
    return outcome;
}
