#include "link.h"

#include "error.h"
#include "meeting.h"

/* To one rank. A transport may go through all its transfers at each poll. */
#define MOST_STARTED 16
#define LONGEST_FAILURE_TEXT 4096
#define FAILURE_TEXTS 5
#define FROM_AFAR "on rank "

message *message_new(ranks *all, uint32_t peer, const header *head)
{
    message *self = malloc(sizeof *self);
    if (self)
        *self = (message){.head = *head, .peer = peer, .queued.data = self};
    else
        links_starve(all);
    return self;
}

void message_free(void *self)
{
    message *doomed = self;
    if (doomed && doomed->owns_payload)
        free(doomed->payload);
    free(doomed);
}

/* Short of memory, only its numbers cross. */
void message_set_failure(message *self, const hd_error *error)
{
    const char *texts[FAILURE_TEXTS] = {error->message, error->kernel, error->file, error->device,
                                        error->detail};
    prose all = {0};
    for (size_t i = 0; i < FAILURE_TEXTS; i++) {
        const char *text = texts[i] ? texts[i] : "";
        prose_add_bytes(&all, text, strnlen(text, LONGEST_FAILURE_TEXT));
        prose_add_bytes(&all, "", 1);
    }
    self->head.status = error->code;
    self->head.offset = (uint64_t)error->line;
    self->head.length = all.is_short ? 0 : all.length;
    self->payload = (unsigned char *)all.bytes;
    self->owns_payload = true;
}

hd_error message_failure(const message *self)
{
    hd_error error = {.code = (hd_status)self->head.status, .line = (int)self->head.offset};
    const char **texts[FAILURE_TEXTS] = {&error.message, &error.kernel, &error.file, &error.device,
                                         &error.detail};
    size_t at = 0;
    for (size_t i = 0; i < FAILURE_TEXTS; i++) {
        const char *text = at < self->head.length ? (const char *)self->payload + at : "";
        *texts[i] = text;
        at += strlen(text) + 1;
    }
    if (!self->head.length)
        error.message = "something failed, and there was no memory to say what";
    error.message = g_str_has_prefix(error.message, FROM_AFAR)
                        ? words_copy(error.message)
                        : words_format(FROM_AFAR "%u, %s", self->peer, error.message);
    return error;
}

static void close_transport(ranks *self)
{
    if (self->transport)
        self->transport->table.transport.close(self->transport->state);
    self->transport = NULL;
}

static void free_messages(GQueue *queue)
{
    while (queue->length)
        message_free(queue_take_first(queue));
}

void links_close(ranks *self)
{
    close_transport(self);
    for (uint32_t peer = 0; peer < self->count; peer++) {
        rank_link *one = &self->links[peer];
        free_messages(&one->queued);
        free_messages(&one->started);
        message_free(g_steal_pointer(&one->arriving));
    }
    free_messages(&self->loopback);
    self->sending = 0;
}

/* The courier acts on it once it is out of whatever called this. */
void links_give_up(ranks *self, hd_status code, const char *format, ...)
{
    if (self->loss)
        return;
    va_list arguments;
    va_start(arguments, format);
    error_set_va(failure_code_for_task(code), format, arguments);
    va_end(arguments);
    if (self->transport)
        error_prefix("transport \"%s\"", self->transport->name);
    self->loss = failure_copy(hd_last_error(), NULL, 0);
}

void links_starve(ranks *self)
{
    links_give_up(self, HD_NO_MEMORY, "rank %u is out of memory for its exchanges", self->rank);
}

static void start(ranks *self, hd_transfer *transfer, uint32_t peer, bool is_send, void *data,
                  size_t bytes)
{
    *transfer = (hd_transfer){sizeof *transfer, data, bytes, peer, is_send, NULL, 0};
    unsigned errors = *error_counter();
    const plugin *carrier = self->transport;
    hd_status status =
        self->loss ? HD_OK : carrier->table.transport.start(carrier->state, transfer);
    if (status)
        links_give_up(self, status, "%s", error_since(errors, status));
}

bool links_init(ranks *self)
{
    if ((self->links = calloc(self->count, sizeof *self->links)))
        return true;
    /* A transport tells its peers of a failure only if it closes with a transfer pending. */
    rank_link lone;
    if (self->count > 1)
        start(self, &lone.receiving, !self->rank, false, &lone.coming, sizeof lone.coming);
    close_transport(self);
    self->rank = 0;
    self->count = 1;
    return false;
}

static void start_queued(ranks *self, rank_link *one)
{
    for (message *next;
         one->started.length < MOST_STARTED && (next = queue_take_first(&one->queued));) {
        g_queue_push_tail_link(&one->started, &next->queued);
        next->parts[0].message = next->parts[1].message = next;
        next->transfers_left = next->head.length ? 2 : 1;
        start(self, &next->parts[0].transfer, next->peer, true, &next->head, sizeof next->head);
        if (next->head.length)
            start(self, &next->parts[1].transfer, next->peer, true, next->payload,
                  next->head.length);
    }
}

void link_send(ranks *self, message *outgoing)
{
    if (!outgoing)
        return;
    if (outgoing->peer == self->rank) {
        g_queue_push_tail_link(&self->loopback, &outgoing->queued);
        return;
    }
    self->sending++;
    g_queue_push_tail_link(&self->links[outgoing->peer].queued, &outgoing->queued);
    start_queued(self, &self->links[outgoing->peer]);
}

static void sent(ranks *self, message *outgoing)
{
    if (--outgoing->transfers_left)
        return;
    rank_link *one = &self->links[outgoing->peer];
    g_queue_unlink(&one->started, &outgoing->queued);
    self->sending--;
    if (outgoing->of)
        pieces_note_sent(self, outgoing->of);
    message_free(outgoing);
    start_queued(self, one);
}

static void expect_header(ranks *self, uint32_t peer)
{
    rank_link *one = &self->links[peer];
    start(self, &one->receiving, peer, false, &one->coming, sizeof one->coming);
}

/* A rank that has said goodbye may still have offers to refuse, until it hears the peer's. */
static void end_if_both_left(ranks *self, uint32_t peer)
{
    if (self->links[peer].has_left && self->links[peer].is_told_goodbye)
        link_send(self, message_new(self, peer, &(header){.sort = MESSAGE_END}));
}

static void hear_hello(ranks *self, const message *hello)
{
    self->links[hello->peer].has_greeted = true;
    self->greeted++;
    if (!hello->head.status || self->fault)
        return;
    hd_error error = message_failure(hello);
    self->fault = failure_copy(&error, NULL, 0);
    words_free(error.message);
}

static void deliver(ranks *self, message *arrived)
{
    rank_link *one = &self->links[arrived->peer];
    switch ((message_sort)arrived->head.sort) {
    case MESSAGE_HELLO:
        hear_hello(self, arrived);
        break;
    case MESSAGE_OFFER:
        meeting_hear(self, arrived);
        return;
    case MESSAGE_PIECE:
    case MESSAGE_SHARE:
        pieces_note_arrived(self, arrived);
        break;
    case MESSAGE_GOODBYE:
        one->has_left = true;
        one->signature = arrived->head.number;
        end_if_both_left(self, arrived->peer);
        break;
    case MESSAGE_END:
        self->parted++;
        break;
    }
    message_free(arrived);
}

/* If it does, a piece or a share now has its place. */
static bool makes_sense(ranks *self, message *arriving)
{
    const header *head = &arriving->head;
    if (head->sort < MESSAGE_HELLO || head->sort > MESSAGE_END || head->role > ROLE_RECEIVE ||
        head->length > LARGEST_PIECE)
        return false;
    return (head->sort != MESSAGE_PIECE && head->sort != MESSAGE_SHARE) ||
           pieces_find_room(self, arriving);
}

/* Makes the message for a header that has come. HD_FAILED if that makes no sense. */
static hd_status admit(rank_link *one, ranks *self, uint32_t peer)
{
    message *arriving = one->arriving = malloc(sizeof *arriving);
    if (!arriving)
        return HD_NO_MEMORY;
    *arriving = (message){.head = one->coming, .peer = peer};
    if (!makes_sense(self, arriving))
        return HD_FAILED;
    if (!arriving->head.length || arriving->payload)
        return HD_OK;
    arriving->payload = calloc(1, arriving->head.length + 1); /* so that any text in it ends */
    arriving->owns_payload = true;
    return arriving->payload ? HD_OK : HD_NO_MEMORY;
}

static void received(ranks *self, uint32_t peer)
{
    rank_link *one = &self->links[peer];
    bool is_header = !one->arriving;
    hd_status status = is_header ? admit(one, self, peer) : HD_OK;
    if (!status && is_header && one->coming.length) {
        start(self, &one->receiving, peer, false, one->arriving->payload, one->coming.length);
        return;
    }
    /* First, since a transport tells its peers of a failure only if it closes with a transfer
     * pending, and nothing starts once it has been given up. */
    if (status || one->coming.sort != MESSAGE_END)
        expect_header(self, peer);
    if (status == HD_NO_MEMORY)
        links_starve(self);
    else if (status)
        links_give_up(self, HD_FAILED,
                      "a message from rank %u makes no sense; has it another version of Heddle?",
                      peer);
    else
        deliver(self, g_steal_pointer(&one->arriving));
}

/* A rank that is closing listens for offers to refuse. */
bool links_expect_anything(const ranks *self)
{
    bool listens = self->greeted < self->count - 1 || self->stage_seen >= RANKS_CLOSING;
    return self->transport && self->count > 1 && (self->waiting || self->sending || listens);
}

bool links_poll(ranks *self)
{
    message *own = queue_take_first(&self->loopback);
    if (own)
        deliver(self, own);
    if (own || self->loss || !links_expect_anything(self))
        return own != NULL;
    hd_transfer *done = NULL;
    unsigned errors = *error_counter();
    hd_status status = self->transport->table.transport.poll(self->transport->state, &done);
    if (status)
        links_give_up(self, status, "%s", error_since(errors, status));
    else if (done && done->is_send)
        sent(self, ((struct outgoing *)done)->message);
    else if (done)
        received(self, done->peer);
    return status || done;
}

void links_greet(ranks *self)
{
    for (uint32_t peer = 0; peer < self->count; peer++) {
        if (peer == self->rank)
            continue;
        expect_header(self, peer);
        message *hello = message_new(self, peer, &(header){.sort = MESSAGE_HELLO});
        if (hello && self->fault)
            message_set_failure(hello, &self->fault->error);
        link_send(self, hello);
    }
}

void links_leave(ranks *self)
{
    for (uint32_t peer = 0; peer < self->count; peer++) {
        if (peer == self->rank)
            continue;
        link_send(self, message_new(self, peer,
                                    &(header){.sort = MESSAGE_GOODBYE, .number = self->signature}));
        self->links[peer].is_told_goodbye = true;
        end_if_both_left(self, peer);
    }
}
