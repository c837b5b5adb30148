#ifndef HEDDLE_BENCH_MUST_H
#define HEDDLE_BENCH_MUST_H

#include "system.h"

#include <heddle/heddle.h>

static inline void must(hd_status status)
{
    if (status != HD_OK)
        die("%s", hd_last_error()->message);
}

#endif
