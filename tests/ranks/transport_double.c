/* "threads", a double of a transport, joins runtimes of one process. It is as awkward as the
 * interface allows: a send ends only once it is received, and the last to end is reported first. */
#include <glib.h>
#include <heddle-plugin/transport.h>
#include <pthread.h>
#include <string.h>

#define MOST_RANKS 16

typedef struct endpoint {
    const hd_host *host;
    struct job *job;
    uint32_t rank;
    int64_t transfers_left, bytes_left;
    bool garbles, has_closed;
    GQueue pending[MOST_RANKS][2]; /* by peer and is_send */
    GQueue ended;
} endpoint;

typedef struct job {
    char *name;
    uint32_t count, closed;
    endpoint ranks[MOST_RANKS];
    struct job *next;
} job;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job *jobs; /* oldest first */

static hd_status open_double(const hd_host *host, void **state, uint32_t *rank, uint32_t *count)
{
    const char *name = host->option_text(host, "job");
    *rank = (uint32_t)host->option_int(host, "rank");
    *count = (uint32_t)host->option_int(host, "ranks");
    if (g_str_equal(name, "absent"))
        return host->fail(host, HD_UNAVAILABLE, "there is no such job");
    pthread_mutex_lock(&lock);
    job **link = &jobs;
    while (*link && (!g_str_equal((*link)->name, name) || (*link)->ranks[*rank].job))
        link = &(*link)->next;
    if (!*link) {
        *link = g_new0(job, 1);
        (*link)->name = g_strdup(name);
        (*link)->count = *count;
    }
    endpoint *self = *state = &(*link)->ranks[*rank];
    self->host = host;
    self->job = *link;
    self->rank = *rank;
    self->transfers_left = host->option_int(host, "transfers");
    self->bytes_left = host->option_int(host, "bytes");
    self->garbles = host->option_int(host, "garble");
    pthread_mutex_unlock(&lock);
    return HD_OK;
}

static void close_double(void *state)
{
    endpoint *self = state;
    job *all = self->job;
    pthread_mutex_lock(&lock);
    self->has_closed = true;
    for (size_t peer = 0; peer < MOST_RANKS; peer++) {
        g_queue_clear(&self->pending[peer][0]);
        g_queue_clear(&self->pending[peer][1]);
    }
    g_queue_clear(&self->ended);
    if (++all->closed >= all->count) {
        job **link = &jobs;
        while (*link != all)
            link = &(*link)->next;
        *link = all->next;
        g_free(all->name);
        g_free(all);
    }
    pthread_mutex_unlock(&lock);
}

static hd_status start_double(void *state, hd_transfer *added)
{
    endpoint *self = state;
    g_assert(added->bytes && added->bytes <= HD_MAX_TRANSFER && added->peer != self->rank);
    self->bytes_left -= added->is_send ? (int64_t)added->bytes : 0;
    if (self->bytes_left < 0)
        return self->host->fail(self->host, HD_IO, "rank %u has sent too much", self->rank);
    pthread_mutex_lock(&lock);
    g_queue_push_tail(&self->pending[added->peer][added->is_send], added);
    pthread_mutex_unlock(&lock);
    return HD_OK;
}

static hd_status receive_from(endpoint *self, endpoint *peer, uint32_t rank)
{
    GQueue *receives = &self->pending[rank][0];
    GQueue *sends = &peer->pending[self->rank][1];
    while (receives->length && sends->length) {
        hd_transfer *to = g_queue_pop_head(receives);
        hd_transfer *from = g_queue_pop_head(sends);
        g_assert(to->bytes == from->bytes);
        memcpy(to->data, from->data, to->bytes);
        if (self->garbles && self->transfers_left <= 0)
            memset(to->data, 0xFF, to->bytes);
        g_queue_push_head(&self->ended, to);
        g_queue_push_head(&peer->ended, from);
    }
    if (peer->has_closed && !self->ended.length &&
        (receives->length || self->pending[rank][1].length))
        return self->host->fail(self->host, HD_UNAVAILABLE, "rank %u is gone", rank);
    return HD_OK;
}

static hd_status poll_double(void *state, hd_transfer **done)
{
    endpoint *self = state;
    if (self->transfers_left <= 0 && !self->garbles)
        return self->host->fail(self->host, HD_IO, "the cable was cut");
    hd_status status = HD_OK;
    pthread_mutex_lock(&lock);
    for (uint32_t rank = 0; rank < self->job->count && !status; rank++)
        status = receive_from(self, &self->job->ranks[rank], rank);
    *done = g_queue_pop_head(&self->ended);
    pthread_mutex_unlock(&lock);
    self->transfers_left -= *done != NULL;
    return status;
}

static const hd_option options[] = {
    HD_OPTION("job", HD_OPTION_TEXT, "", .help = "what joins them; \"absent\" fails to open"),
    HD_OPTION("rank", HD_OPTION_INT, "0", .min = 0, .max = MOST_RANKS - 1, .help = "this one"),
    HD_OPTION("ranks", HD_OPTION_INT, "1", .min = 1, .max = MOST_RANKS, .help = "how many"),
    HD_OPTION("transfers", HD_OPTION_INT, "1000000000", .help = "how many end before it fails"),
    HD_OPTION("bytes", HD_OPTION_BYTES, "1024 GiB", .help = "how many it may send"),
    HD_OPTION("garble", HD_OPTION_BOOL, "false", .help = "it then spoils what it receives instead"),
};

static const hd_transport_table table = {sizeof table, open_double, close_double, start_double,
                                         poll_double};

HD_PLUGIN(.kind = "transport", .name = "threads", .version = "1.0", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
