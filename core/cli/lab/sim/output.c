#include "output.h"

#include "../read/read.h"
#include "../timeline.h"

#include <stdio.h>

static json_t *seconds(uint64_t time)
{
    return json_real((double)time / 1e9);
}

static double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

json_t *outcome_to_json(const problem *posed, const outcome *result)
{
    if (result->fault)
        return json_pack("{so}", "error", text_to_json(result->fault));
    const machine *model = posed->machine;
    double makespan = (double)result->makespan;
    double busy = 0;
    json_t *classes = json_array();
    for (uint32_t i = 0; i < model->class_count; i++) {
        const worker_class *class = &model->classes[i];
        busy += (double)result->busy[i];
        json_array_append_new(
            classes, json_pack("{sosIsf}", "name", text_to_json(class->name), "tasks",
                               (json_int_t)result->tasks[i], "utilisation",
                               share((double)result->busy[i], makespan * class->worker_count)));
    }
    uint64_t bound = problem_lower_bound(posed);
    json_t *ratio = bound              ? json_real(makespan / (double)bound)
                    : result->makespan ? json_null()
                                       : json_real(1);
    return json_pack("{sososfsIsIsIso}", "makespan", seconds(result->makespan), "ratio", ratio,
                     "utilisation", share(busy, makespan * model->workers->len), "bytes_moved",
                     (json_int_t)MIN(result->bytes_moved, 9e18), "transfers",
                     (json_int_t)result->transfers, "evictions", (json_int_t)result->evictions,
                     "classes", classes);
}

/* What a speed of 1 is, when a record runs on another machine. */
static json_t *recorded_workers(const dag *graph)
{
    bool *is_used = g_new0(bool, graph->run->lane_count);
    for (uint32_t i = 0; i < graph->task_count; i++)
        if (graph->tasks[i].ran_on != DAG_NONE)
            is_used[graph->tasks[i].ran_on] = true;
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < graph->run->lane_count; i++) {
        const hd_worker_info *info = &graph->run->lanes[i].info;
        g_autofree char *kind = g_strdup_printf("%s %s", info->family, info->engine);
        if (is_used[i] && !g_ptr_array_find_with_equal_func(kinds, kind, g_str_equal, NULL))
            g_ptr_array_add(kinds, g_steal_pointer(&kind));
    }
    g_free(is_used);
    g_ptr_array_add(kinds, NULL);
    return texts_to_json((char **)kinds->pdata);
}

static json_t *classes_to_json(const machine *model)
{
    json_t *classes = json_array();
    for (const worker_class *class = model->classes; class < model->classes + model->class_count;
         class ++)
        json_array_append_new(classes, json_pack("{sosiso}", "name", text_to_json(class->name),
                                                 "workers", (int)class->worker_count, "overhead",
                                                 seconds(class->overhead)));
    return classes;
}

json_t *comparison_to_json(const problem *posed, bool is_on_recorded_machine, json_t *results)
{
    const dag *graph = posed->graph;
    const timeline *run = graph->run;
    json_int_t tasks = 0;
    for (uint32_t i = 0; i < graph->task_count; i++)
        tasks += graph->tasks[i].blocks > 0;
    json_t *recorded = run ? json_pack("{sososbso}", "scheduler", text_to_json(run->scheduler),
                                       "makespan", seconds(run->end - run->begin), "same_machine",
                                       is_on_recorded_machine, "ran_on", recorded_workers(graph))
                           : json_null();
    return json_pack("{so sI so so si so so so so so so}", "graph", text_to_json(graph->name),
                     "tasks", tasks, "machine", text_to_json(posed->machine->name),
                     "machine_summary", text_to_json(posed->machine->summary), "workers",
                     (int)posed->machine->workers->len, "classes", classes_to_json(posed->machine),
                     "lower_bound", seconds(problem_lower_bound(posed)), "critical_path",
                     seconds(posed->critical_path), "work_bound", seconds(posed->work_bound),
                     "recorded", recorded, "results", results);
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* All times are in one unit, so that they can be compared at a glance. */
typedef struct time_unit {
    const char *name;
    double per_second;
} time_unit;

static time_unit unit_for(double time)
{
    return time >= 1 || time <= 0 ? (time_unit){"s", 1}
           : time >= 1e-3         ? (time_unit){"ms", 1e3}
                                  : (time_unit){"us", 1e6};
}

static void print_time(const char *before, const json_t *object, const char *key, time_unit unit)
{
    printf("%s%.3f %s", before, number_at(object, key) * unit.per_second, unit.name);
}

static void print_name(const char *before, const char *name)
{
    g_autofree char *plain = printable(name);
    printf("%s%s", before, plain);
}

static void print_recorded(const json_t *recorded, time_unit unit)
{
    print_time("recorded     ", recorded, "makespan", unit);
    print_name(" under ", text_at(recorded, "scheduler"));
    putchar('\n');
    if (json_is_true(json_object_get(recorded, "same_machine")))
        return;
    const json_t *kinds = json_object_get(recorded, "ran_on");
    printf("speed 1      is that of the worker that ran each task in the record");
    for (size_t i = 0; i < json_array_size(kinds); i++)
        print_name(i ? " or " : ": ", json_string_value(json_array_get(kinds, i)));
    putchar('\n');
}

static void print_result(const json_t *result, int width, time_unit unit)
{
    printf("%-*s", width, text_at(result, "scheduler"));
    if (!json_is_number(json_object_get(result, "makespan"))) {
        printf(" %15s\n", "failed");
        return;
    }
    g_autofree char *bytes =
        g_format_size((guint64)json_integer_value(json_object_get(result, "bytes_moved")));
    g_autoptr(GString) moved = g_string_new(bytes);
    g_string_replace(moved, "\u00A0", " ", 0);
    printf(" %*.3f %s", 14 - (int)strlen(unit.name),
           number_at(result, "makespan") * unit.per_second, unit.name);
    if (json_is_number(json_object_get(result, "ratio")))
        printf(" %9.3f", number_at(result, "ratio"));
    else
        printf(" %9s", "-");
    printf(" %11.1f%% %12s", 100 * number_at(result, "utilisation"), moved->str);
    printf("%s%s\n", *text_at(result, "record") ? "  " : "", text_at(result, "record"));
}

void print_comparison(const json_t *comparison)
{
    time_unit unit = unit_for(number_at(comparison, "lower_bound"));
    double tasks = number_at(comparison, "tasks");
    const char *summary = text_at(comparison, "machine_summary");
    const json_t *classes = json_object_get(comparison, "classes");
    print_name("graph        ", text_at(comparison, "graph"));
    printf(": %.0f task%s\n", tasks, tasks == 1 ? "" : "s");
    printf("machine      %s%s%s\n", text_at(comparison, "machine"), *summary ? ": " : "", summary);
    for (size_t i = 0; i < json_array_size(classes); i++)
        printf("%s%.0f %s", i ? ", " : "workers      ",
               number_at(json_array_get(classes, i), "workers"),
               text_at(json_array_get(classes, i), "name"));
    putchar('\n');
    if (json_is_object(json_object_get(comparison, "recorded")))
        print_recorded(json_object_get(comparison, "recorded"), unit);
    print_time("lower bound  ", comparison, "lower_bound", unit);
    print_time(" (critical path ", comparison, "critical_path", unit);
    print_time(", work ", comparison, "work_bound", unit);
    printf(")\n\n");

    const json_t *results = json_object_get(comparison, "results");
    size_t width = strlen("scheduler");
    for (size_t i = 0; i < json_array_size(results); i++)
        width = MAX(width, strlen(text_at(json_array_get(results, i), "scheduler")));
    printf("%-*s %15s %9s %12s %12s\n", (int)width, "scheduler", "makespan", "to bound",
           "utilisation", "moved");
    for (size_t i = 0; i < json_array_size(results); i++)
        print_result(json_array_get(results, i), (int)width, unit);
}
