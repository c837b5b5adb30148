#include "run.h"

#include "arithmetic.h"
#include "kernels.h"

#include <support/harness.h>

/* Tasks are submitted as from this file, with the step as the line, which is how errors name it. */
#define STEP_FILE "program"

typedef struct step_state {
    job job;
    hd_runtime *runtime;
    hd_access access; /* a task has only the handle */
    uint32_t digest;  /* of what a held acquire found */
} step_state;

typedef struct runner {
    const program *program;
    record *record;
    step_state *states;
    hd_runtime *runtime;
    hd_kernel *kernel;
    hd_reducer *reducers[REDUCTIONS];
    hd_buffer *buffers[MAX_BUFFERS];
    uint8_t *wrapped[MAX_BUFFERS];
} runner;

static result result_of(hd_status status)
{
    const hd_error *error = hd_last_error();
    bool names_step = status && error->task && strcmp(error->file, STEP_FILE) == 0;
    return (result){status, names_step ? error->line : NO_STEP};
}

static hd_use use_of(const runner *self, const use_plan *plan)
{
    hd_region region = plan->region;
    region.buffer = self->buffers[plan->buffer];
    return hd_use_of(region, plan->mode,
                     plan->mode == HD_REDUCE ? self->reducers[plan->reduction] : NULL);
}

static hd_status create_buffer(runner *self, int index)
{
    const buffer_plan *plan = &self->program->buffers[index];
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
               self->program->buffers[index].size);
    g_clear_pointer(&self->wrapped[index], g_free);
}

static hd_status unwrap_buffer(runner *self, int index)
{
    hd_status status = hd_buffer_unwrap(self->buffers[index]);
    take_back_memory(self, index);
    return status;
}

static hd_status submit_task(runner *self, const step *plan, step_state *state)
{
    hd_use uses[MAX_USES];
    hd_task after[MAX_AFTER];
    for (int i = 0; i < plan->use_count; i++)
        uses[i] = use_of(self, &plan->uses[i]);
    for (int i = 0; i < plan->after_count; i++)
        after[i] = self->states[plan->after[i]].access.task;

    g_autofree job *args = g_malloc(sizeof *args + plan->padding);
    *args = state->job;
    memset(args + 1, args->index, plan->padding);
    g_autofree char *device =
        plan->on_device < 0 ? NULL : g_strdup_printf("cpu%d", plan->on_device);
    hd_where where = {NULL, device, (uint32_t)plan->on_worker, plan->on_worker >= 0};
    hd_task_desc desc = {
        .kernel = self->kernel,
        .uses = uses,
        .use_count = (size_t)operand_count(plan),
        .args = args,
        .args_size = sizeof *args + plan->padding,
        .after = after,
        .after_count = (size_t)plan->after_count,
        .priority = plan->priority,
        .blocks = plan->blocks,
        .scratch_size = plan->scratch_size,
        .where = device || where.has_worker ? &where : NULL,
        .gate = plan->is_gated ? &uses[plan->use_count - 1].region : NULL,
    };
    return hd_submit_sized(self->runtime, sizeof desc, STEP_FILE, args->index, &desc,
                           &state->access.task);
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
    return hd_release(state->runtime, &state->access);
}

static hd_status acquire_now(runner *self, const step *plan, step_state *state)
{
    hd_access access;
    hd_status status = (plan->kind == STEP_ACQUIRE ? hd_acquire : hd_try_acquire)(
        self->runtime, use_of(self, plan->uses), NULL, &access);
    if (status)
        return status;
    begin_access(state, &access);
    return plan->is_held ? HD_OK : end_access(state);
}

static void on_acquired(void *context, hd_status status, const hd_access *access)
{
    step_state *state = context;
    job_require(&state->job, state->job.seen->outcome.status == HD_BUSY,
                "it was called back twice");
    job_require(&state->job, !access == !!status, "its access and its status disagree");
    state->job.seen->outcome = result_of(status);
    if (!access)
        return;
    begin_access(state, access);
    job_require(&state->job, end_access(state) == HD_OK, "its release was refused");
}

/* Outcomes are asked for last, when many of the tasks have long been recycled. */
static hd_status close_runtime(runner *self)
{
    for (int i = 0; i < step_count(self->program); i++) {
        hd_task task = self->states[i].access.task;
        if (step_at(self->program, i)->kind == STEP_TASK && task.id)
            self->record->steps[i].outcome = result_of(hd_wait(self->runtime, task, HD_FOREVER));
    }
    return hd_close(self->runtime);
}

static hd_status take_step(runner *self, const step *plan, step_state *state)
{
    uint64_t timeout = plan->only_try ? 0 : HD_FOREVER;
    switch (plan->kind) {
    case STEP_CREATE:
        return create_buffer(self, plan->target);
    case STEP_DROP:
        hd_buffer_drop(self->buffers[plan->target]);
        return HD_OK;
    case STEP_UNWRAP:
        return unwrap_buffer(self, plan->target);
    case STEP_TASK:
        return submit_task(self, plan, state);
    case STEP_CANCEL:
        return hd_cancel(self->runtime, self->states[plan->target].access.task);
    case STEP_ACQUIRE:
    case STEP_TRY_ACQUIRE:
        return acquire_now(self, plan, state);
    case STEP_ACQUIRE_ASYNC:
        return hd_acquire_async(self->runtime, use_of(self, plan->uses), NULL, on_acquired, state);
    case STEP_RELEASE:
        return end_access(&self->states[plan->target]);
    case STEP_WAIT:
        return hd_wait(self->runtime, self->states[plan->target].access.task, timeout);
    case STEP_WAIT_ALL:
        return hd_wait_all(self->runtime, timeout);
    case STEP_CLOSE:
        break;
    }
    return close_runtime(self);
}

record *program_run(const program *plan)
{
    g_autofree char *configuration = program_configuration(plan);
    step_state *states = g_new0(step_state, step_count(plan));
    runner self = {plan, g_new0(record, 1), states,
                   .runtime = open_configured("%s", configuration)};
    guard_against_hang("seed %u, under\n%s", plan->seed, configuration);
    self.record->steps = g_new0(sighting, step_count(plan));
    self.kernel = make_kernel(self.runtime, "step", step_kernel);
    for (reduction kind = 0; kind < REDUCTIONS; kind++)
        self.reducers[kind] = make_step_reducer(self.runtime, kind, plan->deterministic);

    for (int i = 0; i < step_count(plan); i++) {
        sighting *seen = &self.record->steps[i];
        seen->outcome = (result){HD_BUSY, NO_STEP};
        states[i] = (step_state){.job = {plan, seen, i}, .runtime = self.runtime};
        seen->call = result_of(take_step(&self, step_at(plan, i), &states[i]));
    }
    for (int i = 0; i < plan->buffer_count; i++)
        take_back_memory(&self, i);
    g_free(states);
    return self.record;
}

void record_free(record *self)
{
    g_free(self->steps);
    g_free(self);
}
