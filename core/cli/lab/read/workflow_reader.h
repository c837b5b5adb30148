/* The state of reading a WfFormat file. */
#ifndef HEDDLE_CLI_LAB_READ_WORKFLOW_READER_H
#define HEDDLE_CLI_LAB_READ_WORKFLOW_READER_H

#include "json_stream.h"
#include "workflow.h"

typedef struct reader {
    workflow result;
    dag *graph;
    json_stream *text;
    /* From names to their numbers. */
    GHashTable *tasks, *files, *kernels, *classes;
    place here;
    GError *refusal;
    bool has_version, has_extension, has_extension_version;
    bool has_part[PART_COUNT];
} reader;

#define refuse_here(self, ...) refuse_at(&(self)->refusal, (self)->here, __VA_ARGS__)

/* Adds the object at `here` to the result, or sets the refusal and returns false. */
bool read_element(reader *self, json_t *element);

#endif
