/* The trials through libheddle-ops and a runtime, on each shipped device. variants.c goes deeper
 * into the host's kernels, and this into the portable ones on a device.
 *
 *     results [PATTERN]       as in: results 'hd.linear on opencl' */
#include "implementations.h"
#include "support/harness.h"
#include "trial_task.h"

#include <heddle/ops.h>

typedef struct target {
    const char *name;
    const char *device; /* the only one that is configured */
    const char *isa;
    size_t stride; /* through the cases beyond the quick ones; 0 for none of them */
    /* If not zero, the portable kernels are run directly, in this many groups. */
    uint32_t groups;

    hd_runtime *runtime;
    hd_ops *ops;
    hd_kernel *kernels[TYPE_SLOTS];
} target;

/* The strides share no factor with the numbers that the cases count through. */
static target targets[] = {
    {"on cpu", "cpu", .stride = 17},
    {"as portable host functions", "cpu", .isa = "portable"},
    {"as references", "cpu", .isa = "reference"},
    {"on ascend-sim", "ascend-sim", .stride = 19},
    {"on opencl", "opencl", .stride = 1},
    {"on opencl in three groups", "opencl", .groups = 3},
};
static target *current;

static int set_up(void **state)
{
    (void)state;
    /* A runtime needs a device, so one that may be absent is first tried beside `cpu`. */
    if (!g_str_equal(current->device, "cpu")) {
        hd_runtime *both = open_configured(
            "devices = ({ plugin = \"cpu\"; }, { plugin = \"%s\"; optional = true; });",
            current->device);
        const char *reason = hd_skip_reason(both, current->device);
        bool absent = reason != NULL;
        if (absent)
            print_message("skipped: %s\n", reason);
        assert_ok(hd_close(both));
        if (absent)
            return 0;
    }
    current->runtime = open_configured("devices = [\"%s\"];", current->device);
    assert_ok(hd_ops_create_for(current->runtime, current->isa, &current->ops));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    hd_ops_free(current->ops);
    return (int)hd_close(current->runtime);
}

static uint32_t fixed_groups(const hd_call *call)
{
    (void)call;
    return current->groups;
}

static hd_status submit_trial(const trial *one, hd_task_desc *desc, void *context)
{
    target *on = context;
    const char *name = one->op->name;
    if (!on->groups) {
        const uint32_t blocks[] = {HD_BLOCKS_TO_SUIT, 0, 3};
        desc->blocks = blocks[one->index % (one->op->has_one_block ? 2 : 3)];
        assert_ok(hd_ops_submit(on->ops, name, desc, NULL));
        return HD_OK;
    }
    uint32_t type = implementation_type(name, one->args);
    const portable_kernel *portable = portable_find(name, type);
    hd_kernel_desc direct = {.name = portable->entry,
                             HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable->text,
                                              .entry = portable->entry, .groups = fixed_groups))};
    if (!on->kernels[type])
        assert_ok(hd_kernel_create(on->runtime, &direct, &on->kernels[type]));
    desc->kernel = on->kernels[type];
    assert_ok(hd_submit(on->runtime, desc, NULL));
    return HD_OK;
}

static void try_one(trial *one)
{
    trial_outcome outcome = TRIAL_SUCCEEDED;
    if (run_as_task(one, current->runtime, submit_trial, current) != HD_OK) {
        if (!one->has_bad_index)
            fail_msg("%s: %s", one->description, hd_last_error()->message);
        outcome = TRIAL_FAILED;
    }
    const char *complaint = trial_judge(one, outcome);
    if (complaint)
        fail_msg("%s", complaint);
}

static void matches_reference(void **state)
{
    const trial_operator *op = *state;
    if (!current->runtime)
        skip();
    memset((void *)current->kernels, 0, sizeof current->kernels);
    /* A sanitizer sees nothing of what a device computes, and slows the reference. */
    size_t stride = under_sanitizer() && current->stride ? 23 : current->stride;
    for (uint32_t type = 0; (type = trial_next_type(op, type));) {
        guard_against_hang("%s %s", op->name, current->name);
        for (size_t index = 0; index < (stride ? op->thorough : op->quick);
             index += index < op->quick ? 1 : stride) {
            trial *one = trial_new(op, type, index);
            try_one(one);
            trial_free(one);
        }
    }
}

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    int failures = 0;
    for (current = targets; current < targets + G_N_ELEMENTS(targets); current++) {
        g_autoptr(GArray) tests = g_array_new(false, false, sizeof(struct CMUnitTest));
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        for (const trial_operator *op = trial_operators; op->name; op++) {
            char *name = g_strconcat(op->name, " ", current->name, NULL);
            struct CMUnitTest test = {name, matches_reference, .initial_state = (void *)op};
            g_ptr_array_add(names, name);
            if (argc < 2 || g_pattern_match_simple(argv[1], name))
                g_array_append_val(tests, test);
        }
        if (tests->len)
            failures += _cmocka_run_group_tests(current->name, (struct CMUnitTest *)tests->data,
                                                tests->len, set_up, tear_down);
    }
    return failures != 0;
}
