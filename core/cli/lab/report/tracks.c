#include "tracks.h"

GArray *track_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(segment));
}

static uint64_t track_end(const GArray *track)
{
    return track->len ? g_array_index(track, segment, track->len - 1).end : 0;
}

void track_extend(GArray *track, uint64_t end, lane_state state, uint64_t subject)
{
    uint64_t reached = track_end(track);
    /* A run or a copy that took no time stays, so that the page can show where it was. */
    bool is_work = state == STATE_BUSY || state == STATE_COPY;
    if (end < reached || (end == reached && !is_work))
        return;
    segment *last = track->len ? &g_array_index(track, segment, track->len - 1) : NULL;
    segment next = {.end = end, .subject = subject, .state = state};
    if (last && !is_work && last->state == state && last->subject == subject)
        last->end = end;
    else
        g_array_append_val(track, next);
}

void track_add_times(const GArray *track, uint64_t times[WORKER_STATES])
{
    uint64_t begin = 0;
    for (guint i = 0; i < track->len; i++) {
        const segment *each = &g_array_index(track, segment, i);
        times[each->state] += each->end - begin;
        begin = each->end;
    }
}

typedef struct worker_walk {
    analysis *whole;
    uint32_t worker;
    GArray *track;
    const GArray *slices;
    guint next_slice;
} worker_walk;

/* The worker is free until `end`, when it turns to `next`, which may be NULL. */
static void stay_free(worker_walk *walk, uint64_t end, block_run *next)
{
    if (next && next->was_awaited) {
        uint64_t ready = MAX(walk->whole->tasks[next->task].ready, track_end(walk->track));
        track_extend(walk->track, MIN(ready, end), STATE_NO_TASK, 0);
        track_extend(walk->track, end, STATE_SCHEDULER, 0);
        next->taken = MIN(next->taken, MIN(ready, end));
    }
    track_extend(walk->track, end, STATE_NO_TASK, 0);
}

static block_run *run_fetched_for(const worker_walk *walk, uint32_t task, block_run *next)
{
    block_run *run = next && next->task == task ? next : first_run_of(walk->whole, task);
    return run && run->worker == walk->worker ? run : NULL;
}

/* A driver may wait for data while its engines run. That time is busy. */
static void stay_idle(worker_walk *walk, uint64_t end, block_run *next)
{
    for (; walk->next_slice < walk->slices->len; walk->next_slice++) {
        const slice *fetch = &g_array_index(walk->slices, slice, walk->next_slice);
        if (fetch->kind != SLICE_FETCH)
            continue;
        uint64_t from = analysis_time(walk->whole, fetch->begin);
        uint64_t to = analysis_time(walk->whole, fetch->end);
        if (from >= end)
            break;
        block_run *fetched = run_fetched_for(walk, (uint32_t)fetch->subject, next);
        stay_free(walk, from, fetched);
        track_extend(walk->track, MIN(to, end), STATE_DATA, fetch->subject);
        if (to > end)
            break;
    }
    stay_free(walk, end, next);
}

static GArray *worker_track(analysis *self, uint32_t worker)
{
    worker_walk walk = {self, worker, track_new(), self->graph->run->lanes[worker].slices, 0};
    for (size_t i = self->first_runs[worker]; i < self->first_runs[worker + 1]; i++) {
        block_run *run = &self->runs[i];
        stay_idle(&walk, run->begin, run);
        track_extend(walk.track, run->end, STATE_BUSY, run->task);
    }
    stay_idle(&walk, self->span, NULL);
    return walk.track;
}

static GArray *engine_track(const analysis *self, const GArray *slices)
{
    static const lane_state states[] = {
        [SLICE_RUN] = STATE_BUSY, [SLICE_FETCH] = STATE_DATA, [SLICE_COPY] = STATE_COPY};
    GArray *track = track_new();
    for (guint i = 0; i < slices->len; i++) {
        const slice *each = &g_array_index(slices, slice, i);
        track_extend(track, analysis_time(self, each->begin), STATE_NO_TASK, 0);
        track_extend(track, analysis_time(self, each->end), states[each->kind], each->subject);
    }
    track_extend(track, self->span, STATE_NO_TASK, 0);
    return track;
}

static GArray *critical_track(const analysis *self)
{
    GArray *track = track_new();
    for (guint i = 0; i < self->critical_tasks->len; i++) {
        uint32_t task = g_array_index(self->critical_tasks, uint32_t, i);
        for (size_t r = self->tasks[task].first_run; r < self->tasks[task + 1].first_run; r++) {
            track_extend(track, self->runs_by_task[r]->begin, STATE_NO_TASK, 0);
            track_extend(track, self->runs_by_task[r]->end, STATE_BUSY, task);
        }
    }
    track_extend(track, self->span, STATE_NO_TASK, 0);
    return track;
}

void lay_tracks(analysis *self)
{
    const timeline *run = self->graph->run;
    self->tracks = g_new(GArray *, run->lane_count);
    for (uint32_t i = 0; i < run->lane_count; i++)
        self->tracks[i] = i < run->worker_count ? worker_track(self, i)
                                                : engine_track(self, run->lanes[i].slices);
    self->critical_track = critical_track(self);
}
