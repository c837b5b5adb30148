/* All three profilers at once, on a real runtime, with nesting, replays, pauses and scopes. */
#include "dot.h"
#include "program.h"

#include <heddle/event.h>
#include <heddle/graph.h>
#include <heddle/scope.h>

#define GRAPH "heddle-graph.dot"
#define WHOLE(hazard, name) hazard " " name ": bytes 0 to 7"

static void start_all(program *self)
{
    start_with(self, "stats.json", "trace.json", ", { plugin = \"graph\"; }");
}

static hd_kernel *make_kernel(const program *self, const char *name, hd_cpu_function body)
{
    hd_kernel *kernel = NULL;
    hd_kernel_desc desc = {.name = name, .cpu = body, .flags = HD_KERNEL_WAITS};
    assert_ok(hd_kernel_create(self->runtime, &desc, &kernel));
    return kernel;
}

static void assert_class(const json_t *dot, uint64_t id, const char *expected)
{
    const char *classes = dot_task(dot, id, "class");
    g_autofree char *first = g_strndup(classes, strcspn(classes, " "));
    assert_string_equal(first, expected);
}

/* Fills `ids` in the order drawn. */
static void children_of(const json_t *dot, uint64_t parent, uint64_t *ids, size_t expected)
{
    size_t count = 0;
    const char *name;
    json_t *one;
    json_object_foreach(json_object_get(dot, "tasks"), name, one)
    {
        uint64_t id = g_ascii_strtoull(name, NULL, 10);
        if (dot_parent(dot, id) == parent && count++ < expected)
            ids[count - 1] = id;
    }
    assert_int_equal(count, expected);
}

static void edges_name_their_regions(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    hd_buffer *grid = NULL;
    hd_buffer_desc desc = {.size = 4096, .name = "grid", .flags = HD_BUFFER_ZEROED};
    assert_ok(hd_buffer_create(self.runtime, &desc, &grid));
    hd_access held;
    assert_ok(hd_acquire(self.runtime, hd_readwrite(grid), NULL, &held));
    hd_task tile =
        SUBMIT(&self, HD_USES(hd_readwrite(hd_box(grid, 0, 16, 4, 64)), hd_read(self.a)));
    hd_task halo = SUBMIT(&self, HD_USES(hd_write(self.a), hd_read(hd_box(grid, 72, 16, 4, 64))));
    hd_task cube = SUBMIT(&self, HD_USES(hd_write(hd_box3(grid, 2048, 8, 2, 64, 3, 256))));
    hd_task last = SUBMIT(&self, HD_AFTER(halo));
    assert_ok(hd_release(self.runtime, &held));
    assert_ok(hd_close(self.runtime));

    json_t *dot = read_dot(GRAPH);
    assert_int_equal(dot_count(dot, "tasks"), 5);
    assert_class(dot, held.task.id, "no-run");
    assert_class(dot, tile.id, "ran");
    assert_string_equal(dot_edge(dot, tile.id, halo.id, "label"),
                        WHOLE("WAR", "a") "|RAW grid: 3 rows (pitch 64) of 8 bytes at 72");
    assert_string_equal(dot_edge(dot, held.task.id, cube.id, "label"),
                        "WAW grid: 3 planes (pitch 256) of 2 rows (pitch 64) of 8 bytes at 2048");
    assert_string_equal(dot_edge(dot, halo.id, last.id, "label"), "after");
    json_decref(dot);
}

static void outcomes_are_told_apart(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    hd_access held;
    assert_ok(hd_acquire(self.runtime, hd_readwrite(self.b), NULL, &held));
    hd_task failed = SUBMIT(&self, .kernel = self.broken, HD_USES(hd_readwrite(self.a)));
    hd_task skipped = SUBMIT(&self, HD_USES(hd_readwrite(self.a)));
    hd_task cancelled = SUBMIT(&self, HD_USES(hd_readwrite(self.b)));
    hd_region zero = hd_range(self.c, 0, 1);
    hd_task elided = SUBMIT(&self, .gate = &zero);
    assert_ok(hd_cancel(self.runtime, cancelled));
    assert_int_equal(hd_close(self.runtime), HD_FAILED);

    json_t *dot = read_dot(GRAPH);
    assert_class(dot, failed.id, "failed");
    assert_class(dot, skipped.id, "skipped");
    assert_class(dot, cancelled.id, "cancelled");
    assert_class(dot, elided.id, "elided");
    json_decref(dot);
}

typedef struct brood {
    hd_kernel *kernel, *leaf;
    int depth;
    bool waits;
} brood;

/* Submits a chain of two children on its operand, which at depth 1 are leaves. */
static hd_status spawn(const hd_call *call)
{
    brood next = *(const brood *)call->args;
    add(call);
    hd_task_desc child = {.kernel = --next.depth ? next.kernel : next.leaf,
                          HD_USES(hd_readwrite(hd_call_region(call, 0))),
                          HD_ARGS(&next)};
    hd_status status = HD_OK;
    for (int i = 0; i < 2 && status == HD_OK; i++)
        status = hd_submit(hd_call_runtime(call), &child, NULL);
    if (status != HD_OK || !next.waits)
        return status;
    status = hd_wait_all(hd_call_runtime(call), HD_FOREVER);
    return status == HD_OK ? add(call) : status;
}

/* The two that count time agree on it, however it was cut up. */
static void assert_same_time(const json_t *trace, const char *kernel)
{
    json_t *slices = events_with(trace, "name", kernel);
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(slices); i++)
        total += nanoseconds_at(json_array_get(slices, i), "dur");
    assert_int_equal(stat_of("stats.json", kernel, "blocks"), json_array_size(slices));
    assert_int_equal(stat_of("stats.json", kernel, "total_ns"), total);
    json_decref(slices);
}

/* A chain of two children of `parent`, both on the critical path. */
static void assert_pair(const json_t *dot, uint64_t parent, uint64_t *pair)
{
    children_of(dot, parent, pair, 2);
    assert_string_equal(dot_edge(dot, pair[0], pair[1], "label"), WHOLE("RAW", "a"));
    assert_string_equal(dot_edge(dot, pair[0], pair[1], "class"), "critical");
}

static void check_nesting(bool waits)
{
    program self;
    start_all(&self);
    brood family = {make_kernel(&self, "spawn", spawn), self.add, 2, waits};
    for (int i = 0; i < 2; i++)
        SUBMIT(&self, .kernel = family.kernel, HD_USES(hd_readwrite(self.a)), HD_ARGS(&family));
    assert_ok(hd_close(self.runtime));
    assert_int_equal(self.values[0], waits ? 20 : 14);

    json_t *dot = read_dot(GRAPH);
    uint64_t tree[15] = {0};
    for (size_t i = 0; i < 7; i++)
        assert_pair(dot, tree[i], &tree[2 * i + 1]);
    assert_int_equal(dot_count(dot, "tasks"), 14);
    json_decref(dot);

    assert_int_equal(stat_of("stats.json", "spawn", "tasks"), 6);
    assert_int_equal(stat_of("stats.json", "add", "tasks"), 8);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "cat", "task"), 14);
    assert_same_time(trace, "spawn");
    assert_arrow_in_each_pair(trace, &tree[1], 7);
    json_decref(trace);
}

static void children_lie_inside_their_parents(void **state)
{
    (void)state;
    check_nesting(false);
}

static void parents_may_wait_for_them(void **state)
{
    (void)state;
    check_nesting(true);
}

static void a_parent_whose_child_fails_is_not_called_skipped(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    brood family = {make_kernel(&self, "spawn", spawn), self.broken, 1, false};
    hd_task parent =
        SUBMIT(&self, .kernel = family.kernel, HD_USES(hd_readwrite(self.a)), HD_ARGS(&family));
    assert_int_equal(hd_close(self.runtime), HD_FAILED);

    json_t *dot = read_dot(GRAPH);
    uint64_t children[2];
    children_of(dot, parent.id, children, 2);
    assert_class(dot, parent.id, "failed");
    assert_class(dot, children[0], "failed");
    assert_class(dot, children[1], "skipped");
    json_decref(dot);
    assert_int_equal(stat_of("stats.json", "spawn", "failed"), 1);
    assert_int_equal(stat_of("stats.json", "spawn", "skipped"), 0);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "name", "skipped"), 1);
    json_decref(trace);
}

static hd_status resume(const hd_call *call, hd_status outcome, void *context)
{
    (void)context;
    return outcome == HD_OK ? add(call) : outcome;
}

static hd_status pause_once(const hd_call *call)
{
    add(call);
    return hd_suspend(call, *(const hd_task *)call->args, resume, NULL);
}

static void a_suspended_task_is_one_task_in_two_pieces(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    hd_task event;
    hd_signaller signaller;
    assert_ok(hd_event_create(self.runtime, "go", &event, &signaller));
    hd_task pair[] = {SUBMIT(&self, .kernel = make_kernel(&self, "pause", pause_once),
                             HD_USES(hd_readwrite(self.a)), HD_ARGS(&event)),
                      SUBMIT(&self, HD_USES(hd_readwrite(self.a)))};
    assert_int_equal(hd_wait(self.runtime, pair[0], 2000000), HD_TIMEOUT);
    assert_ok(hd_signal(self.runtime, &signaller, HD_OK, NULL));
    assert_ok(hd_close(self.runtime));

    assert_int_equal(stat_of("stats.json", "pause", "tasks"), 1);
    assert_int_equal(stat_of("stats.json", "pause", "blocks"), 2);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "cat", "task"), 2);
    assert_same_time(trace, "pause");
    assert_arrow_in_each_pair(trace, (uint64_t[]){pair[0].id, pair[1].id}, 1);
    json_decref(trace);
    json_t *dot = read_dot(GRAPH);
    assert_class(dot, pair[0].id, "ran");
    assert_string_equal(dot_edge(dot, pair[0].id, pair[1].id, "class"), "critical");
    json_decref(dot);
}

/* A chain of two on one buffer: tasks, or replays of `inner`. */
static hd_graph *record_pair(const program *self, const char *name, hd_graph *inner)
{
    hd_graph *graph = NULL;
    assert_ok(
        hd_graph_begin(self->runtime, &(hd_graph_desc){.name = name, HD_BUFFERS(self->b)}, &graph));
    hd_replay_desc nested = {.graph = inner, HD_BUFFERS(self->b), .record = graph};
    for (int i = 0; i < 2; i++) {
        if (inner)
            assert_ok(hd_replay(self->runtime, &nested, NULL));
        else
            SUBMIT(self, HD_USES(hd_readwrite(self->b)), .record = graph);
    }
    assert_ok(hd_graph_end(graph));
    hd_graph_drop(inner);
    return graph;
}

static void replays_hold_their_tasks_and_name_the_bound_buffers(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    hd_graph *graph = record_pair(&self, "outer", record_pair(&self, "inner", NULL));
    for (int i = 0; i < 2; i++)
        assert_ok(
            hd_replay(self.runtime, &(hd_replay_desc){.graph = graph, HD_BUFFERS(self.a)}, NULL));
    hd_graph_drop(graph);
    assert_ok(hd_close(self.runtime));

    json_t *dot = read_dot(GRAPH);
    uint64_t tree[15] = {0};
    for (size_t i = 0; i < 7; i++)
        assert_pair(dot, tree[i], &tree[2 * i + 1]);
    assert_int_equal(dot_count(dot, "tasks"), 14);
    assert_contains(dot_task(dot, tree[1], "label"), "outer");
    assert_contains(dot_task(dot, tree[3], "label"), "inner");
    json_decref(dot);

    assert_int_equal(stat_of("stats.json", "add", "tasks"), 8);
    assert_int_equal(stat_of("stats.json", "replay of inner", "tasks"), 4);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "name", "add"), 8);
    assert_arrow_in_each_pair(trace, &tree[1], 7);
    json_decref(trace);
}

static void many_replays_fill_the_limit_and_no_other_profiler(void **state)
{
    (void)state;
    enum {
        REPLAYS = 1500
    };
    program self;
    start_with(&self, "stats.json", "trace.json", ", { plugin = \"graph\"; max_tasks = 21; }");
    hd_graph *graph = record_pair(&self, "pair", NULL);
    for (int i = 0; i < REPLAYS; i++) {
        hd_replay_desc desc = {.graph = graph, HD_BUFFERS(i % 2 ? self.a : self.c)};
        assert_ok(hd_replay(self.runtime, &desc, NULL));
    }
    hd_graph_drop(graph);
    assert_ok(hd_close(self.runtime));

    json_t *dot = read_dot(GRAPH);
    assert_int_equal(dot_count(dot, "tasks"), 21);
    uint64_t replays[7], pair[2];
    children_of(dot, 0, replays, 7);
    children_of(dot, replays[6], pair, 2);
    assert_contains(string_at(dot, "label"), " of 4500 tasks are drawn");
    json_decref(dot);
    assert_int_equal(stat_of("stats.json", "add", "tasks"), 2 * REPLAYS);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "name", "add"), 2 * REPLAYS);
    assert_int_equal(count_with(trace, "ph", "s"), REPLAYS + REPLAYS - 2);
    json_decref(trace);
}

static void a_sealed_scope_has_one_bulk_release(void **state)
{
    (void)state;
    program self;
    start_all(&self);
    hd_access held;
    assert_ok(hd_acquire(self.runtime, hd_readwrite(self.a), NULL, &held));
    hd_scope *scope = NULL;
    assert_ok(hd_scope_create(self.runtime, "job", &scope));
    for (int i = 0; i < 3; i++) {
        hd_buffer *scratch = NULL;
        assert_ok(hd_scope_scratch(scope, 64, &scratch));
        SUBMIT(&self, HD_USES(hd_readwrite(self.a), hd_write(scratch)), .scope = scope);
    }
    assert_ok(hd_scope_seal(scope));
    assert_ok(hd_release(self.runtime, &held));
    assert_ok(hd_scope_wait(scope, HD_FOREVER));
    hd_scope_close(scope);
    assert_ok(hd_close(self.runtime));

    json_t *stats = read_json("stats.json");
    assert_int_equal(integer_at(row_of(stats, "phases", "phase", "bulk release"), "count"), 1);
    json_decref(stats);
    json_t *trace = read_trace("trace.json");
    json_t *releases = events_with(trace, "name", "bulk release");
    assert_int_equal(json_array_size(releases), 1);
    const json_t *release = json_array_get(releases, 0);
    assert_int_equal(integer_at(args_of(release), "buffers"), 3);
    json_t *tasks = events_with(trace, "name", "add");
    assert_int_equal(json_array_size(tasks), 3);
    for (size_t i = 0; i < 3; i++)
        assert_true(nanoseconds_at(json_array_get(tasks, i), "ts") < nanoseconds_at(release, "ts"));
    json_decref(tasks);
    json_decref(releases);
    json_decref(trace);
}

static hd_status use_a_scope(hd_runtime *runtime, hd_kernel *kernel, bool waits_first)
{
    hd_scope *scope = NULL;
    hd_buffer *scratch = NULL;
    hd_status status = hd_scope_create(runtime, NULL, &scope);
    if (status == HD_OK)
        status = hd_scope_scratch(scope, 8, &scratch);
    hd_task_desc desc = {.kernel = kernel, HD_USES(hd_write(scratch)), .scope = scope};
    if (status == HD_OK)
        status = hd_submit(runtime, &desc, NULL);
    if (status == HD_OK && waits_first)
        status = hd_scope_wait(scope, HD_FOREVER);
    hd_scope_close(scope);
    return status;
}

static hd_status spawn_in_a_scope(const hd_call *call)
{
    const brood *family = call->args;
    return use_a_scope(hd_call_runtime(call), family->leaf, family->waits);
}

static void releases_overlap_nothing_wherever_they_happen(void **state)
{
    (void)state;
    enum {
        ROUNDS = 100
    };
    program self;
    start(&self);
    hd_kernel *parent = make_kernel(&self, "spawn", spawn_in_a_scope);
    for (int i = 0; i < ROUNDS; i++) {
        assert_ok(use_a_scope(self.runtime, self.add, i % 2));
        SUBMIT(&self, .kernel = parent, HD_ARGS(&(brood){.leaf = self.add, .waits = i % 3}));
    }
    assert_ok(hd_close(self.runtime));

    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "name", "add"), 2 * ROUNDS);
    assert_in_range(count_with(trace, "name", "bulk release"), ROUNDS, 2 * ROUNDS);
    assert_same_time(trace, "spawn");
    json_decref(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(edges_name_their_regions),
        IN_FOLDER(outcomes_are_told_apart),
        IN_FOLDER(children_lie_inside_their_parents),
        IN_FOLDER(parents_may_wait_for_them),
        IN_FOLDER(a_parent_whose_child_fails_is_not_called_skipped),
        IN_FOLDER(a_suspended_task_is_one_task_in_two_pieces),
        IN_FOLDER(replays_hold_their_tasks_and_name_the_bound_buffers),
        IN_FOLDER(many_replays_fill_the_limit_and_no_other_profiler),
        IN_FOLDER(a_sealed_scope_has_one_bulk_release),
        IN_FOLDER(releases_overlap_nothing_wherever_they_happen),
    };
    return run_under_every_scheduler(tests, G_N_ELEMENTS(tests));
}
