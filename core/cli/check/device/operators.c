/* Cases that compare the standard operators on a device with the reference. */
#include "cases.h"
#include "library.h"

static const trial_operator *operator_in_hand(const subject *tested)
{
    const trial_operator *op = trial_operators;
    while (!g_str_equal(op->name, tested->case_name))
        op++;
    return op;
}

static size_t trial_count(const subject *tested, const trial_operator *op)
{
    return tested->is_thorough ? op->thorough : op->quick;
}

/* Its areas are not yet uploaded. */
static job *job_of_trial(rig *home, const trial *one)
{
    view views[MOST_OPERANDS];
    for (size_t i = 0; i < one->operand_count; i++) {
        const trial_operand *each = &one->operands[i];
        const hd_operand *box = &one->extents[i];
        area *within = each->owner == each ? area_new(home, each->size)
                                           : views[each->owner - one->operands].within;
        memcpy(within->expected, each->memory, each->size);
        views[i] = (view){within,     each->offset, box->width,      box->rows,
                          box->pitch, box->planes,  box->plane_pitch};
    }
    job *launch = job_new(home, HD_WAY_OPERATOR, one->op->name, views, one->operand_count);
    memcpy(launch->args.bytes, one->args, one->args_size);
    launch->call.args_size = one->args_size;
    return launch;
}

/* False if the device declines. */
static bool try_directly(rig *home, trial *one)
{
    job *launch = job_of_trial(home, one);
    launch->call.block_count = one->index % 2 && !one->op->has_one_block ? 3 : 1;
    set_circumstance("on device %u, in its own %s", home->index, one->description);
    if (!job_prepare(launch))
        return false;
    for (size_t i = 0; i < one->operand_count; i++)
        area_upload(launch->views[i].within);
    hd_status status = job_run(launch);
    require(status == HD_OK || one->has_bad_index, "the launch ended with %s", explain(status));
    for (size_t i = 0; i < one->operand_count; i++) {
        g_autofree unsigned char *bytes = area_download(launch->views[i].within);
        memcpy(one->operands[i].memory, bytes, one->operands[i].size);
    }
    const char *complaint = trial_judge(one, status ? TRIAL_FAILED : TRIAL_CANNOT_FAIL);
    set_circumstance("on device %u, in its own operator", home->index);
    require(!complaint, "%s", complaint);
    return true;
}

static uint32_t device_count;
static size_t offered, taken; /* trials, over all the devices that list the operator */

static const char *has_own_version(rig *self)
{
    const trial_operator *op = operator_in_hand(self->tested);
    const char *excuse = "it has no way to run the operator";
    device_count++;
    if (!self->desc.queue_count || !device_lists(self->desc.operators, op->name))
        return excuse;
    for (uint32_t type = 0; (type = trial_next_type(op, type));) {
        for (size_t index = 0; index < trial_count(self->tested, op); index++) {
            trial *one = trial_new(op, type, index);
            offered++;
            if (try_directly(self, one)) {
                taken++;
                excuse = NULL;
            }
            trial_free(one);
            g_ptr_array_set_size(self->areas, 0);
        }
    }
    return excuse;
}

static const char *computes_operator(const subject *tested)
{
    const trial_operator *op = operator_in_hand(tested);
    const char *excuse = on_each_device(tested, &(check_case){.run_on_device = has_own_version});
    if (offered)
        set_remark("its own version took %zu of %zu trials", taken, offered);
    return try_through_library(tested, device_count, op, trial_count(tested, op)) ? NULL : excuse;
}

static void require_declined(rig *home, const trial *one, size_t offset, const char *what)
{
    job *launch = job_of_trial(home, one);
    const uint32_t novel = 1U << 30;
    uint32_t size = (uint32_t)MAX(one->args_size, offset + sizeof novel);
    memcpy(&launch->args.bytes[offset], &novel, sizeof novel);
    memcpy(launch->args.bytes, &size, sizeof size);
    launch->call.args_size = size;
    require(!job_prepare(launch), "it accepts %s with %s", one->op->name, what);
    g_ptr_array_set_size(home->areas, 0);
}

static void require_novelties_declined(rig *home, const trial *one)
{
    require_declined(home, one, offsetof(hd_plain_args, type), "an unknown type");
    require_declined(home, one, offsetof(hd_plain_args, flags), "an unknown flag");
    require_declined(home, one, offsetof(hd_plain_args, reserved),
                     "a reserved field that is not zero");
    require_declined(home, one, sizeof one->args - sizeof(uint32_t),
                     "an unknown field that is not zero");
    if (one->op->has_function)
        require_declined(home, one, offsetof(hd_function_args, function), "an unknown function");
    if (g_str_equal(one->op->name, HD_OP_CAST))
        require_declined(home, one, offsetof(hd_cast_args, result_type), "an unknown result type");
}

static const char *declines_the_unknown(rig *self)
{
    const char *excuse = "it lists no standard operator";
    for (const trial_operator *op = trial_operators; op->name; op++) {
        if (!device_lists(self->desc.operators, op->name))
            continue;
        excuse = NULL;
        /* Any one case may be declined for another reason, which would prove nothing. */
        for (uint32_t type = 0; (type = trial_next_type(op, type));) {
            for (size_t index = 0; index < op->quick; index++) {
                trial *one = trial_new(op, type, index);
                require_novelties_declined(self, one);
                trial_free(one);
            }
        }
    }
    return excuse;
}

/* A device may have to compile a kernel for each type. */
#define OPERATOR_CASE(name)                                                                \
    {                                                                                      \
        name, "In each way that it runs " name ", the result is close to the reference's", \
            .run = computes_operator, .is_long = true                                      \
    }

const check_case operator_cases[] = {
    OPERATOR_CASE(HD_OP_GEMM),
    OPERATOR_CASE(HD_OP_SYRK),
    OPERATOR_CASE(HD_OP_TRSM),
    OPERATOR_CASE(HD_OP_POTRF),
    OPERATOR_CASE(HD_OP_LINEAR),
    OPERATOR_CASE(HD_OP_ROPE),
    OPERATOR_CASE(HD_OP_STORE_KV),
    OPERATOR_CASE(HD_OP_ATTENTION),
    OPERATOR_CASE(HD_OP_ATTEND),
    OPERATOR_CASE(HD_OP_ATTEND_BACKWARD),
    OPERATOR_CASE(HD_OP_CONV2D),
    OPERATOR_CASE(HD_OP_CONV2D_BACKWARD),
    OPERATOR_CASE(HD_OP_GATHER),
    OPERATOR_CASE(HD_OP_RMS_NORM),
    OPERATOR_CASE(HD_OP_LAYER_NORM),
    OPERATOR_CASE(HD_OP_SOFTMAX),
    OPERATOR_CASE(HD_OP_SWIGLU),
    OPERATOR_CASE(HD_OP_UNARY),
    OPERATOR_CASE(HD_OP_BINARY),
    OPERATOR_CASE(HD_OP_REDUCE),
    OPERATOR_CASE(HD_OP_CAST),
    OPERATOR_CASE(HD_OP_QUANTISE),
    OPERATOR_CASE(HD_OP_DEQUANTISE),
    OPERATOR_CASE(HD_OP_NORM_BACKWARD),
    OPERATOR_CASE(HD_OP_SOFTMAX_BACKWARD),
    OPERATOR_CASE(HD_OP_SWIGLU_BACKWARD),
    OPERATOR_CASE(HD_OP_MAP_BACKWARD),
    OPERATOR_CASE(HD_OP_CROSS_ENTROPY),
    OPERATOR_CASE(HD_OP_CROSS_ENTROPY_BACKWARD),
    OPERATOR_CASE(HD_OP_GATHER_BACKWARD),
    OPERATOR_CASE(HD_OP_ADAMW),
    {"operator-args",
     "\"accepts\" declines an operator's types, flags, functions and fields that it does not know",
     .run_on_device = declines_the_unknown, .needs = NEEDS_QUEUES},
    {0},
};
