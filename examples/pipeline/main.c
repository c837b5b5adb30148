/* Filters an image in three stages, of which the first two write into rings of a few rows. */
#include "../common/job.h"
#include "scanner.h"
#include "stages.h"

#include <string.h>

#define MOST_PIXELS (1 << 24) /* along a side */
#define MOST_NESTING 64
#define MOST_PRODUCER_USES 4

const char program_name[] = "pipeline";

typedef struct pipeline {
    size_t width, height, depth, nesting;
    bool parents_wait;
    array image;
    scanner source;
    hd_kernel *parent, *scan, *blur, *sharpen;
} pipeline;

/* Row y lies in slot y % depth. */
typedef struct ring {
    const char *name;
    hd_kernel *producer;
    size_t reach; /* how many rows must be there at once, the newest included */
    hd_buffer *buffer;
} ring;

/* The arguments of a producer and of its ancestors. */
typedef struct descent {
    scanner *source; /* first, for stage_scan */
    const pipeline *owner;
    hd_kernel *producer;
    size_t parents_left;
} descent;

static hd_kernel *next_kernel(const descent *path)
{
    return path->parents_left ? path->owner->parent : path->producer;
}

/* Passes its regions to one child, which writes the first. They come from hd_call_region, since the
 * submitter may have given up its handles by now. */
static hd_status submit_child(const hd_call *call)
{
    descent path = *(const descent *)call->args;
    path.parents_left--;
    hd_use uses[MOST_PRODUCER_USES];
    for (size_t i = 0; i < call->operand_count; i++)
        uses[i] = hd_use_of(hd_call_region(call, i), i == 0 ? HD_WRITE : HD_READ, NULL);
    hd_task_desc child = {.kernel = next_kernel(&path),
                          .uses = uses,
                          .use_count = call->operand_count,
                          HD_ARGS(&path)};
    hd_runtime *runtime = hd_call_runtime(call);
    if (hd_submit(runtime, &child, NULL) != HD_OK ||
        (path.owner->parents_wait && hd_wait_all(runtime, HD_FOREVER) != HD_OK))
        return hd_fail("%s", hd_last_error()->message);
    return HD_OK;
}

static hd_region slot(const pipeline *self, const ring *rows, size_t y)
{
    return floats_of(rows->buffer, y % self->depth * self->width, self->width);
}

static hd_use read_row(const pipeline *self, const ring *rows, size_t y, int offset)
{
    return hd_read(slot(self, rows, neighbour(y, offset, self->height)));
}

static outcome refuse(const pipeline *self, const ring *rows, size_t y, const char *verdict)
{
    return bad_input((place){.name = "--depth"},
                     "write-after-read hazard: in a ring of %zu, row %zu of %s would overwrite row "
                     "%zu before its last reader; that ring needs %zu rows%s%s",
                     self->depth, y, rows->name, y - self->depth, rows->reach,
                     *verdict ? "\nthe runtime refused it: " : "", verdict);
}

/* Submits the producer of row y, inside its parents. uses[0] is filled in here.
 *
 * To the runtime, overwriting a row too soon is a valid program that gives another image. So a slot
 * whose row is still needed is declared read-only, and the check of children does the rest. */
static outcome produce(pipeline *self, const job *work, const ring *rows, size_t y, hd_use *uses,
                       size_t use_count)
{
    bool still_needed = self->depth < rows->reach && y / self->depth > 0;
    if (still_needed && self->nesting == 0)
        return refuse(self, rows, y, "");
    uses[0] = hd_use_of(slot(self, rows, y), still_needed ? HD_READ : HD_WRITE, NULL);
    descent path = {&self->source, self, rows->producer, self->nesting};
    hd_task_desc desc = {.kernel = next_kernel(&path),
                         .uses = uses,
                         .use_count = use_count,
                         HD_ARGS(&path),
                         .scope = work->scope};
    hd_task task;
    if (hd_submit(work->runtime, &desc, &task) != HD_OK)
        return runtime_failed();
    if (still_needed && hd_wait(work->runtime, task, HD_FOREVER) != HD_OK)
        return refuse(self, rows, y, hd_last_error()->detail);
    return FINE;
}

static outcome scan(pipeline *self, const job *work, const ring *scanned, size_t y)
{
    hd_use uses[] = {[1] = hd_read(floats_of(self->image.buffer, y * self->width, self->width))};
    return produce(self, work, scanned, y, uses, sizeof uses / sizeof *uses);
}

static outcome blur(pipeline *self, const job *work, const ring *scanned, const ring *blurred,
                    size_t y)
{
    hd_use uses[MOST_PRODUCER_USES] = {[1] = read_row(self, scanned, y, -1),
                                       read_row(self, scanned, y, 0),
                                       read_row(self, scanned, y, 1)};
    return produce(self, work, blurred, y, uses, sizeof uses / sizeof *uses);
}

static outcome sharpen(const pipeline *self, const job *work, const ring *scanned,
                       const ring *blurred, size_t y)
{
    hd_task_desc desc = {
        .kernel = self->sharpen,
        HD_USES(hd_write(floats_of(work->results[0], y * self->width, self->width)),
                read_row(self, scanned, y, -1), read_row(self, scanned, y, 0),
                read_row(self, blurred, y, -1), read_row(self, blurred, y, 0),
                read_row(self, blurred, y, 1)),
        .scope = work->scope};
    return outcome_of(hd_submit(work->runtime, &desc, NULL));
}

/* Each stage runs one row behind the one before it. So sharpen(y), which reads scan(y - 1), follows
 * scan(y + 2): the first ring needs a row more than blur alone would ask of it. */
static outcome submit(void *state, job *work)
{
    pipeline *self = state;
    ring scanned = {.name = "scan", .producer = self->scan, .reach = 4};
    ring blurred = {.name = "blur", .producer = self->blur, .reach = 3};
    size_t ring_size = self->depth * self->width * sizeof(float);
    if (hd_scope_scratch(work->scope, ring_size, &scanned.buffer) ||
        hd_scope_scratch(work->scope, ring_size, &blurred.buffer))
        return runtime_failed();
    outcome result = FINE;
    for (size_t y = 0; y < self->height + 2 && result == FINE; y++) {
        if (y < self->height)
            result = scan(self, work, &scanned, y);
        if (result == FINE && y >= 1 && y <= self->height)
            result = blur(self, work, &scanned, &blurred, y - 1);
        if (result == FINE && y >= 2)
            result = sharpen(self, work, &scanned, &blurred, y - 2);
    }
    job_retire_scratch(work, scanned.buffer);
    job_retire_scratch(work, blurred.buffer);
    return result;
}

static bool has_host_device(const hd_runtime *runtime)
{
    for (size_t i = 0; i < hd_worker_count(runtime); i++)
        if (strcmp(hd_worker(runtime, i)->engine, "driver") != 0)
            return true;
    return false;
}

static outcome prepare(void *state, job *work)
{
    pipeline *self = state;
    if (!has_host_device(work->runtime))
        return bad_input((place){0}, "its producers submit tasks and defer, which only a host "
                                     "device can do: add the device cpu");
    hd_kernel_desc parent = {.name = "parent",
                             .cpu = submit_child,
                             .flags =
                                 HD_KERNEL_DELEGATES | (self->parents_wait ? HD_KERNEL_WAITS : 0)};
    hd_kernel_desc deferring = {.name = "scan", .cpu = stage_scan, .flags = HD_KERNEL_ON_HOST};
    if (hd_kernel_create(work->runtime, &parent, &self->parent) ||
        hd_kernel_create(work->runtime, &deferring, &self->scan) ||
        job_create_kernel(work, "blur", "vector", stage_blur, &self->blur) ||
        job_create_kernel(work, "sharpen", "vector", stage_sharpen, &self->sharpen))
        return runtime_failed();
    size_t pixels = self->width * self->height;
    if (job_create_input(work, "image", pixels, &self->image) ||
        job_create_results(work, 1, pixels))
        return JOB_FAILED;
    filter_serially(work->expected, self->image.values, self->width, self->height);
    return scanner_start(&self->source, work->runtime);
}

static void finish(void *state)
{
    pipeline *self = state;
    scanner_stop(&self->source);
}

static double floats_needed(const void *state)
{
    const pipeline *self = state;
    return (double)self->width * (3 * (double)self->height + 2 * (double)self->depth);
}

int main(int argc, char **argv)
{
    pipeline self = {.width = 2048, .height = 512, .depth = 8, .nesting = 1};
    const setting settings[] = {
        {"width", "pixels in a row", .count = &self.width, .most = MOST_PIXELS},
        {"height", "rows in the image", .count = &self.height, .most = MOST_PIXELS},
        {"depth", "rows in each ring; the stencil needs 4", .count = &self.depth,
         .most = MOST_PIXELS},
        {"nesting", "parent tasks around each producer", .count = &self.nesting,
         .most = MOST_NESTING, .may_be_zero = true},
        {"wait", "make each parent wait for its child", .flag = &self.parents_wait},
        {0}};
    example program = {
        .summary = "Filters an image in three stages, with asynchronous producers that write into\n"
                   "rings of a few rows, and checks the result.",
        .settings = settings,
        .state = &self,
        .floats_needed = floats_needed,
        .prepare = prepare,
        .submit = submit,
        .finish = finish};
    return job_main(&program, argc, argv);
}
