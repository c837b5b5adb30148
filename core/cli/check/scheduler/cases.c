#include "../program.h"
#include "world.h"

static uint64_t play(const subject *tested, plot story)
{
    world *one = world_open(tested, story);
    world_finish(one);
    uint64_t history = world_history(one);
    world_close(one);
    return history;
}

static const char *play_on_each_machine(const subject *tested, plot story)
{
    static const uint32_t machines[][2] = {{1, 1}, {1, 2}, {1, 5}, {3, 1}, {3, 3}, {64, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        story.devices = machines[i][0];
        story.workers_each = machines[i][1];
        story.seed = (uint32_t)i + 1;
        play(tested, story);
    }
    return NULL;
}

static const char *opens(const subject *tested)
{
    return play_on_each_machine(tested, (plot){0});
}

static const char *returns_none_twice(const subject *tested)
{
    return play_on_each_machine(
        tested,
        (plot){.tasks = 200, .dependent = 50, .forgives_loss = true, .forgives_sleep = true});
}

static const char *drops_none(const subject *tested)
{
    return play_on_each_machine(tested,
                                (plot){.tasks = 200, .dependent = 50, .forgives_sleep = true});
}

static const char *honours_restrictions(const subject *tested)
{
    return play_on_each_machine(
        tested, (plot){.tasks = 200, .dependent = 50, .restricted = 60, .forgives_sleep = true});
}

static const char *wakes(const subject *tested)
{
    play_on_each_machine(tested, (plot){.tasks = 60, .restricted = 50, .is_trickle = true});
    play_on_each_machine(tested, (plot){.tasks = 100, .restricted = 50, .is_chain = true});
    return play_on_each_machine(tested, (plot){.tasks = 200, .restricted = 50, .dependent = 70});
}

static const char *needs_no_waiter(const subject *tested)
{
    return play_on_each_machine(
        tested, (plot){.tasks = 100, .restricted = 20, .is_chain = true, .never_waits = true});
}

static const char *takes_any_priority(const subject *tested)
{
    return play_on_each_machine(
        tested, (plot){.tasks = 200, .dependent = 50, .restricted = 20, .urgent = 80});
}

static const char *takes_a_burst(const subject *tested)
{
    play(tested, (plot){.devices = 1, .workers_each = 3, .tasks = 12000});
    return NULL;
}

static const char *takes_tasks_back(const subject *tested)
{
    return play_on_each_machine(
        tested, (plot){.tasks = 200, .dependent = 50, .restricted = 30, .returning = 50});
}

static const char *outlives_cancellations(const subject *tested)
{
    return play_on_each_machine(tested, (plot){.tasks = 200, .dependent = 50, .cancelled = 30});
}

static plot eventful(uint32_t tasks)
{
    return (plot){.devices = 2,
                  .workers_each = 2,
                  .tasks = tasks,
                  .seed = 7,
                  .dependent = 60,
                  .restricted = 30,
                  .urgent = 20,
                  .returning = 10,
                  .cancelled = 5};
}

static const char *keeps_to_valid_tasks(const subject *tested)
{
    plot story = eventful(200);
    story.spoils_tasks = true;
    return play_on_each_machine(tested, story);
}

static const char *keeps_states_apart(const subject *tested)
{
    world *first = world_open(tested, eventful(200));
    world *second = world_open(tested, eventful(400));
    while (world_submit_next(first))
        world_submit_next(second);
    world_finish(first);
    world_close(first);
    world_finish(second);
    world_close(second);
    return NULL;
}

static const char *repeats_itself(const subject *tested)
{
    uint64_t history = play(tested, eventful(500));
    require(play(tested, eventful(500)) == history,
            "given the same seed, times and calls twice, it chose differently");
    return NULL;
}

/* Zero where the system does not say. */
static unsigned count_threads(void)
{
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    unsigned count = 0;
    while (threads && g_dir_read_name(threads))
        count++;
    return count;
}

static const char *owns_no_thread(const subject *tested)
{
    unsigned before = count_threads();
    if (!before)
        return "this system does not list a process's threads";
    world *one = world_open(tested, eventful(100));
    world_finish(one);
    require(count_threads() <= before, "it started a thread");
    world_close(one);
    return NULL;
}

static const char *takes_calls_at_once(const subject *tested)
{
    plot story = eventful(3000);
    story.has_threads = true;
    play(tested, story);
    story.restricted = story.urgent = 0;
    play(tested, story);
    return NULL;
}

static const check_case cases[] = {
    {"open", "It opens and closes for any workers, and \"next\" gives NULL while nothing is ready",
     opens, .is_needed_by_the_rest = true},
    {"once", "\"next\" returns only ready tasks, and each of them once", .run = returns_none_twice},
    {"every-task", "No ready task is dropped, or held back after \"flush\"", .run = drops_none},
    {"restrictions", "A task goes to a worker for which hd_may_run holds",
     .run = honours_restrictions},
    {"wake-ups", "When a task is ready, a worker that would get it from \"next\" is woken",
     .run = wakes},
    {"progress", "Tasks run although the program does not wait for them", .run = needs_no_waiter},
    {"priorities", "A priority may be any int32_t", .run = takes_any_priority},
    {"burst", "\"ready\" cannot fail, however many tasks are ready", .run = takes_a_burst},
    {"announced-anew", "A task that \"next\" returned may be ready again, with fewer devices",
     .run = takes_tasks_back},
    {"cancellations", "A submitted task may never become ready", .run = outlives_cancellations},
    {"task-lifetime",
     "A task is touched only while it is valid, and its link and own start uninitialised",
     .run = keeps_to_valid_tasks},
    {"two-at-once", TWO_AT_ONCE_RULE, .run = keeps_states_apart},
    {"repeatable", "It takes time and seeds from the host alone", .run = repeats_itself},
    {"passive", "It owns no thread", .run = owns_no_thread},
    {"threads", "Calls for different workers may overlap, and a lost race is no reason for NULL",
     .run = takes_calls_at_once},
    {0},
};

const suite scheduler_suite = {"scheduler",
                               (const check_case *const[]){cases, program_cases, NULL}};
