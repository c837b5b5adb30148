/* The schedulers to compare, each run in a process of its own. */
#ifndef HEDDLE_CLI_LAB_SIM_CONTEST_H
#define HEDDLE_CLI_LAB_SIM_CONTEST_H

#include "../../cli.h"
#include "problem.h"

/* From the command line. Any list may be NULL; an item of the first two may be "A,B". */
typedef struct contest_rules {
    char **schedulers, **profilers, **settings;
    char *config_path, *record_path;
    const char *graph_path;
    int window; /* 0 for none */
    double timeout_seconds;
} contest_rules;

typedef struct contest contest;

/* Finds the plugins and loads none. The rules must outlast it. NULL after a message. */
contest *contest_new(const command *about, const contest_rules *rules);
void contest_free(contest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(contest, contest_free)

/* The `results` of the command's JSON, or NULL after a message about bad input. */
json_t *contest_run(const contest *self, const problem *posed);

#endif
