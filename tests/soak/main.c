/* soak [SECONDS [SEED]]: several threads keep a runtime under each scheduler busy, and memory,
 * threads and descriptors must stay flat for that long after a warm-up. The seed fixes what is
 * submitted, but not the timing. */
#include "client.h"

#include <support/census.h>
#include <support/harness.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define MIB ((size_t)1 << 20)
/* For what is kept for reuse, and so follows the busiest moment so far. */
#define HEAP_SLACK (3 * MIB)
#define RESIDENT_SLACK (8 * MIB)
/* In turns. A brief shop loses both its boards. */
#define BRIEF_SHOP_EVERY 8
#define LEAST_WARM_UP 6
#define FAULT_EVERY_LEAST 20

static const char *const schedulers[] = {"ws", "prio", "numa", "heft", "fifo", "debug"};
#define SHOPS G_N_ELEMENTS(schedulers)
#define BRIEF SHOPS

typedef struct soak {
    GRand *dice, *clients_dice[CLIENTS];
    shop shops[SHOPS + 1];
    client clients[SHOPS + 1][CLIENTS];
    uint64_t turns, faults, losses, refusals;

    pthread_t threads[CLIENTS];
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t serving; /* a shop's index, or SIZE_MAX to stop */
    uint64_t rounds_ordered, rounds_done[CLIENTS];
    atomic_uint threads_started;
} soak;

static void *run_client(void *argument)
{
    soak *self = argument;
    unsigned index = self->threads_started++;
    pthread_mutex_lock(&self->lock);
    while (self->serving != SIZE_MAX) {
        if (self->rounds_done[index] == self->rounds_ordered) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        client *own = &self->clients[self->serving][index];
        pthread_mutex_unlock(&self->lock);
        client_run_round(own, self->clients_dice[index]);
        pthread_mutex_lock(&self->lock);
        self->rounds_done[index]++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void order(soak *self, size_t index)
{
    pthread_mutex_lock(&self->lock);
    self->serving = index;
    self->rounds_ordered++;
    pthread_cond_broadcast(&self->changed);
    for (size_t i = 0; i < CLIENTS && index != SIZE_MAX; i++) {
        while (self->rounds_done[i] != self->rounds_ordered)
            pthread_cond_wait(&self->changed, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

/* In a storm, allocations, copies and launches fail now and then; so many boards die of the first.
 */
static void serve(soak *self, size_t index, bool is_stormy, size_t dying)
{
    shop *at = &self->shops[index];
    guard_against_hang("turn %" PRIu64 " under %s", self->turns, at->scheduler);
    at->is_stormy = is_stormy;
    for (size_t i = 0; i < 2; i++) {
        at->boards[i]->faults_are_fatal = 2 - i <= dying;
        at->boards[i]->fault_every =
            is_stormy ? (uint64_t)g_rand_int_range(self->dice, FAULT_EVERY_LEAST, 300) : 0;
    }
    order(self, index);
    shop_settle(at);
    for (size_t i = 0; i < 2; i++) {
        uint64_t faults = atomic_exchange(&at->boards[i]->faults, 0);
        self->faults += faults;
        self->losses += faults && at->boards[i]->faults_are_fatal;
        self->refusals += atomic_exchange(&at->boards[i]->refusals, 0);
    }
}

static void open_shop(soak *self, size_t index, const char *scheduler)
{
    shop_open(&self->shops[index], scheduler, g_rand_int(self->dice));
    for (size_t i = 0; i < CLIENTS; i++)
        client_open(&self->clients[index][i], &self->shops[index]);
}

/* With `loses_boards`, half of the long-lived shops lose one for good. */
static void take_turn(soak *self, bool loses_boards)
{
    for (size_t i = 0; i < SHOPS; i++) {
        bool loses = loses_boards && i % 2;
        serve(self, i, loses || g_rand_int_range(self->dice, 0, 3) == 0, loses);
    }
    if (self->turns++ % BRIEF_SHOP_EVERY)
        return;
    open_shop(self, BRIEF, schedulers[self->turns / BRIEF_SHOP_EVERY % SHOPS]);
    serve(self, BRIEF, true, 1);
    serve(self, BRIEF, true, 2);
    shop_close(&self->shops[BRIEF]);
}

static double seconds_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static census report(const soak *self, const char *when, size_t expected_threads)
{
    census now = census_take(expected_threads);
    printf("%-9s turn %6" PRIu64
           ": heap %6zu KiB, resident %6zu KiB, %zu threads, %zu descriptors\n",
           when, self->turns, now.heap >> 10, now.resident >> 10, now.threads, now.descriptors);
    (void)fflush(stdout);
    return now;
}

static bool is_flat(census now, census start)
{
    /* A sanitizer holds freed memory back. */
    return now.heap <= start.heap + HEAP_SLACK && now.threads <= start.threads &&
           now.descriptors <= start.descriptors &&
           (now.resident <= start.resident + RESIDENT_SLACK || under_sanitizer());
}

static bool stays_flat(soak *self, double seconds)
{
    for (double end = seconds_now() + seconds / 10;
         seconds_now() < end || self->turns < LEAST_WARM_UP;)
        take_turn(self, false);
    census start = report(self, "warm", SIZE_MAX);
    bool flat = true;
    for (int quarter = 1; quarter <= 4; quarter++) {
        double end = seconds_now() + seconds / 4;
        take_turn(self, quarter == 3);
        while (seconds_now() < end)
            take_turn(self, false);
        g_autofree char *when = g_strdup_printf("%g s", seconds * quarter / 4);
        flat &= is_flat(report(self, when, start.threads), start);
    }
    return flat;
}

static void report_totals(const soak *self)
{
    client all = {0};
    for (size_t i = 0; i < (SHOPS + 1) * CLIENTS; i++) {
        const client *one = &self->clients[i / CLIENTS][i % CLIENTS];
        all.steps += one->steps;
        all.failed += one->failed;
        all.cancelled += one->cancelled;
        all.cells_compared += one->cells_compared;
    }
    printf("%" PRIu64 " steps, of which %" PRIu64 " failed, %" PRIu64
           " of those for a cancellation; %" PRIu64 " cells compared\n%" PRIu64
           " device faults, %" PRIu64 " devices lost, %" PRIu64 " allocations refused\n",
           all.steps, all.failed, all.cancelled, all.cells_compared, self->faults, self->losses,
           self->refusals);
    insist(all.cancelled && all.failed > all.cancelled && all.cells_compared && self->faults &&
           self->losses);
}

int main(int count, char **arguments)
{
    guint64 seconds = 1, seed = g_random_int();
    if (count > 3 ||
        (count > 1 && !g_ascii_string_to_unsigned(arguments[1], 10, 1, G_MAXINT, &seconds, NULL)) ||
        (count > 2 && !g_ascii_string_to_unsigned(arguments[2], 10, 0, G_MAXUINT32, &seed, NULL))) {
        (void)fputs("usage: soak [SECONDS [SEED]], both whole numbers\n", stderr);
        return 2;
    }
    printf("seed %" PRIu64 "\n", (uint64_t)seed);
    (void)fflush(stdout);
    static soak self = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    self.dice = g_rand_new_with_seed((guint32)seed);
    for (size_t i = 0; i < SHOPS; i++) {
        open_shop(&self, i, schedulers[i]);
        shop_reach_peak(&self.shops[i]);
    }
    for (size_t i = 0; i < CLIENTS; i++)
        self.clients_dice[i] = g_rand_new_with_seed(g_rand_int(self.dice));
    for (size_t i = 0; i < CLIENTS; i++)
        insist(pthread_create(&self.threads[i], NULL, run_client, &self) == 0);

    bool flat = stays_flat(&self, (double)seconds);
    order(&self, SIZE_MAX);
    for (size_t i = 0; i < CLIENTS; i++)
        pthread_join(self.threads[i], NULL);
    for (size_t i = 0; i < SHOPS; i++)
        shop_close(&self.shops[i]);
    report_totals(&self);
    puts(flat ? "flat" : "FAILED: memory, threads or descriptors have grown");
    return !flat;
}
