/* Programs on the simulated chips, with no host device to fall back on. */
#include "chips.h"
#include "profilers/reading.h"
#include "support/harness.h"
#include "support/latch.h"

#include <heddle/graph.h>

enum {
    MOST_CORES = 108
};

static hd_runtime *open_chip(const chip_facts *chip, const char *options)
{
    return open_configured("devices = ({ plugin = \"ascend-sim\"; chip = \"%s\"; %s });"
                           "profilers = ({ plugin = \"trace\"; output = \"trace\"; },"
                           "{ plugin = \"stats\"; format = \"json\"; output = \"stats\"; });",
                           chip->name, options);
}

#define KERNEL(runtime, ...) kernel_of(runtime, &(hd_kernel_desc){__VA_ARGS__})
#define PARTS(...) \
    .parts = (hd_kernel *const[]){__VA_ARGS__}, .part_count = HD_COUNT_(hd_kernel *, __VA_ARGS__)

static hd_kernel *kernel_of(hd_runtime *runtime, const hd_kernel_desc *desc)
{
    hd_kernel *kernel = NULL;
    assert_ok(hd_kernel_create(runtime, desc, &kernel));
    return kernel;
}

static int64_t sum_over_devices(const char *key)
{
    json_t *stats = read_json("stats");
    const json_t *devices = json_object_get(stats, "devices");
    int64_t sum = 0;
    for (size_t i = 0; i < json_array_size(devices); i++)
        sum += integer_at(json_array_get(devices, i), key);
    json_decref(stats);
    return sum;
}

/* The numbers of the cores of this kind on which the trace shows the kernel, each once. */
typedef struct footprint {
    bool ran_on[MOST_CORES];
    unsigned cores, runs;
} footprint;

static footprint footprint_of(const char *kernel, const char *kind)
{
    footprint found = {0};
    json_t *trace = read_trace("trace");
    json_t *slices = events_with(trace, "name", kernel);
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const char *lane = strstr(lane_name(trace, json_array_get(slices, i)), kind);
        if (!lane)
            continue;
        bool *seen = &found.ran_on[g_ascii_strtoull(lane + strlen(kind), NULL, 10)];
        found.cores += !*seen;
        found.runs++;
        *seen = true;
    }
    json_decref(slices);
    json_decref(trace);
    return found;
}

static hd_status add_block_number(const hd_call *call)
{
    ((uint32_t *)call->operands[0].data)[call->block] += call->block + call->block_count;
    return HD_OK;
}

static void blocks_go_round_the_cores_of_their_kind(void **state)
{
    enum {
        BLOCKS = 250
    };
    const chip_facts *chip = *state;
    hd_runtime *runtime = open_chip(chip, "threads = 1;");
    assert_int_equal(hd_worker_count(runtime), chip->devices);
    uint32_t numbers[BLOCKS] = {0};
    hd_buffer *buffer = make_wrapped(runtime, numbers, sizeof numbers);
    const char *const kinds[] = {"cube", "vector"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        submit(runtime,
               .kernel =
                   KERNEL(runtime, .name = kinds[i], .cpu = add_block_number, .engine = kinds[i]),
               HD_USES(hd_readwrite(buffer)), .blocks = BLOCKS);
    assert_ok(hd_close(runtime));

    for (uint32_t i = 0; i < BLOCKS; i++)
        assert_int_equal(numbers[i], 2 * (i + BLOCKS));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        footprint found = footprint_of(kinds[i], kinds[i]);
        assert_int_equal(found.runs, BLOCKS);
        assert_int_equal(found.cores, (i + 1) * chip->clusters);
    }
    json_t *trace = read_trace("trace");
    /* Each device also has a driver and two lanes of copies, and the program has one. */
    assert_int_equal(count_with(trace, "name", "thread_name"),
                     chip->devices * (3 * chip->clusters + 3) + 1);
    json_decref(trace);
    assert_int_equal(sum_over_devices("tasks"), 2);
}

typedef struct meeting {
    latch *arrivals;
} meeting;

/* Every part of every block leaves a number, waits for all the others, and takes its neighbour's.
 */
static hd_status pass_round(const hd_call *call)
{
    uint32_t count = call->block_count * call->part_count;
    uint32_t own = call->block * call->part_count + call->part;
    uint32_t *left = call->operands[0].data, *taken = left + count;
    left[own] = own * own;
    latch *arrivals = ((const meeting *)call->args)->arrivals;
    latch_raise(arrivals);
    latch_await(arrivals, count);
    taken[own] = left[(own + 1) % count];
    return HD_OK;
}

static void meet(hd_runtime *runtime, hd_kernel *kernel, uint32_t blocks, uint32_t parts)
{
    uint32_t count = blocks * parts;
    latch arrivals = LATCH;
    hd_buffer *buffer = make_unwritten(runtime, "numbers", sizeof(uint32_t) * 2 * count);
    submit(runtime, .kernel = kernel, HD_USES(hd_write(buffer)), HD_ARGS(&(meeting){&arrivals}),
           .blocks = blocks);
    hd_access result = acquire(runtime, hd_read(buffer));
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(((uint32_t *)result.operand.data)[count + (i + count - 1) % count], i * i);
    assert_ok(hd_release(runtime, &result));
}

static void the_parts_of_a_mixed_task_meet_in_one_cluster(void **state)
{
    hd_runtime *runtime = open_chip(*state, "threads = 1;");
    hd_kernel *cube = KERNEL(runtime, .name = "c", .cpu = pass_round, .engine = "cube");
    hd_kernel *vector = KERNEL(runtime, .name = "v", .cpu = pass_round, .engine = "vector");
    meet(runtime, vector, 1, 1);
    meet(runtime, KERNEL(runtime, .name = "first", PARTS(cube, vector)), 1, 2);
    meet(runtime, KERNEL(runtime, .name = "mixed", PARTS(vector, cube, vector)), 1, 3);
    assert_refused(
        try_submit(runtime, .kernel = KERNEL(runtime, .name = "two cubes", PARTS(cube, cube))),
        "two cubes");
    assert_ok(hd_close(runtime));

    footprint cubes = footprint_of("mixed", "cube"), vectors = footprint_of("mixed", "vector");
    assert_int_equal(cubes.runs, 1);
    assert_int_equal(vectors.runs, 2);
    for (size_t i = 0; i < MOST_CORES; i++)
        assert_int_equal(vectors.ran_on[i], cubes.ran_on[i / 2]);
}

static void start_together_fills_the_chip_and_no_more(void **state)
{
    const chip_facts *chip = *state;
    hd_runtime *runtime = open_chip(chip, "threads = 1;");
    hd_kernel_desc desc = {
        .name = "all cubes", .cpu = pass_round, .flags = HD_KERNEL_TOGETHER, .engine = "cube"};
    hd_kernel *cube = kernel_of(runtime, &desc);
    desc.name = "all vectors";
    desc.engine = "vector";
    hd_kernel *vector = kernel_of(runtime, &desc);
    hd_kernel *mixed = KERNEL(runtime, .name = "all clusters", .flags = HD_KERNEL_TOGETHER,
                              PARTS(cube, vector, vector));
    meet(runtime, cube, chip->clusters, 1);
    meet(runtime, vector, 2 * chip->clusters, 1);
    meet(runtime, mixed, chip->clusters, 3);
    assert_refused(try_submit(runtime, .kernel = cube, .blocks = chip->clusters + 1), "all cubes",
                   "together");
    assert_refused(try_submit(runtime, .kernel = vector, .blocks = 2 * chip->clusters + 1),
                   "all vectors", "together");
    assert_refused(try_submit(runtime, .kernel = mixed, .blocks = chip->clusters + 1),
                   "all clusters", "together");
    assert_ok(hd_close(runtime));
    assert_int_equal(footprint_of("all clusters", "cube").cores, chip->clusters);
    assert_int_equal(footprint_of("all clusters", "vector").cores, 2 * chip->clusters);
}

static hd_status invert(const hd_call *call)
{
    uint64_t *number = call->operands[0].data;
    *number = ~*number;
    return HD_OK;
}

static void a_kernel_sees_only_what_was_copied(void **state)
{
    hd_runtime *runtime = open_chip(*state, "");
    uint64_t declared = 5, undeclared = 5;
    hd_kernel *kernel = make_kernel(runtime, "invert", invert);
    submit(runtime, .kernel = kernel, HD_USES(hd_write(make_wrapped(runtime, &undeclared, 8))));
    submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(make_wrapped(runtime, &declared, 8))));
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    assert_ok(hd_close(runtime));
    assert_int_equal(declared, ~UINT64_C(5));
    assert_int_equal(undeclared, 0);
    assert_int_equal(sum_over_devices("bytes_in"), 8);
    assert_int_equal(sum_over_devices("bytes_out"), 16);
}

static hd_status fail_in_block_3(const hd_call *call)
{
    return call->block == 3 ? hd_fail("block %u broke", call->block) : HD_OK;
}

static void a_failure_has_the_kernels_words_and_the_device(void **state)
{
    hd_runtime *runtime = open_chip(*state, "");
    hd_buffer *spoiled = make_zeroed(runtime, 8), *sound = make_zeroed(runtime, 8);
    hd_kernel *next = make_kernel(runtime, "invert", invert);
    submit(runtime, .kernel = make_kernel(runtime, "breaks", fail_in_block_3),
           HD_USES(hd_readwrite(spoiled)), .blocks = 100);
    hd_task skipped = submit(runtime, .kernel = next, HD_USES(hd_readwrite(spoiled)));
    submit(runtime, .kernel = next, HD_USES(hd_readwrite(sound)));
    assert_error(hd_wait(runtime, skipped, HD_FOREVER), HD_FAILED, "breaks", "block 3 broke");
    assert_contains(hd_last_error()->device, "ascend-sim");
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, "block 3 broke");
    assert_int_equal(read_number(runtime, sound), UINT64_MAX);
    assert_ok(hd_close(runtime));
}

typedef struct step {
    uint64_t addend;
} step;

/* Each part has its own element. */
static hd_status triple_and_add(const hd_call *call)
{
    size_t at = (size_t)call->block * call->part_count + call->part;
    ((uint64_t *)call->operands[0].data)[at] =
        3 * ((const uint64_t *)call->operands[1].data)[at] + ((const step *)call->args)->addend;
    return HD_OK;
}

enum {
    LENGTH = 48,
    BYTES = LENGTH * sizeof(uint64_t)
};

/* A cube, a mixed and a start-together task, from the first buffer to the second. */
static hd_graph *record_three_steps(hd_runtime *runtime, hd_buffer *const *boundary)
{
    hd_kernel *cube = KERNEL(runtime, .name = "cube", .cpu = triple_and_add, .engine = "cube");
    hd_kernel *vector =
        KERNEL(runtime, .name = "vector", .cpu = triple_and_add, .engine = "vector");
    hd_kernel *kernels[] = {cube, KERNEL(runtime, .name = "mixed", PARTS(cube, vector, vector)),
                            KERNEL(runtime, .name = "together", .cpu = triple_and_add,
                                   .engine = "vector", .flags = HD_KERNEL_TOGETHER)};
    hd_graph_desc desc = {.buffers = boundary, .buffer_count = 2, .scalars_size = sizeof(step)};
    hd_graph *graph = NULL;
    assert_ok(hd_graph_begin(runtime, &desc, &graph));
    hd_buffer *stages[] = {boundary[0], NULL, NULL, boundary[1]};
    assert_ok(hd_graph_scratch(graph, BYTES, &stages[1]));
    assert_ok(hd_graph_scratch(graph, BYTES, &stages[2]));
    for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++)
        submit(runtime, .kernel = kernels[i], HD_USES(hd_write(stages[i + 1]), hd_read(stages[i])),
               HD_ARGS(&(step){0}), HD_BINDINGS(HD_BIND(step, addend, step, addend)),
               .blocks = i == 1 ? LENGTH / 3 : LENGTH, .record = graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}

static void replay_round_a_ring(const chip_facts *chip, const char *options)
{
    enum {
        RING = 7,
        REPLAYS = 20
    };
    hd_runtime *runtime = open_chip(chip, options);
    uint64_t numbers[RING][LENGTH] = {0}, expected[RING][LENGTH] = {0};
    hd_buffer *ring[RING];
    for (size_t i = 0; i < LENGTH; i++)
        numbers[0][i] = expected[0][i] = i;
    for (size_t i = 0; i < RING; i++)
        ring[i] = make_wrapped(runtime, numbers[i], BYTES);
    hd_graph *graph = record_three_steps(runtime, ring);
    for (uint64_t n = 0; n < REPLAYS; n++) {
        size_t from = n % RING, to = (n + 1) % RING;
        hd_replay_desc replay = {
            .graph = graph, HD_BUFFERS(ring[from], ring[to]), HD_SCALARS(&(step){n})};
        assert_ok(hd_replay(runtime, &replay, NULL));
        for (size_t i = 0; i < LENGTH; i++)
            expected[to][i] = 27 * expected[from][i] + 13 * n;
    }
    hd_graph_drop(graph);
    assert_ok(hd_close(runtime));
    assert_memory_equal(numbers, expected, sizeof numbers);
    assert_int_equal(sum_over_devices("tasks"), 3 * REPLAYS);
}

static void a_graph_of_every_shape_replays(void **state)
{
    replay_round_a_ring(*state, "");
    replay_round_a_ring(*state, "memory_limit = 1536;");
}

static void a_smaller_model_has_fewer_clusters(void **state)
{
    hd_runtime *runtime = open_chip(*state, "clusters = 20;");
    hd_kernel *cube = KERNEL(runtime, .name = "all cubes", .cpu = pass_round, .engine = "cube",
                             .flags = HD_KERNEL_TOGETHER);
    meet(runtime, cube, 20, 1);
    assert_refused(try_submit(runtime, .kernel = cube, .blocks = 21), "together");
    assert_ok(hd_close(runtime));

    hd_config *config = NULL;
    assert_ok(hd_config_parse("devices = ({ plugin = \"ascend-sim\"; clusters = 25; });", "test",
                              &config));
    assert_error(hd_open_with(config, &runtime), HD_BAD_CONFIG, "test:1", "an A2 has at most 24");
    hd_config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_CHIP(blocks_go_round_the_cores_of_their_kind),
        ON_EVERY_CHIP(the_parts_of_a_mixed_task_meet_in_one_cluster),
        ON_EVERY_CHIP(start_together_fills_the_chip_and_no_more),
        ON_EVERY_CHIP(a_kernel_sees_only_what_was_copied),
        ON_EVERY_CHIP(a_failure_has_the_kernels_words_and_the_device),
        ON_EVERY_CHIP(a_graph_of_every_shape_replays),
        ON_A2(a_smaller_model_has_fewer_clusters),
    };
    void *folder = NULL;
    if (enter_folder(&folder) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return leave_folder(&folder) != 0 || failures;
}
