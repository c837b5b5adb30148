#include "crew.h"

#include "../step.h"

#include <stdatomic.h>

#define GUARD_BYTES 64
#define GUARD 0xA5
#define BUSY_POLLS 200
#define NAP_US 100
#define WATCH_EVERY_US 20000

static _Atomic(const char *) watched_activity;
static _Atomic gint64 hang_deadline;

static void *watch(void *unused)
{
    for (;; g_usleep(WATCH_EVERY_US)) {
        gint64 now = g_get_monotonic_time();
        const char *activity = watched_activity;
        require(!activity || now < hang_deadline, "it hung while %s", activity);
    }
    return unused;
}

void watch_for_hang(const subject *tested, const char *activity)
{
    if (!atomic_exchange(&hang_deadline, g_get_monotonic_time() + tested->patience_us))
        pthread_detach(start_thread(watch, NULL));
    watched_activity = activity;
}

#define WATCHED(self, slot, call)                                   \
    do {                                                            \
        watch_for_hang((self)->tested, "running its \"" slot "\""); \
        call;                                                       \
        watch_for_hang((self)->tested, NULL);                       \
    } while (0)

typedef struct parcel {
    hd_transfer transfer;
    message what;
    uint32_t peer, seed;
    bool is_send;
    unsigned char *memory; /* the bytes, between guards */
} parcel;

static unsigned char *bytes_of(const parcel *self)
{
    return self->memory + GUARD_BYTES + self->what.misalignment;
}

static size_t extent_of(const parcel *self)
{
    return self->what.misalignment + self->what.bytes + 2 * (size_t)GUARD_BYTES;
}

/* Freed memory might keep its bytes, and so hide a late read. */
static void parcel_free(void *pointer)
{
    parcel *self = pointer;
    void *(*volatile wipe)(void *, int, size_t) = memset;
    wipe(self->memory, 0, extent_of(self));
    g_free(self->memory);
    g_free(self);
}

crew *crew_open(const subject *tested)
{
    crew *self = g_new(crew, 1);
    *self = (crew){tested, tested->plugin->table, watched_host(tested), .rank = UINT32_MAX,
                   .pending = g_ptr_array_new_with_free_func(parcel_free)};
    hd_status status = HD_OK;
    WATCHED(self, "open",
            status = self->table->open(self->host, &self->state, &self->rank, &self->count));
    require_opened(status);
    require(self->rank < self->count, "\"open\" made it rank %u of %u", self->rank, self->count);
    set_circumstance("on rank %u of %u", self->rank, self->count);
    return self;
}

void crew_close(crew *self)
{
    WATCHED(self, "close", self->table->close(self->state));
    g_ptr_array_unref(self->pending);
    hd_host_free(self->host);
    g_free(self);
}

typedef struct call {
    crew *crew;
    hd_transfer *to_start; /* or NULL, to poll */
    hd_transfer *done;
    hd_status status;
} call;

static void *make_call(void *argument)
{
    call *self = argument;
    const crew *on = self->crew;
    if (self->to_start)
        WATCHED(on, "start", self->status = on->table->start(on->state, self->to_start));
    else
        WATCHED(on, "poll", self->status = on->table->poll(on->state, &self->done));
    require(!self->status || !(self->to_start || on->changes_thread), "\"%s\" gave %s",
            self->to_start ? "start" : "poll", explain(self->status));
    return NULL;
}

static void call_slot(call *self)
{
    if (self->crew->changes_thread)
        pthread_join(start_thread(make_call, self), NULL);
    else
        make_call(self);
}

static void start(crew *self, uint32_t peer, bool is_send, message what)
{
    uint32_t from = is_send ? self->rank : peer;
    uint32_t to = is_send ? peer : self->rank;
    parcel *added = g_new(parcel, 1);
    *added = (parcel){.what = what,
                      .peer = peer,
                      .seed = (what.label * self->count + from) * self->count + to,
                      .is_send = is_send};
    added->memory = memset(g_malloc(extent_of(added)), GUARD, extent_of(added));
    added->transfer =
        (hd_transfer){sizeof(hd_transfer), bytes_of(added), what.bytes, peer, .is_send = is_send};
    if (is_send)
        fill_with_noise(bytes_of(added), what.bytes, added->seed);
    g_ptr_array_add(self->pending, added);
    call_slot(&(call){self, .to_start = &added->transfer});
}

void crew_send(crew *self, uint32_t peer, message what)
{
    start(self, peer, true, what);
}

void crew_receive(crew *self, uint32_t peer, message what)
{
    start(self, peer, false, what);
}

static const char *describe(const parcel *self)
{
    static char text[128];
    g_snprintf(text, sizeof text, "the %s of %zu bytes %s rank %u",
               self->is_send ? "send" : "receive", self->what.bytes, self->is_send ? "to" : "from",
               self->peer);
    return text;
}

static void inspect(const parcel *ended)
{
    const unsigned char *bytes = bytes_of(ended);
    size_t size = ended->what.bytes;
    g_autofree unsigned char *expected = g_malloc(size);
    fill_with_noise(expected, size, ended->seed);
    if (memcmp(bytes, expected, size) != 0) {
        size_t first = 0;
        while (bytes[first] == expected[first])
            first++;
        broken("when \"poll\" gave back %s, byte %zu was wrong", describe(ended), first);
    }
    for (ptrdiff_t i = 0; i < GUARD_BYTES; i++)
        require(bytes[-1 - i] == GUARD && bytes[size + (size_t)i] == GUARD,
                "%s wrote outside its bytes", describe(ended));
}

hd_status crew_poll(crew *self)
{
    hd_transfer unset;
    call polling = {self, .done = &unset};
    call_slot(&polling);
    if (polling.status || !polling.done)
        return polling.status;
    require(polling.done != &unset, "\"poll\" did not set *done");
    guint index;
    require(g_ptr_array_find(self->pending, polling.done, &index),
            "\"poll\" gave back a transfer that was not pending");
    inspect(self->pending->pdata[index]);
    g_ptr_array_remove_index(self->pending, index);
    return HD_OK;
}

/* It is more patient than the watch for hangs, so that a peer that hangs is the first to say so. */
static hd_status poll_until(crew *self, size_t left)
{
    gint64 deadline = g_get_monotonic_time() + self->tested->patience_us * 3 / 2;
    hd_status status = HD_OK;
    for (unsigned idle = 0; self->pending->len > left && !status; idle++) {
        guint before = self->pending->len;
        require(g_get_monotonic_time() < deadline, "%s neither ended nor failed",
                describe(self->pending->pdata[0]));
        status = crew_poll(self);
        if (self->pending->len < before)
            idle = 0;
        else if (idle > BUSY_POLLS || self->changes_thread)
            g_usleep(NAP_US);
    }
    return status;
}

void crew_wait(crew *self, size_t left)
{
    hd_status status = poll_until(self, left);
    require(!status, "\"poll\" gave %s", explain(status));
}

hd_status crew_wait_for_failure(crew *self)
{
    return poll_until(self, 0);
}

void crew_finish(crew *self)
{
    const message farewell = {1, .label = UINT16_MAX};
    crew_wait(self, 0);
    for (uint32_t peer = 0; peer < self->count; peer++) {
        if (peer != self->rank) {
            crew_send(self, peer, farewell);
            crew_receive(self, peer, farewell);
        }
    }
    crew_wait(self, 0);
    crew_close(self);
}
