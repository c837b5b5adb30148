/* The Heddle transport "frozen-transport": joins processes of one machine by a Unix socket for each pair.
 * <heddle-plugin/transport.h> has the rules.
 *
 * Start each process with HEDDLE_RANK, HEDDLE_RANK_COUNT and HEDDLE_RENDEZVOUS in its environment,
 * as `heddle check` does. The last names an empty folder that only this user can enter. */
#include <heddle-plugin/transport.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MOST_RANKS 64

/* Calls never overlap, so there is no lock. */
typedef struct transport {
    const hd_host *host;
    uint32_t rank, count;
    int sockets[MOST_RANKS];
    hd_transfer *first[MOST_RANKS][2], *last[MOST_RANKS][2]; /* pending, by peer and `is_send` */
    int patience_ms;
} transport;

static void transport_close(void *state)
{
    transport *self = state;
    for (uint32_t peer = 0; peer < MOST_RANKS; peer++)
        if (self->sockets[peer] >= 0)
            close(self->sockets[peer]);
    free(self);
}

static bool address_of(uint32_t rank, struct sockaddr_un *address)
{
    const char *folder = getenv("HEDDLE_RENDEZVOUS");
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = folder ? ENAMETOOLONG : EDESTADDRREQ;
    return folder && (size_t)snprintf(address->sun_path, sizeof address->sun_path, "%s/rank-%u",
                                      folder, (unsigned)rank) < sizeof address->sun_path;
}

static bool hears(const transport *self, int from)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, self->patience_ms) == 1;
}

/* The peer answers once it has stopped listening, so no later opening reaches this listener. */
static bool call(transport *self, uint32_t peer)
{
    struct sockaddr_un address;
    int *line = &self->sockets[peer];
    for (int waited = 0; waited <= self->patience_ms; waited += 2) {
        if (!address_of(peer, &address) || (*line = socket(AF_UNIX, SOCK_STREAM, 0)) < 0)
            return false;
        uint8_t word = (uint8_t)self->rank;
        if (connect(*line, (struct sockaddr *)&address, sizeof address) == 0)
            return send(*line, &word, 1, MSG_NOSIGNAL) == 1 && hears(self, *line) &&
                   read(*line, &word, 1) == 1;
        close(*line);
        *line = -1;
        poll(NULL, 0, 2);
    }
    errno = ETIMEDOUT;
    return false;
}

static bool answer_one(transport *self, int listener)
{
    uint8_t peer = 0;
    int line = hears(self, listener) ? accept(listener, NULL, NULL) : -1;
    if (line < 0)
        return false;
    errno = EPROTO;
    if (read(line, &peer, 1) == 1 && peer > self->rank && peer < self->count &&
        self->sockets[peer] < 0)
        return (self->sockets[peer] = line) >= 0;
    close(line);
    return false;
}

static bool answer_higher_ranks(transport *self)
{
    struct sockaddr_un address;
    int listener = address_of(self->rank, &address) ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
    if (listener < 0)
        return false;
    bool is_bound = bind(listener, (struct sockaddr *)&address, sizeof address) == 0;
    bool is_well = is_bound && listen(listener, MOST_RANKS) == 0;
    for (uint32_t peer = self->rank + 1; is_well && peer < self->count; peer++)
        is_well = answer_one(self, listener);
    if (is_bound)
        unlink(address.sun_path);
    close(listener);
    for (uint32_t peer = self->rank + 1; is_well && peer < self->count; peer++)
        is_well = send(self->sockets[peer], "", 1, MSG_NOSIGNAL) == 1;
    return is_well;
}

static unsigned long number_in(const char *variable, unsigned long otherwise)
{
    const char *text = getenv(variable);
    char *end = NULL;
    unsigned long number = text ? strtoul(text, &end, 10) : otherwise;
    return text && (end == text || *end) ? MOST_RANKS + 1 : number;
}

static hd_status transport_open(const hd_host *host, void **state, uint32_t *rank, uint32_t *count)
{
    unsigned long own = number_in("HEDDLE_RANK", 0);
    unsigned long all = number_in("HEDDLE_RANK_COUNT", 1);
    if (own >= all || all > MOST_RANKS)
        return host->fail(host, HD_BAD_CONFIG,
                          "0 <= HEDDLE_RANK < HEDDLE_RANK_COUNT <= %d is false", MOST_RANKS);
    transport *self = malloc(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    *self = (transport){host, *rank = (uint32_t)own, *count = (uint32_t)all,
                        .patience_ms = (int)(host->option_int(host, "patience") / 1000000)};
    memset(self->sockets, -1, sizeof self->sockets);
    bool is_well = true;
    for (uint32_t peer = 0; is_well && peer < self->rank; peer++)
        is_well = call(self, peer);
    is_well = is_well && (self->rank + 1 == self->count || answer_higher_ranks(self));
    for (uint32_t peer = 0; is_well && peer < self->count; peer++)
        is_well = peer == self->rank || (fcntl(self->sockets[peer], F_SETFL, O_NONBLOCK) == 0 &&
                                         fcntl(self->sockets[peer], F_SETFD, FD_CLOEXEC) == 0);
    if (is_well) {
        *state = self;
        return HD_OK;
    }
    hd_status status =
        host->fail(host, HD_IO, "rank %lu cannot meet the others in HEDDLE_RENDEZVOUS: %s", own,
                   strerror(errno));
    transport_close(self);
    return status;
}

static hd_status transport_start(void *state, hd_transfer *transfer)
{
    transport *self = state;
    hd_transfer **first = &self->first[transfer->peer][transfer->is_send];
    hd_transfer **last = &self->last[transfer->peer][transfer->is_send];
    *(*first ? &(*last)->next : first) = transfer;
    *last = transfer;
    return HD_OK;
}

/* Only the oldest transfer of each stream moves, which keeps the order. */
static hd_status transport_poll(void *state, hd_transfer **done)
{
    transport *self = state;
    *done = NULL;
    for (uint32_t stream = 0; stream < 2 * self->count; stream++) {
        hd_transfer *one = self->first[stream / 2][stream % 2];
        if (one && one->progress < one->bytes) {
            int line = self->sockets[one->peer];
            char *rest = (char *)one->data + one->progress;
            size_t left = one->bytes - one->progress;
            ssize_t moved =
                one->is_send ? send(line, rest, left, MSG_NOSIGNAL) : recv(line, rest, left, 0);
            if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
                return self->host->fail(self->host, HD_IO, "rank %u is gone: %s",
                                        (unsigned)one->peer,
                                        moved ? strerror(errno) : "it closed the connection");
            one->progress += moved > 0 ? (size_t)moved : 0;
        }
        if (one && one->progress == one->bytes && !*done) {
            self->first[stream / 2][stream % 2] = one->next;
            *done = one;
        }
    }
    return HD_OK;
}

static const hd_option options[] = {
    HD_OPTION("patience", HD_OPTION_DURATION, "30 s",
              .help = "how long to wait for each other rank", .max = 86400e9),
};

static const hd_transport_table table = {sizeof table, transport_open, transport_close,
                                         transport_start, transport_poll};

HD_PLUGIN(.kind = "transport", .name = "frozen-transport", .version = "0.1",
          .summary = "a Unix socket between each two processes", HD_OPTIONS(options),
          .table = &table);
