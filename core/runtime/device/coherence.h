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

/* The memories that have any of the bytes. The box may be empty. */
uint32_t coherence_holders(hd_buffer *real, const box *shape);

/* For a use by the host's processors. */
hd_status coherence_bring_home(hd_buffer *real, const box *shape, uint32_t mode);

static inline hd_status coherence_use_on_host(const hd_buffer *buffer, const box *shape,
                                              uint32_t mode)
{
    return load_acquire(&buffer->real->residence) && !box_is_empty(shape)
               ? coherence_bring_home(buffer->real, shape, mode)
               : HD_OK;
}

#endif
