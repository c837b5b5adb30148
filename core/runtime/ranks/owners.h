/* Regions with an owning rank. Every rank goes through the whole program and works out every
 * transfer, and submits the tasks, sends and receives that are its own. All of it happens under the
 * top domain's lock. */
#ifndef HEDDLE_RUNTIME_RANKS_OWNERS_H
#define HEDDLE_RUNTIME_RANKS_OWNERS_H

#include "submit.h"

/* domain_submit for a task that may belong to another rank. */
hd_status owners_submit(domain *top, const hd_task_desc *desc, const request *extra,
                        hd_task *handle);

/* Refuses bytes that this rank lacks, or whose change the others would not know of. */
hd_status owners_admit_acquire(domain *top, const hd_use *wanted, const hd_scope *scope);

/* From any thread, with no lock: frees what it can of a forgotten copy, which no task is using. */
void owners_give_back(hd_buffer *buffer, const box *shape);

#endif
