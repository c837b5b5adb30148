#include "scanner.h"

#include "../common/job.h"
#include "stages.h"

#include <heddle/event.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    struct request *next;
    hd_operand scanned;
    const float *image;
    hd_signaller completion;
} request;

/* The newest comes first, so rows do finish out of order. NULL when it is time to stop. */
static request *take_request(scanner *self)
{
    pthread_mutex_lock(&self->lock);
    while (!self->requests && !self->stopping)
        pthread_cond_wait(&self->changed, &self->lock);
    request *taken = self->requests;
    if (taken)
        self->requests = taken->next;
    pthread_mutex_unlock(&self->lock);
    return taken;
}

static void *serve(void *context)
{
    scanner *self = context;
    for (request *row; (row = take_request(self)); free(row)) {
        scan_row(row->scanned.data, row->image, float_count(&row->scanned));
        hd_signal(self->runtime, &row->completion, HD_OK, NULL);
    }
    return NULL;
}

hd_status stage_scan(const hd_call *call)
{
    scanner *self = *(scanner *const *)call->args;
    request *row = malloc(sizeof *row);
    if (!row)
        return hd_fail("no memory for a request to the scanner");
    *row = (request){.scanned = call->operands[0], .image = call->operands[1].data};
    if (hd_defer(call, &row->completion) != HD_OK) {
        free(row);
        return hd_fail("%s", hd_last_error()->message);
    }
    pthread_mutex_lock(&self->lock);
    row->next = self->requests;
    self->requests = row;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
    return HD_OK;
}

outcome scanner_start(scanner *self, hd_runtime *runtime)
{
    *self = (scanner){
        .runtime = runtime, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int error = pthread_create(&self->thread, NULL, serve, self);
    if (!error)
        return FINE;
    self->runtime = NULL;
    return job_failed("cannot start the scanner's thread: %s", strerror(error));
}

void scanner_stop(scanner *self)
{
    if (!self->runtime)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
    pthread_join(self->thread, NULL);
}
