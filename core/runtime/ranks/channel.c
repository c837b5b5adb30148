#include "channel.h"

#include "error.h"
#include "graph.h"

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t value)
{
    value += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static void channel_free(void *pointer)
{
    channel *self = pointer;
    if (self->role == ROLE_COLLECTIVE)
        free(self->members);
    free(self);
}

static channel *find_locked(ranks *self, channel_role role, uint32_t peer, uint64_t id)
{
    uint64_t key = mix(id) + (uint64_t)peer * 3 + role;
    channel *found = hashtable_find(&self->channels, key);
    while (found && (found->id != id || found->peer != peer || found->role != role))
        found = hashtable_find_another(&found->listed);
    if (found || !(found = malloc(sizeof *found)))
        return found;
    *found = (channel){.role = role, .peer = peer, .id = id, .runtime = self->runtime};
    if (role != ROLE_COLLECTIVE) {
        found->members = &found->peer;
        found->member_count = 1;
    }
    hashtable_add(&self->channels, &found->listed, key);
    return found;
}

channel *channel_find(ranks *self, channel_role role, uint32_t peer, uint64_t id)
{
    pthread_mutex_lock(&self->lock);
    channel *found = find_locked(self, role, peer, id);
    pthread_mutex_unlock(&self->lock);
    return found;
}

/* Its id follows from who is in it and how many such groups came before, so making it takes no
 * message. Members that list each other in different orders still meet, and can say so. It
 * takes `members`, and gives NULL if memory is short. */
static channel *add_group(ranks *self, uint32_t *members, uint32_t count)
{
    uint64_t id = 0;
    uint64_t order = 0;
    uint32_t own_place = count;
    for (uint32_t i = 0; i < count; i++) {
        id += mix(members[i]);
        order = mix(order + members[i]);
        own_place = members[i] == self->rank ? i : own_place;
    }
    pthread_mutex_lock(&self->lock);
    channel *added;
    while ((added = find_locked(self, ROLE_COLLECTIVE, 0, id)) && added->members)
        id++;
    if (added) {
        added->members = members;
        added->member_count = count;
        added->own_place = own_place;
        added->order = order;
    } else {
        free(members);
    }
    pthread_mutex_unlock(&self->lock);
    return added;
}

bool channels_init(ranks *self)
{
    uint32_t *all = malloc(self->count * sizeof *all);
    for (uint32_t i = 0; all && i < self->count; i++)
        all[i] = i;
    self->everyone = all ? add_group(self, all, self->count) : NULL;
    return self->everyone != NULL;
}

void channels_free(ranks *self)
{
    hashtable_free_all(&self->channels, channel_free);
}

hd_status hd_group_create(hd_runtime *runtime, const uint32_t *members, size_t count,
                          hd_group **made)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!members || !count || !made)
        return error_set(HD_INVALID, "a group needs at least one rank, and a place for the result");
    ranks *self = runtime->ranks;
    bool *listed = calloc(self->count, sizeof *listed);
    if (!listed)
        return error_no_memory("a group");
    for (size_t i = 0; i < count && !status; i++) {
        if (members[i] >= self->count)
            status = error_set(HD_INVALID, "the group lists rank %u, but the last rank is %u",
                               members[i], self->count - 1);
        else if (listed[members[i]])
            status = error_set(HD_INVALID, "the group lists rank %u twice", members[i]);
        else
            listed[members[i]] = true;
    }
    free(listed);
    if (status)
        return status;
    size_t size = count * sizeof *members;
    uint32_t *copy = malloc(size);
    *made = copy ? (hd_group *)add_group(self, memcpy(copy, members, size), (uint32_t)count) : NULL;
    return *made ? HD_OK : error_no_memory("a group");
}

claim *task_claims(const task *self, size_t *count)
{
    *count = self->traits & TRAIT_REPLAY ? graph_claim_count(task_replayed_graph(self)) : 1;
    return *count ? (claim *)(self->payload + self->args_size) - *count : NULL;
}

bool claims_reserve(hd_graph *graph, const hd_task_desc *desc, uint16_t traits)
{
    const hd_graph *replayed = NULL;
    if (traits & TRAIT_REPLAY)
        memcpy((void *)&replayed, desc->args, sizeof(hd_graph *)); /* they may not be aligned */
    size_t count = replayed ? graph_claim_count(replayed) : 1;
    return array_reserve(&graph->claims, count);
}

static uint64_t *tally_of(hd_graph *graph, channel *on)
{
    uint32_t i = 0;
    while (i < graph->claims.count && graph->claims.items[i].on != on)
        i++;
    if (i == graph->claims.count)
        graph->claims.items[graph->claims.count++] = (claim){.on = on};
    return &graph->claims.items[i].count;
}

void claims_number(task *added, hd_graph *graph)
{
    size_t count;
    claim *claims = task_claims(added, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t *next = graph ? tally_of(graph, claims[i].on) : &claims[i].on->next;
        claims[i].first = *next;
        *next += claims[i].count;
    }
}

uint64_t claim_first_number(const task *holder, const claim *one)
{
    uint64_t number = one->first;
    while ((holder = task_parent(holder))) {
        size_t count;
        const claim *outer = task_claims(holder, &count);
        while (outer->on != one->on)
            outer++;
        number += outer->first;
    }
    return number;
}
