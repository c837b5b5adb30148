#include "matching.h"

#include <glib.h>

typedef struct search {
    task_class *const *classes;
    size_t count;
    uint32_t *spare;
    uint64_t unvisited;
} search;

/* Places up to `most` more tasks of a class, if need be by moving others. Returns how many. */
static uint32_t place(search *self, task_class *class, uint32_t most)
{
    uint64_t devices = class->devices & self->unvisited;
    self->unvisited &= ~devices;
    for (uint64_t left = devices; left; left &= left - 1) {
        int device = __builtin_ctzll(left);
        uint32_t placed = MIN(most, self->spare[device]);
        self->spare[device] -= placed;
        class->placed[device] += placed;
        if (placed)
            return placed;
    }
    for (uint64_t left = devices; left; left &= left - 1) {
        int device = __builtin_ctzll(left);
        for (size_t i = 0; i < self->count; i++) {
            task_class *other = self->classes[i];
            if (!other->placed[device])
                continue;
            uint32_t moved = place(self, other, MIN(most, other->placed[device]));
            other->placed[device] -= moved;
            class->placed[device] += moved;
            if (moved)
                return moved;
        }
    }
    return 0;
}

void match_tasks(task_class *const *classes, size_t count, uint64_t devices, uint32_t *spare)
{
    for (size_t i = 0; i < count; i++) {
        memset(classes[i]->placed, 0, sizeof classes[i]->placed);
        uint32_t left = (uint32_t)MIN(classes[i]->ready, UINT32_MAX), placed = 1;
        while (left && placed) {
            placed = place(&(search){classes, i, spare, devices}, classes[i], left);
            left -= placed;
        }
    }
}
