/* The kernel of every task: its own work, then its steps, then its end. */
#include "runner.h"

#include <sched.h>
#include <string.h>

/* Ends an event, on a thread that Heddle does not know. */
typedef struct errand {
    pthread_t thread;
    step_state *state;
    hd_signaller signaller;
    ending ending;
    bool writes; /* for a task that has deferred */
    unsigned block;
    uint32_t digest;
    hd_operand operands[MAX_USES];
} errand;

static void *run_errand(void *context)
{
    errand *self = context;
    const job *work = &self->state->job;
    hd_runtime *runtime = self->state->runner->runtime;
    if (self->writes)
        job_write(work, self->operands, self->digest, self->block);
    g_autofree char *reason = g_strdup_printf("step %d fails", work->plan->index);
    if (self->ending == ENDS_DROPPED)
        hd_signaller_drop(runtime, &self->signaller);
    else if (hd_signal(runtime, &self->signaller, self->ending ? HD_FAILED : HD_OK, reason))
        job_require(work, false, "its signal was refused");
    return NULL;
}

static void send_on_errand(const errand *wanted)
{
    errand *self = wanted->state->errands[wanted->block] = g_new(errand, 1);
    *self = *wanted;
    if (pthread_create(&self->thread, NULL, run_errand, self))
        g_error("cannot start a thread");
}

void errands_finish(step_state *state)
{
    for (int i = 0; i < MAX_BLOCKS; i++) {
        if (state->errands[i])
            pthread_join(state->errands[i]->thread, NULL);
        g_free(state->errands[i]);
    }
}

/* Children may use the operands of a task that has any, so only one without leaves its writing. */
static bool writes_later(const step *plan)
{
    return plan->defers && !has_body(plan);
}

static hd_status end_task(const hd_call *call, step_state *state, uint32_t digest)
{
    const step *plan = state->job.plan;
    bool fails = (int)call->block == plan->fails_in;
    if (!plan->defers)
        return fails ? hd_fail("step %d fails", plan->index) : HD_OK;
    errand rest = {.state = state,
                   .ending = fails ? plan->ending : ENDS_WELL,
                   .writes = writes_later(plan),
                   .block = call->block,
                   .digest = digest};
    for (size_t i = 0; i < call->operand_count; i++)
        rest.operands[i] = call->operands[i];
    hd_status status = hd_defer(call, &rest.signaller);
    if (!status)
        send_on_errand(&rest);
    return status;
}

static hd_status go_on(const hd_call *call, step_state *state, int first);

static hd_status resume(const hd_call *call, hd_status outcome, void *context)
{
    step_state *suspension = context;
    const step *plan = suspension->job.plan;
    step_state *state = &suspension->runner->states[plan->parent];
    job_require(&suspension->job, suspension->job.seen->outcome.status == HD_BUSY,
                "it was resumed twice");
    suspension->job.seen->outcome.status = outcome;
    job_check_call(&state->job, call);
    return go_on(call, state, plan->end);
}

/* The event ends before the kernel does, or else at some time on another thread. */
static bool suspends(const hd_call *call, step_state *state)
{
    errand signal = {.state = state, .ending = state->job.plan->ending};
    hd_task event;
    hd_status status = hd_event_create(hd_call_runtime(call), NULL, &event, &signal.signaller);
    if (!status) {
        status = hd_suspend(call, event, resume, state);
        if (state->job.plan->dawdles)
            send_on_errand(&signal);
        else
            run_errand(&signal);
    }
    state->job.seen->was_taken = true;
    state->job.seen->call = (result){status, NO_STEP};
    return !status;
}

static hd_status go_on(const hd_call *call, step_state *state, int first)
{
    runner *self = state->runner;
    place where = {self, call, NULL, self->buffers, self->handles};
    for (int i = first; i < state->job.plan->end; i = step_at(self->program, i)->end) {
        const step *plan = step_at(self->program, i);
        if (plan->block != call->block)
            continue;
        self->record->steps[i].was_doomed = hd_cancel_requested(call);
        if (plan->kind != STEP_SUSPEND)
            take_step(&where, plan);
        else if (suspends(call, &self->states[i]))
            return HD_OK;
    }
    return end_task(call, state, 0);
}

static step_state *state_behind(const hd_call *call)
{
    const task_args *args = call->args;
    int index = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(args->trail.distances); i++)
        index += args->trail.distances[i];
    step_state *state = &args->runner->states[index];
    const step *plan = state->job.plan;
    job_require(&state->job,
                call->args_size == sizeof *args + plan->padding && (uintptr_t)args % 16 == 0 &&
                    is_filled(args + 1, plan->padding, (uint8_t)line_of(plan)),
                "wrong arguments");
    return state;
}

/* With one worker, nothing can be on its way to starting while a kernel cancels it. */
static void check_not_cancelled(const step_state *state)
{
    const runner *self = state->runner;
    if (hd_worker_count(self->runtime) > 1)
        return;
    for (int i = state->job.plan->index; i != NO_STEP; i = step_at(self->program, i)->parent)
        job_require(
            &state->job,
            !atomic_load_explicit(&self->states[i].was_cancelled_from_within, memory_order_relaxed),
            "it started after it or an ancestor was cancelled");
}

static void cancel_from_within(const hd_call *call, const step_state *state, int victim)
{
    runner *self = state->runner;
    job_require(&state->job,
                !hd_cancel(self->runtime, self->handles[victim]) && hd_cancel_requested(call),
                "its cancellation did not take");
    atomic_store_explicit(&self->states[victim].was_cancelled_from_within, true,
                          memory_order_relaxed);
}

hd_status step_kernel(const hd_call *call)
{
    step_state *state = state_behind(call);
    const job *work = &state->job;
    job_check_call(work, call);
    check_not_cancelled(state);
    if (work->plan->cancels != NO_STEP)
        cancel_from_within(call, state, work->plan->cancels);
    uint8_t mark = (uint8_t)(call->task + call->block);
    if (call->scratch_size)
        memset(call->scratch, mark, call->scratch_size);

    uint32_t digest = job_read(work, call->operands);
    if (work->plan->dawdles)
        sched_yield();
    if (!writes_later(work->plan))
        job_write(work, call->operands, digest, call->block);
    hd_status status = has_body(work->plan) ? go_on(call, state, work->plan->index + 1)
                                            : end_task(call, state, digest);
    job_require(work, is_filled(call->scratch, call->scratch_size, mark), "its scratch is shared");
    return status;
}
