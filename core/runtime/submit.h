/* Turns a descriptor into a task with edges. */
#ifndef HEDDLE_RUNTIME_SUBMIT_H
#define HEDDLE_RUNTIME_SUBMIT_H

#include "domain.h"

/* What a task has besides its descriptor. */
typedef struct request {
    const char *file;
    int line;
    uint16_t traits;
    bool only_if_ready;      /* HD_BUSY unless all its predecessors are done */
    const ref_list *follows; /* more predecessors, whose failure is not its own */
} request;

/* Both are called under one hold of the domain's lock. The first either refuses and leaves no
 * trace, or gives the task its place in the order; the second lets it go. */
hd_status domain_prepare(domain *self, const hd_task_desc *desc, const request *extra,
                         task **prepared);
void domain_launch(domain *self, task *prepared);

#endif
