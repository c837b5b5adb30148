/* The benchmark's figures mean something only if its checksum and its edges are right. */
#include "workload.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The tasks before one fit in a bit mask. */
enum {
    TASKS = 64
};

static const char *const compared_patterns[] = {"independent", "chain", "stencil", "fan-out"};

static const step *step_of(const pattern *work, size_t index)
{
    return &work->steps[index % work->period];
}

static bool touches(const step *task, uint32_t target)
{
    bool found = task->output == target;
    for (uint32_t k = 0; k < task->input_count; k++)
        found |= task->inputs[k] == target;
    return found;
}

static bool conflict(const pattern *work, size_t first, size_t second)
{
    return touches(step_of(work, first), step_of(work, second)->output) ||
           touches(step_of(work, second), step_of(work, first)->output);
}

/* Runs every task in order, except that `late` runs just after `anchor`. */
static uint64_t checksum_with_delay(const pattern *work, size_t late, size_t anchor)
{
    pattern_reset(work);
    for (size_t i = 0; i < TASKS; i++) {
        if (i != late)
            task_run(work->cells, step_of(work, i), i);
        if (i == anchor)
            task_run(work->cells, step_of(work, late), late);
    }
    return pattern_checksum(work);
}

static void check_checksum(const pattern *work)
{
    uint64_t serial = checksum_with_delay(work, 0, 0);
    for (size_t late = 0; late < TASKS; late++) {
        bool order_broken = false;
        for (size_t anchor = late + 1; anchor < TASKS; anchor++) {
            order_broken |= conflict(work, late, anchor);
            assert_int_equal(checksum_with_delay(work, late, anchor) != serial, order_broken);
        }
    }
}

static void check_edges(const pattern *work)
{
    uint64_t ancestors[TASKS] = {0};
    for (size_t i = 0; i < TASKS; i++) {
        const step *task = step_of(work, i);
        uint64_t direct = 0;
        for (uint32_t k = 0; k < task->edge_count; k++) {
            if (task->edges[k] > i)
                continue;
            assert_true(conflict(work, i - task->edges[k], i));
            direct |= UINT64_C(1) << (i - task->edges[k]);
            ancestors[i] |= ancestors[i - task->edges[k]];
        }
        assert_int_equal(direct & ancestors[i], 0);
        ancestors[i] |= direct;
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_true(!conflict(work, earlier, i) || (ancestors[i] >> earlier & 1));
    }
}

static void check_patterns(void (*check)(const pattern *))
{
    for (size_t i = 0; i < sizeof compared_patterns / sizeof *compared_patterns; i++) {
        pattern work;
        assert_true(pattern_create(compared_patterns[i], &work));
        check(&work);
        pattern_free(&work);
    }
}

static void checksum_changes_exactly_when_an_order_is_broken(void **state)
{
    (void)state;
    check_patterns(check_checksum);
}

static void edges_order_every_conflict_and_none_is_redundant(void **state)
{
    (void)state;
    check_patterns(check_edges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_changes_exactly_when_an_order_is_broken),
        cmocka_unit_test(edges_order_every_conflict_and_none_is_redundant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
