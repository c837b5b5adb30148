/* A thread outside the runtime that does the first stage, as a camera or a decoder would. */
#ifndef PIPELINE_SCANNER_H
#define PIPELINE_SCANNER_H

#include "../common/problem.h"

#include <pthread.h>

typedef struct scanner {
    hd_runtime *runtime; /* NULL unless the thread has started */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct request *requests;
    bool stopping;
} scanner;

outcome scanner_start(scanner *self, hd_runtime *runtime);
/* Serves what is left, and ends the thread if there is one. */
void scanner_stop(scanner *self);

/* A kernel whose argument is a pointer to a scanner. It returns at once; its task ends when the
 * thread has scanned operand 1 into operand 0. */
hd_status stage_scan(const hd_call *call);

#endif
