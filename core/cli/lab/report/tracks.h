/* Tracks say what each lane was doing at every moment. */
#ifndef HEDDLE_CLI_LAB_REPORT_TRACKS_H
#define HEDDLE_CLI_LAB_REPORT_TRACKS_H

#include "analysis.h"

GArray *track_new(void);
/* Continues the track up to `end`, unless it is that far already. */
void track_extend(GArray *track, uint64_t end, lane_state state, uint64_t subject);
/* Adds the time spent in each state. */
void track_add_times(const GArray *track, uint64_t times[WORKER_STATES]);

/* Makes every track. A free worker whose own next task was ready is charged to the scheduler, which
 * moves that run's `taken` back. All other free time is left as STATE_NO_TASK. */
void lay_tracks(analysis *self);

#endif
