#include "run.h"

#include "arithmetic.h"
#include "runner.h"

#include <sched.h>
#include <support/harness.h>

/* Long enough for a worker to wake, and so for a cancellation to meet work half done. */
#define HEAD_START_NS 30000

/* The replays of a graph share its lines. A failure gives its step in words, and only one copy of a
 * step is exposed to cancellation. An elision stays a line. */
static int step_named_by(const program *whole, const hd_error *error)
{
    if (!is_recorded(step_at(whole, error->line)) || error->code == HD_ELIDED)
        return error->line;
    if (error->code == HD_FAILED && g_str_has_prefix(error->detail, "step "))
        return (int)g_ascii_strtoll(error->detail + strlen("step "), NULL, 10);
    for (int i = 0; i < step_count(whole); i++) {
        if (step_at(whole, i)->origin == error->line && step_at(whole, i)->is_exposed)
            return i;
    }
    return error->line;
}

result result_of(const runner *self, hd_status status)
{
    const hd_error *error = hd_last_error();
    bool names_step = status && error->task && strcmp(error->file, STEP_FILE) == 0;
    return (result){status, names_step ? step_named_by(self->program, error) : NO_STEP};
}

static hd_status create_buffer(runner *self, const step *creation)
{
    int index = creation->target;
    const buffer_plan *plan = buffer_at(self->program, index);
    if (plan->kind == BUFFER_SCRATCH)
        return hd_scope_scratch(self->states[creation->scope].scope, plan->size,
                                &self->buffers[index]);
    if (plan->kind == BUFFER_WRAPPED) {
        self->wrapped[index] = g_malloc(plan->size);
        for (size_t i = 0; i < plan->size; i++)
            self->wrapped[index][i] = wrapped_byte(index, i);
    }
    hd_buffer_desc desc = {.size = plan->size,
                           .memory = self->wrapped[index],
                           .flags = plan->kind == BUFFER_ZEROED ? HD_BUFFER_ZEROED : 0};
    return hd_buffer_create(self->runtime, &desc, &self->buffers[index]);
}

static void take_back_memory(runner *self, int index)
{
    if (self->wrapped[index])
        memcpy(self->record->memory[index], self->wrapped[index],
               buffer_at(self->program, index)->size);
    g_clear_pointer(&self->wrapped[index], g_free);
}

static hd_status unwrap_buffer(runner *self, int index)
{
    hd_status status = hd_buffer_unwrap(self->buffers[index]);
    take_back_memory(self, index);
    return status;
}

static void begin_access(step_state *state, const hd_access *access)
{
    state->access = *access;
    state->digest = job_read(&state->job, &access->operand);
}

static hd_status end_access(step_state *state)
{
    if (!state->access.task.id)
        return HD_OK;
    job_require(&state->job, job_read(&state->job, &state->access.operand) == state->digest,
                "its bytes changed while it was held");
    job_write(&state->job, &state->access.operand, state->digest, 0);
    return hd_release(state->runner->runtime, &state->access);
}

static hd_status acquire_now(const place *where, const step *plan, step_state *state)
{
    hd_access access;
    hd_status status = (plan->kind == STEP_ACQUIRE ? hd_acquire : hd_try_acquire)(
        where->runner->runtime, use_of(where, plan, 0), plan->on_queued, &access);
    if (status)
        return status;
    where->handles[plan->index] = access.task;
    begin_access(state, &access);
    return plan->is_held ? HD_OK : end_access(state);
}

static void on_acquired(void *context, hd_status status, const hd_access *access)
{
    step_state *state = context;
    job_require(&state->job, state->job.seen->outcome.status == HD_BUSY,
                "it was called back twice");
    job_require(&state->job, !access == !!status, "its access and its status disagree");
    state->job.seen->outcome = result_of(state->runner, status);
    if (!access)
        return;
    begin_access(state, access);
    job_require(&state->job, end_access(state) == HD_OK, "its release was refused");
}

static hd_status cancel(runner *self, const step *plan)
{
    hd_task task = self->handles[plan->target];
    hd_scope *scope = self->states[plan->target].scope;
    /* Whatever this gives, the model allows for it. */
    hd_status ignored = !plan->dawdles ? HD_OK
                        : scope        ? hd_scope_wait(scope, HEAD_START_NS)
                                       : hd_wait(self->runtime, task, HEAD_START_NS);
    (void)ignored;
    return scope ? hd_scope_cancel(scope) : hd_cancel(self->runtime, task);
}

static hd_status release_early(const place *where, const step *plan)
{
    hd_status status = hd_release_early(where->call, (size_t)plan->operand);
    if (plan->dawdles)
        sched_yield();
    return status;
}

/* Outcomes are asked for last, when many of the tasks have long been recycled. A parent comes
 * first, so its children's handles are there by the time they are read. */
static hd_status close_runtime(runner *self)
{
    for (int i = 0; i < step_count(self->program); i++) {
        if (is_submission(step_at(self->program, i)) && self->handles[i].id)
            self->record->steps[i].outcome =
                result_of(self, hd_wait(self->runtime, self->handles[i], HD_FOREVER));
        errands_finish(&self->states[i]);
    }
    return hd_close(self->runtime);
}

static hd_status call_for(const place *where, const step *plan)
{
    runner *self = where->runner;
    step_state *state = &self->states[plan->index];
    uint64_t timeout = plan->only_try ? 0 : HD_FOREVER;
    switch (plan->kind) {
    case STEP_CREATE:
        return create_buffer(self, plan);
    case STEP_DROP:
        hd_buffer_drop(self->buffers[plan->target]);
        break;
    case STEP_UNWRAP:
        return unwrap_buffer(self, plan->target);
    case STEP_TASK:
    case STEP_REPLAY:
        return submit_step(where, plan);
    case STEP_CANCEL:
    case STEP_SCOPE_CANCEL:
        return cancel(self, plan);
    case STEP_ACQUIRE:
    case STEP_TRY_ACQUIRE:
        return acquire_now(where, plan, state);
    case STEP_ACQUIRE_ASYNC:
        return hd_acquire_async(self->runtime, use_of(where, plan, 0), plan->on_queued, on_acquired,
                                state);
    case STEP_RELEASE:
        return end_access(&self->states[plan->target]);
    case STEP_WAIT:
        return hd_wait(self->runtime, self->handles[plan->target], timeout);
    case STEP_WAIT_ALL:
        return hd_wait_all(self->runtime, timeout);
    case STEP_SCOPE:
        return hd_scope_create(self->runtime, NULL, &state->scope);
    case STEP_SCOPE_WAIT:
        return hd_scope_wait(self->states[plan->target].scope, timeout);
    case STEP_SCOPE_SEAL:
        return hd_scope_seal(self->states[plan->target].scope);
    case STEP_SCOPE_CLOSE:
        hd_scope_close(self->states[plan->target].scope);
        break;
    case STEP_RELEASE_EARLY:
        return release_early(where, plan);
    case STEP_TOUCH:
        g_assert(where->call);
        job_write(&state->job, where->call->operands, job_read(&state->job, where->call->operands),
                  0);
        break;
    case STEP_CLOSE:
        return close_runtime(self);
    case STEP_SUSPEND: /* the kernel must return for that, so it takes the step itself */
        break;
    }
    return HD_OK;
}

void take_step(const place *where, const step *plan)
{
    sighting *seen = &where->runner->record->steps[plan->index];
    seen->was_taken = true;
    seen->call = result_of(where->runner, call_for(where, plan));
}

static record *blank_record(const program *plan)
{
    record *self = g_new0(record, 1);
    self->steps = g_new0(sighting, step_count(plan));
    self->memory = g_malloc0_n((size_t)buffer_count(plan), sizeof *self->memory);
    for (int i = 0; i < step_count(plan); i++)
        self->steps[i].outcome = (result){HD_BUSY, NO_STEP};
    return self;
}

static void start_runtime(runner *self)
{
    const program *plan = self->program;
    g_autofree char *configuration = program_configuration(plan);
    self->runtime = open_configured("%s", configuration);
    guard_against_hang("seed %u, under\n%s", plan->seed, configuration);
    self->kernel = make_kernel(self->runtime, "step", step_kernel);
    assert_ok(hd_kernel_create(
        self->runtime,
        &(hd_kernel_desc){.name = "waiting step", .cpu = step_kernel, .flags = HD_KERNEL_WAITS},
        &self->waiting_kernel));
    assert_ok(hd_kernel_create(
        self->runtime,
        &(hd_kernel_desc){.name = "host step", .cpu = step_kernel, .flags = HD_KERNEL_ON_HOST},
        &self->host_kernel));
    for (reduction kind = 0; kind < REDUCTIONS; kind++)
        self->reducers[kind] = make_step_reducer(self->runtime, kind, plan->deterministic);
    assert_ok(hd_graph_cache_create(self->runtime, plan->cached_graphs, &self->graphs));
}

record *program_run(const program *plan)
{
    g_autofree step_state *states = g_new0(step_state, step_count(plan));
    g_autofree hd_task *handles = g_new0(hd_task, step_count(plan));
    g_autofree hd_buffer **buffers = g_new0(hd_buffer *, buffer_count(plan));
    g_autofree uint8_t **wrapped = g_new0(uint8_t *, buffer_count(plan));
    runner self = {plan,
                   blank_record(plan),
                   states,
                   .buffers = buffers,
                   .handles = handles,
                   .wrapped = wrapped};
    for (int i = 0; i < step_count(plan); i++)
        states[i] =
            (step_state){.job = {plan, step_at(plan, i), &self.record->steps[i]}, .runner = &self};
    start_runtime(&self);

    place top = {&self, NULL, NULL, buffers, handles};
    for (int i = 0; i < step_count(plan); i = step_at(plan, i)->end)
        take_step(&top, step_at(plan, i));
    for (int i = 0; i < buffer_count(plan); i++)
        take_back_memory(&self, i);
    return self.record;
}

void record_free(record *self)
{
    g_free(self->steps);
    g_free(self->memory);
    g_free(self);
}
