/* Collects events in each agent's own batch; a thread hands full ones to the profilers, and from
 * time to time what the others have so far. */
#ifndef HEDDLE_RUNTIME_PROFILE_H
#define HEDDLE_RUNTIME_PROFILE_H

#include "agent.h"

typedef struct profile profile;

/* Opens the configured profilers. It leaves runtime->profile NULL if there are none. */
hd_status profile_open(hd_runtime *runtime);
/* After the workers have stopped. Returns the first failure of any profiler. */
hd_status profile_close(hd_runtime *runtime);

/* Keeps a buffer's name for profilers that want uses. False if memory is short. */
bool profile_name_buffer(hd_runtime *runtime, uint64_t number, const char *name);
/* Emits HD_PROFILE_TASK, its uses and its terms. */
void profile_task(agent *self, const task *added);

/* Under the top domain's lock. A wait that finds its work done takes no time, but what the program
 * submits next still follows that work, which a profiler that follows tasks has to know. */
void profile_wait_is_over(hd_runtime *runtime, uint64_t begin);

void profile_next_batch(agent *self);
void profile_sample_queue(agent *self, uint64_t now);

static inline bool profiling(const agent *self, hd_profile_kind kind)
{
    return unlikely(self->profile_kinds & HD_PROFILE_BIT(kind));
}

/* Among an agent's kinds, it has runs timed for estimates. */
#define TIMES_RUNS HD_PROFILE_BIT(63)

static inline bool is_timing_runs(const agent *self)
{
    return unlikely(self->profile_kinds & (HD_PROFILE_BIT(HD_PROFILE_RUN) | TIMES_RUNS));
}

/* Never before `since`, though a thread that changes processor can see the counter step back. */
static inline uint64_t profile_now(const agent *self, uint64_t since)
{
    uint64_t now = stopwatch_read(&self->clock);
    return now > since ? now : since;
}

/* Zero if that kind is not wanted. */
static inline uint64_t profile_begin(const agent *self, hd_profile_kind kind)
{
    return profiling(self, kind) ? profile_now(self, 1) : 0;
}

/* The three words are those of the event's union, in order. */
static inline void profile_emit(agent *self, hd_profile_kind kind, uint32_t detail, uint64_t first,
                                uint64_t second, uint64_t third)
{
    if (unlikely(load_relaxed(&self->next_event) == self->events_end))
        profile_next_batch(self);
    hd_profile_event *event = load_relaxed(&self->next_event);
    /* The delivering thread read these lines last, and the next atomic would wait for them. */
    prefetch_to_write(event, 32 * sizeof *event);
    *event = (hd_profile_event){.kind = (uint16_t)kind,
                                .lane = self->lane,
                                .detail = detail,
                                .run = {first, second, third}};
    store_release(&self->next_event, event + 1);
}

static inline void profile_phase(agent *self, hd_phase phase, uint64_t begin, uint64_t count)
{
    if (profiling(self, HD_PROFILE_PHASE))
        profile_emit(self, HD_PROFILE_PHASE, phase, count, begin, profile_now(self, begin));
}

#endif
