/* heddle sim */
#include "../../child.h"
#include "../read/read.h"
#include "../timeline.h"
#include "contest.h"
#include "output.h"

#include <math.h>
#include <stdio.h>

/* A scheduler may plan the whole graph in one call. */
#define DEFAULT_TIMEOUT_SECONDS 30
#define TASKS_FOR_A_SECOND_MORE 50000

typedef struct request {
    contest_rules rules;
    char *machine, *workers, *window;
    gboolean json;
} request;

static void request_clear(request *self)
{
    g_strfreev(self->rules.schedulers);
    g_strfreev(self->rules.profilers);
    g_strfreev(self->rules.settings);
    g_free(self->rules.config_path);
    g_free(self->rules.record_path);
    g_free(self->machine);
    g_free(self->workers);
    g_free(self->window);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(request, request_clear)

/* Leaves the count alone if the option was not given. False after a message. */
static bool read_count(const command *about, const char *option, const char *text, int most,
                       int *count)
{
    gint64 value = *count;
    if (text && !g_ascii_string_to_signed(text, 10, 1, most, &value, NULL)) {
        bad_usage(about, "%s takes a whole number from 1 to %d, not \"%s\"", option, most, text);
        return false;
    }
    *count = (int)value;
    return true;
}

static int report(const request *self, const json_t *comparison)
{
    if (self->json) {
        /* Enough for a nanosecond in ten days, and too few for the noise of binary fractions. */
        json_dumpf(comparison, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        print_comparison(comparison);
    }
    (void)fflush(stdout);
    int status = EXIT_SUCCESS;
    const json_t *results = json_object_get(comparison, "results");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (!json_object_get(result, "error"))
            continue;
        (void)fprintf(stderr, "heddle: scheduler %s: %s\n", text_at(result, "scheduler"),
                      text_at(result, "error"));
        status = EXIT_FAILURE;
    }
    return status;
}

static bool has_work(const dag *graph)
{
    for (uint32_t i = 0; i < graph->task_count; i++)
        if (graph->tasks[i].blocks)
            return true;
    return false;
}

static void warn_of_second_simulation(const request *self, const timeline *run)
{
    if (self->machine && !is_name_of_equal_workers(run->simulated_machine))
        warn_about(self->rules.graph_path,
                   "it was simulated on %s, whose speeds are in its durations, so speeds count "
                   "twice; give the original graph instead",
                   quote(run->simulated_machine).text);
    bool has_copies = false;
    for (uint32_t i = run->worker_count; i < run->lane_count; i++)
        has_copies |= run->lanes[i].slices->len > 0;
    if (has_copies && !self->workers)
        warn_about(self->rules.graph_path,
                   "a simulated record lacks any given times of edges%s; for those, give the "
                   "original graph and machine",
                   self->machine ? ""
                                 : ", and its rebuilt machine any latencies, links between devices "
                                   "and memories that they shared");
}

static int compare(const command *about, request *self, int workers)
{
    g_autoptr(contest) field = contest_new(about, &self->rules);
    g_autoptr(machine) model = NULL;
    if (!field || (self->machine && !(model = machine_read(self->machine))))
        return EXIT_BAD_INPUT;
    if (workers)
        model = machine_of_equal_workers((uint32_t)workers);
    g_autoptr(GError) error = NULL;
    g_autoptr(dag) graph = dag_read(self->rules.graph_path, &error);
    if (!graph)
        return bad_input("%s", error->message);
    if (graph->run && graph->run->is_cut_off && !has_work(graph))
        return bad_input("%s: no task ran before the cut, so there is nothing to simulate",
                         self->rules.graph_path);
    if (graph->run && graph->run->simulated_machine)
        warn_of_second_simulation(self, graph->run);
    uint32_t extra_seconds = graph->task_count / TASKS_FOR_A_SECOND_MORE;
    if (isnan(self->rules.timeout_seconds))
        self->rules.timeout_seconds = DEFAULT_TIMEOUT_SECONDS + extra_seconds;
    bool is_on_recorded_machine = !model;
    if (is_on_recorded_machine && !graph->run)
        return bad_usage(about, "%s is a workflow, which needs --machine or --workers",
                         self->rules.graph_path);
    g_autoptr(problem) posed = is_on_recorded_machine ? problem_on_recorded_machine(graph)
                                                      : problem_new(graph, g_steal_pointer(&model));
    json_t *results = posed ? contest_run(field, posed) : NULL;
    if (!results)
        return EXIT_BAD_INPUT;
    g_autoptr(json_t) comparison = comparison_to_json(posed, is_on_recorded_machine, results);
    return report(self, comparison);
}

static int run(const command *about, char **arguments)
{
    g_auto(request) self = {.rules.timeout_seconds = NAN};
    contest_rules *rules = &self.rules;
    const GOptionEntry entries[] = {
        {"machine", 'm', 0, G_OPTION_ARG_FILENAME, &self.machine,
         "A machine file, or the name of an installed one", "FILE"},
        {"workers", 'w', 0, G_OPTION_ARG_FILENAME, &self.workers,
         "N equal workers, with free transfers", "N"},
        {"scheduler", 's', 0, G_OPTION_ARG_FILENAME_ARRAY, &rules->schedulers,
         "Names or paths; by default ws, fifo, prio, numa and heft", "A,B,..."},
        {"window", 0, 0, G_OPTION_ARG_FILENAME, &self.window,
         "Submit as a runtime with this window would, not all at once", "N"},
        {"record", 0, 0, G_OPTION_ARG_FILENAME, &rules->record_path,
         "Write each simulated run as a record", "PATH"},
        {"profiler", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rules->profilers,
         "Give each simulated run to this profiler too", "NAME"},
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &rules->config_path,
         "The configuration, for plugin_path and the plugins' options", "FILE"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rules->settings,
         "Set PLUGIN.OPTION or runtime.seed", "KEY=VALUE"},
        {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &rules->timeout_seconds,
         "Stop a scheduler that gets nowhere for this long (30, or more for a large graph)",
         "SECONDS"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &self.json, "Print JSON, with times in seconds", NULL},
        {0},
    };
    g_auto(GStrv) operands = parse_arguments(about, entries, arguments);
    int workers = 0;
    if (!operands ||
        !(isnan(rules->timeout_seconds) || timeout_is_sound(about, rules->timeout_seconds)) ||
        !read_count(about, "--workers", self.workers, MOST_WORKERS, &workers) ||
        !read_count(about, "--window", self.window, G_MAXINT, &rules->window))
        return EXIT_BAD_INPUT;
    if (!operands[0])
        return bad_usage(about, "name a graph: a record, or a WfFormat workflow");
    if (self.machine && workers)
        return bad_usage(about, "give --machine or --workers, not both");
    rules->graph_path = operands[0];
    return compare(about, &self, workers);
}

const command sim_command = {
    .name = "sim",
    .summary = "Compare schedulers on a recorded run or a workflow, in simulated time",
    .operands = "GRAPH",
    .details =
        "GRAPH is a record (heddle run --profiler record) or a WfFormat 1.5 workflow. Without\n"
        "--machine or --workers, a record runs on the machine that made it. A machine's speeds\n"
        "are relative to the durations in the graph. With several schedulers, the name of each\n"
        "goes into that of its output: --record run.record writes run.ws.record and so on.",
    .most_operands = 1,
    .run = run,
};
