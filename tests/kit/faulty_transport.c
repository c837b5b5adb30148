/* A test double: the template's transport, with a fault wrapped around it. */
#include "faulty.h"

#include <pthread.h>

/* The template's descriptor gives way to the double's. */
#define heddle_plugin template_plugin
#include "../../plugin-api/templates/transport.c" /* NOLINT(bugprone-suspicious-include) */
#undef heddle_plugin

static int latest_sockets[MOST_RANKS];
static pthread_t opener;
static hd_transfer *given_back;

static hd_status faulty_open(const hd_host *host, void **state, uint32_t *rank, uint32_t *count)
{
    hd_status status = transport_open(host, state, rank, count);
    if (status)
        return status;
    memcpy(latest_sockets, ((transport *)*state)->sockets, sizeof latest_sockets);
    opener = pthread_self();
    *count += has_fault(host, "never-alone");
    *rank += has_fault(host, "counts-from-one") && *count > 1;
    return HD_OK;
}

static void faulty_close(void *state)
{
    const transport *self = state;
    char byte;
    for (uint32_t peer = 0; has_fault(self->host, "waits-in-close") && peer < self->count; peer++)
        while (peer != self->rank && read(self->sockets[peer], &byte, 1) != 0)
            poll(NULL, 0, 10);
    transport_close(state);
}

static hd_status faulty_start(void *state, hd_transfer *added)
{
    transport *self = state;
    const hd_host *host = self->host;
    if (self->rank == 1)
        maybe_die(host);
    if (has_fault(host, "one-thread") && !pthread_equal(opener, pthread_self()))
        return host->fail(host, HD_INVALID, "wrong thread");
    if (has_fault(host, "global-state"))
        memcpy(self->sockets, latest_sockets, sizeof self->sockets);
    if (has_fault(host, "whole-words") && added->bytes > 8)
        added->bytes -= added->bytes % 4;
    while (has_fault(host, "blocks-in-start") && added->is_send && added->progress < added->bytes) {
        ssize_t sent = send(self->sockets[added->peer], (char *)added->data + added->progress,
                            added->bytes - added->progress, MSG_NOSIGNAL);
        added->progress += sent > 0 ? (size_t)sent : (size_t)poll(NULL, 0, 10);
    }
    hd_transfer **first = &self->first[added->peer][added->is_send];
    if (!has_fault(host, "overtakes") || !added->is_send || !*first || !(*first)->next)
        return transport_start(state, added);
    added->next = (*first)->next;
    (*first)->next = added;
    return HD_OK;
}

static hd_status faulty_poll(void *state, hd_transfer **done)
{
    const hd_host *host = ((transport *)state)->host;
    if (has_fault(host, "returns-twice") && given_back) {
        *done = given_back;
        return HD_OK;
    }
    hd_status status = transport_poll(state, done);
    while (has_fault(host, "waits-in-poll") && !status && !*done && poll(NULL, 0, 1) == 0)
        status = transport_poll(state, done);
    given_back = *done;
    if (has_fault(host, "overruns") && *done && !(*done)->is_send && (*done)->bytes == 7)
        ((char *)(*done)->data)[7] = 0;
    return has_fault(host, "swallows-loss") ? HD_OK : status;
}

static const hd_option faulty_options[] = {
    FAULT_OPTION,
    HD_OPTION("patience", HD_OPTION_DURATION, "30 s", .help = "as in the template"),
};

static const hd_transport_table faulty_table = {sizeof faulty_table, faulty_open, faulty_close,
                                                faulty_start, faulty_poll};

HD_PLUGIN(.kind = "transport", .name = "faulty", .version = "1", .summary = "a test double",
          HD_OPTIONS(faulty_options), .table = &faulty_table);
