#include "turn.h"

/* The list has the newest first. */
static const waiter *first_due(const park *shared)
{
    const waiter *first = NULL;
    for (const waiter *one = shared->waiters; one; one = one->next) {
        if (one->frame && (one->ended || waiter_is_satisfied(one)))
            first = one;
    }
    return first;
}

/* Ends the asker's turn, if it has it, and starts another if that is wanted and allowed. */
static bool renew(park *shared, const worker *asker, bool wanted)
{
    pthread_mutex_lock(&shared->lock);
    if (shared->turn == asker && !shared->turn_is_promised)
        shared->turn = NULL;
    bool is_free = !shared->turn;
    if (is_free && first_due(shared)) {
        pthread_cond_broadcast(&shared->news);
        is_free = false;
    }
    if (is_free && wanted)
        shared->turn = asker;
    pthread_mutex_unlock(&shared->lock);
    return is_free;
}

/* The scheduler may have a task for them, or be waiting to hear from them. */
static void recall_those_turned_away(hd_runtime *runtime)
{
    for (size_t i = 0; i < runtime->worker_count; i++) {
        worker *one = &runtime->workers[i];
        if (one->turned_away)
            park_wake(one);
        one->turned_away = false;
    }
}

static task *ask_scheduler(const worker *asker)
{
    const hd_runtime *runtime = asker->agent.runtime;
    return (task *)runtime->scheduler.next(runtime->scheduler_state, asker->agent.index);
}

/* A kernel that asks from within its wait keeps the turn: until it is among the waiters, nobody
 * would see that it is due. */
static task *ask_from_a_wait(worker *asker)
{
    hd_runtime *runtime = asker->agent.runtime;
    pthread_mutex_lock(&runtime->park.lock);
    bool another_is_due = first_due(&runtime->park);
    pthread_mutex_unlock(&runtime->park.lock);
    return another_is_due ? NULL : ask_scheduler(asker);
}

static task *ask_between_tasks(worker *asker)
{
    hd_runtime *runtime = asker->agent.runtime;
    asker->turned_away = !renew(&runtime->park, asker, true);
    if (asker->turned_away)
        return NULL;
    task *next = ask_scheduler(asker);
    if (!next && renew(&runtime->park, asker, false))
        recall_those_turned_away(runtime);
    return next;
}

/* Other threads announce successors under the domain's lock, and a choice must not fall between two
 * of them. */
task *turn_ask(worker *asker)
{
    hd_runtime *runtime = asker->agent.runtime;
    const seat *held = seat_of_caller(runtime);
    spin_lock(&runtime->domain.lock);
    task *next = held && held->depth ? ask_from_a_wait(asker) : ask_between_tasks(asker);
    spin_unlock(&runtime->domain.lock);
    return next;
}

void turn_take_back(const waiter *ended, worker *own)
{
    park *shared = &ended->runtime->park;
    while (shared->turn || first_due(shared) != ended)
        pthread_cond_wait(&shared->news, &shared->lock);
    /* Another thread may hold the worker yet, and ask for a task in its name. */
    shared->turn = own;
    shared->turn_is_promised = true;
    park_take_back(own);
    shared->turn_is_promised = false;
}
