/* Usage: embedder LIBRARY FOLDER
 * Loads libheddle privately, as Python does, then moves to FOLDER and runs a task. */
#include <dlfcn.h>
#include <heddle/heddle.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

static hd_status write_answer(const hd_call *call)
{
    *(int *)call->operands[0].data = 42;
    return HD_OK;
}

static hd_status run_a_task(void *library, hd_runtime *runtime, int *answer)
{
    hd_kernel *kernel = NULL;
    hd_buffer *buffer = NULL;
    hd_kernel_desc desc = {.name = "answer", .cpu = write_answer};
    hd_status status = CALL(hd_kernel_create_sized)(runtime, sizeof desc, &desc, &kernel);
    if (status == HD_OK)
        status = CALL(hd_buffer_wrap)(runtime, answer, sizeof *answer, &buffer);
    hd_task_desc task = {.kernel = kernel, HD_USES(hd_write(buffer))};
    return status ? status : CALL(hd_submit_sized)(runtime, sizeof task, NULL, 0, &task, NULL);
}

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library || chdir(argv[2]) != 0) {
        (void)fputs("embedder: bad arguments\n", stderr);
        return 2;
    }
    printf("set-gid: %s\n", getgid() != getegid() ? "yes" : "no");
    hd_runtime *runtime = NULL;
    hd_status status = CALL(hd_open)(NULL, &runtime);
    if (status == HD_OK) {
        printf("workers: %zu\n", CALL(hd_worker_count)(runtime));
        int answer = 0;
        status = run_a_task(library, runtime, &answer);
        status = status ? status : CALL(hd_close)(runtime);
        printf("answer: %d\n", answer);
    }
    if (status != HD_OK)
        (void)fprintf(stderr, "%s\n", CALL(hd_last_error)()->message);
    return status != HD_OK;
}
