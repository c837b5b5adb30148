/* A seat with a call that is filled in once, so that running a plain task sets only what differs.
 */
#ifndef HEDDLE_RUNTIME_DESK_H
#define HEDDLE_RUNTIME_DESK_H

#include "frame.h"

#define STANDING_OPERANDS 8

#define TRAITS_OF_THE_RUN                                                                         \
    (TRAIT_GROUPED | TRAIT_GATED | TRAIT_BLOCKS | TRAIT_SCRATCH | TRAIT_CALLBACK | TRAIT_CLOSES | \
     TRAIT_REPLAY)

/* Every seat is the first member of one. */
typedef struct desk {
    seat seat;
    frame frame;
    hd_launch launch;
    hd_status (*launch_function)(void *state, const hd_launch *launch);
    void *device_state;
    hd_operand operands[STANDING_OPERANDS];
} desk;

/* Makes it the calling thread's current seat, and puts the one before back. */
void desk_open(desk *self, worker *held, bool is_guest, unsigned depth);
static inline void desk_close(const desk *self)
{
    current_seat = self->seat.outer;
}

/* A run's own frame, and calling a function in it. */
frame frame_for(seat *self, task *due, const hd_operand *operands, size_t count);
bool frame_call(frame *running, const char *name, hd_cpu_function function);

/* These fail the task, and return false. */
bool fail_on_device(const seat *self, task *failed, hd_status status, const char *detail);
bool fail_in_kernel(frame *running, hd_status status, unsigned errors_before);

static inline hd_operand operand_over(unsigned char *data, const box *shape)
{
    return (hd_operand){data + shape->offset, shape->width,  shape->rows,
                        shape->pitch,         shape->planes, shape->plane_pitch};
}

static inline hd_operand operand_of_whole(unsigned char *data, size_t size)
{
    return (hd_operand){data, size, 1, size, 1, size};
}

ALWAYS_INLINE bool fill_operands(const seat *self, task *due, hd_operand *operands, size_t count)
{
    const use *one = task_uses(due);
    for (const hd_operand *end = operands + count; operands != end; operands++, one++) {
        hd_buffer *buffer = one->buffer;
        unsigned char *data = buffer_data(buffer);
        if (unlikely(!data))
            return fail_on_device(self, due, HD_NO_MEMORY, hd_last_error()->message);
        if (likely(!one->detail))
            *operands = operand_of_whole(data, buffer->size);
        else
            *operands = operand_over(data, &task_detail(due, one)->shape);
    }
    return true;
}

ALWAYS_INLINE void frame_aim(frame *self, task *due, size_t operand_count)
{
    self->task = due;
    self->call.operand_count = operand_count;
    self->call.args = due->payload;
    self->call.args_size = due->args_size;
    self->call.task = due->sched.id;
}

ALWAYS_INLINE bool desk_launch(const desk *self, hd_launch *launch, frame *running,
                               const char *name, hd_cpu_function function)
{
    launch->kernel = name;
    launch->cpu = function;
    unsigned errors = *self->seat.errors;
    hd_status status = self->launch_function(self->device_state, launch);
    return likely(status == HD_OK) || fail_in_kernel(running, status, errors);
}

/* Whether the standing frame can serve, as far as the task's submission and the runtime go. */
static inline bool is_plain_task(uint16_t traits, size_t use_count)
{
    return !(traits & TRAITS_OF_THE_RUN) && use_count <= STANDING_OPERANDS;
}

static inline bool runs_plainly(const hd_runtime *runtime)
{
    return !load_relaxed(&runtime->cancelling) && !runtime->runs_with_care;
}

/* Calls a kernel in the standing frame, which has been aimed. False if there is more to do than to
 * finish the task: see desk_end_run. */
ALWAYS_INLINE bool desk_call(desk *self, const hd_kernel *kernel)
{
    worker *holder = self->seat.worker;
    frame *running = &self->frame;
    worker_show_running(holder, kernel, running->call.task);
    if (is_timing_runs(&holder->agent)) {
        running->continues = false;
        running->began = profile_now(&holder->agent, 1);
    }
    bool went_well = desk_launch(self, &self->launch, running, kernel->name, kernel->cpu);
    if (unlikely(running->began))
        frame_stop_clock(running);
    store_relaxed(&holder->running_id, 0);
    return likely(went_well && !running->counted);
}

/* Ends that run in the general way, and readies the frame for the next. */
void desk_end_run(desk *self);

#endif
