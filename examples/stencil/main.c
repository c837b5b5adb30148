/* Runs the solver on a random grid, and checks it against a serial loop. */
#include "../common/job.h"
#include "solver.h"

#include <math.h>
#include <string.h>

/* So that the count of moving cells fits 32 bits. */
#define MOST_SIZE (1 << 14)
#define MOST_TESTS 1000000
/* Roughly what the runtime keeps for a tile, in floats. */
#define TILE_FLOATS 1024

const char program_name[] = "stencil";

typedef struct stencil {
    solver parallel;
    double tolerance;
    array start;
    progress made, expected;
} stencil;

static size_t cell_count(const stencil *self)
{
    return (self->parallel.size + 2) * (self->parallel.size + 2);
}

static size_t sweep_serially(const solver *plan, const float *from, float *to)
{
    size_t side = plan->size + 2, moving = 0;
    for (size_t y = 1; y <= plan->size; y++)
        for (size_t i = y * side + 1; i <= y * side + plan->size; i++) {
            float around = (from[i - side] + from[i + side]) + (from[i - 1] + from[i + 1]);
            to[i] = 0.5F * from[i] + 0.125F * around;
            moving += fabsf(to[i] - from[i]) > plan->tolerance;
        }
    return moving;
}

static progress solve_serially(const solver *plan, float *grid, float *spare)
{
    progress made = {0};
    do {
        made.moving = 0;
        for (size_t i = 0; i < SWEEPS_PER_TEST; i += 2) {
            made.moving += sweep_serially(plan, grid, spare);
            made.moving += sweep_serially(plan, spare, grid);
        }
        made.sweeps += SWEEPS_PER_TEST;
    } while (made.moving && made.sweeps < plan->most_tests * SWEEPS_PER_TEST);
    return made;
}

static outcome prepare(void *state, job *work)
{
    stencil *self = state;
    self->parallel.tolerance = (float)fmin(self->tolerance, 2); /* no cell can move further */
    if (solver_prepare(&self->parallel, work->runtime) != HD_OK)
        return runtime_failed();
    size_t length = cell_count(self);
    float *spare = job_allocate(work, length, sizeof(float));
    if (!spare || job_create_input(work, "start", length, &self->start) ||
        job_create_results(work, 1, length))
        return JOB_FAILED;
    memcpy(work->expected, self->start.values, length * sizeof(float));
    memcpy(spare, self->start.values, length * sizeof(float));
    self->expected = solve_serially(&self->parallel, work->expected, spare);
    return FINE;
}

static hd_status fill(const stencil *self, const job *work, hd_buffer *grid)
{
    hd_access access;
    hd_status status = hd_acquire(work->runtime, hd_write(grid), NULL, &access);
    if (status != HD_OK)
        return status;
    memcpy(access.operand.data, self->start.values, access.operand.width);
    return hd_release(work->runtime, &access);
}

static outcome submit(void *state, job *work)
{
    stencil *self = state;
    hd_buffer *grid = work->results[0], *spare = NULL;
    hd_buffer_desc desc = {.size = hd_buffer_size(grid), .name = "spare"};
    bool failed = hd_buffer_create(work->runtime, &desc, &spare) || fill(self, work, grid) ||
                  fill(self, work, spare) ||
                  solver_run(&self->parallel, work->scope, grid, spare, &self->made);
    outcome result = failed ? runtime_failed() : FINE;
    hd_buffer_drop(spare);
    if (result == FINE && memcmp(&self->made, &self->expected, sizeof self->made) != 0)
        return job_failed("round %zu is wrong: it counts %zu changes at sweep %zu, but the serial "
                          "computation %zu at sweep %zu",
                          work->round, self->made.moving, self->made.sweeps, self->expected.moving,
                          self->expected.sweeps);
    return result;
}

static double floats_needed(const void *state)
{
    const stencil *self = state;
    double tiles = ceil((double)self->parallel.size / (double)self->parallel.tile);
    return 5 * (double)cell_count(self) + TILE_FLOATS * tiles * tiles;
}

int main(int argc, char **argv)
{
    stencil self = {.parallel = {.size = 512, .tile = 128, .most_tests = 1000}, .tolerance = 1e-3};
    solver *plan = &self.parallel;
    const setting settings[] = {
        {"size", "cells on a side of the grid", .count = &plan->size, .most = MOST_SIZE},
        {"tile", "cells on a side of a tile", .count = &plan->tile, .most = MOST_SIZE},
        {"tolerance", "stop once no cell changes by more in a sweep", .real = &self.tolerance,
         .value = "X"},
        {"tests", "the most tests for that, 8 sweeps apart", .count = &plan->most_tests,
         .most = MOST_TESTS},
        {0}};
    const setting counters[] = {
        {"sweeps", .count = &self.made.sweeps}, {"moving", .count = &self.made.moving}, {0}};
    example program = {.summary = "Lets heat spread over a grid, in tiles with halos, until it "
                                  "settles, and checks the result.",
                       .settings = settings,
                       .counters = counters,
                       .state = &self,
                       .floats_needed = floats_needed,
                       .prepare = prepare,
                       .submit = submit,
                       .has_no_scratch = true};
    return job_main(&program, argc, argv);
}
