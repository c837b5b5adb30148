#include "queue.h"

#define FIRST_CAPACITY 256

cl_int queue_open(queue *self, device *owner, uint32_t number)
{
    *self = (queue){.owner = owner,
                    .number = number,
                    .timed = number >= HD_QUEUE_LAUNCH && owner->settings->services->timed,
                    .flushed = true,
                    .ring = g_new(operation, FIRST_CAPACITY),
                    .capacity = FIRST_CAPACITY};
    cl_int error = CL_SUCCESS;
    self->native = owner->cl->CreateCommandQueue(
        owner->context, owner->id, self->timed ? CL_QUEUE_PROFILING_ENABLE : 0, &error);
    return error;
}

static operation *find(const queue *self, uint64_t number)
{
    return &self->ring[number & (self->capacity - 1)];
}

static void forget_oldest(queue *self, bool succeeded)
{
    const operation *oldest = find(self, self->oldest++);
    self->owner->cl->ReleaseEvent(oldest->end);
    if (oldest->start)
        self->owner->cl->ReleaseEvent(oldest->start);
    record_put_back(self, oldest->record, succeeded);
}

void queue_close(queue *self)
{
    /* Only a lost device leaves operations, and they may yet write to their records. */
    if (self->oldest < self->next)
        self->owner->cl->Finish(self->native);
    while (self->oldest < self->next)
        forget_oldest(self, false);
    record_free_spares(self);
    if (self->native)
        self->owner->cl->ReleaseCommandQueue(self->native);
    g_free(self->ring);
}

void queue_leave_host_memory(const queue *self)
{
    if (self->number < HD_QUEUE_LAUNCH || self->owner->settings->unified)
        self->owner->cl->Finish(self->native);
}

hd_status queue_add(queue *self, const operation *added)
{
    if (self->next - self->oldest == self->capacity) {
        /* With the ring repeated, every operation is where the longer mask looks for it. */
        self->ring = g_renew(operation, self->ring, 2 * self->capacity);
        memcpy(self->ring + self->capacity, self->ring, self->capacity * sizeof(operation));
        self->capacity *= 2;
    }
    *find(self, self->next++) = *added;
    self->flushed = false;
    /* Another thread may have given the device up, and drained this queue, a moment ago. */
    if (!device_is_lost(self->owner))
        return HD_OK;
    queue_leave_host_memory(self);
    return device_lose(self->owner, "");
}

/* Above CL_COMPLETE until the command has ended, and below it for an error. */
static cl_int progress_of(const queue *self, cl_event event)
{
    cl_int progress = CL_QUEUED;
    cl_int error = self->owner->cl->GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                 sizeof progress, &progress, NULL);
    return error ? error : progress;
}

/* Commands need not start until their queue is flushed. */
static cl_int flush(queue *self)
{
    cl_int error = self->flushed ? CL_SUCCESS : self->owner->cl->Flush(self->native);
    self->flushed = !error;
    return error;
}

static bool read_clock(const queue *self, cl_event event, cl_profiling_info when, cl_ulong *time)
{
    return self->owner->cl->GetEventProfilingInfo(event, when, sizeof *time, time, NULL) ==
           CL_SUCCESS;
}

/* The device's clock has its own origin and drifts, so each launch is placed by the one moment that
 * both clocks saw: when it was queued. */
static void report(queue *self, const operation *ended)
{
    const hd_device_host *services = self->owner->settings->services;
    uint64_t now = services->now(services), begin = ended->queued_at, end = now;
    cl_event first = ended->start ? ended->start : ended->end;
    cl_ulong queued = 0, started = 0, finished = 0;
    if (read_clock(self, first, CL_PROFILING_COMMAND_QUEUED, &queued) &&
        read_clock(self, first, CL_PROFILING_COMMAND_START, &started) &&
        read_clock(self, ended->end, CL_PROFILING_COMMAND_END, &finished) && queued <= started &&
        started <= finished) {
        begin = MAX(begin + (started - queued), self->reported_until);
        end = MIN(begin + (finished - started), now);
    }
    begin = MIN(MAX(begin, self->reported_until), end);
    self->reported_until = end;
    services->report(services, ended->launch, self->number - HD_QUEUE_LAUNCH, 0, 0, begin, end);
}

static hd_status outcome_of(const queue *self, const operation *ended, cl_int progress)
{
    if (progress < CL_COMPLETE)
        return device_fail(self->owner, progress, "%s%s ended abnormally",
                           ended->launch ? "kernel " : "a copy",
                           ended->launch ? ended->launch->kernel : "");
    if (ended->record)
        return hd_portable_outcome(self->owner->settings->host, ended->launch->code->portable,
                                   &ended->record->copy);
    if (ended->outcome == HD_DEVICE_LOST)
        return device_lose(self->owner, "a kernel's function found the device lost");
    return ended->outcome;
}

hd_status queue_poll(queue *self)
{
    const operation *oldest = find(self, self->oldest);
    cl_int progress = progress_of(self, oldest->end);
    if (progress > CL_COMPLETE && !self->flushed) {
        cl_int error = flush(self);
        /* If the device outlives the error, the command is still due: the next poll tries again. */
        if (error && device_fail(self->owner, error, "cannot start work") == HD_DEVICE_LOST)
            return HD_DEVICE_LOST;
        progress = progress_of(self, oldest->end);
    }
    if (progress > CL_COMPLETE)
        return HD_BUSY;

    if (self->timed)
        report(self, oldest);
    if (progress == CL_COMPLETE && oldest->start)
        progress = progress_of(self, oldest->start);
    hd_status outcome = outcome_of(self, oldest, progress);
    forget_oldest(self, progress == CL_COMPLETE);
    return outcome;
}

void queue_watch(queue *self, uint64_t number)
{
    device *owner = self->owner;
    cl_event event = find(self, number)->end;
    /* Oclgrind never calls back for an event that has already ended. */
    if (device_is_lost(owner) || flush(self) != CL_SUCCESS ||
        progress_of(self, event) <= CL_COMPLETE) {
        owner->settings->services->ring(owner->settings->services, owner->index);
    } else if (self->watched != number + 1) {
        self->watched = bell_hang_on(owner->bell, owner->cl, event) ? number + 1 : 0;
    }
}
