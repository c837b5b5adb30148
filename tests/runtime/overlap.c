/* Tasks that do not conflict run at the same time, and those that do never. A meeting ends only
 * once all its tasks are inside their kernels, so a needless edge makes a test hang. */
#include <support/rig.h>

#include <sched.h>
#include <stdatomic.h>

#define PARTY 4
#define PITCH 64

typedef hd_use (*use_maker)(const rig *on, hd_buffer *matrix, size_t index);

/* Once with all ready at submission, and once set off together by a writer of the whole. */
static void meet(const char *scheduler, use_maker use_of)
{
    rig on = rig_open(scheduler, PARTY, "");
    hd_buffer *matrix = make_zeroed(on.runtime, PITCH * PITCH);
    for (int behind_writer = 0; behind_writer < 2; behind_writer++) {
        latch present = LATCH, submitted = LATCH;
        if (behind_writer)
            submit(on.runtime, .kernel = on.signal, HD_USES(hd_write(matrix)),
                   SIGNAL(NULL, &submitted, 1));
        for (size_t i = 0; i < PARTY; i++) {
            hd_use use = use_of(&on, matrix, i);
            submit(on.runtime, .kernel = on.signal, HD_USES(use),
                   SIGNAL(&present, &present, PARTY));
        }
        latch_raise(&submitted);
        rig_wait(&on);
        assert_int_equal(latch_count(&present), PARTY);
    }
    rig_close(&on);
}

#define MEETING(name, use)                                               \
    static hd_use name##_use(const rig *on, hd_buffer *matrix, size_t i) \
    {                                                                    \
        (void)on, (void)i;                                               \
        return use;                                                      \
    }                                                                    \
    static void name(void **state)                                       \
    {                                                                    \
        meet(*state, name##_use);                                        \
    }

MEETING(readers_meet, hd_read(matrix))
MEETING(readers_through_different_views_meet, hd_read(hd_box(matrix, i, 8 + i, 5, 20 + 4 * i)))
MEETING(writers_of_adjacent_ranges_meet, hd_readwrite(hd_range(matrix, 33 * i, 33)))
MEETING(writers_of_tiles_meet,
        hd_readwrite(hd_box(matrix, i / 2 * 32 * PITCH + i % 2 * 32, 32, 32, PITCH)))
MEETING(writers_of_interleaved_columns_meet, hd_write(hd_box(matrix, i, 1, PITCH, PITCH)))
MEETING(writers_of_boxes_that_wrap_meet, hd_write(hd_box(matrix, 56 + 16 * i, 16, 8, PITCH)))
MEETING(writers_of_bricks_meet, hd_write(hd_box3(matrix, 4 * i, 4, 3, PITCH, 4, 8 * PITCH)))
MEETING(writers_of_empty_regions_meet, hd_write(hd_range(matrix, 5, 0)))
MEETING(commuters_on_different_ranges_meet, hd_commute(hd_range(matrix, 8 * i, 8)))
MEETING(reducers_of_one_range_meet, hd_reduce(hd_range(matrix, 0, 8), on->sum))
MEETING(untracked_users_meet_a_writer, i ? hd_untracked(matrix) : hd_write(matrix))

static void the_blocks_of_a_task_meet(void **state)
{
    rig on = rig_open(*state, PARTY, "");
    latch present = LATCH;
    submit(on.runtime, .kernel = on.signal, .blocks = PARTY, HD_USES(hd_write(on.counter)),
           SIGNAL(&present, &present, PARTY));
    rig_close(&on);
    assert_int_equal(latch_count(&present), PARTY);
}

static void a_commuter_overtakes_one_that_is_not_ready(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_buffer *input = make_zeroed(on.runtime, 8);
    hd_access held = acquire(on.runtime, hd_write(input));
    submit(on.runtime, .kernel = on.nothing, HD_USES(hd_commute(on.counter), hd_read(input)));
    hd_task later = submit(on.runtime, .kernel = on.increment, HD_USES(hd_commute(on.counter)));
    assert_ok(hd_wait(on.runtime, later, HD_FOREVER));
    assert_ok(hd_release(on.runtime, &held));
    assert_int_equal(read_number(on.runtime, on.counter), 1);
    rig_close(&on);
}

typedef struct room {
    atomic_int writers, readers, visits, collisions;
} room;

typedef struct visit {
    room *room;
    bool writes;
} visit;

static hd_status visit_room(const hd_call *call)
{
    const visit *self = call->args;
    room *shared = self->room;
    atomic_int *kind = self->writes ? &shared->writers : &shared->readers;
    ++*kind;
    sched_yield();
    if (shared->writers > (int)self->writes || (self->writes && shared->readers))
        shared->collisions++;
    shared->visits++;
    --*kind;
    return HD_OK;
}

/* Every use covers one common byte, through a view of its own. */
static void conflicting_tasks_never_meet(void **state)
{
    static const hd_mode modes[] = {HD_READ,    HD_READ,    HD_WRITE, HD_READWRITE,
                                    HD_COMMUTE, HD_COMMUTE, HD_READ};
    rig on = rig_open(*state, PARTY, "");
    hd_kernel *visitor = make_kernel(on.runtime, "visit", visit_room);
    hd_buffer *matrix = make_zeroed(on.runtime, PITCH * PITCH);
    size_t common = 10 * PITCH + 10;
    const hd_region views[] = {
        hd_whole(matrix), hd_range(matrix, common, 1), hd_box(matrix, 0, 11, 11, PITCH),
        hd_box(matrix, common, 9, 9, PITCH), hd_box(matrix, common - 3 * 50, 1, 4, 50)};
    room shared = {0};
    for (size_t i = 0; i < 350; i++) {
        hd_use use =
            hd_use_of(views[i % G_N_ELEMENTS(views)], modes[i % G_N_ELEMENTS(modes)], NULL);
        submit(on.runtime, .kernel = visitor, HD_USES(use),
               HD_ARGS(&(visit){&shared, use.mode != HD_READ}));
    }
    rig_close(&on);
    assert_int_equal(shared.visits, 350);
    assert_int_equal(shared.collisions, 0);
}

static void commuters_in_opposite_orders_finish_and_never_meet(void **state)
{
    rig on = rig_open(*state, PARTY, "");
    hd_kernel *visitor = make_kernel(on.runtime, "visit", visit_room);
    hd_buffer *pair[] = {on.counter, make_zeroed(on.runtime, 8)};
    room shared = {0};
    for (size_t i = 0; i < 300; i++)
        submit(on.runtime, .kernel = visitor,
               HD_USES(hd_commute(pair[i % 2]), hd_commute(pair[1 - i % 2])),
               HD_ARGS(&(visit){&shared, true}));
    rig_close(&on);
    assert_int_equal(shared.visits, 300);
    assert_int_equal(shared.collisions, 0);
}

/* Each task counts as a writer, so two at once collide. Waiting threads borrow the one worker. */
static void no_more_tasks_run_than_there_are_workers(void **state)
{
    rig on = rig_open(*state, 1, "window = 8;");
    hd_kernel *visitor = make_kernel(on.runtime, "visit", visit_room);
    room shared = {0};
    for (size_t i = 0; i < 300; i++)
        submit(on.runtime, .kernel = visitor, HD_ARGS(&(visit){&shared, true}));
    rig_close(&on);
    assert_int_equal(shared.visits, 300);
    assert_int_equal(shared.collisions, 0);
}

static void debug_runs_one_block_at_a_time(void **state)
{
    (void)state;
    rig on = rig_open("\"debug\"", PARTY, "");
    hd_kernel *visitor = make_kernel(on.runtime, "visit", visit_room);
    room shared = {0};
    for (uint32_t i = 0; i < 100; i++)
        submit(on.runtime, .kernel = visitor, .blocks = 3, HD_ARGS(&(visit){&shared, true}));
    rig_close(&on);
    assert_int_equal(shared.visits, 300);
    assert_int_equal(shared.collisions, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_PARALLEL_SCHEDULERS(readers_meet),
        UNDER_PARALLEL_SCHEDULERS(readers_through_different_views_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_adjacent_ranges_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_tiles_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_interleaved_columns_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_boxes_that_wrap_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_bricks_meet),
        UNDER_PARALLEL_SCHEDULERS(writers_of_empty_regions_meet),
        UNDER_PARALLEL_SCHEDULERS(commuters_on_different_ranges_meet),
        UNDER_PARALLEL_SCHEDULERS(reducers_of_one_range_meet),
        UNDER_PARALLEL_SCHEDULERS(untracked_users_meet_a_writer),
        UNDER_PARALLEL_SCHEDULERS(the_blocks_of_a_task_meet),
        UNDER_EVERY_SCHEDULER(a_commuter_overtakes_one_that_is_not_ready),
        UNDER_PARALLEL_SCHEDULERS(conflicting_tasks_never_meet),
        UNDER_PARALLEL_SCHEDULERS(commuters_in_opposite_orders_finish_and_never_meet),
        UNDER_PARALLEL_SCHEDULERS(no_more_tasks_run_than_there_are_workers),
        cmocka_unit_test(debug_runs_one_block_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
