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

static guint channel_hash(const void *pointer)
{
    const channel *self = pointer;
    return (guint)(mix(self->id) + (uint64_t)self->peer * 3 + self->role);
}

static gboolean channels_are_equal(const void *first, const void *second)
{
    const channel *a = first;
    const channel *b = second;
    return a->id == b->id && a->peer == b->peer && a->role == b->role;
}

static void channel_free(void *pointer)
{
    channel *self = pointer;
    if (self->role == ROLE_COLLECTIVE)
        g_free(self->members);
    g_free(self);
}

static channel *find_locked(ranks *self, channel_role role, uint32_t peer, uint64_t id)
{
    channel key = {.role = role, .peer = peer, .id = id, .runtime = self->runtime};
    channel *found = g_hash_table_lookup(self->channels, &key);
    if (found)
        return found;
    found = g_memdup2(&key, sizeof key);
    if (role != ROLE_COLLECTIVE) {
        found->members = &found->peer;
        found->member_count = 1;
    }
    g_hash_table_add(self->channels, found);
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
 * message. Members that list each other in different orders still meet, and can say so. */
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
    while ((added = find_locked(self, ROLE_COLLECTIVE, 0, id))->members)
        id++;
    added->members = members;
    added->member_count = count;
    added->own_place = own_place;
    added->order = order;
    pthread_mutex_unlock(&self->lock);
    return added;
}

void channels_init(ranks *self)
{
    self->channels = g_hash_table_new_full(channel_hash, channels_are_equal, channel_free, NULL);
    uint32_t *all = g_new(uint32_t, self->count);
    for (uint32_t i = 0; i < self->count; i++)
        all[i] = i;
    self->everyone = add_group(self, all, self->count);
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
    bool *listed = g_new0(bool, self->count);
    for (size_t i = 0; i < count && !status; i++) {
        if (members[i] >= self->count)
            status = error_set(HD_INVALID, "the group lists rank %u, but the last rank is %u",
                               members[i], self->count - 1);
        else if (listed[members[i]])
            status = error_set(HD_INVALID, "the group lists rank %u twice", members[i]);
        else
            listed[members[i]] = true;
    }
    g_free(listed);
    if (status)
        return status;
    *made =
        (hd_group *)add_group(self, g_memdup2(members, count * sizeof *members), (uint32_t)count);
    return HD_OK;
}

claim *task_claims(const task *self, size_t *count)
{
    *count = self->traits & TRAIT_REPLAY ? graph_claim_count(task_replayed_graph(self)) : 1;
    return *count ? (claim *)(self->payload + self->args_size) - *count : NULL;
}

static uint64_t *tally_of(hd_graph *graph, channel *on)
{
    if (!graph->claims)
        graph->claims = g_array_new(FALSE, FALSE, sizeof(claim));
    GArray *all = graph->claims;
    guint i = 0;
    while (i < all->len && g_array_index(all, claim, i).on != on)
        i++;
    if (i == all->len)
        g_array_append_vals(all, &(claim){.on = on}, 1);
    return &g_array_index(all, claim, i).count;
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
