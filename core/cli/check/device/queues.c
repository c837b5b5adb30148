/* Cases on queues: their order, and how the host learns that operations have ended. */
#include "cases.h"

#define DEEP_QUEUE 300
#define OPERATIONS_EACH 40

static const char *keeps_order(rig *self)
{
    job *first = slow_step(self);
    job_start(first);
    for (int i = 1; i < DEEP_QUEUE; i++) {
        job *next = following_step(first);
        next->call.block_count = 1 + (uint32_t)i % 2;
        job_start(next);
    }
    require_step_result(first, G_STRINGIFY(DEEP_QUEUE) " launches on one queue, the first slow");
    return NULL;
}

static const char *goes_on_after_failure(rig *self)
{
    job *before = slow_step(self);
    job *failing = plain_step(self, 1);
    job *after = following_step(before);
    failing->args.step.failing_block = 1;
    job_start(before);
    bool is_pending = job_try_start(failing) == HD_OK;
    job_start(after);
    require(rig_await(self, HD_QUEUE_LAUNCH) == HD_OK, "the launch before a failing one failed");
    require(!is_pending || rig_await(self, HD_QUEUE_LAUNCH) != HD_OK,
            "of three launches the second failed, but the second outcome was success");
    require(rig_await(self, HD_QUEUE_LAUNCH) == HD_OK, "the launch after a failing one failed");
    require_step_result(after, "a launch that followed a failing one");
    return NULL;
}

/* Holds a kernel up until the case lets it go. */
typedef struct gate {
    atomic_bool is_launched, is_open, was_forced;
} gate;

static hd_status wait_at_gate(job *self, G_GNUC_UNUSED const hd_call *call)
{
    gate *barrier = self->context;
    for (gint64 since = 0; !barrier->is_open;) {
        require(rig_wait_a_little(self->home, &since), "\"poll\" waited for a launch to end");
        if (!barrier->is_launched && g_get_monotonic_time() - since > 10 * DAWDLE_US) {
            barrier->was_forced = true;
            break;
        }
    }
    return HD_OK;
}

static job *start_gated_step(rig *self, gate *barrier)
{
    job *step = plain_step(self, 1);
    step->hook = wait_at_gate;
    step->context = barrier;
    job_start(step);
    barrier->is_launched = true;
    return step;
}

static const char *polls_without_blocking(rig *self)
{
    gate barrier = {0};
    job *step = start_gated_step(self, &barrier);
    for (int i = 0; i < 3 && !step->is_over; i++)
        rig_poll(self, HD_QUEUE_LAUNCH);
    barrier.is_open = true;
    require_step_result(step, "a launch that was polled while it ran");
    return barrier.was_forced ? "\"launch\" waits for the launch to end, which it should not"
                              : NULL;
}

/* Ringing */

/* True if an operation is left. */
static bool poll_until_busy(rig *self, uint32_t queue_index)
{
    while (self->queues[queue_index].pending.length)
        if (rig_poll(self, queue_index) == HD_BUSY)
            return true;
    return false;
}

static void watch_newest(rig *self, uint32_t queue_index)
{
    uint64_t newest = self->queues[queue_index].added - 1;
    IN_SLOT("watch", self->table.watch(self->state, self->index, queue_index, newest));
}

static bool hears_ring(rig *self, unsigned rings)
{
    child_stage("the host was waiting for \"ring\"");
    for (gint64 since = 0; self->rings == rings;)
        if (!rig_wait_a_little(self, &since))
            return false;
    return true;
}

/* Does as a host that sleeps: it polls only after a ring. `barrier`, if any, opens either before
 * `watch` or after it. */
static void sleep_until_drained(rig *self, uint32_t queue_index, gate *barrier, bool watches_late)
{
    for (unsigned rings = self->rings; poll_until_busy(self, queue_index); rings = self->rings) {
        if (watches_late && barrier)
            barrier->is_open = true;
        if (watches_late)
            g_usleep(DAWDLE_US);
        watch_newest(self, queue_index);
        if (barrier)
            barrier->is_open = true;
        if (hears_ring(self, rings) || poll_until_busy(self, queue_index))
            continue;
        g_usleep(10 * DAWDLE_US);
        require(self->rings != rings,
                "operation %u of queue %u ended %s \"watch\", but no ring came",
                (unsigned)self->queues[queue_index].added - 1, queue_index,
                watches_late ? "before or soon after" : "after");
    }
}

static const char *rings_for_launches(rig *self)
{
    if (!self->table.watch)
        return "it has no \"watch\" slot";
    for (int round = 0; round < 4; round++) {
        gate barrier = {0};
        job *first = self->way == HD_WAY_CPU ? start_gated_step(self, &barrier) : slow_step(self);
        if (self->way != HD_WAY_CPU)
            job_start(first);
        if (round >= 2)
            job_start(following_step(first));
        sleep_until_drained(self, HD_QUEUE_LAUNCH, &barrier, round % 2);
    }
    return NULL;
}

static const char *rings_for_copies(rig *self)
{
    if (!self->table.watch)
        return "it has no \"watch\" slot";
    area *target = area_new(self, MIN(1 << 20, self->desc.memory_size / 4 + 1));
    for (int round = 0; round < 4; round++) {
        uint32_t queue_index = round % 2 ? HD_QUEUE_OUT : HD_QUEUE_IN;
        for (int i = 0; i < 4; i++)
            rig_start_copy(self, area_copy(target, queue_index, target->expected));
        sleep_until_drained(self, queue_index, NULL, round >= 2);
    }
    return NULL;
}

/* All queues at once */

typedef struct feeder {
    rig *home;
    uint32_t queue_index;
    job *steps[OPERATIONS_EACH]; /* for a queue of launches */
    area *copied;                /* for one of copies */
    unsigned char *host;
    pthread_t thread;
} feeder;

static void *feed(void *argument)
{
    feeder *self = argument;
    rig *home = self->home;
    if (!self->copied && home->table.enter)
        home->table.enter(home->state, home->index, 0);
    for (int i = 0; i < OPERATIONS_EACH; i++) {
        if (self->copied)
            rig_start_copy(home, area_copy(self->copied, self->queue_index, self->host));
        else
            job_start(self->steps[i]);
        if (i % 3 == 2)
            rig_drain(home, self->queue_index);
    }
    rig_drain(home, self->queue_index);
    return NULL;
}

static void prepare_feeder(feeder *self)
{
    if (self->queue_index < HD_QUEUE_LAUNCH) {
        self->copied = area_of_noise(self->home, 8192);
        self->host = g_malloc0(self->copied->size);
        if (self->queue_index == HD_QUEUE_IN)
            memset(self->copied->expected, 0, self->copied->size);
        return;
    }
    for (int i = 0; i < OPERATIONS_EACH; i++) {
        job *step = self->steps[i] = i ? following_step(self->steps[0]) : plain_step(self->home, 2);
        step->launch.queue = self->queue_index;
        step->call.block_count = 2;
        job_prepare(step);
    }
}

static const char *takes_calls_at_once(rig *self)
{
    uint32_t first = rig_works_in_place(self) ? HD_QUEUE_LAUNCH : 0;
    uint32_t end = HD_QUEUE_LAUNCH + (uint32_t)MIN(self->desc.queue_count, 8);
    feeder feeders[HD_QUEUE_LAUNCH + 8];
    for (uint32_t i = first; i < end; i++) {
        feeders[i] = (feeder){.home = self, .queue_index = i};
        prepare_feeder(&feeders[i]);
    }
    for (uint32_t i = first; i < end; i++)
        feeders[i].thread = start_thread(feed, &feeders[i]);
    for (int i = 0; i < OPERATIONS_EACH; i++)
        g_ptr_array_remove(self->areas, area_allocate(self, 4096));
    child_stage("a thread was using each of its queues");
    for (uint32_t i = first; i < end; i++)
        pthread_join(feeders[i].thread, NULL);
    for (uint32_t i = first; i < end; i++) {
        area *copied = feeders[i].copied;
        if (!copied) {
            require_step_result(feeders[i].steps[0], "launches beside other queues' work");
            continue;
        }
        area_require_expected(copied, "copies beside other queues' work");
        require_same(feeders[i].host, copied->expected, copied->size,
                     "copies out beside other work");
        g_free(feeders[i].host);
    }
    return NULL;
}

const check_case queue_cases[] = {
    {"order", "The launches of one queue run in order, each after the one before has ended",
     .run_on_device = keeps_order, .needs = NEEDS_QUEUES | THROUGH_EACH},
    {"after-failure", "Outcomes come oldest first, and a queue goes on after a failure",
     .run_on_device = goes_on_after_failure, .needs = NEEDS_QUEUES | THROUGH_EACH},
    {"poll", "\"poll\" does not block", .run_on_device = polls_without_blocking,
     .needs = NEEDS_QUEUES | THROUGH_CPU},
    {"rings", "After \"watch\", it rings once that launch has ended, or now if it has",
     .run_on_device = rings_for_launches, .needs = NEEDS_QUEUES | THROUGH_EACH},
    {"copy-rings", "After \"watch\", it rings once that copy has ended, or now if it has",
     .run_on_device = rings_for_copies, .needs = NEEDS_OWN_MEMORY},
    {"threads", "Calls for different queues may overlap, with each other and with \"allocate\"",
     .run_on_device = takes_calls_at_once, .needs = NEEDS_QUEUES | THROUGH_EACH},
    {0},
};
