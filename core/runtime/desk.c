#include "desk.h"

#include "error.h"
#include "spoil.h"

frame frame_for(seat *self, task *due, const hd_operand *operands, size_t count)
{
    frame made = {.call = {.size = sizeof(hd_call),
                           .operands = operands,
                           .block_count = 1,
                           .part_count = 1,
                           .fail = hd_fail,
                           .worker = self->worker->agent.index,
                           .device = self->worker->info.device},
                  .seat = self};
    if (due)
        frame_aim(&made, due, count);
    return made;
}

static hd_launch launch_of(const frame *running)
{
    const worker *holder = running->seat->worker;
    return (hd_launch){.size = sizeof(hd_launch),
                       .call = &running->call,
                       .device = holder->device->index_in_plugin,
                       .engine = holder->engine};
}

bool frame_call(frame *running, const char *name, hd_cpu_function function)
{
    hd_launch launch = launch_of(running);
    seat *self = running->seat;
    frame *outer = self->frame;
    self->frame = running;
    bool went_well = desk_launch((desk *)self, &launch, running, name, function);
    self->frame = outer;
    return went_well;
}

bool fail_on_device(const seat *self, task *failed, hd_status status, const char *detail)
{
    task_fail(failed, status, self->worker->info.device_name, detail);
    return false;
}

bool fail_in_kernel(frame *running, hd_status status, unsigned errors_before)
{
    frame_settle(running)->failed = true;
    bool bare_cancel = status == HD_CANCELLED && *running->seat->errors == errors_before;
    return fail_on_device(running->seat, running->task, failure_code_for_task(status),
                          bare_cancel ? NULL : error_since(errors_before, status));
}

static hd_status call_on_this_thread(void *unused, const hd_launch *launch)
{
    (void)unused;
    return launch->cpu(launch->call);
}

void desk_open(desk *self, worker *held, bool is_guest, unsigned depth)
{
    self->seat = (seat){.worker = held,
                        .errors = error_counter(),
                        .outer = current_seat,
                        .frame = &self->frame,
                        .depth = depth,
                        .is_guest = is_guest};
    self->frame = frame_for(&self->seat, NULL, self->operands, 0);
    self->launch = launch_of(&self->frame);
    self->launch_function =
        held->driver ? call_on_this_thread : held->device->plugin->table.device.launch;
    self->device_state = held->device->plugin->state;
    current_seat = &self->seat;
}

void desk_end_run(desk *self)
{
    frame *running = &self->frame;
    frame_count(running);
    frame_finish(running);
    *running = frame_for(&self->seat, NULL, self->operands, 0);
}
