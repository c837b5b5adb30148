/* OpenMP tasks with `depend`. Variants:
 *   batch   wait for all tasks after every WINDOW, rather than leave throttling to the runtime
 *   pinned  a processor for each thread */
#include "job.h"

static void submit(cell *cells, const step *task, uint64_t index)
{
#define OUTPUT cells[task->output]
#define INPUT(k) cells[task->inputs[k]]
    // NOLINTBEGIN(bugprone-branch-clone): the branches differ in their pragmas
    // clang-format off
    switch (task->input_count) {
    case 0:
#pragma omp task depend(inout: OUTPUT)
        task_run(cells, task, index);
        break;
    case 1:
#pragma omp task depend(inout: OUTPUT) depend(in: INPUT(0))
        task_run(cells, task, index);
        break;
    case 2:
#pragma omp task depend(inout: OUTPUT) depend(in: INPUT(0), INPUT(1))
        task_run(cells, task, index);
        break;
    default:
#pragma omp task depend(inout: OUTPUT) depend(in: INPUT(0), INPUT(1), INPUT(2))
        task_run(cells, task, index);
    }
    // clang-format on
    // NOLINTEND(bugprone-branch-clone)
}

static void run(job *self)
{
    bool batch = job_has(self, "batch");
    job_start(self);
    const step *task = self->work.steps;
    for (uint64_t i = 0; i < self->tasks; i++, task = step_after(&self->work, task)) {
        if (batch && i % WINDOW == 0) {
#pragma omp taskwait
        }
        submit(self->work.cells, task, i);
    }
#pragma omp taskwait
    job_stop(self);
}

int main(int argc, char **argv)
{
    job self = job_parse(argc, argv, "batch pinned");
#pragma omp parallel num_threads(THREADS)
    {
        if (job_has(&self, "pinned"))
            pin_thread();
#pragma omp barrier
#pragma omp single
        run(&self);
    }
    return job_report(&self);
}
