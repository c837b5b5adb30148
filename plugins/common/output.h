/* The file that a plugin writes its results to. */
#ifndef HEDDLE_COMMON_OUTPUT_H
#define HEDDLE_COMMON_OUTPUT_H

#include <heddle-plugin/plugin.h>

typedef struct output {
    const hd_host *host;
    char *path;
    int descriptor;
    int error;      /* the errno of the first write that failed */
    bool is_stream; /* the program's own standard output or error */
    bool is_pipe;
} output;

/* Creates or empties `path`. While another output has that file, in this process or any other, it
 * warns and takes a numbered name: run.2.json for run.json. /dev/stdout and /dev/stderr continue
 * the program's own streams. On failure there is nothing to close. */
hd_status output_open(output *self, const hd_host *host, const char *path);

/* A failure is kept for output_close, and later writes do nothing. */
void output_write(output *self, const char *bytes, size_t size);

hd_status output_close(output *self);

#endif
