/* Regions with an owning rank. Conventions are as in heddle.h.
 *
 * Every rank makes the same calls here, and submits the same tasks on buffers that have owners, in
 * the same order. Such a task runs on the rank that owns the first owned byte that it writes, or on
 * every rank if it writes none. What it reads is sent there, and kept until it is written again.
 * What it writes for other ranks is sent to them. So an owner always has its bytes, and every rank
 * has those that have no owner. Failure crosses ranks with the data, and transfers between ranks
 * whose programs differ fail.
 *
 * hd_submit gives the same status on every rank: a task that only its own rank can refuse fails
 * instead. Its handle, if one is asked for, gives its outcome on every rank, at the cost of a
 * message to each. Children and replayed tasks run where their parent does.
 *
 * An acquire is one rank's own affair. It may read bytes that this rank owns or has a copy of, and
 * write those that it owns, if they have been written or zeroed and no other rank has a copy.
 * Untracked uses and exchanges of owned bytes are refused.
 *
 * These calls do not wait for the data, and a kernel may not make them. With one rank they only
 * check their arguments. */
#ifndef HEDDLE_OWNERS_H
#define HEDDLE_OWNERS_H

#include <heddle/ranks.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_EVERY_RANK UINT32_MAX

/* Gives the bytes an owner, or with HD_EVERY_RANK none. If they had none, their value is from now
 * on the one that `rank` has; otherwise it is kept, and sent there. Bytes that had none must be all
 * written or all unwritten, and the same on every rank: where the owner wraps memory and the others
 * do not, those ask for HD_BUFFER_ZEROED. */
HD_EXPORT HD_MUST_CHECK hd_status hd_own(hd_runtime *runtime, hd_region region, uint32_t rank);

/* Gives that rank, or each, a copy, as a task that read the bytes there would. */
HD_EXPORT HD_MUST_CHECK hd_status hd_bring(hd_runtime *runtime, hd_region region, uint32_t rank);

/* Ends the copies of owned bytes, once earlier tasks are done with them. A rank that owns nothing
 * of a whole buffer frees it until its next use; otherwise it gives back whole pages. Wrapped
 * memory and scratch are kept. */
HD_EXPORT HD_MUST_CHECK hd_status hd_forget(hd_runtime *runtime, hd_region region);

#ifdef __cplusplus
}
#endif
#endif
