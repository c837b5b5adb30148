/* One rank's opening of the transport under test. Each call checks the rules that it can. */
#ifndef HEDDLE_CLI_CHECK_TRANSPORT_CREW_H
#define HEDDLE_CLI_CHECK_TRANSPORT_CREW_H

#include "../case.h"

#include <heddle-plugin/transport.h>

typedef struct crew {
    const subject *tested;
    const hd_transport_table *table;
    hd_host *host;
    void *state;
    uint32_t rank, count;
    GPtrArray *pending;
    bool changes_thread; /* each call is made from a new one */
} crew;

/* Both ends make its bytes from this. */
typedef struct message {
    size_t bytes;
    uint32_t label;
    uint32_t misalignment;
} message;

crew *crew_open(const subject *tested);
/* Waits until every rank has got here, and closes. */
void crew_finish(crew *self);
/* Closes at once, whatever is pending. */
void crew_close(crew *self);

/* These only start the transfer. */
void crew_send(crew *self, uint32_t peer, message what);
void crew_receive(crew *self, uint32_t peer, message what);

/* Polls once. A receive that has ended is checked, and a send's bytes are overwritten. */
hd_status crew_poll(crew *self);
/* Polls until no more than `left` transfers are pending. */
void crew_wait(crew *self, size_t left);
/* Polls until that fails, and gives its status; HD_OK if the transfers end instead. */
hd_status crew_wait_for_failure(crew *self);

/* Breaks the case if the next call of this is not made in time. NULL stops that. */
void watch_for_hang(const subject *tested, const char *activity);

#endif
