/* What the readers of records and of workflows share. */
#ifndef HEDDLE_CLI_LAB_READ_READ_H
#define HEDDLE_CLI_LAB_READ_READ_H

#include "../dag.h"

#include <stdio.h>

#define RECORD_MAGIC "\x89HDREC\r\n"

/* Of tasks, edges, uses or data: they have 32-bit indices. */
#define MOST_ITEMS 2000000000U
/* Of all durations or all bytes together, so that no sum of them overflows. */
#define GREATEST_SUM ((uint64_t)INT64_MAX)

static inline bool add_up(uint64_t *sum, uint64_t more)
{
    return !__builtin_add_overflow(*sum, more, sum) && *sum <= GREATEST_SUM;
}

/* dag_read, from a stream that it leaves open. `path` is for messages. */
dag *dag_read_stream(FILE *file, const char *path, GError **error);

/* Each fills a new dag. Their errors leave the path out. */
bool read_workflow(dag *graph, FILE *file, const char *path, GError **error);
bool read_record(dag *graph, FILE *file, const char *path, GError **error);

/* Returns false. */
bool refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
void warn_about(const char *path, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Valid UTF-8, with "?" for each control character. The caller frees it. */
char *printable(const char *text);

/* A name from a file, fit for a message: in quotes, cut short, without control characters. */
typedef struct quotation {
    char text[4 * 100 + sizeof "\"...\""];
} quotation;
quotation quote(const char *name);

#endif
