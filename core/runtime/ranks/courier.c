/* The thread that moves exchanges along, whether or not the program calls in.
 *
 * A transport has to be polled, and a launcher may have bound the whole process to one core. So the
 * courier spins only for a short while after something happened, and only in the place of a worker
 * that sleeps. Otherwise it naps, for longer and longer. With nothing to expect, it sleeps. */
#include "error.h"
#include "meeting.h"
#include "thread.h"

#define SPIN_NS 2000000
#define SHORTEST_NAP_NS 50000
#define LONGEST_NAP_NS 1000000
/* While a worker sleeps, a nap prolongs the wait by no more than this part of it. */
#define NAPS_PER_WAIT 32
#define DIVERGENCE_LOOK_NS 500000000
#define POLLS_PER_ROUND 16

void courier_wake(ranks *self)
{
    pthread_mutex_lock(&self->lock);
    self->is_nudged = true;
    store_relaxed(&self->naps, false);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->news);
}

void courier_take(ranks *self, meeting *joining)
{
    pthread_mutex_lock(&self->lock);
    if (joining)
        g_queue_push_tail_link(&self->inbox, &joining->queued);
    else
        self->is_starved = true;
    pthread_mutex_unlock(&self->lock);
    courier_wake(self);
}

static void enter_stage(ranks *self, ranks_stage stage)
{
    self->stage_seen = stage;
    if (stage >= RANKS_CLOSING && !self->loss)
        meetings_refuse_vain_offers(self);
    if (stage == RANKS_LEAVING && !self->loss)
        links_leave(self);
}

static bool stage_is_settled(const ranks *self)
{
    if (self->stage_seen == RANKS_OPENING)
        return self->loss || (self->greeted == self->count - 1 && !self->sending);
    return self->stage_seen == RANKS_LEAVING &&
           (self->loss || (self->parted == self->count - 1 && !self->sending));
}

/* Whether anything happened. */
static bool work(ranks *self, GQueue *joining, ranks_stage stage, bool is_starved)
{
    bool stirred = joining->length > 0;
    pthread_mutex_lock(&self->work_lock);
    if (is_starved)
        links_starve(self);
    for (meeting *one; (one = queue_take_first(joining));)
        meeting_join(self, one);
    if (stage != self->stage_seen)
        enter_stage(self, stage);
    for (unsigned i = 0; i < POLLS_PER_ROUND && !self->over.length && links_poll(self); i++)
        stirred = true;
    if (self->loss && !self->loss_is_heeded) {
        self->loss_is_heeded = true;
        links_close(self);
        meetings_fail_all(self);
    }
    pthread_mutex_unlock(&self->work_lock);
    for (meeting *one; (one = queue_take_first(&self->over)); stirred = true) {
        self->loss_is_reported |= one->task && self->loss;
        if (one->task)
            part_finish(one);
        meeting_free(one);
    }
    return stirred;
}

/* With the lock. */
static void rest(ranks *self, uint64_t quiet_since)
{
    if (!links_expect_anything(self)) {
        pthread_cond_wait(&self->news, &self->lock);
        return;
    }
    uint64_t now = clock_ns();
    uint64_t quiet = now - quiet_since;
    bool has_processor = load_relaxed(&self->runtime->park.sleepers) > 0;
    if (has_processor && quiet < SPIN_NS) {
        pthread_mutex_unlock(&self->lock);
        sched_yield();
        pthread_mutex_lock(&self->lock);
        return;
    }
    uint64_t nap = has_processor ? quiet / NAPS_PER_WAIT : quiet;
    store_relaxed(&self->naps, self->waiting > 0);
    condition_wait_until(&self->news, &self->lock,
                         now + CLAMP(nap, SHORTEST_NAP_NS, LONGEST_NAP_NS));
    store_relaxed(&self->naps, false);
}

static void *run(void *argument)
{
    ranks *self = argument;
    pthread_mutex_lock(&self->work_lock);
    links_greet(self);
    pthread_mutex_unlock(&self->work_lock);
    uint64_t quiet_since = clock_ns();
    uint64_t look_at = quiet_since + DIVERGENCE_LOOK_NS;
    pthread_mutex_lock(&self->lock);
    while (self->stage != RANKS_LEAVING || !self->is_settled) {
        GQueue joining = self->inbox;
        ranks_stage stage = self->stage;
        bool stirred = self->is_nudged;
        bool is_starved = self->is_starved;
        g_queue_init(&self->inbox);
        self->is_nudged = false;
        pthread_mutex_unlock(&self->lock);
        if (self->waiting && clock_ns() >= look_at) {
            divergence_look(self);
            look_at = clock_ns() + DIVERGENCE_LOOK_NS;
        }
        stirred |= work(self, &joining, stage, is_starved);
        pthread_mutex_lock(&self->lock);
        if (stage == self->stage && !self->is_settled && stage_is_settled(self)) {
            self->is_settled = true;
            pthread_cond_broadcast(&self->news);
        } else if (stirred) {
            quiet_since = clock_ns();
        } else if (!self->is_nudged) {
            rest(self, quiet_since);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

hd_status courier_start(ranks *self)
{
    pthread_mutex_lock(&self->lock);
    hd_status status = self->has_courier ? HD_OK : thread_start(&self->courier, run, self);
    self->has_courier = !status;
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void report_silence(ranks *self, ranks_stage stage)
{
    pthread_mutex_lock(&self->work_lock);
    for (uint32_t peer = 0; peer < self->count; peer++) {
        const rank_link *one = &self->links[peer];
        if (peer != self->rank && !(stage == RANKS_OPENING ? one->has_greeted : one->has_left)) {
            warning("rank %u has waited %g s for rank %u to %s its runtime", self->rank,
                    (double)self->runtime->options.stall_timeout_ns / 1e9, peer,
                    stage == RANKS_OPENING ? "open" : "close");
            break;
        }
    }
    pthread_mutex_unlock(&self->work_lock);
}

void courier_enter(ranks *self, ranks_stage stage)
{
    pthread_mutex_lock(&self->lock);
    self->stage = stage;
    self->is_settled = false;
    self->is_nudged = true;
    pthread_cond_broadcast(&self->news);
    pthread_mutex_unlock(&self->lock);
}

void courier_await(ranks *self)
{
    uint64_t patience = self->runtime->options.stall_timeout_ns;
    uint64_t report_at = patience ? add_saturating(clock_ns(), patience) : HD_FOREVER;
    pthread_mutex_lock(&self->lock);
    while (!self->is_settled) {
        condition_wait_until(&self->news, &self->lock, report_at);
        if (clock_ns() >= report_at) {
            report_at = HD_FOREVER;
            pthread_mutex_unlock(&self->lock);
            report_silence(self, self->stage);
            pthread_mutex_lock(&self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
}
