/* Attention for one token, straight from the cache. The heads that share a cache head go through a
 * tile together, and memory is asked for the next tile meanwhile. */
#include "attention.h"

#define HEADS 3 /* at once, each with four vectors of sums */
#define LINE 64

typedef struct head_state {
    vfloat weights; /* their sum, lane by lane */
    float largest;
    query query;
} head_state;

typedef struct workspace {
    head_state *heads;
    float *queries, *sums; /* a padded row for each head */
    float *scores;         /* KEYS for each of HEADS */
    float *keys, *values;  /* a padded tile, if a head is not whole vectors */
} workspace;

static workspace lay_out(const attention *self, carver *scratch)
{
    size_t heads = smaller(self->group, PANEL);
    size_t tile = self->cache.head_size % LANES ? KEYS * self->padded : 0;
    workspace space;
    space.heads = carve(scratch, heads * sizeof(head_state) / sizeof(float));
    space.queries = carve(scratch, heads * self->padded);
    space.sums = carve(scratch, heads * self->padded);
    space.scores = carve(scratch, HEADS * KEYS);
    space.keys = carve(scratch, tile);
    space.values = carve(scratch, tile);
    return space;
}

size_t ISA(singly_scratch)(const attention *self)
{
    carver scratch = {0};
    lay_out(self, &scratch);
    return scratch.used * sizeof(float);
}

/* The keys or the values of a tile. Both lists repeat their last row, up to KEYS in all. */
typedef struct tile {
    const char *rows[KEYS];
    size_t count;
} tile;

static void list_rows(tile *to, head_rows head, const uint32_t *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to->rows[i] = slot_row(head, slots[i]);
    for (size_t i = count; i < KEYS; i++)
        to->rows[i] = to->rows[count - 1];
    to->count = count;
}

static void prefetch_tile(const tile *wanted, size_t bytes)
{
    for (size_t i = 0; i < wanted->count; i++)
        for (size_t at = 0; at < bytes; at += LINE)
            __builtin_prefetch(wanted->rows[i] + at);
}

static void pad_tile(const attention *self, tile *rows, float *to)
{
    for (size_t i = 0; i < KEYS; i++) {
        float *row = to + smaller(i, rows->count - 1) * self->padded;
        if (i < rows->count) {
            vf_store(row + self->cache.head_size / LANES * LANES, vf_zero());
            widen_floats(self->cache.type, row, rows->rows[i], self->cache.head_size);
        }
        rows->rows[i] = (const char *)row;
    }
}

/* Up to HEADS heads, and the rows that they read now and next. */
typedef struct pass {
    const tile *now, *next;
    float *heads; /* their queries, or their sums */
    float *scores;
    size_t columns, pitch;
} pass;

INLINE void score_keys(uint32_t type, size_t heads, const pass *on)
{
    for (size_t key = 0; key < on->now->count; key += 4) {
        vfloat sums[HEADS][4];
        UNROLLED
        for (size_t h = 0; h < heads; h++)
            UNROLLED
        for (size_t i = 0; i < 4; i++)
            sums[h][i] = vf_zero();
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            for (size_t at = 0; at < on->columns * float_size(type); at += LINE)
                __builtin_prefetch(on->next->rows[key + i] + at);
        size_t column = 0;
        do {
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                vfloat k = vf_load_typed(type, on->now->rows[key + i], column);
                UNROLLED
                for (size_t h = 0; h < heads; h++)
                    sums[h][i] = vf_fma(k, vf_load(on->heads + h * on->pitch + column), sums[h][i]);
            }
        } while ((column += LANES) < on->columns);
        UNROLLED
        for (size_t h = 0; h < heads; h++)
            vf_store_four_sums(on->scores + h * KEYS + key, sums[h]);
    }
}

INLINE void add_columns(uint32_t type, size_t heads, const pass *on, size_t column, size_t vectors)
{
    vfloat sums[HEADS][4];
    UNROLLED
    for (size_t h = 0; h < heads; h++)
        UNROLLED
    for (size_t i = 0; i < vectors; i++)
        sums[h][i] = vf_load(on->heads + h * on->pitch + column + i * LANES);
    size_t key = 0;
    do {
        UNROLLED
        for (size_t at = 0; at < vectors * LANES * float_size(type); at += LINE)
            __builtin_prefetch(on->next->rows[key] + column * float_size(type) + at);
        UNROLLED
        for (size_t i = 0; i < vectors; i++) {
            vfloat v = vf_load_typed(type, on->now->rows[key], column + i * LANES);
            UNROLLED
            for (size_t h = 0; h < heads; h++)
                sums[h][i] = vf_fma(v, vf_splat(on->scores[h * KEYS + key]), sums[h][i]);
        }
    } while (++key < on->now->count);
    UNROLLED
    for (size_t h = 0; h < heads; h++)
        UNROLLED
    for (size_t i = 0; i < vectors; i++)
        vf_store(on->heads + h * on->pitch + column + i * LANES, sums[h][i]);
}

INLINE void add_values(uint32_t type, size_t heads, const pass *on)
{
    size_t column = 0;
    for (; column + 4 * LANES <= on->columns; column += 4 * LANES)
        add_columns(type, heads, on, column, 4);
    for (; column < on->columns; column += LANES)
        add_columns(type, heads, on, column, 1);
}

#define WITH_HEADS(heads, type, function, on)                \
    ((heads) == 3   ? WITH_FLOAT_TYPE(type, function, 3, on) \
     : (heads) == 2 ? WITH_FLOAT_TYPE(type, function, 2, on) \
                    : WITH_FLOAT_TYPE(type, function, 1, on))

static __attribute__((noinline)) void score_pass(uint32_t type, size_t heads, pass on)
{
    WITH_HEADS(heads, type, score_keys, &on);
}

static __attribute__((noinline)) void value_pass(uint32_t type, size_t heads, pass on)
{
    WITH_HEADS(heads, type, add_values, &on);
}

/* Turns a head's scores into weights, and scales what it has summed to match. */
static void weigh(const attention *self, head_state *head, span positions, float *scores,
                  float *sums)
{
    size_t count = positions.end - positions.begin;
    vuint offsets = (vuint)vi_lane_numbers() + (uint32_t)(positions.begin - head->query.position);
    vfloat top = vf_splat(head->largest);
    for (size_t i = 0; i < count; i += LANES) {
        vfloat score = vf_load(scores + i);
        if (self->slopes)
            score = with_alibi(score, vf_splat(head->query.slope), offsets + (uint32_t)i);
        if (i + LANES > count)
            score = vf_select(vi_lane_numbers() < (int32_t)(count - i), score, vf_splat(-INFINITY));
        vf_store(scores + i, score);
        top = vf_max(top, score);
    }
    float largest = vf_largest(top);
    if (largest != head->largest) {
        vfloat shrink = weight_of(vf_splat(head->largest - largest));
        head->largest = largest;
        head->weights *= shrink;
        for (size_t i = 0; i < self->padded; i += LANES)
            vf_store(sums + i, vf_load(sums + i) * shrink);
    }
    vfloat total = head->weights;
    for (size_t i = 0; i < count; i += LANES) {
        vfloat weight = weight_of(vf_load(scores + i) - largest);
        vf_store(scores + i, weight);
        total += weight;
    }
    head->weights = total;
}

typedef struct tiles {
    span positions;
    tile keys, values;
} tiles;

static hd_status find_tiles(const attention *self, const piece *work, span positions, tiles *found)
{
    const cache *from = &self->cache;
    uint32_t slots[KEYS];
    size_t count = positions.end - positions.begin;
    hd_status status = ISA(find_slots)(self->call, from, work->start.sequence, positions, slots);
    if (status != HD_OK)
        return status;
    found->positions = positions;
    list_rows(&found->keys, cache_head(from, from->keys, work->cache_head), slots, count);
    list_rows(&found->values, cache_head(from, from->values, work->cache_head), slots, count);
    return HD_OK;
}

static void attend_tile(const attention *self, const workspace *space, size_t heads, tiles *now,
                        const tiles *next)
{
    uint32_t type = self->cache.type;
    size_t columns = round_up(self->cache.head_size, LANES);
    size_t pitch = self->padded;
    if (columns != self->cache.head_size) {
        pad_tile(self, &now->keys, space->keys);
        pad_tile(self, &now->values, space->values);
        type = HD_F32;
    }
    for (size_t first = 0, count = 0; first < heads; first += count) {
        /* One head alone would waste most of the loads. */
        count = heads - first == 4 ? 2 : smaller(HEADS, heads - first);
        float *sums = space->sums + first * pitch;
        score_pass(type, count,
                   (pass){&now->keys, &next->keys, space->queries + first * pitch, space->scores,
                          columns, pitch});
        for (size_t h = 0; h < count; h++)
            weigh(self, &space->heads[first + h], now->positions, space->scores + h * KEYS,
                  sums + h * pitch);
        value_pass(type, count,
                   (pass){&now->values, &next->values, sums, space->scores, columns, pitch});
    }
}

static void begin_head(const attention *self, head_state *head, float *scaled, float *sums)
{
    head->weights = vf_zero();
    head->largest = -FLT_MAX;
    float scale = self->args->scale * LOG2_E;
    EACH_VECTOR(i, lanes, self->cache.head_size,
                vf_store(scaled + i, vf_load_some(head->query.from + i, lanes, 0) * scale));
    for (size_t i = 0; i < self->padded; i += LANES)
        vf_store(sums + i, vf_zero());
}

static void finish_head(const attention *self, const head_state *head, const float *sums)
{
    float total = vf_sum(head->weights);
    float scale = total == 0 ? 0 : 1 / total;
    EACH_VECTOR(i, lanes, self->cache.head_size,
                vf_store_some(head->query.result + i, vf_load(sums + i) * scale, lanes));
}

hd_status ISA(attend_singly)(const attention *self, const piece *work)
{
    workspace space = lay_out(self, &(carver){self->call->scratch, 0});
    size_t heads = work->queries.end - work->queries.begin;
    span seen = positions_seen(self->args, query_of(self, work, work->queries.begin).position);
    tiles both[2];
    tiles *now = NULL;
    if (seen.begin < seen.end) {
        hd_status status = find_tiles(self, work, tile_from(seen.begin, seen.end), now = both);
        if (status != HD_OK)
            return status;
        prefetch_tile(&now->keys, self->cache.head_size * float_size(self->cache.type));
        prefetch_tile(&now->values, self->cache.head_size * float_size(self->cache.type));
    }
    for (size_t h = 0; h < heads; h++) {
        space.heads[h].query = query_of(self, work, work->queries.begin + h);
        begin_head(self, &space.heads[h], space.queries + h * self->padded,
                   space.sums + h * self->padded);
    }
    while (now) {
        span later = tile_from(now->positions.end, seen.end);
        tiles *next = later.begin < later.end ? &both[now == both] : NULL;
        hd_status status = next ? find_tiles(self, work, later, next) : HD_OK;
        if (status != HD_OK)
            return status;
        attend_tile(self, &space, heads, now, next ? next : now);
        now = next;
    }
    for (size_t h = 0; h < heads; h++)
        finish_head(self, &space.heads[h], space.sums + h * self->padded);
    return HD_OK;
}
