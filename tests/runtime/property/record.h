/* What the runner saw. */
#ifndef HEDDLE_TESTS_RECORD_H
#define HEDDLE_TESTS_RECORD_H

#include "program.h"

#include <stdatomic.h>

typedef struct result {
    hd_status status;
    int cause; /* the step whose task the error names, or NO_STEP */
} result;

typedef struct sighting {
    result call;    /* what the step's call returned */
    result outcome; /* of a task, or what a callback was told */
    bool was_taken;
    bool was_doomed; /* its kernel knew of a cancellation before taking it */
    /* Relaxed, so that they give ThreadSanitizer no order that the runtime does not. */
    atomic_uint runs;   /* of the kernel, or of the access */
    atomic_uint blocks; /* a bit for each that ran */
    atomic_uint digest; /* summed over the runs */
    _Atomic(const char *) complaint;
    atomic_bool was_queued; /* it ran on a queued device */
} sighting;

typedef struct record {
    sighting *steps;
    /* Each wrapped buffer when it became the program's again. */
    uint8_t (*memory)[MAX_BUFFER_SIZE];
} record;

#endif
