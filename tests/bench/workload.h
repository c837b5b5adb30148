/* The work that every runtime is given: patterns, the task body and the checksum. */
#ifndef HEDDLE_BENCH_WORKLOAD_H
#define HEDDLE_BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PATTERN_NAMES "independent chain stencil fan-out tiles-100 tiles-10000"

enum {
    CACHE_LINE = 64,
    PATTERN_WIDTH = 16,
    MAX_INPUTS = 3
};

typedef struct __attribute__((aligned(CACHE_LINE))) cell {
    uint64_t value;
} cell;

/* What one task touches: it reads its input cells, and reads and writes its output cell. */
typedef struct step {
    uint32_t output;
    uint32_t input_count;
    uint32_t inputs[MAX_INPUTS];
    /* For runtimes that infer nothing: the fewest predecessors, as distances back. */
    uint32_t edge_count;
    uint8_t edges[PATTERN_WIDTH];
} step;

/* Task i follows steps[i % period]. */
typedef struct pattern {
    step *steps;
    size_t period;
    cell *cells;
    size_t cell_count;
    size_t side; /* of the square that tiles form, or 0; tiles come without edges */
} pattern;

/* One thread's record of the tasks that it ran. */
typedef struct __attribute__((aligned(CACHE_LINE))) tally {
    uint64_t tasks;
    uint64_t spin_state;
} tally;

/* False for an unknown name. */
bool pattern_create(const char *name, pattern *self);
void pattern_free(pattern *self);
void pattern_reset(const pattern *self);
uint64_t pattern_checksum(const pattern *self);

extern uint64_t spin_rounds; /* the grain */
void spin(tally *thread, uint64_t rounds);

extern __thread tally *own_tally;
tally *tally_claim(void);
const tally *tally_list(size_t *count);

static inline const step *step_after(const pattern *self, const step *current)
{
    return current + 1 == self->steps + self->period ? self->steps : current + 1;
}

/* Does not commute, so tasks that run out of order change the checksum. */
static inline uint64_t mix(uint64_t value, uint64_t input)
{
    value = (value ^ input) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 29);
}

/* A body mixes the task's index and then each input into its output, and ends with this. */
static inline void task_end(void)
{
    tally *thread = own_tally ? own_tally : tally_claim();
    thread->tasks++;
    if (spin_rounds)
        spin(thread, spin_rounds);
}

/* The whole body, for runtimes that do not hand a task its operands. */
static inline void task_run(cell *cells, const step *task, uint64_t index)
{
    uint64_t value = mix(cells[task->output].value, index);
    for (uint32_t i = 0; i < task->input_count; i++)
        value = mix(value, cells[task->inputs[i]].value);
    cells[task->output].value = value;
    task_end();
}

#ifdef __cplusplus
}
#endif
#endif
