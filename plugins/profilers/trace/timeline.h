/* Turns spooled events into the Trace Event Format, which Perfetto and chrome://tracing open. */
#ifndef HEDDLE_TRACE_TIMELINE_H
#define HEDDLE_TRACE_TIMELINE_H

#include "common/output.h"
#include "spool.h"

/* Returns the errno of a temporary file's failure, after which the trace is well-formed but has
 * gaps. A failure of `file` is left in it. */
int timeline_write(spool *events, const hd_profile_host *profile, output *file);

#endif
