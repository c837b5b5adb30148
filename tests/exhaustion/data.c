/* Stages about kernels, buffers and the ways to them. */
#include "trial.h"

#include <heddle/owners.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

static hd_status nothing(const hd_call *call)
{
    (void)call;
    return HD_OK;
}

static hd_status enqueue_nothing(const hd_call *call, hd_queue *queue)
{
    (void)queue;
    return nothing(call);
}

static hd_status create_portable(const trial *self, const char *source, hd_kernel **kernel)
{
    hd_kernel_desc desc = {
        .name = "portable",
        .cpu = nothing,
        .engine = "unit",
        HD_CODES(
            HD_CODE(.format = HD_FORMAT_PORTABLE, .data = source, .file = "a\tfile"),
            HD_CODE(.format = HD_FORMAT_FUNCTION, .family = "board", .function = enqueue_nothing))};
    return hd_kernel_create(self->runtime, &desc, kernel);
}

static void kernels(trial *self)
{
    static const char source[] = "#define TWICE(x) (2 * (x))\n"
                                 "HD_KERNEL(k, TWICE(2)) { HD_OUT(float, x, 0);\n"
                                 "  if (HD_WIDTH(x) < 2) HD_FAIL(\"only %u\", HD_WIDTH(x));\n"
                                 "  HD_THREADS(t) { x[t] = hd_sqrt(x[t]); } }\n";
    hd_kernel *made;
    hd_reducer *reducer;
    if (works(create_portable(self, source, &made))) {
        gives(attempt(self, NULL, .kernel = made), HD_INVALID);
        works(attempt(self, NULL, .kernel = made,
                      HD_USES(hd_readwrite(hd_range(self->grid, 0, CELL))), ON_BOARD));
    }
    gives(create_portable(self, "HD_KERNEL(k, 1) { sqrtf(1); }", &made), HD_INVALID);
    hd_kernel_desc cluster = {.name = "cluster", .parts = &self->add, .part_count = 1};
    if (works(hd_kernel_create(self->runtime, &cluster, &made)))
        gives(attempt(self, NULL, .kernel = made, ON_HOST), HD_INVALID);
    works(hd_reducer_create(self->runtime, self->set, self->add, &reducer));
    gives(attempt(self, NULL, ADD(self, 1), HD_ON_FAMILY("abacus")), HD_INVALID);
    works(settle(self));
}

static void raise_flag(void *flag)
{
    *(atomic_bool *)flag = true;
}

static void buffers(trial *self)
{
    hd_buffer *buffer;
    gives(hd_buffer_wrap(self->runtime, self->cells[1], CELL, &buffer), HD_INVALID);
    if (works(hd_buffer_create(self->runtime, &(hd_buffer_desc){CELL, .name = "new"}, &buffer))) {
        gives(attempt(self, NULL, ADD(self, 1), HD_USES(hd_read(buffer))), HD_INVALID);
        works(attempt(self, NULL, SET(self, 1), HD_USES(hd_write(buffer)), ON_HOST));
        hd_buffer_drop(buffer);
    }
    /* Once a wait has covered a drop, the memory is the program's again. */
    for (int dropping = 0; dropping < 2; dropping++) {
        uint64_t number = 5;
        atomic_bool is_unused = false;
        hd_buffer_desc desc = {CELL, &number, .on_unused = raise_flag, .context = &is_unused};
        if (!works(hd_buffer_create(self->runtime, &desc, &buffer)))
            continue;
        bool adds =
            works(attempt(self, NULL, ADD(self, 2), HD_USES(hd_readwrite(buffer)), ON_BOARD));
        hd_status status = dropping ? HD_OK : hd_buffer_unwrap(buffer);
        bool is_sound = works(status);
        for (int i = 0; dropping && i < LARGE_GROUP; i++) /* so that the drop needs memory too */
            works(attempt(self, NULL, ADD(self, 0), HD_USES(hd_read(buffer)), ON_HOST));
        if (dropping || (status == HD_NO_MEMORY && !hd_last_error()->task))
            hd_buffer_drop(buffer);
        if (works(settle(self)) && is_sound && number != 5U + 2 * adds)
            self->has_lost_write_back = true;
        insist(is_unused);
    }
}

static void regions(trial *self)
{
    add_to(self, EVERYWHERE, HD_READWRITE, 1, "cpu");
    add_to(self, (area){2, 0, 1, 5}, HD_READWRITE, 2, "cpu");
    for (size_t i = 0; i < 6; i++)
        works(attempt(self, NULL, ADD(self, 0), HD_USES(hd_read(self->grid)), ON_HOST));
    for (size_t i = 0; i < 3; i++)
        add_to(self, (area){i, 2 * i, 4, 3}, HD_READWRITE, 4 << i, "cpu");
    /* A box of another pitch, with more arguments than a slot holds. */
    uint64_t large[100] = {64};
    hd_region odd_rows = hd_box(self->grid, SIDE * CELL, CELL, 2, 2 * SIDE * CELL);
    hd_region gate = hd_range(self->grid, 0, 0);
    hd_task first = {0};
    if (works(attempt(self, &first, .kernel = self->add, HD_ARGS(&large), .blocks = 3, ON_HOST,
                      .scratch_size = 1000,
                      HD_USES(hd_readwrite(odd_rows), hd_untracked(self->grid))))) {
        model_add(self, (area){1, 0, 1, 1}, 64);
        model_add(self, (area){3, 0, 1, 1}, 64);
    }
    works(attempt(self, NULL, ADD(self, 128), HD_USES(hd_readwrite(self->grid)), HD_AFTER(first),
                  .gate = &gate, ON_HOST));
    works(settle(self));
}

static hd_status dawdle(const hd_call *call, trial *self)
{
    (void)self;
    nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    return nothing(call);
}

static void groups(trial *self)
{
    area corner = {0, 0, 2, 2};
    for (uint64_t i = 1; i <= 5; i++)
        add_to(self, corner, HD_COMMUTE, i, "cpu");
    for (uint64_t i = 1; i <= 3; i++)
        add_to(self, corner, HD_REDUCE, 100 * i, i == 2 ? "board" : "cpu");
    add_to(self, (area){1, 1, 2, 2}, HD_READWRITE, 7, "cpu");
    for (int i = 0; i < LARGE_GROUP; i++)
        add_to(self, (area){5, 5, 1, 2}, HD_REDUCE, 9, "cpu");
    /* A wait that cannot end the group must still wait. */
    hd_task slow;
    bool has_slow = works(attempt(self, &slow, SCRIPT(self, dawdle)));
    works(settle(self));
    if (has_slow)
        works(hd_wait(self->runtime, slow, 0));
}

/* The board has room for half of the grid. */
static void device_memory(trial *self)
{
    for (size_t i = 0; i < 3; i++) {
        add_to(self, (area){2 * i, 0, 2, SIDE}, HD_READWRITE, 1 << i, "board");
        add_to(self, (area){i, i, 3, 3}, HD_READWRITE, 16 << i, i % 2 ? "cpu" : "board");
    }
    works(settle(self));
}

static void add_and_release(void *context, hd_status status, const hd_access *access)
{
    trial *self = context;
    if (!works(status))
        return;
    *(uint64_t *)access->operand.data += 1;
    model_add(self, (area){4, 0, 1, 1}, 1);
    insist(hd_release(self->runtime, access) == HD_OK);
}

static void acquires(trial *self)
{
    hd_runtime *runtime = self->runtime;
    hd_access access, other;
    area first = {0, 0, 1, 1};
    hd_use use = hd_readwrite(region_of(self->grid, first));
    gives(hd_acquire(runtime, use, "attic", &access), HD_INVALID);
    for (int on_board = 0; on_board < 2; on_board++) {
        add_to(self, first, HD_READWRITE, 2, on_board ? "cpu" : "board");
        if (!works(hd_acquire(runtime, use, on_board ? "board0" : NULL, &access)))
            continue;
        insist(*(uint64_t *)access.operand.data == self->model[0][0]);
        *(uint64_t *)access.operand.data += 8;
        model_add(self, first, 8);
        gives(hd_try_acquire(runtime, use, NULL, &other), HD_BUSY);
        gives(hd_acquire(runtime, use, NULL, &other), HD_STALLED);
        insist(hd_release(runtime, &access) == HD_OK);
    }
    use = hd_readwrite(region_of(self->grid, (area){4, 0, 1, 1}));
    works(hd_acquire_async(runtime, use, NULL, add_and_release, self));
    works(settle(self));
}

/* With no wait, so that hd_close has to end a reduction and release an access. */
static void loose_ends(trial *self)
{
    hd_access access;
    works(hd_acquire(self->runtime, hd_read(region_of(self->grid, (area){7, 0, 1, 1})), NULL,
                     &access));
    add_to(self, (area){0, 0, 2, 2}, HD_REDUCE, 3, "cpu");
    add_to(self, (area){3, 0, 2, 2}, HD_READWRITE, 5, "board");
    self->leaves_loose_ends = true;
}

const stage data_stages[] = {
    STAGE(kernels),       STAGE(buffers),  STAGE(regions),    STAGE(groups),
    STAGE(device_memory), STAGE(acquires), STAGE(loose_ends), {0},
};

#define exchange(self, ...) \
    hd_exchange((self)->runtime, &(hd_exchange_desc){.kind = __VA_ARGS__}, NULL)

/* Too large to travel with an offer. */
#define PIECE 4096

static hd_status exchange_all(trial *self, hd_buffer *large, hd_graph *graph)
{
    hd_runtime *runtime = self->runtime;
    uint32_t count = hd_rank_count(runtime);
    uint32_t peer = count - 1 - hd_rank(runtime);
    hd_region row = region_of(self->grid, (area){0, 0, 1, SIDE});
    hd_group *group;
    hd_status status;
    if ((status = hd_group_create(runtime, (const uint32_t[]){0, 1}, count, &group)) ||
        (status = attempt(self, NULL, SET(self, 3), HD_USES(hd_write(large)))) ||
        (status = exchange(self, HD_ALLREDUCE, hd_whole(large), .type = HD_I32, .function = HD_SUM,
                           .group = group)) ||
        (status = exchange(self, HD_SEND, hd_range(large, 0, 4 * CELL), .peer = peer)) ||
        (status =
             exchange(self, HD_RECEIVE, region_of(self->grid, (area){2, 2, 2, 2}), .peer = peer)))
        return status;
    for (size_t i = 0; i < 4; i++)
        self->model[2 + i / 2][2 + i % 2] = UINT64_C(3) * count;
    if ((status = exchange(self, HD_ALLREDUCE, row, .type = HD_I32, .function = HD_MAX,
                           .record = graph)) ||
        (status = hd_graph_end(graph)))
        return status;
    return hd_replay(runtime, &(hd_replay_desc){graph, HD_BUFFERS(self->grid)}, NULL);
}

static hd_status own_and_add(trial *self, hd_buffer *large)
{
    hd_runtime *runtime = self->runtime;
    hd_region half = hd_range(large, 0, PIECE / 2);
    hd_task task;
    hd_status status;
    if ((status = hd_own(runtime, half, hd_rank_count(runtime) - 1)) ||
        (status = attempt(self, &task, ADD(self, 1), HD_USES(hd_readwrite(half)))) ||
        (status = hd_bring(runtime, half, HD_EVERY_RANK)) || (status = hd_forget(runtime, half)))
        return status;
    return hd_wait(runtime, task, HD_FOREVER);
}

/* A rank that has been refused anything goes straight on to close, which fails its partners. */
void exchange_and_own(trial *self)
{
    hd_buffer *large;
    hd_graph *graph;
    char *text = NULL;
    if (works(hd_buffer_create(self->runtime, &(hd_buffer_desc){.size = PIECE}, &large)) &&
        works(hd_graph_begin(self->runtime, &(hd_graph_desc){HD_BUFFERS(self->grid)}, &graph)) &&
        works(exchange_all(self, large, graph)) &&
        works(hd_dump(self->runtime, HD_DUMP_TEXT, &text)))
        works(own_and_add(self, large));
    free(text);
    self->leaves_loose_ends = true;
}
