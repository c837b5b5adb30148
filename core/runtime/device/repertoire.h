/* Which devices can run a kernel, and in which ways. */
#ifndef HEDDLE_RUNTIME_REPERTOIRE_H
#define HEDDLE_RUNTIME_REPERTOIRE_H

#include "task.h"

#include <glib.h>

typedef struct choice {
    hd_way way;
    const hd_code *code;
    void *built;
    hd_queue *queues; /* for HD_WAY_FUNCTION, one for each launch queue; the driver's */
} choice;

/* A kernel on one device. */
typedef struct fit {
    ARRAY(choice) choices;     /* best first */
    const char **engine_kinds; /* for each part */
    bool in_parts;
    uint32_t most_together; /* blocks */
    char *obstacle;         /* why it cannot run there, or NULL */
} fit;

typedef struct repertoire {
    ARRAY(hd_code) codes;
    ARRAY(void *) owned; /* what they point to */
    const char *engine;
    hd_kernel **parts;
    uint32_t part_count;
    uint32_t device_count;
    fit fits[];
} repertoire;

/* Builds the kernel's code, and sets its `devices`. Plugins may refer to the repertoire until they
 * close, even after a failure. */
hd_status repertoire_create(hd_kernel *kernel, const hd_kernel_desc *desc);
/* Before the devices close, and after. */
void repertoire_free_states(const hd_kernel *kernel);
void repertoire_free(repertoire *self);

#endif
