/* Every rank runs each case. */
#include "../program.h"
#include "crew.h"
#include "launch.h"
#include "shared_program.h"

/* More than a socket or an eager message holds. */
#define LARGE ((size_t)3 << 20)
#define MANY 300
#define SETTLING_US 50000

static const message go = {.bytes = 1, .label = 1000};

#define FOR_EACH_PEER(peer, self)                             \
    for (uint32_t peer = 0; (peer) < (self)->count; (peer)++) \
        if ((peer) != (self)->rank)

static void swap_with_all(crew *self, message what)
{
    FOR_EACH_PEER (peer, self) {
        crew_receive(self, peer, what);
        crew_send(self, peer, what);
    }
}

static const char *with_crew(const subject *tested, void (*body)(crew *self))
{
    crew *self = crew_open(tested);
    bool is_alone = self->count == 1;
    if (!is_alone)
        body(self);
    crew_finish(self);
    return is_alone ? ONLY_ONE_RANK : NULL;
}

static const char *opens_alone(const subject *tested)
{
    unsigned long rank;
    if (!tested->is_rank)
        return run_on_lone_process(tested);
    if (was_launched(&rank))
        return "a launcher started this check";
    crew *self = crew_open(tested);
    require(self->count == 1, "no launcher started it, yet it has %u ranks", self->count);
    hd_status status = crew_poll(self);
    require(!status, "\"poll\" gave %s", explain(status));
    crew_finish(self);
    return NULL;
}

static void greet(crew *self)
{
    swap_with_all(self, (message){.bytes = 8});
}

static void send_all_sizes(crew *self)
{
    static const size_t sizes[] = {1, 2, 7, 64, 255, 4096, 4099, 65537, LARGE + 5};
    for (uint32_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        swap_with_all(self, (message){.bytes = sizes[i], .label = i, .misalignment = i % 8});
        crew_wait(self, 0);
    }
    if (self->tested->is_thorough && self->rank < 2)
        (self->rank ? crew_receive : crew_send)(self, !self->rank,
                                                (message){.bytes = HD_MAX_TRANSFER});
}

/* Small ones follow large ones, which they could overtake. */
static void queue_many(crew *self)
{
    for (uint32_t i = 0; i < MANY; i++)
        swap_with_all(self, (message){.bytes = i % 100 == 1 ? LARGE / 8 : 16 + i % 3, .label = i});
}

static void send_before_receiving(crew *self)
{
    FOR_EACH_PEER (peer, self) {
        crew_send(self, peer, (message){.bytes = LARGE, .label = 0});
        crew_send(self, peer, (message){.bytes = LARGE / 8, .label = 1});
    }
    FOR_EACH_PEER (peer, self) {
        crew_receive(self, peer, (message){.bytes = LARGE, .label = 0});
        crew_receive(self, peer, (message){.bytes = LARGE / 8, .label = 1});
    }
}

/* Rank 0 listens to all, and lets them speak one at a time, the last first. */
static void speak_when_asked(crew *self)
{
    const message answer = {.bytes = 100};
    if (self->rank) {
        crew_receive(self, 0, go);
        crew_wait(self, 0);
        crew_send(self, 0, answer);
        return;
    }
    FOR_EACH_PEER (peer, self)
        crew_receive(self, peer, answer);
    for (uint32_t peer = self->count - 1; peer > 0; peer--) {
        hd_status status = crew_poll(self);
        require(!status, "\"poll\" gave %s", explain(status));
        crew_send(self, peer, go);
        crew_wait(self, peer - 1);
    }
}

static void change_threads(crew *self)
{
    self->changes_thread = true;
    swap_with_all(self, (message){.bytes = 20000});
}

static void open_another(crew *first)
{
    swap_with_all(first, (message){.bytes = 100, .label = 1});
    crew *second = crew_open(first->tested);
    require(second->rank == first->rank && second->count == first->count,
            "the second opening is rank %u of %u", second->rank, second->count);
    swap_with_all(second, (message){.bytes = 100, .label = 2});
    crew_finish(second);
    swap_with_all(first, (message){.bytes = 100, .label = 3});
}

#define CASE_WITH_CREW(name, body)                 \
    static const char *name(const subject *tested) \
    {                                              \
        return with_crew(tested, body);            \
    }
CASE_WITH_CREW(reaches_each_rank, greet)
CASE_WITH_CREW(takes_any_size, send_all_sizes)
CASE_WITH_CREW(keeps_order, queue_many)
CASE_WITH_CREW(starts_without_blocking, send_before_receiving)
CASE_WITH_CREW(polls_without_waiting, speak_when_asked)
CASE_WITH_CREW(runs_on_any_thread, change_threads)
CASE_WITH_CREW(keeps_openings_apart, open_another)

/* Rank 0 hears through another opening that the rest have closed, and only then closes too. */
static const char *closes_by_itself(const subject *tested)
{
    crew *aside = crew_open(tested);
    crew *self = crew_open(tested);
    bool is_alone = self->count == 1;
    if (self->rank == 0 && !is_alone)
        g_usleep(SETTLING_US); /* the others send and close meanwhile, if their sends can end */
    for (uint32_t i = 0; i < 8; i++) {
        FOR_EACH_PEER (peer, self) {
            if (!peer || !self->rank)
                (peer ? crew_receive : crew_send)(self, peer, (message){.bytes = 10, .label = i});
        }
    }
    crew_wait(self, 0);
    bool closes_last = self->rank == 0;
    if (!closes_last)
        crew_close(self);
    crew_finish(aside);
    if (closes_last)
        crew_close(self);
    return is_alone ? ONLY_ONE_RANK : NULL;
}

static const char *tells_of_a_lost_rank(const subject *tested)
{
    if (!tested->is_supervised)
        return "it may end the whole job; run the check itself without a launcher";
    crew *self = crew_open(tested);
    const char *excuse = self->count == 1 ? ONLY_ONE_RANK : NULL;
    if (!excuse)
        rank_expect_end();
    if (self->rank == 1) {
        crew_receive(self, 0, go);
        crew_wait(self, 0);
        crew_receive(self, 0, go);
    } else if (self->rank == 0 && !excuse) {
        crew_send(self, 1, go);
        crew_receive(self, 1, (message){.bytes = 100});
        take_cause();
        require(crew_wait_for_failure(self), "a receive ended that no send had filled");
        require(take_cause(), "\"poll\" failed without giving a cause to host->fail");
    }
    crew_close(self);
    return excuse;
}

static const check_case cases[] = {
    {"alone", "A process that no launcher started is rank 0 of 1", .run = opens_alone},
    {"ranks", "Ranks have different numbers, and each reaches each other one",
     .run_on_ranks = reaches_each_rank, .is_needed_by_the_rest = true},
    {"sizes", "A transfer has any size and alignment, and is given back once, when it has ended",
     .run_on_ranks = takes_any_size},
    {"order", "The nth send to a rank fills that rank's nth receive from here",
     .run_on_ranks = keeps_order},
    {"both-ways", "\"start\" never blocks, so all ranks can send before any receives",
     .run_on_ranks = starts_without_blocking},
    {"silent-peers", "\"poll\" never waits, and a silent rank holds up no other",
     .run_on_ranks = polls_without_waiting},
    {"threads", "Calls may come from any thread", .run_on_ranks = runs_on_any_thread},
    {"two-at-once", TWO_AT_ONCE_RULE, .run_on_ranks = keeps_openings_apart},
    {"close", "\"close\" waits for no other rank, and sends that have ended still arrive",
     .run_on_ranks = closes_by_itself},
    {"lost-rank", "A rank that waits for one that gave up fails with a cause, or is ended",
     .run_on_ranks = tells_of_a_lost_rank},
    {"program", PROGRAM_RULE, .run_on_ranks = run_shared_program},
    {0},
};

const suite transport_suite = {"transport", (const check_case *const[]){cases, NULL}};
