#include "program.h"

#include "step.h"

#include <heddle/event.h>

enum {
    SIDE = 48, /* of the matrix, in words */
    TILE = 12,
    TASKS = 240
};

#define PITCH (SIDE * sizeof(uint32_t))

typedef struct program {
    hd_runtime *runtime;
    hd_kernel *step, *parent, *sleeper, *failer;
    hd_buffer *buffers[2];
    uint32_t matrices[2][SIDE * SIDE], expected[2][SIDE * SIDE];
} program;

static void must(hd_status status)
{
    require(status == HD_OK, "%s", hd_last_error()->message);
}

typedef struct parent_args {
    step_args step;
    hd_kernel *kernel;
} parent_args;

static hd_status leave_to_child(const hd_call *call)
{
    const parent_args *args = call->args;
    hd_task_desc child = {
        .kernel = args->kernel,
        HD_USES(hd_readwrite(hd_call_region(call, 0)), hd_read(hd_call_region(call, 1))),
        HD_ARGS(&args->step),
        .scratch_size = PITCH};
    return hd_submit(hd_call_runtime(call), &child, NULL);
}

static hd_status resume(const hd_call *call, hd_status outcome, void *context)
{
    (void)call;
    (void)context;
    return outcome;
}

static hd_status suspend(const hd_call *call)
{
    return hd_suspend(call, *(const hd_task *)call->args, resume, NULL);
}

static hd_status fail_on_purpose(const hd_call *call)
{
    (void)call;
    return hd_fail("on purpose");
}

static hd_kernel *host_kernel(program *self, const char *name, hd_cpu_function function)
{
    hd_kernel *kernel = NULL;
    hd_kernel_desc desc = {.name = name, .cpu = function, .flags = HD_KERNEL_ON_HOST};
    must(hd_kernel_create(self->runtime, &desc, &kernel));
    return kernel;
}

/* A tile anywhere in a matrix, so that tiles overlap in every way. */
static hd_region pick_tile(program *self, GRand *random, size_t matrix, hd_operand *expected)
{
    size_t first = (size_t)g_rand_int_range(random, 0, SIDE - TILE) * SIDE +
                   (size_t)g_rand_int_range(random, 0, SIDE - TILE);
    size_t width = TILE * sizeof(uint32_t);
    *expected = (hd_operand){&self->expected[matrix][first], width, TILE, PITCH, 1, 0};
    return hd_box(self->buffers[matrix], first * sizeof(uint32_t), width, TILE, PITCH);
}

static void submit_step(program *self, GRand *random, uint32_t number)
{
    hd_operand operands[2];
    size_t written = g_rand_boolean(random);
    hd_use uses[] = {hd_readwrite(pick_tile(self, random, written, &operands[0])),
                     hd_read(pick_tile(self, random, !written, &operands[1]))};
    parent_args args = {{.add = number, .rounds = 1}, self->step};
    step_expect(operands, &args.step);

    /* The first half has no priority or restriction, which leaves a scheduler its shortcuts. */
    hd_task_desc task = {.kernel = self->step,
                         .uses = uses,
                         .use_count = 2,
                         HD_ARGS(&args.step),
                         .blocks = number % 4,
                         .scratch_size = PITCH};
    hd_where where = {.worker = number / 4 % (uint32_t)hd_worker_count(self->runtime)};
    if (number % 7 == 0) {
        task = (hd_task_desc){.kernel = self->parent, .uses = uses, .use_count = 2, HD_ARGS(&args)};
    } else if (number >= TASKS / 2) {
        where.has_worker = number % 2;
        where.device = hd_worker(self->runtime, where.worker)->device_name;
        task.where = &where;
        task.priority = g_rand_int_range(random, -2, 3);
    }
    must(hd_submit(self->runtime, &task, NULL));
}

static void suspend_and_fail(program *self)
{
    hd_task event, failed, skipped, suspended;
    hd_signaller signaller;
    hd_runtime *runtime = self->runtime;
    must(hd_event_create(runtime, "go", &event, &signaller));
    must(hd_submit(runtime, &(hd_task_desc){.kernel = self->sleeper, HD_ARGS(&event)}, &suspended));
    must(hd_submit(runtime, &(hd_task_desc){.kernel = self->failer}, &failed));
    must(hd_submit(runtime,
                   &(hd_task_desc){.kernel = self->sleeper, HD_ARGS(&event), HD_AFTER(failed)},
                   &skipped));
    hd_status status = hd_wait(runtime, skipped, HD_FOREVER);
    require(status == HD_FAILED, "the successor of a failed task ended as: %s",
            status ? hd_last_error()->message : hd_status_name(status));
    must(hd_signal(runtime, &signaller, HD_OK, NULL));
    must(hd_wait(runtime, suspended, HD_FOREVER));
    require(hd_wait_all(runtime, HD_FOREVER) == HD_FAILED, "a task's failure was lost");
}

void run_program(const subject *tested, bool with_code)
{
    g_autofree program *self = g_new0(program, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    child_stage("a runtime was opening");
    must(hd_open_with(tested->config, &self->runtime));
    child_stage("a program was running");
    hd_kernel_desc step = {
        .name = STEP_NAME, .cpu = step_on_cpu, .codes = &step_code, .code_count = with_code};
    must(hd_kernel_create(self->runtime, &step, &self->step));
    self->parent = host_kernel(self, "parent", leave_to_child);
    self->sleeper = host_kernel(self, "sleeper", suspend);
    self->failer = host_kernel(self, "failer", fail_on_purpose);
    for (size_t i = 0; i < 2; i++) {
        fill_with_noise(self->matrices[i], sizeof self->matrices[i], (uint32_t)i);
        must(hd_buffer_wrap(self->runtime, self->matrices[i], sizeof self->matrices[i],
                            &self->buffers[i]));
    }
    memcpy(self->expected, self->matrices, sizeof self->expected);

    for (uint32_t number = 0; number < TASKS; number++)
        submit_step(self, random, number);
    must(hd_wait_all(self->runtime, HD_FOREVER));
    suspend_and_fail(self);
    child_stage("a runtime was closing");
    must(hd_close(self->runtime));
    require(memcmp(self->matrices, self->expected, sizeof self->expected) == 0,
            "the result is not that of running the tasks in order");
}

static const char *runs_a_program(const subject *tested)
{
    run_program(tested, false);
    return NULL;
}

const check_case program_cases[] = {
    {"program", PROGRAM_RULE, .run = runs_a_program},
    {0},
};
