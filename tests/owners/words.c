#include "words.h"

static hd_status sum(const hd_call *call)
{
    const sum_args *args = call->args;
    int32_t total = args->add;
    for (size_t i = 1; i < call->operand_count; i++)
        total += *(const int32_t *)call->operands[i].data;
    for (size_t i = 0; i < call->operands->width / sizeof total; i++)
        ((int32_t *)call->operands->data)[i] = total;
    if (args->runs)
        ++*args->runs;
    return args->fails ? hd_fail("out of thread") : HD_OK;
}

hd_kernel *make_sum(job_rank *self)
{
    return make_kernel(self->runtime, "sum", sum);
}

hd_buffer *make_shared_out(job_rank *self)
{
    hd_buffer *buffer = make_zeroed(self->runtime, self->count * sizeof(int32_t));
    for (uint32_t rank = 0; rank < self->count; rank++)
        assert_ok(hd_own(self->runtime, word(buffer, rank), rank));
    return buffer;
}

void assert_word(job_rank *self, hd_region region, int32_t expected)
{
    assert_ok(hd_bring(self->runtime, region, HD_EVERY_RANK));
    assert_counting(self->runtime, region, expected, 0);
}

hd_status try_reading(job_rank *self, hd_region region)
{
    hd_access access;
    hd_status status = hd_acquire(self->runtime, hd_read(region), NULL, &access);
    return status ? status : hd_release(self->runtime, &access);
}
