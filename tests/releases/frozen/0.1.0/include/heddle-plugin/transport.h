/* Transport plugins join processes, called ranks, and move bytes between them.
 *
 * From each rank to each other one there is an ordered stream: the nth send to a rank fills that
 * rank's nth receive from here, which has the same size. So a socket is enough, and so is one tag
 * of a message-passing library. Matching, collectives and the flow of failure are the host's.
 *
 * Calls to one opened transport never overlap, but may come from different threads. It needs no
 * thread of its own: the host polls while it expects anything. */
#ifndef HEDDLE_PLUGIN_TRANSPORT_H
#define HEDDLE_PLUGIN_TRANSPORT_H

#include <heddle-plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_MAX_TRANSFER ((size_t)1 << 30)

/* The host's. It and its bytes stay valid from `start` until `poll` gives it back or `close`
 * returns. Once the peer has received a send, its bytes may change even before that. */
typedef struct hd_transfer hd_transfer;
struct hd_transfer {
    size_t size;
    void *data;       /* host memory, of any alignment */
    size_t bytes;     /* from 1 to HD_MAX_TRANSFER */
    uint32_t peer;    /* never this rank */
    uint32_t is_send; /* 1, or 0 for a receive */
    /* For the plugin to use as it likes; zero at the start. */
    hd_transfer *next;
    size_t progress;
};

typedef struct hd_transport_table {
    size_t size;

    /* Required. Called first, on every rank; it may block until the others have called it. The nth
     * opening on each rank belong together, and several may be open at once. A process that no
     * launcher started is rank 0 of 1. On failure, release everything and return host->fail(...).
     */
    hd_status (*open)(const hd_host *host, void **state, uint32_t *rank, uint32_t *rank_count);
    /* Required. Called last; it must not wait for another rank to call anything. Sends that `poll`
     * has given back still arrive. If a call has failed or transfers are pending, this rank is
     * giving up: abandon them, and see to it that a peer which waits to receive from here fails, or
     * is ended. Nothing of one opening may reach a later one. */
    void (*close)(void *state);
    /* Required. Begins a transfer, and never blocks. Several may be pending with one peer, in both
     * directions. A send need not end before its receive has started. */
    hd_status (*start)(void *state, hd_transfer *transfer);
    /* Required. Moves all pending transfers along, and never waits for a peer. Sets `*done` to one
     * that has ended, in any order, or to NULL.
     *
     * A failure here or in `start` is final: only `close` follows. Return host->fail(...) with the
     * rank at fault, for instance when a transfer is pending with one that is gone. */
    hd_status (*poll)(void *state, hd_transfer **done);
} hd_transport_table;

#ifdef __cplusplus
}
#endif
#endif
