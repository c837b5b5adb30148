/* Keeps track of which memories have the latest value of each byte, and copies what is stale.
 *
 * The order of tasks already keeps a writer apart from every other user of its bytes. Only
 * evictions stand outside that order, and transits keep those apart. Boxes are valid and not empty.
 */
#ifndef HEDDLE_RUNTIME_COHERENCE_H
#define HEDDLE_RUNTIME_COHERENCE_H

#include "replica.h"

/* These are called under the memory lock, and may release it for a while. */

/* Makes the bytes current on the host, or in a pinned replica that has room for them. If some died
 * with a device, it brings the rest and gives HD_DEVICE_LOST. */
hd_status coherence_fetch(residence *self, const box *shape, replica *into);

/* From now on only this memory has the bytes, which a use in this mode changes. */
hd_status coherence_claim(residence *self, const box *shape, uint32_t space, uint32_t mode);
/* This memory will have the bytes, by the time that anything queued after this looks. The others
 * keep the old value, in case the device dies first. */
hd_status coherence_promise(residence *self, const box *shape, uint32_t space);

/* Writes back an unpinned replica, and removes it. */
hd_status coherence_evict(replica *victim);

/* These take the lock. */

/* For a use by the host's processors. */
hd_status coherence_bring_home(hd_buffer *real, const box *shape, uint32_t mode);

static inline hd_status coherence_use_on_host(const hd_buffer *buffer, const box *shape,
                                              uint32_t mode)
{
    return load_acquire(&buffer->real->residence) && !box_is_empty(shape)
               ? coherence_bring_home(buffer->real, shape, mode)
               : HD_OK;
}

/* Makes the program's own memory on a device the buffer's home. */
hd_status coherence_wrap(hd_buffer *real, queued *on, void *handle);
/* A buffer that wraps some of that memory already, or NULL. */
hd_buffer *coherence_find_wrapper(queued *on, const void *handle, size_t size);

/* Once no task uses the buffer: writes it back if it is wrapped, and frees its replicas, even if
 * that fails. It may be called again, and by several threads at once. */
hd_status coherence_retire(hd_buffer *real);
/* The same where there is no caller to tell until the runtime closes. */
void coherence_retire_or_warn(hd_buffer *real);
/* For a buffer that is being freed. */
void coherence_forget(hd_buffer *real);
/* Retires every buffer, and returns the first failure. */
hd_status coherence_close(hd_runtime *runtime);

#endif
