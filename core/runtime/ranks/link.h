/* Messages between ranks, over the transport's streams. All of this is the courier's. */
#ifndef HEDDLE_RUNTIME_RANKS_LINK_H
#define HEDDLE_RUNTIME_RANKS_LINK_H

#include "ranks.h"

/* The upper bytes are "HD" and the version of this protocol. */
typedef enum message_sort {
    MESSAGE_HELLO = 0x48440100, /* the outcome of hd_open */
    MESSAGE_OFFER,              /* terms, and small data or a failure */
    MESSAGE_PIECE,              /* bytes of the result */
    MESSAGE_SHARE,              /* bytes for the receiver to reduce */
    MESSAGE_GOODBYE,            /* the sender's tasks are over; `number` is its signature */
    MESSAGE_END                 /* the last, which follows the goodbyes of both */
} message_sort;

/* What partners must agree on. */
typedef struct terms {
    uint32_t kind, type, function, root;
    uint64_t bytes, subject;
} terms;

/* A payload of `length` bytes follows it. With a `status`, that is the texts of a failure. */
typedef struct header {
    uint32_t sort;
    uint32_t role; /* the sender's channel, with `id` */
    uint64_t id, number;
    uint64_t length, offset;
    uint32_t place; /* the sender's, in the group */
    uint32_t status;
    terms terms;
} header;

typedef struct message {
    header head;
    unsigned char *payload;
    bool owns_payload;
    uint32_t peer;
    struct meeting *of;            /* for a piece or a share */
    struct message *earlier_offer; /* of the same meeting */
    GList queued;
    /* On its way out. */
    unsigned transfers_left;
    struct outgoing {
        hd_transfer transfer;
        struct message *message;
    } parts[2];
} message;

typedef struct link {
    GQueue queued;  /* messages that have to wait for those in `started` */
    GQueue started; /* not ended */
    hd_transfer receiving;
    header coming;              /* here, so that a receive is pending even when memory is short */
    message *arriving;          /* once its header has come */
    bool has_greeted, has_left; /* the peer */
    bool is_told_goodbye;
    uint64_t signature; /* of its goodbye */
} rank_link;

/* Of a queue of links that lie in its members; NULL if it is empty. */
static inline void *queue_take_first(GQueue *queue)
{
    GList *first = g_queue_pop_head_link(queue);
    return first ? first->data : NULL;
}

/* With no payload. If memory is short it starves the links, and gives NULL. */
message *message_new(ranks *all, uint32_t peer, const header *head);
void message_free(void *self);
/* Gives it a failure, which crosses with the name of the rank that it began on. */
void message_set_failure(message *self, const hd_error *error);
/* Its texts point into the message, and the caller frees `message` with words_free. */
hd_error message_failure(const message *self);

/* False if memory is short. The transport is then closed, and this rank is alone. */
bool links_init(ranks *self);
/* Takes the message, and sends it after the earlier ones to that rank, which may be this one. NULL
 * is ignored. */
void link_send(ranks *self, message *outgoing);
/* While they do not, the transport is left alone. */
bool links_expect_anything(const ranks *self);
/* Whether anything arrived, or ended. */
bool links_poll(ranks *self);
/* The first messages, and the last. */
void links_greet(ranks *self);
void links_leave(ranks *self);
/* Closes the transport, and drops what is on its way. */
void links_close(ranks *self);
/* Does that for a reason, which fails every exchange from now on. */
void links_give_up(ranks *self, hd_status code, const char *format, ...) HD_PRINTF(3, 4);
/* The reason is that there is no memory for something that another rank counts on. */
void links_starve(ranks *self);

#endif
