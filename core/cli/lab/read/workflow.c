/* Walks a WfFormat file: its versions, and the arrays that matter. */
#include "workflow_reader.h"

#include <string.h>

#define SCHEMA_VERSION "1.5"
#define EXTENSION_VERSION 1

static const char *const part_paths[PART_COUNT] = {
    [PART_TASKS] = "workflow.specification.tasks", [PART_FILES] = "workflow.specification.files",
    [PART_RUNS] = "workflow.execution.tasks",      [PART_COSTS] = "workflow.heddle.costs",
    [PART_EDGES] = "workflow.heddle.edges",
};

bool refuse_at(GError **error, place where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return refuse(error, "line %u, %s[%u]: %s", where.line, part_paths[where.part], where.index,
                  cause);
}

static bool is_too_large(const workflow *result)
{
    return (uint64_t)result->tasks.count + result->files.count + result->edges.count +
               result->uses.count + result->costs.count >
           MOST_ITEMS;
}

/* After a refusal the text is still searched for its versions, which may explain it. */
static bool is_settled(const reader *self)
{
    return self->refusal && self->has_version &&
           (self->has_extension_version || !self->has_extension);
}

static void read_part(reader *self, workflow_part part)
{
    if (self->has_part[part] && !self->refusal)
        refuse(&self->refusal, "%s is given twice", part_paths[part]);
    self->has_part[part] = true;
    for (uint32_t i = 0; !is_settled(self) && json_stream_element(self->text, i); i++) {
        json_stream_peek(self->text);
        self->here = (place){(uint32_t)json_stream_line(self->text), i, part};
        json_t *element = json_stream_value(self->text);
        if (self->refusal)
            continue;
        if (!element)
            refuse(&self->refusal, "%s, in %s[%u]", json_stream_fault(self->text), part_paths[part],
                   i);
        else if (!json_is_object(element))
            refuse_here(self, "this is not an object");
        else if (read_element(self, element) && is_too_large(&self->result))
            refuse_here(self, "the workflow has more than %u items", MOST_ITEMS);
    }
}

static void read_version(reader *self, const json_t *value)
{
    self->has_version = true;
    const char *text = json_string_value(value);
    if (!value || g_strcmp0(text, SCHEMA_VERSION) == 0)
        return;
    g_clear_error(&self->refusal);
    if (text)
        refuse(&self->refusal, "unknown schemaVersion %s: only WfFormat " SCHEMA_VERSION " is read",
               quote(text).text);
    else
        refuse(&self->refusal,
               "unknown schemaVersion: it must be the string \"" SCHEMA_VERSION "\"");
}

static void read_setting(reader *self, const char *path)
{
    const json_t *value = json_stream_value(self->text);
    if (strcmp(path, "schemaVersion") == 0) {
        read_version(self, value);
    } else if (strcmp(path, "name") == 0 && json_string_length(value) > 0) {
        g_free(self->graph->name);
        self->graph->name = g_strdup(json_string_value(value));
    } else if (strcmp(path, "workflow.heddle.version") == 0) {
        self->has_extension_version = true;
        if (value && json_number_value(value) != EXTENSION_VERSION) {
            g_clear_error(&self->refusal);
            refuse(&self->refusal, "unknown %s %g: only the number %d is read", path,
                   json_number_value(value), EXTENSION_VERSION);
        }
    } else if (g_str_has_prefix(path, "workflow.heddle.") && !self->refusal) {
        refuse(&self->refusal, "unknown member %s", quote(path).text);
    }
}

static void read_object(reader *self, const char *prefix)
{
    static const char *const objects[] = {"workflow", "workflow.specification",
                                          "workflow.execution", "workflow.heddle", NULL};
    const char *key;
    for (size_t i = 0; !is_settled(self) && (key = json_stream_member(self->text, i)); i++) {
        g_autofree char *path = g_strconcat(prefix, *prefix ? "." : "", key, NULL);
        workflow_part part = 0;
        while (part < PART_COUNT && strcmp(path, part_paths[part]) != 0)
            part++;
        bool is_null = json_stream_peek(self->text) == 'n';
        if (part < PART_COUNT && !is_null) {
            read_part(self, part);
        } else if (g_strv_contains(objects, path) && !is_null) {
            self->has_extension |= strcmp(path, "workflow.heddle") == 0;
            read_object(self, path);
        } else {
            read_setting(self, path);
        }
    }
}

static bool read_text(reader *self, GError **error)
{
    int first = json_stream_peek(self->text);
    if (first == 0xff || first == 0xfe || first == 0)
        return refuse(error, "this is neither a Heddle record nor JSON in UTF-8 (is it UTF-16?)");
    if (first == 0x1f)
        return refuse(error, "this seems to be compressed; unpack it with gunzip first");
    if (first != '{')
        return refuse(error, "this is neither a Heddle record nor a WfFormat workflow, which is a "
                             "JSON object");
    read_object(self, "");
    json_stream_finish(self->text);
    if (self->refusal) {
        g_propagate_error(error, g_steal_pointer(&self->refusal));
        return false;
    }
    if (json_stream_fault(self->text))
        return refuse(error, "%s", json_stream_fault(self->text));
    if (!self->has_version)
        return refuse(error, "this is not a WfFormat workflow: schemaVersion is missing");
    if (self->has_extension && !self->has_extension_version)
        return refuse(error, "workflow.heddle.version is missing: it must be %d",
                      EXTENSION_VERSION);
    if (self->result.declared.count == 0)
        return refuse(error, "%s is %s", part_paths[PART_TASKS],
                      self->has_part[PART_TASKS] ? "empty" : "missing");
    self->result.lists_files = self->has_part[PART_FILES];
    return true;
}

/* FNV-1a. Under g_str_hash short names such as "Ez" and "FY" collide, as do all made of them. */
static guint hash_name(const void *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const unsigned char *at = name; *at; at++)
        hash = (hash ^ *at) * UINT64_C(0x100000001b3);
    return (guint)(hash ^ hash >> 32);
}

bool read_workflow(dag *graph, FILE *file, const char *path, GError **error)
{
    reader self = {.graph = graph, .text = json_stream_new(file)};
    GHashTable **tables[] = {&self.tasks, &self.files, &self.kernels, &self.classes};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new(hash_name, g_str_equal);
    bool is_read = read_text(&self, error);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(*tables[i]);
    json_stream_free(self.text);

    workflow *result = &self.result;
    is_read = is_read && workflow_to_dag(result, graph, path, error);
    g_free(result->tasks.at);
    g_free(result->declared.at);
    g_free(result->files.at);
    g_free(result->edges.at);
    g_free(result->uses.at);
    g_free(result->costs.at);
    g_free(result->kernels.at);
    return is_read;
}
