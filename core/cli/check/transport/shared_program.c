#include "shared_program.h"

#include "../step.h"
#include "crew.h"
#include "launch.h"

#include <heddle/owners.h>

enum {
    TILES = 8,
    WORDS = 1024,
    TASKS = 60
};

typedef struct program {
    hd_runtime *runtime;
    hd_kernel *step;
    hd_buffer *buffer;
    uint32_t tiles[TILES][WORDS], expected[TILES][WORDS];
} program;

static void must(hd_status status)
{
    require(status == HD_OK, "%s", hd_last_error()->message);
}

static hd_region tile(const program *self, size_t index)
{
    return hd_range(self->buffer, index * sizeof self->tiles[0], sizeof self->tiles[0]);
}

static void submit_step(program *self, size_t target, size_t origin, step_args args,
                        hd_task *handle)
{
    size_t width = sizeof self->tiles[0];
    hd_operand operands[] = {{self->expected[target], width, 1, width, 1, 0},
                             {self->expected[origin], width, 1, width, 1, 0}};
    step_expect(operands, &args);
    hd_task_desc task = {.kernel = self->step,
                         HD_USES(hd_readwrite(tile(self, target)), hd_read(tile(self, origin))),
                         HD_ARGS(&args)};
    must(hd_submit(self->runtime, &task, handle));
}

static void mix_tiles(program *self)
{
    for (uint32_t i = 0; i < TILES; i++)
        must(hd_own(self->runtime, tile(self, i), i % hd_rank_count(self->runtime)));
    for (uint32_t i = 0; i < TASKS; i++)
        submit_step(self, i * 3 % TILES, (i * 3 + 1 + i % (TILES - 1)) % TILES,
                    (step_args){.add = i, .rounds = 1}, NULL);
    must(hd_bring(self->runtime, hd_whole(self->buffer), HD_EVERY_RANK));
    must(hd_wait_all(self->runtime, HD_FOREVER));
    require(memcmp(self->tiles, self->expected, sizeof self->tiles) == 0,
            "the result is not that of running the tasks in order");
}

static void count_ranks(hd_runtime *runtime)
{
    int32_t count = 1;
    hd_buffer *buffer = NULL;
    must(hd_buffer_wrap(runtime, &count, sizeof count, &buffer));
    hd_exchange_desc sum = {HD_ALLREDUCE, hd_whole(buffer), .type = HD_I32, .function = HD_SUM};
    must(hd_exchange(runtime, &sum, NULL));
    must(hd_buffer_unwrap(buffer));
    require((uint32_t)count == hd_rank_count(runtime), "an allreduce of ones gave %d", count);
}

static void fail_on_one_rank(program *self)
{
    hd_task skipped;
    submit_step(self, 0, 1, (step_args){.rounds = 1, .failing_block = 1}, NULL);
    submit_step(self, 1, 0, (step_args){.rounds = 1}, &skipped);
    require(hd_wait(self->runtime, skipped, HD_FOREVER) == HD_FAILED &&
                strstr(hd_last_error()->message, STEP_FAILURE),
            "a failure on rank 0 did not reach its dependant");
    require(hd_wait_all(self->runtime, HD_FOREVER) == HD_FAILED, "a task's failure was lost");
}

const char *run_shared_program(const subject *tested)
{
    g_autofree program *self = g_new0(program, 1);
    watch_for_hang(tested, "a program was running");
    must(hd_open_with(tested->config, &self->runtime));
    bool is_alone = hd_rank_count(self->runtime) == 1;
    set_circumstance("on rank %u of %u", hd_rank(self->runtime), hd_rank_count(self->runtime));
    must(hd_kernel_create(self->runtime, &(hd_kernel_desc){.name = STEP_NAME, .cpu = step_on_cpu},
                          &self->step));
    fill_with_noise(self->tiles, sizeof self->tiles, 1);
    memcpy(self->expected, self->tiles, sizeof self->tiles);
    must(hd_buffer_wrap(self->runtime, self->tiles, sizeof self->tiles, &self->buffer));
    mix_tiles(self);
    count_ranks(self->runtime);
    fail_on_one_rank(self);
    must(hd_close(self->runtime));
    watch_for_hang(tested, NULL);
    return is_alone ? ONLY_ONE_RANK : NULL;
}
