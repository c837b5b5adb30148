/* The window holds submitters back, but only while that can lead somewhere. */
#include <support/rig.h>

#define SUBMITTERS 4

static rig open_with_window(const char *scheduler, unsigned workers, unsigned window)
{
    g_autofree char *options = g_strdup_printf("window = %u;", window);
    return rig_open(scheduler, workers, options);
}

static void assert_stays_within(const rig *on, unsigned window)
{
    latch ran = LATCH;
    for (unsigned submitted = 1; submitted <= 1000; submitted++) {
        submit(on->runtime, .kernel = on->signal, HD_USES(hd_readwrite(on->counter)),
               SIGNAL(&ran, NULL, 0));
        assert_in_range(submitted - latch_count(&ran), 0, window);
    }
    rig_wait(on);
}

static void tasks_in_flight_are_bounded(void **state)
{
    static const unsigned windows[] = {1, 2, 7, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
        rig on = open_with_window(*state, 2, windows[i]);
        assert_stays_within(&on, windows[i]);
        rig_close(&on);
    }
}

typedef struct submitter {
    const rig *on;
    latch submitted;
    pthread_t thread;
    hd_status status;
} submitter;

static void *submit_twenty(void *argument)
{
    submitter *self = argument;
    for (int i = 0; i < 20 && !self->status; i++) {
        self->status = try_submit(self->on->runtime, .kernel = self->on->increment,
                                  HD_USES(hd_readwrite(self->on->counter)));
        latch_raise(&self->submitted);
    }
    return NULL;
}

static void a_running_task_holds_the_submitter_back(void **state)
{
    rig on = open_with_window(*state, 2, 8);
    blockade busy;
    blockade_begin(&busy, &on);
    submitter other = {.on = &on, .submitted = LATCH};
    assert_int_equal(pthread_create(&other.thread, NULL, submit_twenty, &other), 0);
    latch_await(&other.submitted, 7);
    g_usleep(20000);
    unsigned while_full = latch_count(&other.submitted);
    blockade_lift(&busy);
    pthread_join(other.thread, NULL);
    assert_int_equal(while_full, 7);
    assert_int_equal(read_number(on.runtime, on.counter), 20);
    rig_close(&on);
}

static void it_grows_behind_an_acquire_and_shrinks_again(void **state)
{
    rig on = open_with_window(*state, 2, 4);
    latch ran = LATCH;
    hd_access held = acquire(on.runtime, hd_write(on.counter));
    for (int i = 0; i < 300; i++)
        submit(on.runtime, .kernel = on.signal, HD_USES(hd_read(on.counter)),
               SIGNAL(&ran, NULL, 0));
    assert_int_equal(latch_count(&ran), 0);
    assert_ok(hd_release(on.runtime, &held));
    rig_wait(&on);
    assert_int_equal(latch_count(&ran), 300);
    rig_increment(&on, 4);
    rig_wait(&on);
    assert_stays_within(&on, 4);
    rig_close(&on);
}

/* The scheduler sets an alarm for a day ahead, while it still has a task to hold back. */
static void an_alarm_with_no_task_ready_does_not_keep_it_from_growing(void **state)
{
    (void)state;
    rig on = open_with_window(
        "{ plugin = \"debug\"; order = \"reverse\"; patience = \"86400 s\"; }", 2, 4);
    rig_increment(&on, 1);
    g_usleep(20000);
    hd_access held = acquire(on.runtime, hd_readwrite(on.counter));
    rig_increment(&on, 20);
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_STALLED, "own acquire");
    assert_ok(hd_release(on.runtime, &held));
    assert_int_equal(read_number(on.runtime, on.counter), 21);
    rig_close(&on);
}

static void endless_readers_reuse_a_few_slots(void **state)
{
    rig on = open_with_window(*state, 2, 64);
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < 50000; i++)
        g_hash_table_add(
            slots, submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(on.counter))).slot);
    assert_in_range(g_hash_table_size(slots), 1, 8 * 64);
    rig_close(&on);
}

typedef struct sequence {
    const rig *on;
    hd_kernel *kernel;
    pthread_t thread;
    hd_status status;
} sequence;

/* Operand 0 is the submitter's own count, which its tasks must find in order. */
static hd_status count_in_order(const hd_call *call)
{
    uint64_t *own = call->operands[0].data;
    ++*(uint64_t *)call->operands[1].data;
    return (*own)++ == *(const uint64_t *)call->args ? HD_OK : hd_fail("out of order");
}

static void *submit_sequence(void *argument)
{
    sequence *self = argument;
    hd_runtime *runtime = self->on->runtime;
    hd_buffer *shared = self->on->counter, *own;
    uint64_t count = 0;
    self->status = hd_buffer_wrap(runtime, &count, sizeof count, &own);
    for (uint64_t i = 0; i < 1000 && !self->status; i++) {
        hd_use uses[] = {hd_readwrite(own), i / 100 % 3 == 0   ? hd_readwrite(shared)
                                            : i / 100 % 3 == 1 ? hd_commute(shared)
                                                               : hd_reduce(shared, self->on->sum)};
        self->status =
            try_submit(runtime, .kernel = self->kernel, .uses = uses, .use_count = 2, HD_ARGS(&i));
        if (!self->status && i % 250 == 99)
            self->status = hd_wait_all(runtime, HD_FOREVER);
    }
    if (!self->status)
        self->status = hd_buffer_unwrap(own);
    return NULL;
}

static void several_threads_share_it(void **state)
{
    static const unsigned windows[] = {1, 16, 1024};
    for (size_t w = 0; w < G_N_ELEMENTS(windows); w++) {
        rig on = open_with_window(*state, 1 + (unsigned)w, windows[w]);
        hd_kernel *kernel = make_kernel(on.runtime, "count", count_in_order);
        sequence threads[SUBMITTERS];
        for (size_t i = 0; i < SUBMITTERS; i++) {
            threads[i] = (sequence){.on = &on, .kernel = kernel};
            assert_int_equal(pthread_create(&threads[i].thread, NULL, submit_sequence, &threads[i]),
                             0);
        }
        for (size_t i = 0; i < SUBMITTERS; i++)
            pthread_join(threads[i].thread, NULL);
        for (size_t i = 0; i < SUBMITTERS; i++)
            assert_int_equal(threads[i].status, HD_OK);
        assert_int_equal(read_number(on.runtime, on.counter), SUBMITTERS * 1000);
        rig_close(&on);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(tasks_in_flight_are_bounded),
        UNDER_EVERY_SCHEDULER(a_running_task_holds_the_submitter_back),
        UNDER_EVERY_SCHEDULER(it_grows_behind_an_acquire_and_shrinks_again),
        cmocka_unit_test(an_alarm_with_no_task_ready_does_not_keep_it_from_growing),
        UNDER_EVERY_SCHEDULER(endless_readers_reuse_a_few_slots),
        UNDER_EVERY_SCHEDULER(several_threads_share_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
