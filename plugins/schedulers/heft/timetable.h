/* When one crew's workers are free, while a plan is made. */
#ifndef HEDDLE_HEFT_TIMETABLE_H
#define HEDDLE_HEFT_TIMETABLE_H

#include "common/lookahead/agenda.h"

/* Remembering only the latest few keeps planning linear. */
#define MOST_GAPS 16

typedef struct gap {
    uint64_t begin, end;
} gap;

typedef struct timetable {
    uint64_t *free_at; /* a heap, with the soonest first */
    uint32_t size, gap_count;
    uint64_t last_gap_end;
    gap gaps[MOST_GAPS];
} timetable;

/* Where a task fits: in that gap, or if that is MOST_GAPS, after the first worker to be free. */
typedef struct opening {
    uint64_t start;
    uint32_t gap;
} opening;

static inline opening timetable_find(const timetable *self, uint64_t earliest, uint64_t duration)
{
    opening best = {time_max(earliest, self->free_at[0]), MOST_GAPS};
    if (time_sum(earliest, duration) > self->last_gap_end)
        return best;
    for (uint32_t i = 0; i < self->gap_count; i++) {
        uint64_t start = time_max(earliest, self->gaps[i].begin);
        if (start <= best.start && time_sum(start, duration) <= self->gaps[i].end)
            best = (opening){start, i};
    }
    return best;
}

static inline void timetable_add_gap(timetable *self, gap added)
{
    if (added.begin >= added.end)
        return;
    self->last_gap_end = time_max(self->last_gap_end, added.end);
    if (self->gap_count < MOST_GAPS) {
        self->gaps[self->gap_count++] = added;
        return;
    }
    gap *oldest = self->gaps;
    for (gap *one = self->gaps + 1; one < self->gaps + MOST_GAPS; one++)
        oldest = one->end < oldest->end ? one : oldest;
    if (added.end > oldest->end)
        *oldest = added;
}

/* The first worker to be free is now free at that later time. */
static inline void timetable_occupy(timetable *self, uint64_t until)
{
    uint32_t hole = 0;
    for (uint32_t child; (child = 2 * hole + 1) < self->size; hole = child) {
        child += child + 1 < self->size && self->free_at[child + 1] < self->free_at[child];
        if (self->free_at[child] >= until)
            break;
        self->free_at[hole] = self->free_at[child];
    }
    self->free_at[hole] = until;
}

static inline void timetable_book(timetable *self, opening chosen, uint64_t duration)
{
    uint64_t end = time_sum(chosen.start, duration);
    if (chosen.gap == MOST_GAPS) {
        timetable_add_gap(self, (gap){self->free_at[0], chosen.start});
        timetable_occupy(self, end);
        return;
    }
    gap used = self->gaps[chosen.gap];
    self->gaps[chosen.gap] = self->gaps[--self->gap_count];
    timetable_add_gap(self, (gap){used.begin, chosen.start});
    timetable_add_gap(self, (gap){end, used.end});
}

#endif
