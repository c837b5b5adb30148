/* A runtime with the kernels that most tests need. */
#ifndef HEDDLE_TESTS_RIG_H
#define HEDDLE_TESTS_RIG_H

#include "harness.h"
#include "latch.h"

typedef struct rig {
    hd_runtime *runtime;
    hd_kernel *nothing;
    hd_kernel *increment; /* adds one to the uint64_t at the start of each operand */
    hd_kernel *failing;   /* with the words "it broke" */
    hd_kernel *signal;    /* takes SIGNAL */
    hd_kernel *note;      /* takes NOTE */
    hd_reducer *sum;      /* of one uint64_t */
    hd_buffer *counter;   /* one uint64_t, zeroed */
} rig;

/* The kernel raises one latch, then waits for another to reach a count. Either may be NULL. */
typedef struct signal_args {
    latch *raised, *awaited;
    unsigned count;
} signal_args;
#define SIGNAL(raised, awaited, count) HD_ARGS(&(signal_args){raised, awaited, count})

/* The kernel appends a letter. Tasks that share a diary must not overlap. */
typedef struct note_args {
    GString *diary;
    char letter;
} note_args;
#define NOTE(diary, letter) HD_ARGS(&(note_args){diary, (char)(letter)})

rig rig_around(hd_runtime *runtime);
rig rig_open(const char *scheduler, unsigned workers, const char *options);
rig rig_plain(unsigned workers);
/* No failure may be left unreported. */
void rig_close(const rig *self);

void rig_increment(const rig *self, unsigned times);
void rig_wait(const rig *self);

/* Keeps one worker in a kernel until it is lifted. */
typedef struct blockade {
    latch entered, lifted;
    hd_task task;
} blockade;
/* The task writes the counter. Returns once it is running. */
void blockade_begin(blockade *self, const rig *where);
void blockade_lift(blockade *self);

#endif
