/* A runtime with the kernels that most tests need. */
#ifndef HEDDLE_TESTS_RIG_H
#define HEDDLE_TESTS_RIG_H

#include "harness.h"
#include "latch.h"

typedef struct rig {
    hd_runtime *runtime;
    hd_kernel *nothing;
    hd_kernel *increment;               /* adds one to the uint64_t at the start of each operand */
    hd_kernel *failing;                 /* with the words "it broke" */
    hd_kernel *signal;                  /* takes SIGNAL */
    hd_kernel *note;                    /* takes NOTE */
    hd_kernel *script, *waiting_script; /* see script.h */
    hd_reducer *sum;                    /* of one uint64_t */
    hd_buffer *counter;                 /* one uint64_t, zeroed */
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

/* These open a rig as the test's state, and close it afterwards. `options` are those of the
 * `runtime` group. */
typedef struct rig_plan {
    const char *scheduler;
    unsigned workers;
    const char *options;
} rig_plan;
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define ON_RIG(test, scheduler, workers, options)                                               \
    {                                                                                           \
#test " under " scheduler " on " #workers, test, rig_set_up, rig_tear_down, &(rig_plan) \
        {                                                                                       \
            "\"" scheduler "\"", workers, options                                               \
        }                                                                                       \
    }
#define ON_TEAMS(test, scheduler, options)                                    \
    ON_RIG(test, scheduler, 1, options), ON_RIG(test, scheduler, 2, options), \
        ON_RIG(test, scheduler, 4, options)
#define EVERYWHERE_WITH(test, options) \
    ON_TEAMS(test, "ws", options), ON_TEAMS(test, "fifo", options), ON_TEAMS(test, "debug", options)
#define EVERYWHERE(test) EVERYWHERE_WITH(test, "")
#define ONCE(test) ON_RIG(test, "ws", 2, "")

void rig_increment(const rig *self, unsigned times);
void rig_wait(const rig *self);
/* Waits for every task. The earliest failure must be this one. */
#define rig_wait_for_error(self, ...) \
    assert_error(hd_wait_all((self)->runtime, HD_FOREVER), __VA_ARGS__)

/* Keeps one worker in a kernel until it is lifted. */
typedef struct blockade {
    latch entered, lifted;
    hd_task task;
} blockade;
/* The task writes the counter. Returns once it is running. */
void blockade_begin(blockade *self, const rig *where);
void blockade_lift(blockade *self);

#endif
