#include "eligible.h"

#include "error.h"
#include "graph.h"
#include "queued.h"
#include "repertoire.h"
#include "runtime.h"

#include <heddle-plugin/portable.h>
#include <inttypes.h>

/* Either mistake could go unseen on the host, and then lose bytes in a device's memory. */
static hd_status check_modes(const hd_portable *facts, const hd_use *uses)
{
    for (uint32_t i = 0; i < facts->operand_count; i++) {
        bool is_output = facts->outputs >> i & 1;
        if (uses[i].mode == (is_output ? HD_READ : HD_WRITE))
            return error_set(HD_INVALID,
                             "use %" PRIu32 " is %s, but its portable source declares it %s", i,
                             is_output ? "hd_read" : "hd_write", is_output ? "HD_OUT" : "HD_IN");
    }
    return HD_OK;
}

static hd_status check_signature(const repertoire *self, const hd_task_desc *desc, size_t operands)
{
    for (uint32_t i = 0; i < self->codes.count; i++) {
        const hd_portable *facts = self->codes.items[i].portable;
        if (facts && facts->operand_count != operands)
            return error_set(HD_INVALID, "it has %zu use%s, but its portable source takes %" PRIu32,
                             operands, operands == 1 ? "" : "s", facts->operand_count);
        if (facts && (desc->args_size < facts->args_read ||
                      (facts->args_size && facts->args_size != desc->args_size)))
            return error_set(HD_INVALID,
                             "it has %zu bytes of arguments, but its portable source takes %zu",
                             desc->args_size, MAX(facts->args_size, facts->args_read));
        hd_status status = facts ? check_modes(facts, desc->uses) : HD_OK;
        if (status)
            return status;
    }
    return HD_OK;
}

static bool has_mode(const hd_task_desc *desc, hd_mode mode)
{
    size_t i = 0;
    while (i < desc->use_count && desc->uses[i].mode != mode)
        i++;
    return i < desc->use_count;
}

/* Whether the device can run the task; if not, and there is a `why`, adds the reason to it. */
static bool suits(const hd_task_desc *desc, size_t index, prose *why)
{
    const hd_kernel *kernel = desc->kernel;
    const device *on = &kernel->runtime->devices[index];
    const fit *there = &kernel->repertoire->fits[index];
    bool able = kernel->devices & device_bit(index);
    bool too_many = (kernel->flags & HD_KERNEL_TOGETHER) && desc->blocks > there->most_together;
    bool blocks_reduce =
        on->queued && (desc->blocks > 1 || there->in_parts) && has_mode(desc, HD_REDUCE);
    if (why) {
        prose_add(why, "%s on %s, ", why->length ? ";" : ":", on->name);
        if (!able)
            prose_add(why, "%s", there->obstacle);
        else if (too_many)
            prose_add(why, "its %u blocks must start together, and at most %u can", desc->blocks,
                      there->most_together);
        else
            prose_add(why, "several blocks or parts cannot reduce, as on a host device");
    }
    return able && !too_many && !blocks_reduce;
}

static COLD hd_status refuse_everywhere(const hd_task_desc *desc, uint64_t devices)
{
    prose why = {0};
    for (; devices; devices &= devices - 1)
        suits(desc, (size_t)__builtin_ctzll(devices), &why);
    AUTO_WORDS char *words = prose_finish(&why);
    return error_set(HD_INVALID, "no device%s can run it%s",
                     desc->where ? " that it is restricted to" : "", words);
}

hd_status task_choose_devices(const hd_task_desc *desc, uint16_t traits, uint64_t *devices)
{
    const hd_kernel *kernel = desc->kernel;
    const hd_runtime *runtime = kernel->runtime;
    if (traits & TRAIT_BARE)
        return HD_OK;
    hd_graph *replayed = NULL;
    if (traits & TRAIT_REPLAY)
        memcpy((void *)&replayed, desc->args, sizeof(hd_graph *)); /* they may not be aligned */
    const queued *whole_on = replayed ? load_relaxed(&replayed->whole_on) : NULL;
    if (whole_on) {
        *devices = device_bit(whole_on->index);
        return HD_OK;
    }
    if (traits & TRAITS_OF_THE_HOST) {
        *devices = runtime->host_devices ? runtime->host_devices : runtime->all_devices;
        return HD_OK;
    }
    hd_status status =
        check_signature(kernel->repertoire, desc, desc->use_count - (traits & TRAIT_GATED ? 1 : 0));
    if (status)
        return status;
    uint64_t able = 0;
    for (uint64_t left = *devices; left; left &= left - 1)
        able |= suits(desc, (size_t)__builtin_ctzll(left), NULL) ? left & -left : 0;
    if (!able)
        return refuse_everywhere(desc, *devices);
    /* Tasks that nothing orders must share one memory, and the access checker sees only the host.
     */
    bool untracked = runtime->queued_count && has_mode(desc, HD_UNTRACKED);
    if ((untracked || runtime->checker) && (able & runtime->host_devices))
        able &= runtime->host_devices;
    else if (untracked)
        able &= -able;
    *devices = able;
    return HD_OK;
}
