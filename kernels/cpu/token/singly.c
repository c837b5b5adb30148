/* Attention for one token, straight from the cache. The heads that share a cache head go through a
 * tile together, and memory is meanwhile asked for the rows that come next. */
#include "attention.h"

#define HEADS 3 /* at once, each with four vectors of sums */

typedef struct head_state {
    vfloat weights; /* their sum, lane by lane */
    float largest;
    query query;
} head_state;

typedef struct workspace {
    head_state *heads;
    float *queries, *sums; /* a padded row for each head */
    float *scores;         /* KEYS for each head */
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
    space.scores = carve(scratch, heads * KEYS);
    space.keys = carve(scratch, tile);
    space.values = carve(scratch, tile);
    return space;
}

size_t ISA(singly_scratch)(const attention *self)
{
    carver scratch = {.only_measures = true};
    lay_out(self, &scratch);
    return scratch.used * sizeof(float);
}

/* The keys or the values of a tile. All KEYS offsets are set, for the sake of prefetching, and up
 * to a multiple of four they repeat the last row's. */
typedef struct tile {
    const char *base;
    size_t count;
    uint64_t offsets[KEYS + LANES];
} tile;

INLINE const char *tile_row(const tile *self, size_t key)
{
    return self->base + self->offsets[key];
}

/* May set a few offsets too many. */
INLINE void set_offsets(uint64_t *to, size_t count, size_t first, size_t step)
{
    static const uint64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    vulong offsets;
    memcpy(&offsets, numbers, sizeof offsets);
    offsets = offsets * step + first;
    for (size_t i = 0; i < count; i += LANES / 2, offsets += LANES / 2 * step)
        memcpy(to + i, &offsets, sizeof offsets);
}

static void pad_tile(const attention *self, tile *rows, float *to)
{
    for (size_t key = 0; key < rows->count; key++) {
        float *row = to + key * self->padded;
        vf_store(row + self->cache.head_size / LANES * LANES, vf_zero());
        widen_floats(self->cache.type, row, tile_row(rows, key), self->cache.head_size);
    }
    rows->base = (const char *)to;
    for (size_t key = 0; key < KEYS; key++)
        rows->offsets[key] = smaller(key, rows->count - 1) * self->padded * sizeof(float);
}

/* Asks for the rows that come next, in the order of their addresses, which memory serves fastest.
 * Each of several passes over a tile asks for its share. */
typedef struct fetcher {
    const tile *rows;
    size_t row, byte;
    size_t passes;
} fetcher;

INLINE void fetch_rows(fetcher *self, size_t count, size_t row_size)
{
    for (size_t end = smaller(self->row + count, self->rows->count); self->row < end; self->row++)
        for (size_t at = 0; at < row_size; at += LINE)
            __builtin_prefetch(tile_row(self->rows, self->row) + at);
}

/* Up to HEADS heads, going through a tile. */
typedef struct pass {
    const tile *rows;
    fetcher *ahead;
    float *heads; /* their queries, or their sums */
    float *scores;
    size_t columns, pitch;
} pass;

INLINE void score_keys(uint32_t type, size_t heads, const pass *on)
{
    fetcher ahead = *on->ahead;
    size_t share = (4 + ahead.passes - 1) / ahead.passes;
    for (size_t key = 0; key < on->rows->count; key += 4) {
        vfloat sums[HEADS][4];
        UNROLLED
        for (size_t h = 0; h < heads; h++)
            UNROLLED
        for (size_t i = 0; i < 4; i++)
            sums[h][i] = vf_zero();
        fetch_rows(&ahead, share, on->columns * float_size(type));
        size_t column = 0;
        do {
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                vfloat k = vf_load_typed(type, tile_row(on->rows, key + i), column);
                UNROLLED
                for (size_t h = 0; h < heads; h++)
                    sums[h][i] = vf_fma(k, vf_load(on->heads + h * on->pitch + column), sums[h][i]);
            }
        } while ((column += LANES) < on->columns);
        UNROLLED
        for (size_t h = 0; h < heads; h++)
            vf_store_four_sums(on->scores + h * KEYS + key, sums[h]);
    }
    *on->ahead = ahead;
}

INLINE void add_columns(uint32_t type, size_t heads, const pass *on, size_t column, size_t vectors)
{
    vfloat sums[HEADS][4];
    UNROLLED
    for (size_t h = 0; h < heads; h++)
        UNROLLED
    for (size_t i = 0; i < vectors; i++)
        sums[h][i] = vf_load(on->heads + h * on->pitch + column + i * LANES);
    const char *base = on->rows->base + column * float_size(type);
    const size_t size = vectors * LANES * float_size(type);
    fetcher ahead = *on->ahead;
    size_t share = size / ahead.passes;
    size_t key = 0;
    do {
        UNROLLED
        for (size_t at = 0; at < size; at += LINE)
            __builtin_prefetch(tile_row(ahead.rows, ahead.row) + ahead.byte + at);
        if ((ahead.byte += share) >= on->columns * float_size(type))
            ahead.byte = 0, ahead.row++;
        UNROLLED
        for (size_t i = 0; i < vectors; i++) {
            vfloat v = vf_load_typed(type, base + on->rows->offsets[key], i * LANES);
            UNROLLED
            for (size_t h = 0; h < heads; h++)
                sums[h][i] = vf_fma(v, vf_splat(on->scores[h * KEYS + key]), sums[h][i]);
        }
    } while (++key < on->rows->count);
    *on->ahead = ahead;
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
    for (size_t i = 0; self->slopes && i < count; i += LANES)
        vf_store(scores + i, with_alibi(vf_load(scores + i), vf_splat(head->query.slope),
                                        offsets + (uint32_t)i));
    if (count % LANES) {
        float *last = scores + count / LANES * LANES;
        vf_store(last, vf_load_part(last, count % LANES, -INFINITY));
    }
    vfloat top = vf_splat(head->largest);
    for (size_t i = 0; i < count; i += LANES)
        top = vf_max(top, vf_load(scores + i));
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
    const head_rows heads[] = {cache_head(from, from->keys, work->cache_head),
                               cache_head(from, from->values, work->cache_head)};
    tile *sides[] = {&found->keys, &found->values};
    size_t count = 0;
    found->positions = positions;
    while (positions.begin < positions.end) {
        span slots;
        hd_status status =
            ISA(find_slots)(self->call, from, work->start.sequence, positions, &slots);
        if (status != HD_OK)
            return status;
        size_t more = slots.end - slots.begin;
        UNROLLED
        for (size_t i = 0; i < 2; i++)
            set_offsets(sides[i]->offsets + count, more, slots.begin * heads[i].pitch,
                        heads[i].pitch);
        positions.begin += more;
        count += more;
    }
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        sides[i]->base = heads[i].first;
        sides[i]->count = count;
        set_offsets(sides[i]->offsets + count, KEYS - count, sides[i]->offsets[count - 1], 0);
    }
    return HD_OK;
}

/* One head alone would waste most of the loads. */
static size_t heads_at_once(size_t left)
{
    return left == 4 ? 2 : smaller(HEADS, left);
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
    size_t passes = (heads + HEADS - 1) / HEADS;
    fetcher values = {&now->values, .passes = passes};
    fetcher keys = {&next->keys, .passes = passes};
    for (size_t h = 0; h < heads; h += heads_at_once(heads - h))
        score_pass(type, heads_at_once(heads - h),
                   (pass){&now->keys, &values, space->queries + h * pitch, space->scores + h * KEYS,
                          columns, pitch});
    for (size_t h = 0; h < heads; h++)
        weigh(self, &space->heads[h], now->positions, space->scores + h * KEYS,
              space->sums + h * pitch);
    for (size_t h = 0; h < heads; h += heads_at_once(heads - h))
        value_pass(type, heads_at_once(heads - h),
                   (pass){&now->values, &keys, space->sums + h * pitch, space->scores + h * KEYS,
                          columns, pitch});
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
    workspace space = lay_out(self, &(carver){.base = self->call->scratch});
    size_t heads = work->queries.end - work->queries.begin;
    span seen = positions_seen(self->args, query_of(self, work, work->queries.begin).position);
    tiles both[2];
    tiles *now = NULL;
    if (seen.begin < seen.end) {
        hd_status status = find_tiles(self, work, tile_from(seen.begin, seen.end), now = both);
        if (status != HD_OK)
            return status;
        fetch_rows(&(fetcher){.rows = &now->keys}, KEYS,
                   self->cache.head_size * float_size(self->cache.type));
    }
    for (size_t h = 0; h < heads; h++) {
        space.heads[h].query = query_of(self, work, work->queries.begin + h);
        begin_head(self, &space.heads[h], space.queries + h * self->padded,
                   space.sums + h * self->padded);
    }
    while (now) {
        span later = tile_from(now->positions.end, seen.end);
        tiles *next = later.begin < later.end ? &both[now == both] : NULL;
        const tiles *ahead = next ? next : now;
        hd_status status = next ? find_tiles(self, work, later, next) : HD_OK;
        if (!next && work->goes_on) {
            piece following = *work;
            following.cache_head++;
            ahead = &both[now == both];
            status =
                find_tiles(self, &following, tile_from(seen.begin, seen.end), &both[now == both]);
        }
        if (status != HD_OK)
            return status;
        attend_tile(self, &space, heads, now, ahead);
        now = next;
    }
    for (size_t h = 0; h < heads; h++)
        finish_head(self, &space.heads[h], space.sums + h * self->padded);
    return HD_OK;
}
