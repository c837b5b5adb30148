#include "cores.h"

#include <string.h>

static uint8_t slots_for(const char *kind)
{
    if (kind && strcmp(kind, "cube") == 0)
        return CUBE_SLOTS;
    return kind && strcmp(kind, "vector") == 0 ? VECTOR_SLOTS : ALL_SLOTS;
}

/* Seats the parts of a block among the free slots of a cluster: the choosy ones first. */
static bool seat_parts(const shape *needs, uint8_t *busy, uint32_t first_core, uint32_t *taken)
{
    uint8_t vacant = ALL_SLOTS & ~*busy;
    for (int choosy = 1; choosy >= 0; choosy--) {
        for (uint32_t part = 0; part < needs->parts; part++) {
            if ((needs->slots[part] != ALL_SLOTS) != choosy)
                continue;
            unsigned suitable = vacant & needs->slots[part];
            if (!suitable)
                return false;
            unsigned slot = (unsigned)__builtin_ctz(suitable);
            vacant &= (uint8_t) ~(1U << slot);
            taken[part] = first_core + slot;
        }
    }
    *busy = ALL_SLOTS & ~vacant;
    return true;
}

static hd_status check_gang(const hd_launch *launch, uint32_t clusters, const hd_host *host,
                            const shape *needs)
{
    uint32_t most = clusters;
    const char *places = "clusters";
    if (needs->parts == 1) {
        most *= (uint32_t)__builtin_popcount(needs->any_part);
        places = needs->any_part == CUBE_SLOTS     ? "cube cores"
                 : needs->any_part == VECTOR_SLOTS ? "vector cores"
                                                   : "cores";
    }
    if (needs->gang_blocks <= most)
        return HD_OK;
    return host->fail(host, HD_INVALID,
                      "the %u blocks of '%s' must start together, but the chip has only %u %s",
                      needs->gang_blocks, launch->kernel, most, places);
}

hd_status shape_of(const hd_launch *launch, uint32_t clusters, const hd_host *host, shape *needs)
{
    if (launch->way != HD_WAY_CPU)
        return host->fail(host, HD_UNAVAILABLE, "the simulation runs only cpu functions");
    *needs = (shape){.gang_blocks = launch->together ? launch->call->block_count : 1,
                     .parts = launch->call->part_count};
    if (launch->call->block_count == 0 || needs->parts == 0)
        return host->fail(host, HD_INVALID, "'%s' has no blocks, or no parts", launch->kernel);
    for (uint32_t part = 0; part < needs->parts && part < SLOTS; part++) {
        needs->slots[part] = slots_for(launch->engine_kinds ? launch->engine_kinds[part] : NULL);
        needs->any_part |= needs->slots[part];
    }
    if (needs->parts > SLOTS || !seat_parts(needs, &(uint8_t){0}, 0, (uint32_t[SLOTS]){0}))
        return host->fail(host, HD_INVALID,
                          "the %u parts of '%s' do not fit a cluster, which has one cube core and "
                          "two vector cores",
                          needs->parts, launch->kernel);
    return check_gang(launch, clusters, host, needs);
}

static bool take_core(cores *self, uint8_t slots, uint32_t *taken)
{
    uint32_t count = self->clusters * SLOTS;
    for (uint32_t step = 0; step < count; step++) {
        uint32_t core = (self->next_core[slots] + step) % count;
        uint8_t slot = (uint8_t)(1U << core % SLOTS);
        if (slot & slots & ~self->busy[core / SLOTS]) {
            self->busy[core / SLOTS] |= slot;
            self->next_core[slots] = core + 1;
            *taken = core;
            return true;
        }
    }
    return false;
}

static bool take_cluster(cores *self, const shape *needs, uint32_t *taken)
{
    for (uint32_t step = 0; step < self->clusters; step++) {
        uint32_t cluster = (self->next_cluster + step) % self->clusters;
        if (seat_parts(needs, &self->busy[cluster], cluster * SLOTS, taken)) {
            self->next_cluster = cluster + 1;
            return true;
        }
    }
    return false;
}

bool cores_take(cores *self, const shape *needs, uint32_t taken[MOST_CORES])
{
    cores trial = *self;
    for (uint32_t block = 0; block < needs->gang_blocks; block++, taken += needs->parts)
        if (needs->parts == 1 ? !take_core(&trial, needs->slots[0], taken)
                              : !take_cluster(&trial, needs, taken))
            return false;
    *self = trial;
    return true;
}

void cores_give_back(cores *self, uint32_t core)
{
    self->busy[core / SLOTS] &= (uint8_t) ~(1U << core % SLOTS);
}
