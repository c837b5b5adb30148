/* Submits exchanges, for the program or for the runtime itself. */
#ifndef HEDDLE_RUNTIME_RANKS_EXCHANGE_H
#define HEDDLE_RUNTIME_RANKS_EXCHANGE_H

#include "task.h"

#include <heddle/ranks.h>

typedef struct exchange_origin {
    const char *file;
    int line;
    /* The runtime's own: it is numbered apart from the program's, whatever its tag. A send or a
     * receive may then have no data, and carry only an outcome. */
    bool inferred;
    /* Partners that differ in this fail, as programs that have diverged. */
    uint64_t subject;
} exchange_origin;

/* As hd_exchange, under the top domain's lock, with no regard for the window or `record`. The task
 * is launched, and can be named for as long as the lock is held. */
hd_status exchange_submit_locked(hd_runtime *runtime, const hd_exchange_desc *desc,
                                 const exchange_origin *origin, task **added);

#endif
