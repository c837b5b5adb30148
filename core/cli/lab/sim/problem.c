#include "problem.h"

#include "../../cli.h"
#include "../huge_pages.h"
#include "../read/read.h"

#include <inttypes.h>
#include <stdio.h>

void *large_array(size_t count, size_t size)
{
    return with_huge_pages(g_malloc0_n(MAX(count, 1), MAX(size, 1)), count * size);
}

char *task_label(const dag *graph, uint32_t task)
{
    g_autofree char *kernel = printable(graph->kernels->pdata[graph->tasks[task].kernel]);
    if (graph->task_names && graph->task_names[task])
        return g_strdup_printf("task %s (%s)", quote(graph->task_names[task]).text, kernel);
    return g_strdup_printf("task %" PRIu64 " (%s)", graph->tasks[task].id, kernel);
}

problem *problem_begin(const dag *graph, machine *model)
{
    problem *self = g_new0(problem, 1);
    self->graph = graph;
    self->machine = model;
    self->durations = large_array(graph->task_count, model->class_count * sizeof(uint64_t));
    return self;
}

void problem_free(problem *self)
{
    if (!self)
        return;
    if (self->successors_past_joins.first != self->successors.first) {
        g_free(self->successors_past_joins.first);
        g_free(self->successors_past_joins.items);
    }
    g_free(self->successors.first);
    g_free(self->successors.items);
    g_free(self->last_writers);
    g_free(self->only_worker);
    g_free(self->durations);
    machine_free(self->machine);
    g_free(self);
}

static const kernel_rule *rule_for(const worker_class *class, const char *kernel)
{
    for (guint i = 0; i < class->rules->len; i++) {
        const kernel_rule *rule = &g_array_index(class->rules, kernel_rule, i);
        if (g_pattern_match_simple(rule->pattern, kernel))
            return rule;
    }
    return &class->otherwise;
}

static uint64_t duration_by_rule(const kernel_rule *rule, uint64_t given)
{
    if (!rule->is_eligible)
        return DAG_NO_TIME;
    if (rule->duration != DAG_NO_TIME)
        return rule->duration;
    return rule->speed == 1 || given == DAG_NO_TIME ? given : scale_time(given, 1 / rule->speed);
}

/* Rules for other graphs' kernels are in order, but "gemm" for "hd.gemm" would go unnoticed. */
static void warn_of_near_miss(const problem *self, const worker_class *class, const char *pattern)
{
    g_autofree char *wanted = g_ascii_strdown(pattern, -1);
    const char *near = NULL;
    for (guint i = 0; i < self->graph->kernels->len; i++) {
        const char *kernel = self->graph->kernels->pdata[i];
        g_autofree char *plain = g_ascii_strdown(kernel, -1);
        if (g_pattern_match_simple(pattern, kernel))
            return;
        if (g_str_has_suffix(plain, wanted))
            near = kernel;
    }
    if (near)
        (void)fprintf(
            stderr,
            "heddle: warning: \"%s\" of the workers \"%s\" matches no kernel of the graph; "
            "did you mean %s?\n",
            pattern, class->name, quote(near).text);
}

static void apply_rules(problem *self)
{
    const dag *graph = self->graph;
    uint32_t classes = self->machine->class_count;
    size_t count = (size_t)graph->kernels->len * classes;
    const kernel_rule **rules = g_new(const kernel_rule *, count);
    for (size_t i = 0; i < count; i++)
        rules[i] =
            rule_for(&self->machine->classes[i % classes], graph->kernels->pdata[i / classes]);
    for (uint32_t i = 0; i < graph->task_count; i++) {
        const dag_task *task = &graph->tasks[i];
        for (uint32_t class = 0; class < classes; class ++)
            problem_durations(self, i)[class] =
                duration_by_rule(rules[(size_t)task->kernel * classes + class], task->duration);
    }
    g_free(rules);
}

static void apply_costs(problem *self)
{
    const dag *graph = self->graph;
    const machine *model = self->machine;
    if (!graph->costs || !graph->costs->len)
        return;
    uint32_t *classes = g_new0(uint32_t, graph->class_names->len);
    g_autoptr(GString) unknown = g_string_new("");
    for (guint i = 0; i < graph->class_names->len; i++) {
        const char *name = graph->class_names->pdata[i];
        while (classes[i] < model->class_count &&
               !g_str_equal(model->classes[classes[i]].name, name))
            classes[i]++;
        if (classes[i] == model->class_count)
            g_string_append_printf(unknown, "%s%s", unknown->len ? ", " : "", quote(name).text);
    }
    if (unknown->len)
        (void)fprintf(
            stderr,
            "heddle: warning: the graph's costs for %s are not used, since the machine has "
            "no such class of workers\n",
            unknown->str);
    for (guint i = 0; i < graph->costs->len; i++) {
        const dag_cost *cost = &g_array_index(graph->costs, dag_cost, i);
        if (classes[cost->class_name] < model->class_count)
            problem_durations(self, cost->task)[classes[cost->class_name]] = cost->duration;
    }
    g_free(classes);
}

problem *problem_new(const dag *graph, machine *model)
{
    problem *self = problem_begin(graph, model);
    for (const worker_class *class = model->classes; class < model->classes + model->class_count;
         class ++)
        for (guint i = 0; i < class->rules->len; i++)
            warn_of_near_miss(self, class, g_array_index(class->rules, kernel_rule, i).pattern);
    apply_rules(self);
    apply_costs(self);
    return problem_complete(self);
}

static uint64_t add_bytes(uint64_t sum, uint64_t bytes)
{
    return MIN(sum + MIN(bytes, END_OF_TIME), END_OF_TIME);
}

static uint64_t bytes_used(const dag *graph, const dag_task *task)
{
    uint64_t sum = 0;
    for (uint32_t use = task->first_use; use < task[1].first_use; use++)
        sum = add_bytes(sum, graph->data[graph->uses[use].datum].bytes);
    return sum;
}

static void refuse_task(const problem *self, uint32_t task, uint64_t largest_memory)
{
    g_autofree char *label = task_label(self->graph, task);
    if (largest_memory)
        bad_input("%s fits nowhere on \"%s\": it uses %" PRIu64 " bytes, and the largest memory of "
                  "the workers that may run it has %" PRIu64,
                  label, self->machine->name, bytes_used(self->graph, &self->graph->tasks[task]),
                  largest_memory);
    else
        bad_input("no worker of \"%s\" may run %s", self->machine->name, label);
}

/* Rules out memories that are too small, and adds overheads. DAG_NO_TIME after a message. */
static uint64_t longest_duration(problem *self, uint32_t task)
{
    uint64_t *durations = problem_durations(self, task);
    uint64_t longest = DAG_NO_TIME;
    uint64_t largest_memory = 0;
    for (uint32_t i = 0; i < self->machine->class_count; i++) {
        const worker_class *class = &self->machine->classes[i];
        if (durations[i] == DAG_NO_TIME)
            continue;
        if (class->memory_size && class->memory_size < self->total_bytes &&
            class->memory_size < bytes_used(self->graph, &self->graph->tasks[task])) {
            largest_memory = MAX(largest_memory, class->memory_size);
            durations[i] = DAG_NO_TIME;
            continue;
        }
        durations[i] = MIN(durations[i], END_OF_TIME) + class->overhead;
        longest = longest == DAG_NO_TIME ? durations[i] : MAX(longest, durations[i]);
    }
    if (longest == DAG_NO_TIME)
        refuse_task(self, task, largest_memory);
    return longest;
}

static bool settle_durations(problem *self)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < self->graph->task_count; i++) {
        uint64_t longest = self->graph->tasks[i].blocks ? longest_duration(self, i) : 0;
        if (longest == DAG_NO_TIME)
            return false;
        total += longest;
        if (total < END_OF_TIME)
            continue;
        g_autofree char *label = task_label(self->graph, i);
        bad_input("with %s, the work on \"%s\" passes the 146 years that can be simulated", label,
                  self->machine->name);
        return false;
    }
    return true;
}

static void find_last_writers(problem *self)
{
    const dag *graph = self->graph;
    uint32_t *writers = g_new(uint32_t, graph->datum_count);
    for (uint32_t i = 0; i < graph->datum_count; i++)
        writers[i] = DAG_NONE;
    self->last_writers = large_array(graph->tasks[graph->task_count].first_use, sizeof(uint32_t));
    for (uint32_t i = 0; i < graph->task_count; i++)
        for (uint32_t use = graph->tasks[i].first_use; use < graph->tasks[i + 1].first_use; use++) {
            self->last_writers[use] = writers[graph->uses[use].datum];
            if (graph->uses[use].mode != HD_READ)
                writers[graph->uses[use].datum] = i;
        }
    g_free(writers);
}

problem *problem_complete(problem *self)
{
    for (uint32_t i = 0; i < self->graph->datum_count; i++)
        self->total_bytes = add_bytes(self->total_bytes, self->graph->data[i].bytes);
    if (!settle_durations(self)) {
        problem_free(self);
        return NULL;
    }
    find_successors(self);
    if (self->machine->memory_count > 1)
        find_last_writers(self);
    find_bounds(self);
    return self;
}
