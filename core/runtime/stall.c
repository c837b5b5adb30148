#include "stall.h"

#include "acquire.h"
#include "device/driver.h"
#include "dump.h"
#include "error.h"
#include "graph.h"

#define LOOKS_PER_TIMEOUT 4
#define SHORTEST_LOOK_NS 5000000

/* An acquire of the owner's that the tasks with the current stamp wait for, however indirectly.
 * Predecessors come earlier in the list, so one pass backwards visits them all. */
static const task *find_own_acquire(domain *home, uint64_t owner)
{
    for (uint32_t i = home->live.count; home->acquires_held && i-- > 0;) {
        task *one = home->live.items[i];
        if (one->ledger.stamp != home->stamp || task_is_done(one))
            continue;
        if (acquire_is_held(one) && one->ledger.owner == owner)
            return one;
        for (uint32_t e = 0; e < one->edge_count; e++)
            untag(task_edges(one)[e])->ledger.stamp = home->stamp;
    }
    return NULL;
}

#define OWN_ACQUIRE "this thread's own acquire, which it has not released"

hd_status stall_veto_acquire(domain *home)
{
    bool must_wait = false;
    for (uint32_t i = 0; i < home->edges.count; i++)
        must_wait |= !task_is_done(untag(home->edges.items[i]));
    const task *own = must_wait ? find_own_acquire(home, acquire_owner(home->runtime)) : NULL;
    if (!own)
        return HD_OK;
    AUTO_WORDS char *blocker = task_describe(own);
    AUTO_WORDS char *message =
        words_format("its wait can never end: it needs %s, which is " OWN_ACQUIRE, blocker);
    AUTO_WORDS char *picture = dump_picture_of_blocker(own->sched.id, blocker);
    return error_copy(&(hd_error){.code = HD_STALLED, .message = message, .detail = picture});
}

static bool is_withheld(const task *one)
{
    if (task_is_done(one) || (one->traits & TRAIT_BARE) ||
        (one->edges_left && !(one->traits & TRAIT_NODE)))
        return false;
    uint32_t signals = task_signals(one);
    if (signals & SIGNAL_SET_ASIDE)
        return false;
    if (signals & (SIGNAL_LINGERS | SIGNAL_GRANTED))
        return signals & SIGNAL_RESUMES;
    return !(one->traits & TRAIT_GROUPED) || (signals & SIGNAL_HAS_GROUPS) ||
           one->kernel->runtime->reproducible;
}

/* The first task of any domain to pass the test, described; or NULL. */
static char *describe_first(hd_runtime *runtime, bool (*test)(const task *))
{
    char *found = NULL;
    for (domain *home = &runtime->domain; home && !found; home = domain_after(home)) {
        lock_if_inner(home);
        for (uint32_t i = 0; i < home->live.count && !found; i++)
            found = test(home->live.items[i]) ? task_describe(home->live.items[i]) : NULL;
        unlock_if_inner(home);
    }
    return found;
}

/* One of the owner's acquires on the device, if nobody else has any there. */
static const task *find_sole_holder(const domain *home, const queued *on, uint64_t owner)
{
    const task *found = NULL;
    for (uint32_t i = 0; i < home->live.count; i++) {
        const task *one = home->live.items[i];
        if (!acquire_is_held(one) || acquire_device(one) != on)
            continue;
        if (one->ledger.owner != owner)
            return NULL;
        found = one;
    }
    return found;
}

/* For a runtime that is still: an acquire whose room a stamped task, or a part of one, waits for.
 */
static const task *find_own_room(const domain *home, uint64_t owner)
{
    const hd_runtime *runtime = home->runtime;
    for (uint32_t i = 0; i < runtime->queued_count; i++) {
        const queued *on = runtime->queued[i];
        for (const task *one = on->worker->driver->set_aside; one; one = one->next_parked) {
            const task *whole = one;
            while (whole && whole->ledger.domain != home)
                whole = task_parent(whole);
            const task *holder = whole && whole->ledger.stamp == home->stamp
                                     ? find_sole_holder(home, on, owner)
                                     : NULL;
            if (holder)
                return holder;
        }
    }
    return NULL;
}

static char *describe_own_acquire(const waiter *waiting, task *target)
{
    domain *home = target->ledger.domain;
    lock_if_inner(home);
    target->ledger.stamp = ++home->stamp;
    const task *own = find_own_acquire(home, waiting->owner);
    const task *holder = own ? NULL : find_own_room(home, waiting->owner);
    char *found = own || holder ? task_describe(own ? own : holder) : NULL;
    if (holder) {
        AUTO_WORDS char *who = found;
        found = words_format("room on %s that is held by %s", acquire_device(holder)->device->name,
                             who);
    }
    unlock_if_inner(home);
    return found;
}

/* Any one target would do, so all must be blocked. */
static char *describe_blocking_acquire(const waiter *waiting)
{
    if (waiting->runtime->closing && !waiting->frame)
        return describe_first(waiting->runtime, acquire_is_held);
    char *found = NULL;
    for (size_t i = 0; i < waiting->count && (found || i == 0); i++) {
        words_free(found);
        found = describe_own_acquire(waiting, waiting->targets[i]);
    }
    return found;
}

hd_status stall_diagnose(const waiter *waiting)
{
    hd_runtime *runtime = waiting->runtime;
    if (!park_is_still(waiting))
        return HD_OK;
    if (!waiting->count)
        return HD_STALLED;

    AUTO_WORDS char *goal = task_describe(waiting->targets[0]);
    AUTO_WORDS char *acquire = describe_blocking_acquire(waiting);
    if (acquire)
        return error_set(HD_STALLED,
                         "the wait for %s can never end: it needs %s, which is " OWN_ACQUIRE, goal,
                         acquire);
    /* An event may yet be signalled from outside, whatever the scheduler does. */
    if (waiting->for_event || !runtime_ready_count(runtime))
        return HD_OK;
    AUTO_WORDS char *withheld = describe_first(runtime, is_withheld);
    if (!withheld)
        withheld = instances_describe_due(runtime, is_withheld);
    return error_set(HD_STALLED,
                     "the wait for %s can never end: %s is ready, but scheduler \"%s\" withholds "
                     "it with every worker idle",
                     goal, withheld ? withheld : "a task", runtime->setup->scheduler->name);
}

hd_status stall_add_picture(const waiter *waiting)
{
    hd_error error = *hd_last_error();
    AUTO_WORDS char *picture = dump_compose(waiting->runtime, HD_DUMP_GRAPHVIZ, waiting);
    error.detail = picture;
    return error_copy(&error);
}

static void restart_silence(hd_runtime *runtime, uint64_t progress)
{
    runtime->park.progress = progress;
    runtime->park.report_at = add_saturating(clock_ns(), runtime->options.stall_timeout_ns);
}

void stall_reset(hd_runtime *runtime)
{
    if (!runtime->park.waiters)
        restart_silence(runtime, runtime_progress(runtime));
}

bool stall_watch(hd_runtime *runtime)
{
    park *shared = &runtime->park;
    if (!runtime->options.stall_timeout_ns)
        return false;
    uint64_t progress = runtime_progress(runtime);
    if (progress != shared->progress || !shared->report_at)
        restart_silence(runtime, progress);
    if (clock_ns() < shared->report_at)
        return false;
    shared->report_at = HD_FOREVER;
    pthread_mutex_unlock(&shared->lock);
    AUTO_WORDS char *headline = words_format("no task has finished for %g s",
                                             (double)runtime->options.stall_timeout_ns / 1e9);
    dump_report(runtime, headline, DUMP_BRIEFLY);
    pthread_mutex_lock(&shared->lock);
    return true;
}

uint64_t stall_next_look(const hd_runtime *runtime)
{
    uint64_t timeout = runtime->options.stall_timeout_ns;
    return timeout ? add_saturating(clock_ns(), MAX(timeout / LOOKS_PER_TIMEOUT, SHORTEST_LOOK_NS))
                   : HD_FOREVER;
}
