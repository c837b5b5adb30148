/* Temporary files without a name, which vanish however the program ends. */
#ifndef HEDDLE_TRACE_SCRATCH_H
#define HEDDLE_TRACE_SCRATCH_H

#include <heddle-plugin/plugin.h>

typedef struct scratch {
    int descriptor;
    int error; /* the errno of the first failure, of creation too */
} scratch;

/* Creates it in $TMPDIR, or else /tmp. */
scratch scratch_create(void);
void scratch_free(const scratch *self);

bool scratch_write(scratch *self, uint64_t offset, const void *bytes, size_t size);
/* Gives zeros for what was never written, or cannot be read. */
void scratch_read(scratch *self, uint64_t offset, void *bytes, size_t size);

/* Reports a scratch file's `error` to the host. */
hd_status scratch_fail(const hd_host *host, int error);

#endif
