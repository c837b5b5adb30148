#include "stall.h"

#include "acquire.h"
#include "error.h"

#define LISTED_AT_MOST 16

static bool is_held(const task *one)
{
    return (task_signals(one) & SIGNAL_GRANTED) && !task_is_done(one);
}

/* With every worker asleep, why this task will never finish; NULL if it still may. */
static char *hopeless_because(hd_runtime *runtime, const task *one)
{
    if (is_held(one)) {
        bool own = runtime->closing || one->ledger.owner == acquire_owner();
        return own ? g_strdup("this thread's own acquire, which it has not released") : NULL;
    }
    bool queued_for_group = (one->traits & TRAIT_GROUPED) && !runtime->reproducible &&
                            !(task_signals(one) & SIGNAL_HAS_GROUPS);
    if (one->edges_left)
        return NULL;
    return g_strdup_printf(
        "ready, but scheduler \"%s\" hands out neither it%s", runtime->setup->scheduler->name,
        queued_for_group ? " nor the task that holds its commute region" : " nor any other");
}

hd_status stall_diagnose(const waiter *waiting)
{
    hd_runtime *runtime = waiting->runtime;
    domain *top = &runtime->domain;
    if (!park_is_still(runtime))
        return HD_OK;
    if (!waiting->target)
        return HD_STALLED;

    /* Predecessors come earlier in the list, so one pass backwards visits all that it waits for. */
    waiting->target->ledger.stamp = ++top->stamp;
    for (uint32_t i = top->live.count; i-- > 0;) {
        task *one = top->live.items[i];
        if (one->ledger.stamp != top->stamp || task_is_done(one))
            continue;
        g_autofree char *reason = hopeless_because(runtime, one);
        if (reason) {
            g_autofree char *awaited = task_describe(waiting->target);
            g_autofree char *blocker = task_describe(one);
            if (one == waiting->target)
                return error_set(HD_STALLED, "the wait for %s can never end: it is %s", awaited,
                                 reason);
            return error_set(HD_STALLED, "the wait for %s can never end: it needs %s, which is %s",
                             awaited, blocker, reason);
        }
        for (uint32_t e = 0; e < one->edge_count; e++)
            untag(task_edges(one)[e])->ledger.stamp = top->stamp;
    }
    return HD_OK;
}

static uint64_t count_ready_in(intake *ring)
{
    uint64_t count = 0;
    for (uint64_t i = load_acquire(&ring->claimed); i < load_acquire(&ring->published); i++) {
        const task *one = load_relaxed(&ring->ring[i % INTAKE_CAPACITY]);
        uint32_t done = 0;
        while (done < one->edge_count && task_is_done(untag(task_edges(one)[done])))
            done++;
        count += done == one->edge_count;
    }
    return count;
}

/* Busy workers take no new tasks in, so the scheduler has not heard of all that could run. */
static uint64_t count_ready(hd_runtime *runtime)
{
    uint64_t count = runtime_ready_count(runtime) + count_ready_in(&runtime->intake);
    for (size_t i = 0; i < runtime->worker_count; i++)
        count += count_ready_in(&runtime->workers[i].batch);
    return count;
}

hd_status stall_report(const waiter *waiting)
{
    hd_runtime *runtime = waiting->runtime;
    g_autofree char *awaited =
        waiting->target ? task_describe(waiting->target) : g_strdup("room in the window");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "no task has finished for %g s; still waiting for %s, with %" G_GUINT64_FORMAT
                    " ready",
                    (double)runtime->options.stall_timeout_ns / 1e9, awaited,
                    (guint64)count_ready(runtime));
    for (size_t i = 0; i < runtime->worker_count; i++) {
        const task *running = load_acquire(&runtime->workers[i].running);
        g_autofree char *who = running ? task_describe(running) : NULL;
        if (who)
            g_string_append_printf(text, "\n  worker %zu is running %s", i, who);
    }
    for (uint32_t i = 0, listed = 0; i < runtime->domain.live.count && listed < LISTED_AT_MOST;
         i++) {
        const task *one = runtime->domain.live.items[i];
        if (!is_held(one))
            continue;
        g_autofree char *who = task_describe(one);
        g_string_append_printf(text, "\n  %s has not been released", who);
        listed++;
    }
    warning("%s", text->str);
    return HD_OK;
}
