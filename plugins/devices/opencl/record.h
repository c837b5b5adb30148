/* Where a portable kernel says that it failed. Each launch in flight has a record of its own. */
#ifndef HEDDLE_OPENCL_RECORD_H
#define HEDDLE_OPENCL_RECORD_H

#include "api.h"

#include <heddle-plugin/portable.h>

typedef struct record {
    cl_mem memory;
    hd_portable_failure copy;
    bool zeroed; /* `memory` is known to be */
    struct record *next_spare;
} record;

struct queue;

/* Gives a record that is zero by the time that the queue's next command starts. */
cl_int record_take(struct queue *lane, record **taken);
/* Enqueues the command that fills in `copy`. */
cl_int record_fetch(const struct queue *lane, record *self, cl_event *event);
/* `fetched` says whether that command has succeeded. NULL is ignored. */
void record_put_back(struct queue *lane, record *self, bool fetched);
void record_free_spares(struct queue *lane);

#endif
