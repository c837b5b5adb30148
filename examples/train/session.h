/* One run, on one rank. */
#ifndef EXAMPLES_TRAIN_SESSION_H
#define EXAMPLES_TRAIN_SESSION_H

#include "checkpoint.h"

typedef struct request {
    recipe plan;
    method how;
    size_t steps;
    const char *text_path, *checkpoint_path, *output_path;
    size_t checkpoint_every;
    const char *isa;
    bool shows_progress, json;
} request;

/* What the leader decides for all. */
typedef struct orders {
    recipe plan;
    size_t checkpoint_every; /* 0 for no checkpoints */
    size_t resumed_steps;
    bool resumes;
} orders;

typedef struct session {
    const request *wanted;
    hd_runtime *runtime;
    hd_ops *ops;
    orders agreed;
    corpus data;
    hd_gguf *checkpoint; /* until it is restored */
    model network;
    trainer worker;
    history past;
    float *step_seconds; /* of the steps since the start or the checkpoint */
    double seconds;
} session;

/* All that can be refused is refused here, on every rank alike. `usage` says whether this rank's
 * options were sound. It releases the complaints that are held. Close it even if this fails. */
outcome session_open(session *self, const request *wanted, outcome usage);
outcome session_close(session *self, outcome result);

/* loop.c: takes the steps, and saves the checkpoints and the model. */
outcome session_train(session *self);
/* report.c */
void session_report(session *self);

#endif
