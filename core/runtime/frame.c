#include "frame.h"

#include "checker.h"
#include "error.h"
#include "event.h"
#include "flow.h"
#include "nest.h"
#include "scheduling/estimates.h"

hd_status frame_refuse_on_device(const frame *self, const char *attempt)
{
    return error_set(
        HD_INVALID,
        "kernel \"%s\" is running on %s, where it cannot %s; create it with HD_KERNEL_ON_HOST",
        self->task->kernel->name, self->seat->worker->device->name, attempt);
}

hd_status frame_of_call(const hd_call *call, const char *function, frame **found)
{
    const seat *held = current_seat;
    while (held && (!call || (const hd_call *)held->frame != call))
        held = held->outer;
    if (!held || held->frame->is_reducer)
        return error_set(HD_INVALID,
                         "%s is for a task's kernel to call, on its own thread, with its own call",
                         function);
    if (held->frame->on_device)
        return frame_refuse_on_device(held->frame, "suspend, defer or release early");
    *found = frame_settle(held->frame);
    return runtime_check(held->worker->agent.runtime);
}

void frame_count(frame *self)
{
    if (!self->counted)
        store_relaxed(&self->task->holds, 1);
    self->counted = true;
}

void frame_hold_task(frame *self)
{
    frame_count(self);
    atomic_fetch_add(&self->task->holds, 1);
    task_raise(self->task, SIGNAL_LINGERS);
}

void frame_start_clock(frame *self)
{
    const agent *source = &self->seat->worker->agent;
    self->began = is_timing_runs(source) ? profile_now(source, 1) : 0;
}

void frame_stop_clock(frame *self)
{
    if (!self->began)
        return;
    agent *source = &self->seat->worker->agent;
    uint64_t end = profile_now(source, self->began);
    if (unlikely(source->runtime->estimates) && !self->continues && !self->failed)
        estimate_learn_run(self->task, self->call.device,
                           (end - self->began) * self->call.block_count, false);
    if (profiling(source, HD_PROFILE_RUN))
        profile_emit(source,
                     self->call.block || self->continues ? HD_PROFILE_BLOCK : HD_PROFILE_RUN,
                     self->task->kernel->index, self->call.task, self->began, end);
    self->continues = true;
    if (unlikely(end >= source->next_sample) && profiling(source, HD_PROFILE_QUEUE))
        profile_sample_queue(source, end);
}

void frame_enter(frame *self)
{
    worker *holder = self->seat->worker;
    worker_show_running(holder, self->task->kernel, self->call.task);
    if (holder->agent.runtime->checker)
        checker_enter(self);
    frame_start_clock(self);
}

void frame_exit(frame *self)
{
    worker *holder = self->seat->worker;
    frame_stop_clock(self);
    if (holder->agent.runtime->checker)
        checker_exit(self);
    store_relaxed(&holder->running_id, 0);
}

void frame_finish(frame *self)
{
    agent *own = &self->seat->worker->agent;
    if (self->pause && pause_suspend(self))
        return;
    if (self->nest)
        nest_close(self->nest, own);
    task_let_go(own, self->task);
}

bool hd_cancel_requested(const hd_call *call)
{
    return call && task_is_doomed(((const frame *)call)->task);
}

hd_runtime *hd_call_runtime(const hd_call *call)
{
    return call ? ((const frame *)call)->task->kernel->runtime : NULL;
}

hd_region hd_call_region(const hd_call *call, size_t operand)
{
    const frame *running = (const frame *)call;
    if (!call || running->is_reducer || operand >= call->operand_count)
        return hd_whole(NULL);
    const use *one = &task_uses(running->task)[operand];
    return one->detail ? region_of_box(one->buffer->real, &task_detail(running->task, one)->shape)
                       : hd_whole(one->buffer->real);
}
