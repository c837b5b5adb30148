#include "target.h"

static uint32_t group_count;

static uint32_t fixed_groups(const hd_call *call)
{
    (void)call;
    return group_count;
}

static bool is_on_host(const target *self)
{
    return strcmp(self->device, "cpu") == 0;
}

int target_set_up(void **state)
{
    target *self = *state;
    *self = (target){.device = self->device, .groups = self->groups};
    group_count = self->groups;
    /* A runtime needs a device, so one that may be absent is first tried beside `cpu`. */
    if (!is_on_host(self)) {
        hd_runtime *trial = open_configured(
            "devices = ({ plugin = \"cpu\"; }, { plugin = \"%s\"; optional = true; });",
            self->device);
        const char *reason = hd_skip_reason(trial, self->device);
        bool absent = reason != NULL;
        if (absent)
            print_message("skipped: %s\n", reason);
        assert_ok(hd_close(trial));
        if (absent)
            return 0;
    }
    self->runtime = open_configured("devices = [\"%s\"];", self->device);
    self->random = g_rand_new_with_seed(1);
    assert_ok(hd_ops_create(self->runtime, &self->ops));
    return 0;
}

int target_tear_down(void **state)
{
    target *self = *state;
    hd_ops_free(self->ops);
    if (self->random)
        g_rand_free(self->random);
    assert_ok(hd_close(self->runtime));
    return 0;
}

target *target_of(void **state)
{
    target *self = *state;
    if (!self->runtime)
        skip();
    return self;
}

void target_submit(target *self, size_t which, hd_type type, hd_task_desc *desc)
{
    const char *const names[] = {[LINALG_GEMM] = HD_OP_GEMM,
                                 [LINALG_SYRK] = HD_OP_SYRK,
                                 [LINALG_TRSM] = HD_OP_TRSM,
                                 [LINALG_POTRF] = HD_OP_POTRF};
    if (!self->groups) {
        assert_ok(hd_ops_submit(self->ops, names[which], desc, NULL));
        return;
    }
    const portable_kernel *portable = &(type == HD_F64 ? linalg_f64 : linalg_f32)[which];
    hd_kernel_desc direct = {.name = portable->entry,
                             .cpu = is_on_host(self) ? portable->on_host : NULL,
                             HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable->text,
                                              .entry = portable->entry, .groups = fixed_groups))};
    hd_kernel **kernel = &self->kernels[which][type];
    if (!*kernel)
        assert_ok(hd_kernel_create(self->runtime, &direct, kernel));
    desc->kernel = *kernel;
    assert_ok(hd_submit(self->runtime, desc, NULL));
}
