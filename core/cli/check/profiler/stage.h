/* A host for a profiler, which tells it of a run that never happened. */
#ifndef HEDDLE_CLI_CHECK_STAGE_H
#define HEDDLE_CLI_CHECK_STAGE_H

#include "../case.h"

#include <heddle-plugin/profiler.h>

typedef struct tale {
    uint32_t tasks;
    size_t batch;         /* the most events in one call */
    bool has_device;      /* a queued one, with engines and copies */
    bool sends_all_kinds; /* whether asked for or not */
    bool is_from_future;  /* with kinds, phases, statuses and ways that no header has yet */
    bool has_odd_names;
    bool guards_batches; /* they are read-only, and out of reach after the call */
    bool changes_thread; /* for each call */
} tale;

typedef struct stage stage;

stage *stage_new(const subject *tested, tale story);
/* These three return the plugin's status. */
hd_status stage_open(stage *self);
/* Gives it every event, until it fails. */
hd_status stage_perform(stage *self);
/* It frees the stage too. */
hd_status stage_close(stage *self);
void stage_free(stage *self);

#endif
