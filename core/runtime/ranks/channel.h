/* A channel is a series of exchanges that are matched by their order: a group's collectives, or the
 * sends to one rank with one tag, or the receives likewise. */
#ifndef HEDDLE_RUNTIME_RANKS_CHANNEL_H
#define HEDDLE_RUNTIME_RANKS_CHANNEL_H

#include "ranks.h"

#include <heddle/ranks.h>

typedef enum channel_role {
    ROLE_COLLECTIVE,
    ROLE_SEND,
    ROLE_RECEIVE
} channel_role;

/* Above any tag, in the id of the runtime's own sends and receives. */
#define CHANNEL_INFERRED (UINT64_C(1) << 32)

typedef struct channel {
    hash_link listed;
    channel_role role;
    uint32_t peer; /* 0 for a group */
    uint64_t id;   /* the tag, or a hash of the group */

    hd_runtime *runtime;
    uint64_t next; /* number; under the top domain's lock */
    /* The peer, or a group's members: NULL while only other ranks have made that group. */
    uint32_t *members;
    uint32_t member_count;
    uint32_t own_place; /* among a group's members, or member_count */
    uint64_t order;     /* a hash of it */
} channel;

struct hd_group {
    channel channel;
};

/* Numbers that a task has reserved. In a recorded task they count from the replay's own. */
typedef struct claim {
    channel *on;
    uint64_t first, count;
} claim;

/* False if memory is short. */
bool channels_init(ranks *self);
void channels_free(ranks *self);
/* Makes it if need be; it lasts as long as the runtime. NULL if memory is short. */
channel *channel_find(ranks *self, channel_role role, uint32_t peer, uint64_t id);

static inline bool channel_is_inferred(const channel *self)
{
    return self->role != ROLE_COLLECTIVE && (self->id & CHANNEL_INFERRED);
}

/* How many ranks it trades offers with. */
static inline uint32_t channel_partner_count(const channel *self)
{
    return self->member_count - (self->role == ROLE_COLLECTIVE);
}

/* Those of an exchange or a replay, which end its arguments. */
claim *task_claims(const task *self, size_t *count);
/* Makes room in a graph for those of a task that is to be recorded. False if memory is short. */
bool claims_reserve(hd_graph *graph, const hd_task_desc *desc, uint16_t traits);
/* Under its domain's lock: gives them their numbers, in the runtime or in a graph being recorded.
 */
void claims_number(task *added, hd_graph *graph);
/* For a task that is due. */
uint64_t claim_first_number(const task *holder, const claim *one);

#endif
