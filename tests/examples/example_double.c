/* A double of an example. It sets two results to 1, but can spoil the second in its second round.
 */
#include <job.h>

const char program_name[] = "example-double";

typedef struct faults {
    bool inexact, forget, fail;
    hd_kernel *kernel;
} faults;

static hd_status store(const hd_call *call)
{
    float value = *(const float *)call->args;
    *(float *)call->operands[0].data = value;
    return value < 0 ? hd_fail("the double was told to fail") : HD_OK;
}

static outcome prepare(void *state, job *work)
{
    faults *self = state;
    if (job_create_results(work, 2, 1) != FINE)
        return JOB_FAILED;
    work->expected[0] = work->expected[1] = 1;
    return outcome_of(job_create_kernel(work, "store", NULL, store, &self->kernel));
}

static outcome submit_store(const faults *self, const job *work, size_t result, float value)
{
    hd_task_desc desc = {.kernel = self->kernel,
                         HD_USES(hd_write(work->results[result])),
                         HD_ARGS(&value),
                         .scope = work->scope};
    return outcome_of(hd_submit(work->runtime, &desc, NULL));
}

static outcome submit(void *state, job *work)
{
    const faults *self = state;
    faults now = work->round == 1 ? *self : (faults){0};
    outcome result = submit_store(self, work, 0, 1);
    if (result != FINE || now.forget)
        return result;
    return submit_store(self, work, 1, now.fail ? -1 : now.inexact ? 1.001F : 1);
}

static double floats_needed(const void *state)
{
    (void)state;
    return 4;
}

int main(int argc, char **argv)
{
    faults self = {0};
    const setting settings[] = {
        {"inexact", "store a value that is slightly off", .flag = &self.inexact},
        {"forget", "store nothing", .flag = &self.forget},
        {"fail", "fail the task", .flag = &self.fail},
        {0}};
    example program = {.summary = "A test double.",
                       .settings = settings,
                       .state = &self,
                       .floats_needed = floats_needed,
                       .prepare = prepare,
                       .submit = submit};
    return job_main(&program, argc, argv);
}
