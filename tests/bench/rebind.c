/* What a replay costs apart from its tasks, for one size of graph and one of boundary.
 *
 * The graph is a chain, so the time before its first task and after its last is all the runtime's.
 * Two sets of buffers take turns, two replays each. Work that is put off until a task runs would
 * show as a difference between the replay that changes the set and the one that keeps it. */
#include "must.h"
#include "workload.h"

#include <heddle/graph.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SETS = 2,
    SAMPLES = 31,
    WARM_UP_SAMPLES = 2,
    SWEPT_CELLS = (64 << 20) / CACHE_LINE
};

enum {
    CALL,    /* hd_replay itself */
    BEFORE,  /* from the start of hd_replay to the first task */
    BETWEEN, /* from the first task to the last */
    AFTER,   /* from the last task to the end of hd_wait */
    SPANS
};

typedef struct chain {
    hd_runtime *runtime;
    hd_graph *graph;
    uint64_t tasks;
    size_t width; /* of the boundary */
    cell *cells[SETS];
    hd_buffer **buffers[SETS];
} chain;

static double first_started, last_started, last_ended;
static cell *swept;

static hd_status count_on(const hd_call *call)
{
    *(uint64_t *)call->operands[0].data = *(const uint64_t *)call->operands[1].data + 1;
    return HD_OK;
}

static hd_status count_first(const hd_call *call)
{
    first_started = wall_seconds();
    return count_on(call);
}

/* A large graph leaves the caches cold and the idle worker asleep. The sweep makes a small one do
 * the same, so that this is not mistaken for a cost of rebinding. */
static hd_status count_last(const hd_call *call)
{
    last_started = wall_seconds();
    for (size_t i = 0; i < SWEPT_CELLS; i++)
        swept[i].value++;
    last_ended = wall_seconds();
    return count_on(call);
}

static hd_kernel *kernel_of(const chain *self, const char *name, hd_cpu_function function)
{
    hd_kernel *kernel = NULL;
    must(
        hd_kernel_create(self->runtime, &(hd_kernel_desc){.name = name, .cpu = function}, &kernel));
    return kernel;
}

/* A count travels around the boundary. The last task leaves it in cell 0, where the first looks. */
static void record(chain *self)
{
    hd_kernel *first = kernel_of(self, "first", count_first);
    hd_kernel *middle = kernel_of(self, "middle", count_on);
    hd_kernel *last = kernel_of(self, "last", count_last);
    hd_buffer **buffers = self->buffers[0];
    hd_graph_desc boundary = {.buffers = buffers, .buffer_count = self->width};
    must(hd_graph_begin(self->runtime, &boundary, &self->graph));
    for (uint64_t i = 0; i < self->tasks; i++) {
        hd_task_desc desc = {
            .kernel = i == 0                ? first
                      : i + 1 < self->tasks ? middle
                                            : last,
            HD_USES(hd_write(buffers[(i + 1) % self->width]), hd_read(buffers[i % self->width])),
            .record = self->graph};
        must(hd_submit(self->runtime, &desc, NULL));
    }
    must(hd_graph_end(self->graph));
}

static void wrap_set(chain *self, size_t set)
{
    self->cells[set] = allocate(self->width * sizeof(cell));
    self->buffers[set] = allocate(self->width * sizeof(hd_buffer *));
    for (size_t i = 0; i < self->width; i++)
        must(hd_buffer_wrap(self->runtime, &self->cells[set][i], sizeof(cell),
                            &self->buffers[set][i]));
}

static void time_replay(const chain *self, size_t set, double spans[SPANS][SAMPLES], size_t sample)
{
    hd_replay_desc desc = {
        .graph = self->graph, .buffers = self->buffers[set], .buffer_count = self->width};
    hd_task task;
    double begin = wall_seconds();
    must(hd_replay(self->runtime, &desc, &task));
    double submitted = wall_seconds();
    must(hd_wait(self->runtime, task, HD_FOREVER));
    spans[AFTER][sample] = wall_seconds() - last_ended;
    spans[CALL][sample] = submitted - begin;
    spans[BEFORE][sample] = first_started - begin;
    spans[BETWEEN][sample] = last_started - first_started;
}

static void measure(const chain *self)
{
    static double changed[SPANS][SAMPLES], kept[SPANS][SAMPLES];
    uint64_t counts[SETS] = {0};
    for (size_t turn = 0; turn < WARM_UP_SAMPLES + SAMPLES; turn++) {
        time_replay(self, turn % SETS, changed, turn % SAMPLES);
        time_replay(self, turn % SETS, kept, turn % SAMPLES);
        counts[turn % SETS] += 2 * self->tasks;
    }
    for (size_t set = 0; set < SETS; set++) {
        must(hd_buffer_unwrap(self->buffers[set][0]));
        if (self->cells[set][0].value != counts[set])
            die("set %zu counted to %" PRIu64 ", not %" PRIu64, set, self->cells[set][0].value,
                counts[set]);
    }
    double before = 1e9 * median(changed[BEFORE], SAMPLES);
    double after = 1e9 * median(changed[AFTER], SAMPLES);
    double per_task = 1e9 / (double)(self->tasks - 1);
    printf("{\"call_ns\": %.0f, \"before_ns\": %.0f, \"after_ns\": %.0f, \"outside_ns\": %.0f, "
           "\"changed_task_ns\": %.2f, \"kept_task_ns\": %.2f}\n",
           1e9 * median(changed[CALL], SAMPLES), before, after, before + after,
           per_task * median(changed[BETWEEN], SAMPLES), per_task * median(kept[BETWEEN], SAMPLES));
}

int main(int argc, char **argv)
{
    if (argc != 3)
        die("usage: %s TASKS BUFFERS", argv[0]);
    chain self = {.tasks = parse_count(argv[1], "TASKS"), .width = parse_count(argv[2], "BUFFERS")};
    if (self.width < 2 || self.width > HD_MAX_USES || self.tasks == 0 || self.tasks % self.width)
        die("BUFFERS must be from 2 to %d, and TASKS a positive multiple of it", HD_MAX_USES);
    swept = allocate(SWEPT_CELLS * sizeof(cell));
    must(hd_open(NULL, &self.runtime));
    for (size_t set = 0; set < SETS; set++)
        wrap_set(&self, set);
    record(&self);
    measure(&self);
    hd_graph_drop(self.graph);
    must(hd_close(self.runtime));
    for (size_t set = 0; set < SETS; set++) {
        free(self.buffers[set]);
        free(self.cells[set]);
    }
    free(swept);
    return EXIT_SUCCESS;
}
