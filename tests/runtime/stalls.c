/* Dumps and stall reports say who waits for whom, as text and as Graphviz. */
#include <support/capture.h>
#include <support/recorder.h>

#include <glib/gstdio.h>
#include <signal.h>
#include <stdlib.h>

static char *dump(const rig *on, hd_dump_format format)
{
    char *text = NULL;
    assert_ok(hd_dump(on->runtime, format, &text));
    char *copy = g_strdup(text);
    free(text);
    return copy;
}

/* One line of the text is about the task, and has the words. */
static void assert_says(const char *text, hd_task task, const char *words)
{
    g_autofree char *pattern =
        g_strdup_printf("^  (task|event) %" G_GUINT64_FORMAT " .*%s", (guint64)task.id, words);
    if (!g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0))
        fail_msg("\"%s\" is not in: %s", pattern, text);
}

static void assert_arrow(const char *picture, hd_task from, hd_task to)
{
    g_autofree char *arrow = g_strdup_printf("t%" G_GUINT64_FORMAT " -> t%" G_GUINT64_FORMAT ";",
                                             (guint64)from.id, (guint64)to.id);
    assert_contains(picture, "digraph", arrow);
}

static hd_status have_a_child_block(const hd_call *call)
{
    require_child(call, NULL, WAITING_SCRIPT(rig_of(call), wait_for_beacon, context_of(call)));
    return HD_OK;
}

static hd_status defer(const hd_call *call)
{
    return hd_defer(call, context_of(call));
}

static void a_dump_gives_each_tasks_condition(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    beacon mail = make_beacon(on, "the \"mail\"");
    hd_signaller completion;
    hd_use shared = hd_commute(make_zeroed(runtime, 8));
    hd_access held = acquire(runtime, hd_read(on->counter));
    hd_task behind = submit(runtime, .kernel = on->increment, HD_USES(hd_write(on->counter)));
    hd_task suspended = submit(runtime, SCRIPT(on, suspend_until_beacon, &mail), HD_USES(shared));
    await_dump(on, "is suspended");
    hd_task peer = submit(runtime, .kernel = on->nothing, HD_USES(shared));
    hd_task parent = submit(runtime, SCRIPT(on, have_a_child_block, &mail));
    hd_task deferred = submit(runtime, SCRIPT(on, defer, &completion));
    await_dump(on, "is blocked in a wait");
    await_dump(on, "has deferred");
    await_dump(on, "is waiting for its children");

    g_autofree char *text = dump(on, HD_DUMP_TEXT), *picture = dump(on, HD_DUMP_GRAPHVIZ);
    beacon_signal(&mail, on);
    assert_ok(hd_signal(runtime, &completion, HD_OK, NULL));
    assert_ok(hd_release(runtime, &held));
    rig_wait(on);
    assert_says(text, held.task, "has not been released");
    assert_says(text, behind, "stalls.c.* is waiting for task \\d+ \\(acquire");
    assert_says(text, suspended, "is suspended: it needs event .*mail");
    assert_says(text, peer, "its turn at a commute region");
    assert_says(text, parent, "is waiting for its children: it needs task \\d+ \\(waiting script");
    assert_says(text, deferred, "has deferred its completion: it needs event");
    assert_says(text, mail.event, "has not been signalled");
    assert_contains(text, "is blocked in a wait: it needs event");
    assert_arrow(picture, behind, held.task);
    assert_arrow(picture, suspended, mail.event);
    assert_contains(picture, "the \\\"mail\\\"");

    g_autofree char *afterwards = dump(on, HD_DUMP_TEXT);
    assert_string_equal(afterwards, "no task is unfinished\n");
    assert_refused(hd_dump(runtime, 2, &afterwards), "a format");
}

static void a_dump_follows_a_replay_to_the_task_that_holds_it_up(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, "mail");
    hd_graph *inner = begin_graph(on, .name = "inner"), *outer = begin_graph(on, .name = "outer");
    submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail), .record = inner);
    assert_ok(hd_graph_end(inner));
    replay(on, .graph = inner, .record = outer);
    assert_ok(hd_graph_end(outer));
    hd_task task = replay(on, .graph = outer);
    await_dump(on, "is blocked in a wait");
    g_autofree char *text = dump(on, HD_DUMP_TEXT);
    beacon_signal(&mail, on);
    rig_wait(on);
    assert_says(text, task, "outer.* it needs task .*inner");
    assert_contains(text, "(waiting script", "is blocked in a wait: it needs event");
}

static hd_status dump_and_recurse(const hd_call *call)
{
    const rig *on = rig_of(call);
    char *text;
    require_ok(hd_dump(on->runtime, HD_DUMP_TEXT, &text));
    bool sees_itself = strstr(text, "is running on worker") != NULL;
    free(text);
    require(sees_itself);
    require_ok(
        try_replay(on, .graph = context_of(call), HD_BUFFERS(hd_call_region(call, 0).buffer)));
    return hd_wait_all(on->runtime, HD_FOREVER);
}

static void dumps_are_safe_while_tasks_come_and_go(void **state)
{
    const rig *on = *state;
    hd_graph *graph = record_chain(on, 3);
    hd_buffer *buffers[] = {on->counter, make_zeroed(on->runtime, 8), make_zeroed(on->runtime, 8)};
    for (int i = 0; i < 150; i++) {
        submit(on->runtime, WAITING_SCRIPT(on, dump_and_recurse, graph),
               HD_USES(hd_readwrite(buffers[i % 3])));
        g_free(dump(on, HD_DUMP_GRAPHVIZ));
    }
    rig_wait(on);
    assert_int_equal(read_number(on->runtime, on->counter), 150);
}

/* A runtime whose reports are captured, with its pictures in a folder of its own. */
typedef struct watched {
    rig on;
    capture warnings;
    char *folder, *path, *text, *picture;
} watched;

static void watch(watched *self, const char *scheduler, const char *file, const char *options)
{
    *self = (watched){.folder = g_dir_make_tmp("heddle-stalls-XXXXXX", NULL)};
    self->path = g_build_filename(self->folder, file, NULL);
    g_autofree char *all = g_strdup_printf("stall_graph = \"%s\"; %s", self->path, options);
    self->on = rig_open(scheduler, 1, all);
    self->warnings = capture_begin();
}

static void stop_watching(watched *self)
{
    hd_status status = hd_close(self->on.runtime);
    self->text = capture_end(&self->warnings);
    if (g_file_get_contents(self->path, &self->picture, NULL, NULL))
        assert_int_equal(g_unlink(self->path), 0);
    assert_int_equal(g_rmdir(self->folder), 0);
    assert_ok(status);
}

static void watched_free(const watched *self)
{
    g_free(self->folder);
    g_free(self->path);
    g_free(self->text);
    g_free(self->picture);
}

typedef struct rescuer {
    watched *stalled;
    beacon mail;
} rescuer;

static void *signal_once_reported(void *argument)
{
    rescuer *self = argument;
    capture_await(&self->stalled->warnings, "no task has finished");
    hd_signal(self->stalled->on.runtime, &self->mail.signaller, HD_OK, NULL);
    return NULL;
}

static void silence_behind_a_signaller_is_reported_not_failed(void **state)
{
    watched run;
    watch(&run, *state, "stall.dot", "stall_timeout = \"20 ms\";");
    rescuer other = {&run, make_beacon(&run.on, "mail")};
    hd_task task = submit(run.on.runtime, SCRIPT(&run.on, suspend_until_beacon, &other.mail));
    await_dump(&run.on, "is suspended");
    GThread *thread = g_thread_new(NULL, signal_once_reported, &other);
    hd_status status = hd_wait(run.on.runtime, task, HD_FOREVER);
    g_thread_join(thread);
    stop_watching(&run);
    assert_int_equal(status, HD_OK);
    assert_contains(run.text, "no task has finished for 0.02 s", "the program is waiting for task");
    assert_says(run.text, task, "is suspended");
    assert_says(run.text, other.mail.event, "\\(mail\\) has not been signalled");
    assert_arrow(run.picture, (hd_task){0}, task);
    assert_arrow(run.picture, task, other.mail.event);
    watched_free(&run);
}

static hd_status block_until_reported(const hd_call *call)
{
    capture_await(context_of(call), "no task has finished");
    return HD_OK;
}

static void a_submitter_held_by_the_window_is_reported(void **state)
{
    watched run;
    watch(&run, *state, "stall.dot", "stall_timeout = \"20 ms\"; window = 40;");
    hd_task stuck = submit(run.on.runtime, SCRIPT(&run.on, block_until_reported, &run.warnings),
                           HD_USES(hd_readwrite(run.on.counter)));
    await_dump(&run.on, "is running");
    rig_increment(&run.on, 50);
    stop_watching(&run);
    assert_contains(run.text, "the program is held by the full window", "more tasks");
    assert_says(run.text, stuck, "is running on worker 0");
    watched_free(&run);
}

#define STALL_TIMEOUT_US 100000

typedef struct pulse {
    gint64 last, longest_gap;
} pulse;

static void beat(pulse *self)
{
    gint64 now = g_get_monotonic_time();
    self->longest_gap = MAX(self->longest_gap, now - self->last);
    self->last = now;
}

static hd_status beat_slowly(const hd_call *call)
{
    g_usleep(STALL_TIMEOUT_US / 40);
    beat(context_of(call));
    return HD_OK;
}

/* False if the machine held a task up for so long that a report would be right. */
static bool replay_for_long(const char *scheduler)
{
    watched run;
    pulse beats = {0};
    watch(&run, scheduler, "stall.dot", "stall_timeout = \"100 ms\";");
    hd_graph *graph = begin_graph(&run.on, .name = "slow");
    for (int i = 0; i < 80; i++)
        submit(run.on.runtime, SCRIPT(&run.on, beat_slowly, &beats), .record = graph);
    hd_status status = hd_graph_end(graph);
    beats.last = g_get_monotonic_time();
    replay(&run.on, .graph = graph);
    stop_watching(&run);
    beat(&beats);
    assert_int_equal(status, HD_OK);
    bool steady = beats.longest_gap < STALL_TIMEOUT_US / 2;
    if (steady)
        assert_string_equal(run.text, "");
    watched_free(&run);
    return steady;
}

static void a_replays_inner_tasks_count_as_progress(void **state)
{
    for (int attempt = 0; attempt < 20; attempt++) {
        if (replay_for_long(*state))
            return;
    }
    skip();
}

static hd_task dump_by_signal(watched *run, const char *file)
{
    watch(run, "\"ws\"", file, "dump_signal = \"USR2\";");
    hd_access held = acquire(run->on.runtime, hd_read(run->on.counter));
    rig_increment(&run->on, 40);
    hd_task last =
        submit(run->on.runtime, .kernel = run->on.nothing, HD_USES(hd_read(run->on.counter)));
    if (raise(SIGUSR2) == 0)
        capture_await(&run->warnings, "as the signal asked");
    hd_release(run->on.runtime, &held);
    stop_watching(run);
    return last;
}

static void a_signal_asks_for_a_full_dump(void **state)
{
    (void)state;
    watched run;
    hd_task last = dump_by_signal(&run, "dump.dot");
    assert_says(run.text, last, "is waiting for task 41 \\(increment");
    assert_arrow(run.picture, last, (hd_task){.id = 41});
    watched_free(&run);
}

static void closing_restores_a_signal_unless_the_program_has_taken_it(void **state)
{
    (void)state;
    for (int taken = 0; taken < 2; taken++) {
        watched run;
        watch(&run, "\"ws\"", "dump.dot", "dump_signal = \"USR2\";");
        if (taken)
            (void)signal(SIGUSR2, SIG_IGN);
        stop_watching(&run);
        watched_free(&run);
        assert_true(signal(SIGUSR2, SIG_DFL) == (taken ? SIG_IGN : SIG_DFL));
    }
}

static void a_picture_that_cannot_be_written_is_a_warning(void **state)
{
    (void)state;
    watched run;
    hd_task last = dump_by_signal(&run, "absent/dump.dot");
    assert_contains(run.text, "runtime.stall_graph", "absent");
    assert_says(run.text, last, "is waiting");
    watched_free(&run);
}

static void backtraces_lead_to_the_submitter(void **state)
{
    (void)state;
    for (int wanted = 0; wanted < 2; wanted++) {
        rig on = rig_open("\"ws\"", 1, wanted ? "backtraces = true;" : "");
        hd_access held = acquire(on.runtime, hd_read(on.counter));
        rig_increment(&on, 1);
        g_autofree char *text = dump(&on, HD_DUMP_TEXT);
        assert_int_equal(g_regex_match_simple("from .*stalls\\+0x|gives no backtraces", text, 0, 0),
                         wanted);
        assert_null(strstr(text, "libheddle"));
        assert_ok(hd_release(on.runtime, &held));
        rig_close(&on);
    }
}

static hd_status wait_for_a_lost_child(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_child(call, NULL, .kernel = on->nothing);
    require_error(hd_wait_all(on->runtime, HD_FOREVER), HD_STALLED, "(nothing",
                  "\"double\" withholds");
    latch_raise(context_of(call));
    return HD_OK;
}

static void a_dropped_child_fails_both_waits(void **state)
{
    (void)state;
    rig on = rig_open("{ plugin = \"double\"; drop = \"nothing\"; }", 1, "");
    latch told = LATCH;
    submit(on.runtime, WAITING_SCRIPT(&on, wait_for_a_lost_child, &told));
    latch_await(&told, 1);
    assert_error(hd_close(on.runtime), HD_STALLED, "(waiting script", "(nothing",
                 "\"double\" withholds");
}

static void a_dropped_task_of_a_replay_fails_the_wait(void **state)
{
    (void)state;
    rig on = rig_open("{ plugin = \"double\"; drop = \"increment\"; }", 2, "");
    replay(&on, .graph = record_chain(&on, 2), HD_BUFFERS(on.counter));
    assert_error(hd_close(on.runtime), HD_STALLED, "chain", "(increment", "\"double\" withholds");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_dump_gives_each_tasks_condition),
        EVERYWHERE(a_dump_follows_a_replay_to_the_task_that_holds_it_up),
        EVERYWHERE_WITH(dumps_are_safe_while_tasks_come_and_go, "window = 16;"),
        UNDER_EVERY_SCHEDULER(silence_behind_a_signaller_is_reported_not_failed),
        UNDER_EVERY_SCHEDULER(a_submitter_held_by_the_window_is_reported),
        UNDER_EVERY_SCHEDULER(a_replays_inner_tasks_count_as_progress),
        cmocka_unit_test(a_signal_asks_for_a_full_dump),
        cmocka_unit_test(closing_restores_a_signal_unless_the_program_has_taken_it),
        cmocka_unit_test(a_picture_that_cannot_be_written_is_a_warning),
        cmocka_unit_test(backtraces_lead_to_the_submitter),
        cmocka_unit_test(a_dropped_child_fails_both_waits),
        cmocka_unit_test(a_dropped_task_of_a_replay_fails_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
