/* The ways in which a task does not succeed, as profilers tell them apart. */
#ifndef HEDDLE_COMMON_OUTCOME_H
#define HEDDLE_COMMON_OUTCOME_H

#include <heddle-plugin/profiler.h>

typedef enum outcome {
    OUTCOME_FAILED,
    OUTCOME_SKIPPED,
    OUTCOME_CANCELLED,
    OUTCOME_ELIDED,
    OUTCOME_COUNT
} outcome;

/* `event` is an HD_PROFILE_FAULT. */
static inline outcome outcome_of(const hd_profile_event *event)
{
    if (event->fault.status == HD_ELIDED)
        return OUTCOME_ELIDED;
    if (event->fault.cause != event->fault.task)
        return OUTCOME_SKIPPED;
    return event->fault.status == HD_CANCELLED ? OUTCOME_CANCELLED : OUTCOME_FAILED;
}

static inline const char *outcome_name(outcome self)
{
    static const char *const names[] = {"failed", "skipped", "cancelled", "elided"};
    return names[self];
}

#endif
