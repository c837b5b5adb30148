#ifndef EXAMPLES_MEMORY_LIMIT_H
#define EXAMPLES_MEMORY_LIMIT_H

#include <stddef.h>

typedef struct memory_limit {
    double bytes;
    const char *reason; /* such as "is available" */
} memory_limit;

/* What this process can fill without being killed; a successful allocation does not promise that.
 * `root` is put before every path: "" for this machine. */
memory_limit memory_limit_read(const char *root);

/* The most that this process has held so far, mapped files included; 0 if unknown. */
size_t peak_resident_bytes(void);

#endif
