/* What Heddle costs a program that gives it nothing to compute. */
#include "must.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hd_status sleep_kernel(const hd_call *call)
{
    for (unsigned left = *(const unsigned *)call->args; left;)
        left = sleep(left);
    return HD_OK;
}

static void submit_sleep(hd_runtime *runtime, hd_kernel *kernel, unsigned seconds)
{
    must(hd_submit(runtime, &(hd_task_desc){.kernel = kernel, HD_ARGS(&seconds)}, NULL));
}

/* The span starts straight after a burst of tasks, so it includes the workers' going to sleep. */
static void measure_idle(bool in_task)
{
    enum {
        BURST = 1000,
        SECONDS = 2
    };
    hd_runtime *runtime = NULL;
    hd_kernel *kernel = NULL;
    must(hd_open(NULL, &runtime));
    must(hd_kernel_create(runtime, &(hd_kernel_desc){.name = "sleep", .cpu = sleep_kernel},
                          &kernel));
    for (int i = 0; i < BURST; i++)
        submit_sleep(runtime, kernel, 0);
    must(hd_wait_all(runtime, HD_FOREVER));

    double wall = wall_seconds();
    double cpu = process_cpu_seconds();
    if (in_task) {
        submit_sleep(runtime, kernel, SECONDS);
        must(hd_wait_all(runtime, HD_FOREVER));
    } else {
        sleep(SECONDS);
    }
    double cores = (process_cpu_seconds() - cpu) / (wall_seconds() - wall);
    must(hd_close(runtime));
    printf("{\"cpu_percent\": %.4f}\n", 100 * cores);
}

static double open_and_close(void)
{
    double begin = wall_seconds();
    hd_runtime *runtime = NULL;
    must(hd_open(NULL, &runtime));
    must(hd_close(runtime));
    return wall_seconds() - begin;
}

static void measure_open(void)
{
    double first = open_and_close();
    double second = open_and_close();
    printf("{\"first_ms\": %.3f, \"second_ms\": %.3f}\n", 1e3 * first, 1e3 * second);
}

int main(int argc, char **argv)
{
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "idle") == 0)
        measure_idle(false);
    else if (strcmp(mode, "sleeping-task") == 0)
        measure_idle(true);
    else if (strcmp(mode, "open") == 0)
        measure_open();
    else
        die("usage: %s idle|sleeping-task|open", argv[0]);
    return EXIT_SUCCESS;
}
