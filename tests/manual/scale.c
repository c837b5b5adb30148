/* Runs the kernel "scale" that a device's page shows, which is linked in as `desc`. */
#include <heddle/heddle.h>
#include <stdio.h>

extern hd_kernel_desc desc;

/* Wider than a group, and in the middle of a larger matrix. */
#define ROWS 3
#define WIDTH 300
#define PITCH 320

int main(void)
{
    static float x[ROWS + 1][PITCH];
    for (int i = 0; i < (ROWS + 1) * PITCH; i++)
        x[i / PITCH][i % PITCH] = (float)i;
    hd_runtime *rt = NULL;
    hd_kernel *kernel = NULL;
    hd_buffer *buffer = NULL;
    bool failed = hd_open(NULL, &rt) || hd_kernel_create(rt, &desc, &kernel) ||
                  hd_buffer_wrap(rt, x, sizeof x, &buffer);
    hd_use rows = hd_readwrite(hd_box(buffer, 0, WIDTH * sizeof(float), ROWS, sizeof x[0]));
    hd_task_desc task = {.kernel = kernel, HD_USES(rows), HD_ARGS(&(float){2}), .blocks = ROWS};
    failed = failed || hd_submit(rt, &task, NULL) || hd_buffer_unwrap(buffer);
    if (failed)
        (void)fprintf(stderr, "%s\n", hd_last_error()->message);
    for (int i = 0; i < (ROWS + 1) * PITCH && !failed; i++) {
        bool inside = i / PITCH < ROWS && i % PITCH < WIDTH;
        failed = x[i / PITCH][i % PITCH] != (float)(inside ? 2 * i : i);
        if (failed)
            (void)fprintf(stderr, "element %d is %g\n", i, x[i / PITCH][i % PITCH]);
    }
    return hd_close(rt) || failed;
}
