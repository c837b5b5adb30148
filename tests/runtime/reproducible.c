/* Under debug, nesting, blocking, suspension and replay keep timing out of the order too. */
#include <support/script.h>

#include <heddle/graph.h>
#include <stdatomic.h>

typedef struct run {
    GString *order;
    beacon mail;
    hd_graph *graph;
    atomic_int running;
} run;

static hd_status sign(const hd_call *call, char mark)
{
    run *self = context_of(call);
    require(atomic_fetch_add(&self->running, 1) == 0);
    g_string_append_printf(self->order, "%c%" G_GUINT64_FORMAT " ", mark, (guint64)call->task);
    g_thread_yield();
    atomic_fetch_sub(&self->running, 1);
    return HD_OK;
}

static hd_status leaf(const hd_call *call)
{
    return sign(call, 'l');
}

static hd_status block(const hd_call *call)
{
    run *self = context_of(call);
    require_ok(sign(call, 'b'));
    require_ok(hd_wait(hd_call_runtime(call), self->mail.event, HD_FOREVER));
    return sign(call, 'B');
}

static hd_status resume(const hd_call *call, hd_status outcome, void *unused)
{
    (void)unused;
    return outcome ? outcome : sign(call, 'S');
}

static hd_status suspend(const hd_call *call)
{
    run *self = context_of(call);
    require_ok(sign(call, 's'));
    return hd_suspend(call, self->mail.event, resume, NULL);
}

static hd_status ring(const hd_call *call)
{
    run *self = context_of(call);
    require_ok(hd_signal(hd_call_runtime(call), &self->mail.signaller, HD_OK, NULL));
    return sign(call, 'r');
}

static hd_status parent(const hd_call *call)
{
    const rig *on = rig_of(call);
    run *self = context_of(call);
    uint32_t last_worker = (uint32_t)hd_worker_count(on->runtime) - 1;
    hd_task awaited;
    require_child(call, NULL, SCRIPT(on, leaf, self));
    require_child(call, &awaited, SCRIPT(on, leaf, self), HD_ON_WORKER(last_worker));
    require_child(call, NULL, WAITING_SCRIPT(on, block, self), HD_ON_WORKER(0));
    require_ok(hd_replay(on->runtime, &(hd_replay_desc){.graph = self->graph}, NULL));
    require_ok(sign(call, 'p'));
    require_ok(hd_wait(on->runtime, awaited, HD_FOREVER));
    return sign(call, 'P');
}

static void record_fork_and_join(const rig *on, run *self)
{
    hd_task branches[3];
    assert_ok(hd_graph_begin(on->runtime, &(hd_graph_desc){0}, &self->graph));
    for (size_t i = 0; i < G_N_ELEMENTS(branches); i++)
        branches[i] = submit(on->runtime, SCRIPT(on, leaf, self), .record = self->graph);
    submit(on->runtime, SCRIPT(on, leaf, self), .record = self->graph, .after = branches,
           .after_count = G_N_ELEMENTS(branches));
    assert_ok(hd_graph_end(self->graph));
}

static char *order_of_a_run(const char *order, unsigned workers)
{
    g_autofree char *scheduler =
        g_strdup_printf("{ plugin = \"debug\"; patience = \"1000 s\"; order = \"%s\"; }", order);
    rig on = rig_open(scheduler, workers, "");
    run self = {.order = g_string_new(NULL), .mail = make_beacon(&on, NULL)};
    record_fork_and_join(&on, &self);
    hd_task parents[4];
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        parents[i] = submit(on.runtime, WAITING_SCRIPT(&on, parent, &self));
        submit(on.runtime, SCRIPT(&on, suspend, &self));
        submit(on.runtime, WAITING_SCRIPT(&on, block, &self), HD_ON_WORKER((uint32_t)i % workers));
        assert_ok(hd_replay(on.runtime, &(hd_replay_desc){.graph = self.graph}, NULL));
        if (i == 2)
            submit(on.runtime, SCRIPT(&on, ring, &self));
    }
    assert_ok(hd_wait_each(on.runtime, parents, G_N_ELEMENTS(parents), HD_FOREVER));
    rig_close(&on);
    return g_string_free(self.order, FALSE);
}

static void every_run_takes_the_same_order(void **state)
{
    g_autofree char *first = order_of_a_run(*state, 1);
    assert_contains(first, "P", "B", "S", "r");
    for (unsigned round = 0; round < 30; round++) {
        g_autofree char *again = order_of_a_run(*state, 1U << round % 3);
        assert_string_equal(again, first);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_run_takes_the_same_order, "submission"),
        cmocka_unit_test_prestate(every_run_takes_the_same_order, "reverse"),
        cmocka_unit_test_prestate(every_run_takes_the_same_order, "random"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
