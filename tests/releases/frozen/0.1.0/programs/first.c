#include <heddle/heddle.h>
#include <stdio.h>

static hd_status add(const hd_call *call)
{
    *(long *)call->operands[0].data += *(const long *)call->args;
    return HD_OK;
}

int main(void)
{
    long sums[2] = {0, 0};
    hd_runtime *rt = NULL;
    hd_kernel *kernel = NULL;
    hd_buffer *buffer = NULL;
    bool failed = hd_open(NULL, &rt) ||
                  hd_kernel_create(rt, &(hd_kernel_desc){.name = "add", .cpu = add}, &kernel) ||
                  hd_buffer_wrap(rt, sums, sizeof sums, &buffer);
    /* Tasks on the same sum run in order; the two sums grow in parallel. */
    for (long i = 1; i <= 100 && !failed; i++) {
        hd_use sum = hd_readwrite(hd_range(buffer, i % 2 * sizeof(long), sizeof(long)));
        failed = hd_submit(rt, &(hd_task_desc){.kernel = kernel, HD_USES(sum), HD_ARGS(&i)}, NULL);
    }
    failed = failed || hd_buffer_unwrap(buffer); /* waits for the tasks */
    if (failed)
        (void)fprintf(stderr, "first: %s\n", hd_last_error()->message);
    else
        printf("even: %ld, odd: %ld\n", sums[0], sums[1]);
    return hd_close(rt) || failed;
}
