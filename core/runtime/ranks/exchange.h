/* Submits exchanges, for the program or for the runtime itself. */
#ifndef HEDDLE_RUNTIME_RANKS_EXCHANGE_H
#define HEDDLE_RUNTIME_RANKS_EXCHANGE_H

#include <heddle/ranks.h>

typedef struct exchange_origin {
    const char *file;
    int line;
    /* The runtime's own: it is numbered apart from the program's, whatever its tag. Each tag that
     * is used costs some memory until the runtime closes. */
    bool inferred;
    /* Partners that differ in this fail, as programs that have diverged. */
    uint64_t subject;
} exchange_origin;

/* As hd_exchange, for a runtime that has been checked. The caller holds no domain's lock. */
hd_status exchange_submit(hd_runtime *runtime, const hd_exchange_desc *desc,
                          const exchange_origin *origin, hd_task *handle);

#endif
