/* StarPU with its `lws` scheduler. It pins its workers, and its submitter runs no task. Variants:
 *   one-worker  leave a processor to the submitter
 *   batch       wait for all tasks after every WINDOW, rather than keep 1,000 to 2,000 in flight */
#include "job.h"

#include <starpu.h>
#include <stdlib.h>
#include <string.h>

static void mix_buffers(void *buffers[], void *index)
{
    struct starpu_variable_interface **variables = (struct starpu_variable_interface **)buffers;
    unsigned count = STARPU_TASK_GET_NBUFFERS(starpu_task_get_current());
    // NOLINTBEGIN(performance-no-int-to-ptr): StarPU keeps addresses as integers
    uint64_t *output = (uint64_t *)variables[0]->ptr;
    uint64_t value = mix(*output, (uintptr_t)index);
    for (unsigned i = 1; i < count; i++)
        value = mix(value, *(const uint64_t *)variables[i]->ptr);
    // NOLINTEND(performance-no-int-to-ptr)
    *output = value;
    task_end();
}

static void must(int result, const char *what)
{
    if (result != 0)
        die("StarPU cannot %s: %s", what, strerror(-result));
}

static void submit(const starpu_data_handle_t *handles, const step *task, uintptr_t index)
{
    static struct starpu_codelet codelet = {.cpu_funcs = {mix_buffers},
                                            .nbuffers = STARPU_VARIABLE_NBUFFERS};
    struct starpu_task *created = starpu_task_create();
    created->cl = &codelet;
    created->cl_arg = (void *)index; // NOLINT(performance-no-int-to-ptr): saves an allocation
    created->nbuffers = (int)(1 + task->input_count);
    created->handles[0] = handles[task->output];
    created->modes[0] = STARPU_RW;
    for (uint32_t k = 0; k < task->input_count; k++) {
        created->handles[1 + k] = handles[task->inputs[k]];
        created->modes[1 + k] = STARPU_R;
    }
    must(starpu_task_submit(created), "submit a task");
}

static void start_starpu(const job *self)
{
    setenv("STARPU_SILENT", "1", 1);
    setenv("STARPU_WORKERS_GETBIND", "1", 1);
    if (!job_has(self, "batch")) {
        setenv("STARPU_LIMIT_MAX_SUBMITTED_TASKS", "2000", 1);
        setenv("STARPU_LIMIT_MIN_SUBMITTED_TASKS", "1000", 1);
    }
    /* Binding the main thread takes its processor out of `ncpus`. */
    bool one_worker = job_has(self, "one-worker");
    if (one_worker)
        setenv("STARPU_MAIN_THREAD_BIND", "1", 1);
    struct starpu_conf conf;
    must(starpu_conf_init(&conf), "make a configuration");
    conf.sched_policy_name = "lws";
    conf.ncpus = THREADS;
    conf.ncuda = 0;
    conf.nopencl = 0;
    must(starpu_init(&conf), "start");
    if (starpu_worker_get_count() != (one_worker ? 1 : THREADS))
        die("StarPU started %u workers", starpu_worker_get_count());
}

int main(int argc, char **argv)
{
    job self = job_parse(argc, argv, "one-worker batch");
    bool batch = job_has(&self, "batch");
    const pattern *work = &self.work;
    start_starpu(&self);
    starpu_data_handle_t *handles = allocate(work->cell_count * sizeof(starpu_data_handle_t));
    for (size_t i = 0; i < work->cell_count; i++)
        starpu_variable_data_register(&handles[i], STARPU_MAIN_RAM, (uintptr_t)&work->cells[i],
                                      sizeof(uint64_t));

    job_start(&self);
    const step *task = work->steps;
    for (uint64_t i = 0; i < self.tasks; i++, task = step_after(work, task)) {
        if (batch && i % WINDOW == 0)
            must(starpu_task_wait_for_all(), "wait");
        submit(handles, task, i);
    }
    must(starpu_task_wait_for_all(), "wait");
    job_stop(&self);

    for (size_t i = 0; i < work->cell_count; i++)
        starpu_data_unregister(handles[i]);
    free(handles);
    starpu_shutdown();
    return job_report(&self);
}
