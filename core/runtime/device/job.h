/* A task on its way through a queued device. Only that device's driver makes and ends one. */
#ifndef HEDDLE_RUNTIME_JOB_H
#define HEDDLE_RUNTIME_JOB_H

#include "graph.h"
#include "repertoire.h"
#include "reserve.h"

typedef struct job {
    hd_launch launch; /* first, so that a launch leads back to its job */
    hd_call call;
    queued *on; /* fixed, though jobs are reused */
    task *task;
    const choice *chosen;
    reservation room;
    ARRAY(stake) stakes;
    ARRAY(hd_operand) operands;
    ARRAY(hd_place) places;
    /* For a replay; see lowering.h. */
    hd_graph_launch graph;
    node_faults node_faults;

    /* The first failure of the program's own function, from any thread. */
    spinlock lock;
    hd_status fault;
    char *fault_words;

    uint64_t operation;   /* its number on its queue */
    uint64_t began;       /* for profiles */
    uint64_t launched_at; /* for estimates */
    bool chained;
    bool shared; /* another device could have run it */
    bool
        followed; /* a successor is behind it on the queue, so nobody may need to hear of its end */
    struct job *next;
} job;

/* NULL if memory is short. */
job *job_create(queued *on);
void job_free(job *self);

typedef enum staging {
    STAGED,
    STAGING_BUSY,     /* there will be room when other jobs have ended */
    STAGING_HELD_UP,  /* ...or when the program releases an acquire */
    STAGING_DECLINED, /* this device cannot run it, but another might */
    STAGING_FAILED
} staging;

/* Chooses an implementation, reserves memory, brings the inputs and launches. Unless it is staged,
 * this thread's error says why, and the job is free again. */
staging job_start(job *self, seat *driving, task *due, uint32_t queue, bool may_wait);

/* Parts of that. Planning chooses the implementation, and gives STAGED with the size of the area
 * for scratch and workspace. Promising follows the launch. */
staging job_plan(job *self, task *due, uint32_t queue, size_t *workspace_size, size_t *area_size);
void job_place_extras(job *self, hd_place area, size_t workspace_size);
void job_promise(job *self);

/* Has the task fail when the launch ends, unless it is to already. `words` may be NULL. */
void job_note_fault(job *self, hd_status status, const char *words);

/* The launch has ended with `status`. Fails the task if need be, and frees what the job held. */
void job_end(job *self, hd_status status);
/* The device is lost: frees what the job held, and leaves the data as it was before. */
void job_abandon(job *self);

/* hd_device_host.report */
void job_report(const hd_device_host *host, const hd_launch *launch, uint32_t engine,
                uint32_t block, uint32_t part, uint64_t begin, uint64_t end);

#endif
