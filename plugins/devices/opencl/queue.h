/* An in-order command queue, and the operations on it whose outcomes the host has yet to take. */
#ifndef HEDDLE_OPENCL_QUEUE_H
#define HEDDLE_OPENCL_QUEUE_H

#include "device.h"
#include "record.h"

typedef struct operation {
    cl_event end;
    cl_event start;          /* of an earlier command, if there are several; else NULL */
    record *record;          /* or NULL */
    const hd_launch *launch; /* NULL for a copy */
    uint64_t queued_at;      /* on the host's clock, if timed */
    hd_status outcome;       /* if its commands succeed */
} operation;

typedef struct queue {
    device *owner;
    uint32_t number;
    cl_command_queue native;
    bool timed;
    bool flushed;
    operation *ring;
    size_t capacity;       /* a power of two */
    uint64_t oldest, next; /* numbers of operations */
    uint64_t watched;      /* one more than the last that got a callback */
    uint64_t reported_until;
    record *spare_records;
} queue;

/* Call queue_close even if this fails. */
cl_int queue_open(queue *self, device *owner, uint32_t number);
void queue_close(queue *self);

/* Takes over the events of commands that have just been enqueued. */
hd_status queue_add(queue *self, const operation *added);
/* The slots of these names. */
hd_status queue_poll(queue *self);
void queue_watch(queue *self, uint64_t number);

/* Waits until none of its commands can touch host memory. Any thread may call it. */
void queue_leave_host_memory(const queue *self);

#endif
