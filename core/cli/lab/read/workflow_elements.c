/* Reads one element of a WfFormat file's arrays, and checks it alone. */
#include "workflow_reader.h"

#include <math.h>
#include <string.h>

#define MOST_BYTES 0x1p53 /* that a real holds exactly */

/* A name that is new gets the next number, and `kept` is then set to a lasting copy. */
static uint32_t number(reader *self, GHashTable *table, const char *name, size_t next,
                       const char **kept)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(table, name));
    if (known)
        return known - 1;
    char *copy = g_string_chunk_insert(self->graph->strings, name);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    g_hash_table_insert(table, copy, GUINT_TO_POINTER(next + 1));
    *kept = copy;
    return (uint32_t)next;
}

static uint32_t task_named(reader *self, const char *id, const char *role)
{
    const char *kept = NULL;
    uint32_t task = number(self, self->tasks, id, self->result.tasks.count, &kept);
    if (kept)
        list_add(&self->result.tasks, (workflow_task){.id = kept,
                                                      .duration = DAG_NO_TIME,
                                                      .declared = self->here,
                                                      .first_role = role,
                                                      .program = DAG_NONE});
    return task;
}

static uint32_t file_named(reader *self, const char *id)
{
    const char *kept = NULL;
    uint32_t file = number(self, self->files, id, self->result.files.count, &kept);
    if (kept)
        list_add(&self->result.files, (workflow_file){kept, {0, DAG_NO_TIME}, self->here, false});
    return file;
}

static uint32_t kernel_named(reader *self, const char *name)
{
    const char *kept = NULL;
    uint32_t kernel = number(self, self->kernels, name, self->result.kernels.count, &kept);
    if (kept)
        list_add(&self->result.kernels, kept);
    return kernel;
}

/* "mAdd_ID0000017" and "mAdd-17" both give "mAdd". */
static uint32_t kernel_of_task(reader *self, const char *name)
{
    static const char separators[] = "_-.#: ";
    size_t whole = strlen(name), length = whole;
    while (length > 0 && g_ascii_isdigit(name[length - 1]))
        length--;
    if (length < whole && length > 2 && strncmp(name + length - 2, "ID", 2) == 0 &&
        strchr(separators, name[length - 3]))
        length -= 2;
    while (length < whole && length > 0 && strchr(separators, name[length - 1]))
        length--;
    g_autofree char *stem = g_strndup(name, length);
    return kernel_named(self, length ? stem : "task");
}

static const json_t *member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static const char *required_text(reader *self, const json_t *object, const char *key)
{
    const char *text = json_string_value(member(object, key));
    if (!text)
        refuse_here(self, "\"%s\" is %s", key, member(object, key) ? "not a string" : "missing");
    return text;
}

/* A number from 0 to `most`. `owner` and `id` say whose it is. */
static bool read_amount(reader *self, const json_t *value, const char *key, double most,
                        const char *owner, const char *id, double *amount)
{
    *amount = json_number_value(value);
    if (!json_is_number(value))
        return refuse_here(self, "%s %s: %s is %s", owner, quote(id).text, key,
                           value ? "not a number" : "missing");
    if (*amount < 0)
        return refuse_here(self, "%s %s: %s is negative (%g)", owner, quote(id).text, key, *amount);
    if (*amount > most)
        return refuse_here(self, "%s %s: %s is too large (%g; the limit is %g)", owner,
                           quote(id).text, key, *amount, most);
    return true;
}

static bool read_time(reader *self, const json_t *value, const char *key, const char *owner,
                      const char *id, uint64_t *time)
{
    double seconds;
    if (!read_amount(self, value, key, (double)GREATEST_SUM / 1e9, owner, id, &seconds))
        return false;
    *time = (uint64_t)round(seconds * 1e9);
    return true;
}

static bool read_size(reader *self, const json_t *value, const char *owner, const char *id,
                      uint64_t *size)
{
    double bytes;
    if (!read_amount(self, value, "sizeInBytes", MOST_BYTES, owner, id, &bytes))
        return false;
    *size = (uint64_t)ceil(bytes);
    return true;
}

typedef enum relation {
    PARENTS,
    CHILDREN,
    INPUTS,
    OUTPUTS
} relation;

static bool read_relation(reader *self, const json_t *element, uint32_t task, relation which)
{
    static const char *const keys[] = {"parents", "children", "inputFiles", "outputFiles"};
    workflow *result = &self->result;
    const json_t *list = member(element, keys[which]);
    bool is_valid = !list || json_is_array(list);
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        const char *id = json_string_value(json_array_get(list, i));
        if (!id)
            is_valid = false;
        else if (which == PARENTS)
            list_add(&result->edges, (edge){task_named(self, id, "parent"), task});
        else if (which == CHILDREN)
            list_add(&result->edges, (edge){task, task_named(self, id, "child")});
        else
            list_add(
                &result->uses,
                (workflow_use){task, {file_named(self, id), which == INPUTS ? HD_READ : HD_WRITE}});
    }
    return is_valid || refuse_here(self, "task %s: \"%s\" is not an array of strings",
                                   quote(result->tasks.at[task].id).text, keys[which]);
}

static bool read_task(reader *self, json_t *element)
{
    const char *id = required_text(self, element, "id");
    if (!id)
        return false;
    uint32_t index = task_named(self, id, "task");
    workflow_task *task = &self->result.tasks.at[index];
    if (task->is_declared)
        return refuse_here(self, "duplicate task id %s: element %u, on line %u, has it too",
                           quote(id).text, task->declared.index, task->declared.line);
    const char *name = json_string_value(member(element, "name"));
    task->is_declared = true;
    task->declared = self->here;
    task->kernel = kernel_of_task(self, name ? name : id);
    list_add(&self->result.declared, index);
    return read_relation(self, element, index, PARENTS) &&
           read_relation(self, element, index, CHILDREN) &&
           read_relation(self, element, index, INPUTS) &&
           read_relation(self, element, index, OUTPUTS);
}

static bool read_file(reader *self, json_t *element)
{
    const char *id = required_text(self, element, "id");
    uint64_t bytes;
    if (!id || !read_size(self, member(element, "sizeInBytes"), "file", id, &bytes))
        return false;
    uint32_t index = file_named(self, id);
    workflow_file *file = &self->result.files.at[index];
    if (file->is_declared && file->datum.bytes != bytes)
        return refuse_here(self, "duplicate file id %s: element %u, on line %u, has another size",
                           quote(id).text, file->declared.index, file->declared.line);
    *file = (workflow_file){file->id, {bytes, DAG_NO_TIME}, self->here, true};
    return true;
}

static bool read_run(reader *self, json_t *element)
{
    const char *id = required_text(self, element, "id");
    if (!id)
        return false;
    uint32_t index = task_named(self, id, "task");
    workflow_task *task = &self->result.tasks.at[index];
    if (task->duration != DAG_NO_TIME)
        return refuse_here(self, "duplicate task id %s: it has a duration already", quote(id).text);
    const json_t *priority = member(element, "priority");
    if (priority && !json_is_number(priority))
        return refuse_here(self, "task %s: priority is not a number", quote(id).text);
    task->priority = (int32_t)fmax(INT32_MIN, fmin(round(json_number_value(priority)), INT32_MAX));
    /* Some systems give a whole script, which names no kernel. */
    const char *program = json_string_value(member(member(element, "command"), "program"));
    if (program && *program && !strchr(program, '\n'))
        task->program = kernel_named(self, program);
    return read_time(self, member(element, "runtimeInSeconds"), "the duration runtimeInSeconds",
                     "task", id, &task->duration);
}

/* In the extension a misspelt name would silently change the result. */
static bool has_only(reader *self, json_t *element, const char *const *keys)
{
    for (void *at = json_object_iter(element); at; at = json_object_iter_next(element, at))
        if (!g_strv_contains(keys, json_object_iter_key(at)))
            return refuse_here(self, "unknown member %s", quote(json_object_iter_key(at)).text);
    return true;
}

static bool read_costs(reader *self, json_t *element)
{
    const char *id = required_text(self, element, "id");
    if (!id || !has_only(self, element, (const char *[]){"id", "runtimeInSeconds", NULL}))
        return false;
    uint32_t task = task_named(self, id, "task");
    if (self->result.tasks.at[task].has_costs)
        return refuse_here(self, "duplicate task id %s: it has costs already", quote(id).text);
    self->result.tasks.at[task].has_costs = true;
    json_t *times = json_object_get(element, "runtimeInSeconds");
    if (json_object_size(times) == 0)
        return refuse_here(self,
                           "task %s: runtimeInSeconds must be an object that gives a duration for "
                           "at least one class of workers",
                           quote(id).text);
    GPtrArray *names = self->graph->class_names;
    for (void *at = json_object_iter(times); at; at = json_object_iter_next(times, at)) {
        const char *name = json_object_iter_key(at), *kept = NULL;
        dag_cost cost = {task, number(self, self->classes, name, names->len, &kept), 0};
        if (kept)
            g_ptr_array_add(names, g_strdup(kept));
        g_autofree char *key = g_strconcat("the duration on ", quote(name).text, NULL);
        if (!read_time(self, json_object_iter_value(at), key, "task", id, &cost.duration))
            return false;
        list_add(&self->result.costs, cost);
    }
    return true;
}

static bool read_edge(reader *self, json_t *element)
{
    static const char *const keys[] = {"parent", "child", "sizeInBytes", "timeInSeconds", NULL};
    const char *from = required_text(self, element, "parent");
    const char *to = from ? required_text(self, element, "child") : NULL;
    if (!to || !has_only(self, element, keys))
        return false;
    const json_t *size = member(element, "sizeInBytes"), *time = member(element, "timeInSeconds");
    dag_datum datum = {0, DAG_NO_TIME};
    if (!size && !time)
        return refuse_here(self, "the edge to %s needs sizeInBytes or timeInSeconds",
                           quote(to).text);
    if ((size && !read_size(self, size, "the edge to", to, &datum.bytes)) ||
        (time && !read_time(self, time, "timeInSeconds", "the edge to", to, &datum.delay)))
        return false;

    workflow *result = &self->result;
    uint32_t parent = task_named(self, from, "parent"), child = task_named(self, to, "child");
    uint32_t file = (uint32_t)result->files.count;
    list_add(&result->files, (workflow_file){NULL, datum, self->here, true});
    list_add(&result->edges, (edge){parent, child});
    list_add(&result->uses, (workflow_use){parent, {file, HD_WRITE}});
    list_add(&result->uses, (workflow_use){child, {file, HD_READ}});
    return true;
}

bool read_element(reader *self, json_t *element)
{
    static bool (*const readers[PART_COUNT])(reader *, json_t *) = {read_task, read_file, read_run,
                                                                    read_costs, read_edge};
    return readers[self->here.part](self, element);
}
