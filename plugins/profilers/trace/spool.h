/* Keeps events until the trace is written: packed, and on disk but for the latest chunk. This is
 * the only part of the profiler that runs beside the program's tasks. */
#ifndef HEDDLE_TRACE_SPOOL_H
#define HEDDLE_TRACE_SPOOL_H

#include "scratch.h"

#include <heddle-plugin/profiler.h>

#define SPOOL_KINDS                                                        \
    (HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_BLOCK) |   \
     HD_PROFILE_BIT(HD_PROFILE_FAULT) | HD_PROFILE_BIT(HD_PROFILE_EDGE) |  \
     HD_PROFILE_BIT(HD_PROFILE_QUEUE) | HD_PROFILE_BIT(HD_PROFILE_PHASE) | \
     HD_PROFILE_BIT(HD_PROFILE_COPY) | HD_PROFILE_BIT(HD_PROFILE_LAUNCH))

enum {
    SPOOL_CHUNK_WORDS = 16384
};

/* What a packed event is measured from. */
typedef struct spool_context {
    uint64_t run_task, edge_task, time;
    uint32_t lane;
} spool_context;

typedef struct spool {
    scratch file;
    bool keep_edges;
    uint64_t stored_chunks;
    spool_context context;
    size_t used;
    uint32_t chunk[SPOOL_CHUNK_WORDS];
    uint32_t loaded[SPOOL_CHUNK_WORDS];
} spool;

/* `self` is all zero. Both return an errno. After a failed append, add no more; what came before
 * can still be replayed. */
int spool_init(spool *self, bool keep_edges);
int spool_append(spool *self, const hd_profile_event *events, size_t count);
void spool_free(const spool *self);

static inline uint64_t spool_most_events(const spool *self)
{
    return self->stored_chunks * SPOOL_CHUNK_WORDS + self->used;
}

typedef void spool_visitor(void *context, const hd_profile_event *event);

/* Visits every event, in the order of appending. A failure is left in `file.error`. */
void spool_replay(spool *self, spool_visitor *visit, void *context);

#endif
