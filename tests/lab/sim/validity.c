#include "validity.h"

#include <math.h>

#define SLACK 3e-9 /* durations are rounded to nanoseconds */

#define REQUIRE(condition, ...)                  \
    do {                                         \
        if (!(condition))                        \
            return g_strdup_printf(__VA_ARGS__); \
    } while (0)

typedef struct run {
    const json_t *task;
    int worker, memory;
    double begin, end;
} run;

typedef struct copy {
    int from, to;
    double bytes, begin, end;
} copy;

typedef struct schedule {
    const json_t *workflow;
    const hardware *model;
    GArray *runs, *copies;
} schedule;

#define EACH(type, one, array)                                    \
    for (const type *(one) = (const type *)(void *)(array)->data; \
         (one) < (const type *)(void *)(array)->data + (array)->len; (one)++)

char *hardware_text(const hardware *model)
{
    GString *text = g_string_new("version = 1;\n");
    g_string_append_printf(
        text,
        "memories = ({ name = \"host\"; }, { name = \"g\"; count = %d; size = %.0f; });\n"
        "workers = ({ name = \"cpu\"; count = %d; },\n"
        "  { name = \"gpu\"; memory = \"g\"; depth = 2; speed = %g; overhead = \"%g s\"; });\n"
        "links = ({ between = [\"host\", \"g\"]; bandwidth = \"%.0f B/s\"; latency = \"%g s\"; }",
        model->gpus, model->memory_size, model->cores, model->gpu_speed, model->gpu_overhead,
        model->bandwidth, model->latency);
    if (model->peer_bandwidth > 0)
        g_string_append_printf(
            text, ", { between = [\"g\", \"g\"]; bandwidth = \"%.0f B/s\"; latency = \"%g s\"; }",
            model->peer_bandwidth, model->latency);
    return g_string_free(g_string_append(text, ");\n"), FALSE);
}

/* The workflow */

static const json_t *list_in(const json_t *workflow, const char *part, const char *name)
{
    return json_object_get(json_object_get(json_object_get(workflow, "workflow"), part), name);
}

static const json_t *with_id(const json_t *list, const char *id)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_str_equal(json_string_value(json_object_get(json_array_get(list, i), "id")), id))
            return json_array_get(list, i);
    return NULL;
}

static const char *id_of(const json_t *task)
{
    return json_string_value(json_object_get(task, "id"));
}

static const char *name_at(const json_t *task, const char *list, size_t index)
{
    return json_string_value(json_array_get(json_object_get(task, list), index));
}

static bool lists(const json_t *task, const char *list, const char *wanted)
{
    const char *name;
    for (size_t i = 0; (name = name_at(task, list, i)); i++)
        if (g_str_equal(name, wanted))
            return true;
    return false;
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static double runtime_of(const json_t *workflow, const char *id)
{
    return number_in(with_id(list_in(workflow, "execution", "tasks"), id), "runtimeInSeconds");
}

static double size_of(const json_t *workflow, const char *file)
{
    return number_in(with_id(list_in(workflow, "specification", "files"), file), "sizeInBytes");
}

double total_work(const json_t *workflow)
{
    const json_t *tasks = list_in(workflow, "specification", "tasks");
    double sum = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        sum += runtime_of(workflow, id_of(json_array_get(tasks, i)));
    return sum;
}

static double path_to(const json_t *workflow, const char *id, json_t *known)
{
    const json_t *task = with_id(list_in(workflow, "specification", "tasks"), id);
    if (!json_object_get(known, id)) {
        double begin = 0;
        const char *parent;
        for (size_t i = 0; (parent = name_at(task, "parents", i)); i++)
            begin = fmax(begin, path_to(workflow, parent, known));
        json_object_set_new(known, id, json_real(begin + runtime_of(workflow, id)));
    }
    return number_in(known, id);
}

double longest_path(const json_t *workflow)
{
    const json_t *tasks = list_in(workflow, "specification", "tasks");
    json_t *known = json_object();
    double longest = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        longest = fmax(longest, path_to(workflow, id_of(json_array_get(tasks, i)), known));
    json_decref(known);
    return longest;
}

/* The log */

static char *read_line(const schedule *self, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
    REQUIRE(g_strv_length(fields) == 5, "a strange line: %s", line);
    double begin = g_ascii_strtod(fields[3], NULL);
    double end = g_ascii_strtod(fields[4], NULL);
    REQUIRE(begin >= 0 && end >= begin, "time runs backwards: %s", line);
    if (g_str_equal(fields[0], "run")) {
        int worker = (int)g_ascii_strtoll(fields[1], NULL, 10);
        run one = {with_id(list_in(self->workflow, "specification", "tasks"), fields[2]), worker,
                   MAX(worker - self->model->cores + 1, 0), begin, end};
        REQUIRE(one.task && one.memory <= self->model->gpus, "no such task or worker: %s", line);
        g_array_append_val(self->runs, one);
    } else if (!g_str_equal(fields[0], "fetch")) {
        int first = (int)g_ascii_strtoll(strchr(fields[1], 'g') + 1, NULL, 10) + 1;
        int last = (int)g_ascii_strtoll(strrchr(fields[1], 'g') + 1, NULL, 10) + 1;
        bool is_out = g_str_equal(fields[0], "out");
        copy one = {is_out || first != last ? first : 0, is_out ? 0 : last,
                    g_ascii_strtod(fields[2], NULL), begin, end};
        g_array_append_val(self->copies, one);
    }
    return NULL;
}

/* The rules */

static bool overlap(double begin, double end, double other_begin, double other_end)
{
    return begin < other_end && other_begin < end;
}

static char *check_run(const schedule *self, const run *one)
{
    const char *id = id_of(one->task);
    double due = runtime_of(self->workflow, id);
    if (one->memory)
        due = due / self->model->gpu_speed + self->model->gpu_overhead;
    REQUIRE(fabs(one->end - one->begin - due) < SLACK, "%s does not take its time", id);
    EACH(run, other, self->runs)
    {
        if (other == one)
            continue;
        REQUIRE(other->task != one->task, "%s runs twice", id);
        REQUIRE(other->worker != one->worker ||
                    !overlap(one->begin, one->end, other->begin, other->end),
                "%s overlaps %s", id, id_of(other->task));
        REQUIRE(other->end <= one->begin || !lists(one->task, "parents", id_of(other->task)),
                "%s begins before its parent %s ends", id, id_of(other->task));
    }
    return NULL;
}

static char *check_copy(const schedule *self, const copy *one)
{
    double rate = one->from && one->to ? self->model->peer_bandwidth : self->model->bandwidth;
    REQUIRE(rate > 0 && fabs(one->end - one->begin - one->bytes / rate) < SLACK,
            "the copy at %g does not take its time", one->begin);
    EACH(copy, other, self->copies)
    {
        REQUIRE(other == one || other->from != one->from || other->to != one->to ||
                    !overlap(one->begin, one->end, other->begin, other->end),
                "two copies share a link at %g", one->begin);
    }
    return NULL;
}

/* Whether a chain of copies leads from where the bytes were written. Files are known by size. */
static bool has_arrived(const schedule *self, double bytes, const run *writer, int memory,
                        double time, int hops)
{
    if (memory == writer->memory)
        return true;
    EACH(copy, one, self->copies)
    {
        if (hops && one->to == memory && one->bytes == bytes && one->begin >= writer->end &&
            one->end + self->model->latency < time + SLACK &&
            has_arrived(self, bytes, writer, one->from, one->begin, hops - 1))
            return true;
    }
    return false;
}

static char *check_data(const schedule *self, const run *one)
{
    double used = 0;
    const char *file;
    for (size_t i = 0; (file = name_at(one->task, "inputFiles", i)); i++) {
        run writer = {0};
        EACH(run, other, self->runs)
        {
            if (other != one && other->end <= one->begin && other->end >= writer.end &&
                lists(other->task, "outputFiles", file))
                writer = *other;
        }
        double bytes = size_of(self->workflow, file);
        used += lists(one->task, "outputFiles", file) ? 0 : bytes;
        REQUIRE(has_arrived(self, bytes, &writer, one->memory, one->begin, self->model->gpus),
                "%s begins without %s", id_of(one->task), file);
    }
    for (size_t i = 0; (file = name_at(one->task, "outputFiles", i)); i++)
        used += size_of(self->workflow, file);
    REQUIRE(!one->memory || used <= self->model->memory_size, "%s does not fit", id_of(one->task));
    return NULL;
}

static char *check_result(const schedule *self, const json_t *result)
{
    double last = 0;
    double busy = 0;
    double moved = 0;
    EACH(run, one, self->runs)
    {
        last = fmax(last, one->end);
        busy += one->end - one->begin;
    }
    EACH(copy, one, self->copies)
    {
        moved += one->bytes;
    }
    double offered = last * (self->model->cores + self->model->gpus);
    REQUIRE(self->runs->len == json_array_size(list_in(self->workflow, "specification", "tasks")),
            "%u runs are not one for each task", self->runs->len);
    REQUIRE(fabs(number_in(result, "makespan") - last) < SLACK, "the makespan is not %g", last);
    REQUIRE(fabs(number_in(result, "utilisation") - busy / offered) < 1e-9,
            "the utilisation is wrong");
    REQUIRE(number_in(result, "bytes_moved") == moved, "%g bytes moved", moved);
    REQUIRE(number_in(result, "ratio") >= 1, "it beats the lower bound");
    return NULL;
}

char *find_violation(const json_t *workflow, const hardware *model, const char *log,
                     const json_t *result, bool checks_data)
{
    g_autoptr(GArray) runs = g_array_sized_new(FALSE, FALSE, sizeof(run), 1);
    g_autoptr(GArray) copies = g_array_sized_new(FALSE, FALSE, sizeof(copy), 1);
    const schedule self = {workflow, model, runs, copies};
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    char *violation = NULL;
    for (char **line = lines; *line && **line && !violation; line++)
        violation = read_line(&self, *line);
    for (guint i = 0; i < runs->len && !violation; i++)
        violation = check_run(&self, &g_array_index(runs, run, i));
    for (guint i = 0; i < copies->len && !violation; i++)
        violation = check_copy(&self, &g_array_index(copies, copy, i));
    for (guint i = 0; checks_data && i < runs->len && !violation; i++)
        violation = check_data(&self, &g_array_index(runs, run, i));
    return violation ? violation : check_result(&self, result);
}
