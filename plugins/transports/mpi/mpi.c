/* MPI keeps the order of messages with one tag, so a stream is that tag on a runtime's own
 * communicator. No transfer is empty, so an empty message says that the sender has given up. */
#include "process.h"

#include <glib.h>
#include <heddle-plugin/transport.h>

#define STREAM_TAG 0
/* How long a closing rank lets the transfers that it cannot cancel run out. */
#define GRACE_MICROSECONDS (2 * G_USEC_PER_SEC)

typedef struct transport {
    member member; /* first, so that it leads back here */
    const hd_host *host;
    int rank, rank_count;
    GArray *requests; /* and, index for index, their transfers */
    GPtrArray *transfers;
    bool has_failed;
} transport;

static MPI_Request *request_at(const transport *self, guint index)
{
    return &g_array_index(self->requests, MPI_Request, index);
}

static void abandon(member *base)
{
    transport *self = (transport *)base;
    if (base->is_abandoned || (!self->requests->len && !self->has_failed))
        return;
    base->is_abandoned = true;
    for (guint i = 0; i < self->requests->len; i++) {
        if (!((const hd_transfer *)self->transfers->pdata[i])->is_send)
            MPI_Cancel(request_at(self, i));
    }
    for (int peer = 0; peer < self->rank_count; peer++) {
        MPI_Request notice;
        if (peer != self->rank &&
            MPI_Isend(NULL, 0, MPI_BYTE, peer, STREAM_TAG, base->ranks, &notice) == MPI_SUCCESS)
            g_array_append_val(self->requests, notice);
    }
    gint64 deadline = g_get_monotonic_time() + GRACE_MICROSECONDS;
    for (guint i = 0; i < self->requests->len; i++) {
        int done = 0;
        while (MPI_Test(request_at(self, i), &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
               g_get_monotonic_time() < deadline)
            g_usleep(100);
        if (*request_at(self, i) != MPI_REQUEST_NULL)
            MPI_Request_free(request_at(self, i));
    }
    g_array_set_size(self->requests, 0);
}

static void transport_free(transport *self)
{
    g_array_unref(self->requests);
    g_ptr_array_unref(self->transfers);
    g_free(self);
}

static hd_status transport_open(const hd_host *host, void **state, uint32_t *rank,
                                uint32_t *rank_count)
{
    transport *self = g_new(transport, 1);
    *self = (transport){.member.abandon = abandon,
                        .host = host,
                        .requests = g_array_new(FALSE, FALSE, sizeof(MPI_Request)),
                        .transfers = g_ptr_array_new()};
    hd_status status = process_join(host, &self->member);
    if (status != HD_OK) {
        transport_free(self);
        return status;
    }
    process_lock();
    MPI_Comm_rank(self->member.ranks, &self->rank);
    MPI_Comm_size(self->member.ranks, &self->rank_count);
    process_unlock();
    *rank = (uint32_t)self->rank;
    *rank_count = (uint32_t)self->rank_count;
    *state = self;
    return HD_OK;
}

static void transport_close(void *state)
{
    transport *self = state;
    if (process_lock())
        abandon(&self->member);
    process_leave(&self->member);
    process_unlock();
    transport_free(self);
}

static hd_status refuse_ended(const transport *self)
{
    return self->host->fail(self->host, HD_UNAVAILABLE,
                            "the program ended MPI before it closed the runtime");
}

static hd_status fail_transfer(const transport *self, const hd_transfer *failed, int code)
{
    return fail_in_mpi(self->host, code, "cannot %s rank %u",
                       failed->is_send ? "send to" : "receive from", failed->peer);
}

static hd_status begin_transfer(transport *self, hd_transfer *added)
{
    MPI_Request request;
    int bytes = (int)added->bytes;
    int peer = (int)added->peer;
    MPI_Comm ranks = self->member.ranks;
    int code = added->is_send
                   ? MPI_Isend(added->data, bytes, MPI_BYTE, peer, STREAM_TAG, ranks, &request)
                   : MPI_Irecv(added->data, bytes, MPI_BYTE, peer, STREAM_TAG, ranks, &request);
    if (code != MPI_SUCCESS)
        return fail_transfer(self, added, code);
    g_array_append_val(self->requests, request);
    g_ptr_array_add(self->transfers, added);
    return HD_OK;
}

static hd_status transport_start(void *state, hd_transfer *added)
{
    transport *self = state;
    hd_status status = process_lock() ? begin_transfer(self, added) : refuse_ended(self);
    self->has_failed |= status != HD_OK;
    process_unlock();
    return status;
}

static hd_status find_ended(transport *self, hd_transfer **done)
{
    int index = MPI_UNDEFINED;
    int any = 0;
    int bytes = 0;
    MPI_Status outcome;
    int code = MPI_Testany((int)self->requests->len, request_at(self, 0), &index, &any, &outcome);
    if (index == MPI_UNDEFINED)
        return code == MPI_SUCCESS ? HD_OK : fail_in_mpi(self->host, code, "cannot poll");
    g_array_remove_index_fast(self->requests, (guint)index);
    hd_transfer *ended = g_ptr_array_steal_index_fast(self->transfers, (guint)index);
    if (code != MPI_SUCCESS)
        return fail_transfer(self, ended, code);
    if (!ended->is_send && MPI_Get_count(&outcome, MPI_BYTE, &bytes) == MPI_SUCCESS && !bytes)
        return self->host->fail(self->host, HD_UNAVAILABLE, "rank %u has left the job",
                                ended->peer);
    *done = ended;
    return HD_OK;
}

static hd_status transport_poll(void *state, hd_transfer **done)
{
    transport *self = state;
    *done = NULL;
    hd_status status = !process_lock()       ? refuse_ended(self)
                       : self->requests->len ? find_ended(self, done)
                                             : HD_OK;
    self->has_failed |= status != HD_OK;
    process_unlock();
    return status;
}

static const hd_transport_table table = {.size = sizeof table,
                                         .open = transport_open,
                                         .close = transport_close,
                                         .start = transport_start,
                                         .poll = transport_poll};

HD_PLUGIN(.kind = "transport", .name = "mpi", .version = PACKAGE_VERSION,
          .summary = "joins the ranks that mpirun or srun started", .table = &table);
