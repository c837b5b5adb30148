/* The beginning and the end of a buffer's stay on devices. These take the memory lock. */
#ifndef HEDDLE_RUNTIME_TENURE_H
#define HEDDLE_RUNTIME_TENURE_H

#include "replica.h"

/* Makes the program's own memory on a device the buffer's home. */
hd_status tenure_wrap(hd_buffer *real, queued *on, void *handle);
/* A buffer that wraps some of that memory already, or NULL. */
hd_buffer *tenure_find_wrapper(queued *on, const void *handle, size_t size);

/* Once no task uses the buffer: writes it back if it is wrapped, and frees its replicas, even if
 * that fails. It may be called again, and by several threads at once. */
hd_status tenure_end(hd_buffer *real);
/* The same where there is no caller to tell until the runtime closes. */
void tenure_end_or_warn(hd_buffer *real);
/* For a buffer that is being freed. */
void tenure_forget(hd_buffer *real);
/* Retires every buffer, and returns the first failure. */
hd_status tenures_end(hd_runtime *runtime);

#endif
