#include "window.h"

/* Finished tasks are recycled in batches of about this many, and looked for at least this often. */
#define SWEEP_BATCH 256
#define CHECK_EVERY 1024

/* The room that a held submitter waits for. Long strides make for few sweeps, and the quarter that
 * is left keeps the workers busy meanwhile. */
static uint64_t window_stride(const hd_runtime *runtime)
{
    return runtime->options.window - runtime->options.window / 4;
}

bool window_check(hd_runtime *runtime)
{
    domain *top = &runtime->domain;
    uint64_t in_flight = runtime_in_flight(runtime);
    /* A sweep reads every live task, so it waits until half of them have finished. */
    if (top->live.count >= in_flight + MAX(in_flight, MIN(SWEEP_BATCH, window_stride(runtime))))
        domain_sweep(top);
    if (in_flight + window_stride(runtime) < top->window_size)
        top->window_size = MAX(runtime->options.window, in_flight + window_stride(runtime));
    if (in_flight >= top->window_size)
        return true;
    top->check_at = load_relaxed(&top->submitted) + MIN(top->window_size - in_flight, CHECK_EVERY);
    return false;
}

#define TASKS_SAMPLED 64

static uint64_t recent_devices(const domain *top)
{
    uint64_t devices = top->runtime->queued_count ? 0 : UINT64_MAX;
    for (uint32_t i = top->live.count, left = TASKS_SAMPLED; ~devices && left && i-- > 0; left--) {
        const task *one = top->live.items[i];
        devices |=
            one->traits & TRAIT_BARE ? 0 : __atomic_load_n(&one->sched.devices, __ATOMIC_RELAXED);
    }
    return devices;
}

void window_hold(hd_runtime *runtime)
{
    domain *top = &runtime->domain;
    uint64_t full_at = load_relaxed(&top->submitted) - top->window_size;
    waiter self = {.runtime = runtime,
                   .deadline = HD_FOREVER,
                   .finished = full_at + window_stride(runtime),
                   .least_finished = full_at + 1,
                   .devices = recent_devices(top)};
    spin_unlock(&top->lock);
    hd_status status = waiter_wait(&self);
    spin_lock(&top->lock);
    /* Either nothing can run, so that only more submissions can lead anywhere, or the submitter was
     * interrupted. */
    if (status)
        top->window_size = runtime_in_flight(runtime) + window_stride(runtime);
}
