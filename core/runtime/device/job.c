#include "job.h"

#include "error.h"
#include "execute.h"
#include "group.h"
#include "spoil.h"
#include "tenure.h"

void job_note_fault(job *self, hd_status status, const char *words)
{
    char *copy = words_copy(words);
    spin_lock(&self->lock);
    if (!self->fault) {
        self->fault = status;
        self->fault_words = g_steal_pointer(&copy);
    }
    spin_unlock(&self->lock);
    words_free(copy);
}

/* The program's function gets a seat, so that what it may not call is refused, rather than taken
 * for a call from the program's own thread. */
static hd_status call_program(job *self, const hd_call *call, hd_cpu_function cpu, hd_queue *queue)
{
    frame running = {.call = *call, .task = self->task, .on_device = true};
    seat borrowed = {.worker = self->on->worker,
                     .errors = error_counter(),
                     .outer = current_seat,
                     .frame = &running};
    running.seat = current_seat = &borrowed;
    unsigned errors = *borrowed.errors;
    hd_status status =
        queue ? self->chosen->code->function(&running.call, queue) : cpu(&running.call);
    current_seat = borrowed.outer;
    if (!status)
        return HD_OK;
    bool bare_cancel = status == HD_CANCELLED && *borrowed.errors == errors;
    job_note_fault(self, failure_code_for_task(status),
                   bare_cancel ? NULL : error_since(errors, status));
    return HD_FAILED; /* no code of the program's may pass for the device's loss */
}

static hd_status run_part(const hd_launch *launch, uint32_t block, uint32_t part)
{
    job *self = (job *)launch;
    const hd_kernel *kernel = self->task->kernel;
    if (launch->way != HD_WAY_CPU || block >= self->call.block_count ||
        part >= self->call.part_count)
        return error_set(HD_INVALID, "the launch has no cpu function for part %u of block %u", part,
                         block);
    hd_call call = self->call;
    call.block = block;
    call.part = part;
    if (call.scratch_size) {
        uintptr_t start = (uintptr_t)launch->scratch.handle + launch->scratch.offset;
        call.scratch =
            as_pointer(start + ((size_t)block * call.part_count + part) * launch->scratch_pitch);
    }
    if (kernel->repertoire->fits[self->on->index].in_parts)
        kernel = kernel->repertoire->parts[part];
    return call_program(self, &call, kernel->cpu, NULL);
}

static hd_status enqueue(const hd_launch *launch, void *native_queue)
{
    job *self = (job *)launch;
    if (launch->way != HD_WAY_FUNCTION)
        return error_set(HD_INVALID, "the launch has no function to enqueue");
    hd_queue *queue = &self->chosen->queues[launch->queue - HD_QUEUE_LAUNCH];
    queue->size = sizeof *queue;
    queue->native = native_queue;
    return call_program(self, &self->call, NULL, queue);
}

job *job_create(queued *on)
{
    job *self = calloc(1, sizeof *self);
    if (self)
        self->on = on;
    return self;
}

void job_free(job *self)
{
    free(self->stakes.items);
    free(self->operands.items);
    free(self->places.items);
    free(self->node_faults.items);
    free(self);
}

static void describe_operands(job *self)
{
    for (size_t i = 0; i < self->call.operand_count; i++) {
        const box *shape = &self->stakes.items[i].shape;
        self->operands.items[i] = (hd_operand){NULL,         shape->width,  shape->rows,
                                               shape->pitch, shape->planes, shape->plane_pitch};
        self->places.items[i] = (hd_place){0};
    }
}

static bool describe(job *self, task *due, uint32_t queue)
{
    size_t count = task_operand_count(due);
    if (!array_reserve(&self->stakes, count + 1) || !array_reserve(&self->operands, count + 1) ||
        !array_reserve(&self->places, count + 1))
        return false;
    for (size_t i = 0; i < count; i++) {
        const use *one = &task_uses(due)[i];
        self->stakes.items[i] =
            (stake){.buffer = one->buffer->real, .shape = use_box(due, one), .mode = one->mode};
    }
    const queued *on = self->on;
    const hd_kernel *kernel = due->kernel;
    const fit *there = &kernel->repertoire->fits[on->index];
    self->task = due;
    self->followed = false;
    self->room = (reservation){.on = self->on, .stakes = self->stakes.items, .count = count};
    self->call = (hd_call){.size = sizeof(hd_call),
                           .operands = self->operands.items,
                           .operand_count = count,
                           .args = due->payload,
                           .args_size = due->args_size,
                           .task = due->sched.id,
                           .block_count = due->traits & TRAIT_BLOCKS ? due->blocks : 1,
                           .worker = on->worker->agent.index,
                           .device = on->index,
                           .part_count = there->in_parts ? kernel->repertoire->part_count : 1,
                           .places = self->places.items,
                           .fail = hd_fail};
    self->launch = (hd_launch){.size = sizeof(hd_launch),
                               .kernel = kernel->name,
                               .call = &self->call,
                               .device = on->device->index_in_plugin,
                               .queue = queue,
                               .together = (kernel->flags & HD_KERNEL_TOGETHER) != 0,
                               .engine_kinds = there->engine_kinds,
                               .run = run_part,
                               .enqueue = enqueue};
    describe_operands(self);
    return true;
}

static size_t block_scratch(const task *due, hd_way way)
{
    bool is_used = way == HD_WAY_CPU || !(due->kernel->flags & HD_KERNEL_CPU_SCRATCH);
    return is_used && (due->traits & TRAIT_SCRATCH) ? due->scratch_size : 0;
}

static hd_status choose(job *self, size_t *workspace_size)
{
    queued *on = self->on;
    const fit *there = &self->task->kernel->repertoire->fits[on->index];
    hd_status status = HD_OK;
    for (uint32_t i = 0; i < there->choices.count && !queued_is_lost(on); i++) {
        const choice *one = self->chosen = &there->choices.items[i];
        self->call.scratch_size = block_scratch(self->task, one->way);
        uint32_t groups = one->code && one->code->groups ? one->code->groups(&self->call) : 1;
        self->launch.way = one->way;
        self->launch.code = one->code;
        self->launch.built = one->built;
        self->launch.groups = MAX(groups, 1);
        *workspace_size = 0;
        unsigned errors = *error_counter();
        status = on->table->accepts ? on->table->accepts(on->state, &self->launch, workspace_size)
                                    : HD_OK;
        if (!status)
            return HD_OK;
        status = queued_failed(on, status, errors);
    }
    return queued_is_lost(on) ? queued_report_loss(on) : status;
}

static size_t scratch_bytes(job *self)
{
    size_t parts = (size_t)self->call.block_count * self->call.part_count;
    size_t pitch = round_up_saturating(self->call.scratch_size, CACHE_LINE);
    size_t total;
    self->launch.scratch_pitch = pitch;
    /* The slack lets the scratch start on a line of its own. */
    return __builtin_mul_overflow(pitch, parts, &total) ? SIZE_MAX
           : total                                      ? add_saturating(total, CACHE_LINE)
                                                        : 0;
}

/* Both lie in one allocation, the workspace first. */
void job_place_extras(job *self, hd_place area, size_t workspace_size)
{
    void *handle = area.handle;
    bool addresses = self->on->device->flags & (HD_DEVICE_ADDRESSES | HD_DEVICE_RUNS_CPU_FUNCTIONS);
    size_t skew = addresses ? -(uintptr_t)handle & (CACHE_LINE - 1) : 0;
    if (workspace_size)
        self->launch.workspace = area;
    if (!self->call.scratch_size)
        return;
    self->launch.scratch =
        (hd_place){handle, area.offset + round_up(workspace_size, CACHE_LINE) + skew};
    if (addresses)
        self->call.scratch = (char *)handle + self->launch.scratch.offset;
}

static bool reduces(const job *self, size_t index)
{
    return task_uses(self->task)[index].mode == HD_REDUCE;
}

/* A private copy travels as a buffer of its own, which wraps it. */
static bool lend_copies(job *self, seat *driving)
{
    for (size_t i = 0; i < self->room.count; i++) {
        stake *one = &self->stakes.items[i];
        if (!reduces(self, i))
            continue;
        hd_buffer *wrapper =
            buffer_new(self->on->runtime, BUFFER_WRAPPED, box_bytes(&one->shape), NULL);
        hd_operand copy;
        if (!wrapper)
            task_fail(self->task, HD_NO_MEMORY, NULL, "out of memory for a private copy");
        if (!wrapper || !reduction_lend(driving, self->task, i, 0, &copy)) {
            free(wrapper);
            return false;
        }
        atomic_init(&wrapper->data, copy.data);
        wrapper->name = words_copy("private copy");
        *one =
            (stake){.buffer = wrapper,
                    .shape = {0, copy.width, copy.rows, copy.pitch, copy.planes, copy.plane_pitch},
                    .mode = HD_READWRITE};
    }
    return true;
}

static hd_status let_go(job *self, bool has_run)
{
    hd_status status = HD_OK;
    if (has_run)
        status = reservation_commit(&self->room);
    else
        reservation_cancel(&self->room);
    for (size_t i = 0; (self->task->traits & TRAIT_GROUPED) && i < self->room.count; i++) {
        const stake *one = &self->stakes.items[i];
        if (!reduces(self, i) || one->mode == HD_REDUCE)
            continue;
        hd_status result = tenure_end(one->buffer);
        status = result ? result : status;
        reduction_return(self->task, i, load_relaxed(&one->buffer->data), has_run);
        buffer_delete(one->buffer);
    }
    self->fault = HD_OK;
    words_free(g_steal_pointer(&self->fault_words));
    return status;
}

void job_promise(job *self)
{
    if (reservation_promise(&self->room))
        job_note_fault(self, HD_NO_MEMORY, hd_last_error()->message);
}

static hd_status launch(job *self)
{
    queued *on = self->on;
    agent *own = &on->worker->agent;
    for (size_t i = 0; i < self->room.count; i++)
        stake_describe(&self->stakes.items[i], on, &self->operands.items[i],
                       &self->places.items[i]);
    self->began = profile_begin(own, HD_PROFILE_RUN);
    self->launched_at = on->runtime->estimates ? clock_ns() : 0;
    unsigned errors = *error_counter();
    hd_status status = on->table->launch(on->state, &self->launch);
    if (status)
        return queued_failed(on, status, errors);
    job_promise(self);
    if (profiling(own, HD_PROFILE_LAUNCH))
        profile_emit(own, HD_PROFILE_LAUNCH, self->task->kernel->index, self->call.task,
                     self->launch.way, self->chained);
    return HD_OK;
}

staging job_plan(job *self, task *due, uint32_t queue, size_t *workspace_size, size_t *area_size)
{
    if (!describe(self, due, queue)) {
        error_no_memory("a task's operands");
        return STAGING_FAILED;
    }
    if (choose(self, workspace_size))
        return STAGING_DECLINED;
    size_t scratch = scratch_bytes(self);
    *area_size = scratch ? add_saturating(round_up_saturating(*workspace_size, CACHE_LINE), scratch)
                         : *workspace_size;
    return STAGED;
}

staging job_start(job *self, seat *driving, task *due, uint32_t queue, bool may_wait)
{
    size_t workspace_size = 0;
    staging result = job_plan(self, due, queue, &workspace_size, &self->room.extra_size);
    if (result != STAGED)
        return result;
    hd_status status = HD_FAILED;
    bool reserved = false;
    if (!(due->traits & TRAIT_GROUPED) || lend_copies(self, driving)) {
        uint64_t begin = worker_begin_fetch(driving->worker);
        reserved = (status = reservation_open(&self->room, may_wait, self->chained)) == HD_OK;
        worker_end_fetch(driving->worker, begin, due);
    }
    if (reserved) {
        job_place_extras(self, (hd_place){self->room.extra ? self->room.extra->handle : NULL, 0},
                         workspace_size);
        if ((status = launch(self)) == HD_OK)
            return STAGED;
    }
    (void)let_go(self, false);
    if (queued_is_lost(self->on) || (status == HD_NO_MEMORY && !reserved))
        return STAGING_DECLINED;
    return status == HD_BUSY      ? STAGING_BUSY
           : status == HD_STALLED ? STAGING_HELD_UP
                                  : STAGING_FAILED;
}

void job_end(job *self, hd_status status)
{
    queued *on = self->on;
    const char *name = on->device->name;
    if (self->began && !(on->device->flags & HD_DEVICE_REPORTS_RUNS)) {
        uint32_t engine = (self->launch.queue - HD_QUEUE_LAUNCH) % on->device->desc->engine_count;
        job_report(NULL, &self->launch, engine, 0, 0, self->began,
                   profile_now(&on->worker->agent, self->began));
    }
    if (self->fault)
        task_fail(self->task, self->fault, name, self->fault_words);
    else if (status)
        task_fail(self->task, status, name, hd_last_error()->message);
    if ((status = let_go(self, true)))
        task_fail(self->task, status, name, hd_last_error()->message);
}

void job_abandon(job *self)
{
    (void)let_go(self, false);
}

void job_report(const hd_device_host *host, const hd_launch *launch, uint32_t engine,
                uint32_t block, uint32_t part, uint64_t begin, uint64_t end)
{
    (void)host;
    const job *self = (const job *)launch;
    if (profiling(&self->on->reporter, HD_PROFILE_RUN) &&
        engine < self->on->device->desc->engine_count)
        queued_profile(self->on, engine, block || part ? HD_PROFILE_BLOCK : HD_PROFILE_RUN,
                       self->task->kernel->index, self->call.task, begin, end);
}
