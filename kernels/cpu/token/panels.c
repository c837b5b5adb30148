/* Attention for many queries, as two matrix products. A panel holds PANEL queries side by side, one
 * in each lane, so that the softmax needs no sum across lanes and the cache no transposing. */
#include "../simd/quads.h"
#include "attention.h"

typedef vfloat across[PANEL_VECTORS];

typedef struct panel {
    across largest, weights, slopes;
    vuint positions[PANEL_VECTORS], begins[PANEL_VECTORS], counts[PANEL_VECTORS];
    span seen_by_any, seen_by_all;
    across *queries, *sums; /* a row for each element of a head */
} panel;

typedef struct workspace {
    panel *panels;
    across *rows; /* their queries and sums */
    across *scores;
    float *keys, *values; /* the tile, in padded rows */
} workspace;

static workspace lay_out(const attention *self, carver *scratch)
{
    workspace space;
    space.panels = carve(scratch, MOST_QUERIES / PANEL * sizeof(panel) / sizeof(float));
    space.rows = carve(scratch, 2 * self->padded * MOST_QUERIES);
    space.scores = carve(scratch, KEYS * PANEL);
    space.keys = carve(scratch, (KEYS + STEP) * self->padded);
    space.values = carve(scratch, KEYS * self->padded);
    return space;
}

size_t ISA(panels_scratch)(const attention *self)
{
    carver scratch = {.only_measures = true};
    lay_out(self, &scratch);
    return scratch.used * sizeof(float);
}

/* STEP rows of c = c keep + a b, or of a b if `keep` is NULL. Element (i, k) of `a` is
 * a[i down + k along]. */
INLINE void multiply(across *c, const vfloat *keep, const float *a, size_t down, size_t along,
                     across *b, size_t depth)
{
    across sums[STEP];
    UNROLLED
    for (size_t i = 0; i < STEP; i++)
        UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        sums[i][v] = keep ? (vfloat)(c[i][v] * keep[v]) : vf_zero();
    across *end = b + depth;
    do {
        UNROLLED
        for (size_t i = 0; i < STEP; i++)
            UNROLLED
        for (size_t v = 0; v < PANEL_VECTORS; v++)
            sums[i][v] = vf_fma(vf_splat(a[i * down]), (*b)[v], sums[i][v]);
        a += along;
    } while (++b < end);
    UNROLLED
    for (size_t i = 0; i < STEP; i++)
        UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        c[i][v] = sums[i][v];
}

static __attribute__((noinline)) void score_keys(const attention *self, const panel *on,
                                                 across *scores, const float *keys, size_t count)
{
    size_t pitch = self->padded;
    for (size_t key = 0; key < count; key += STEP)
        multiply(scores + key, NULL, keys + key * pitch, pitch, 1, on->queries,
                 self->cache.head_size);
}

static __attribute__((noinline, nonnull)) void add_values(const attention *self, const panel *on,
                                                          const across shrink, across *weights,
                                                          const float *values, size_t count)
{
    for (size_t i = 0; i < self->cache.head_size; i += STEP)
        multiply(on->sums + i, shrink, values + i, 1, self->padded, weights, count);
}

INLINE vint sees(const panel *on, size_t v, size_t position)
{
    return (uint32_t)position - on->begins[v] < on->counts[v];
}

/* The same sums, where a weight of zero would not hide a value. */
static void add_values_seen(const attention *self, const panel *on, const across shrink,
                            across *weights, const float *values, span positions)
{
    for (size_t i = 0; i < self->cache.head_size; i++)
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            vfloat sum = on->sums[i][v] * shrink[v];
            for (size_t key = 0; key < positions.end - positions.begin; key++) {
                vfloat more =
                    vf_fma(vf_splat(values[key * self->padded + i]), weights[key][v], sum);
                sum = vf_select(sees(on, v, positions.begin + key), more, sum);
            }
            on->sums[i][v] = sum;
        }
}

/* Gives no weight to what a query does not see. False if one of those values is not finite. */
static bool hide(const attention *self, const panel *on, across *scores, const float *values,
                 span positions)
{
    vuint poison = {0};
    for (size_t at = positions.begin; at < positions.end; at++, scores++, values += self->padded) {
        if (at >= on->seen_by_all.begin && at < on->seen_by_all.end)
            continue;
        UNROLLED
        for (size_t v = 0; v < PANEL_VECTORS; v++)
            (*scores)[v] = vf_select(sees(on, v, at), (*scores)[v], vf_splat(-INFINITY));
        for (size_t i = 0; i < self->padded; i += LANES)
            poison |= (vuint)(vf_load(values + i) * 0);
    }
    return vf_sum((vfloat)poison) == 0;
}

/* Turns scores into weights. `shrink` becomes the factor for what was summed before. */
static void weigh(panel *on, across *scores, size_t count, across shrink)
{
    across top;
    across total;
    UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        top[v] = on->largest[v];
    for (size_t key = 0; key < count; key++)
        UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        top[v] = vf_max(top[v], scores[key][v]);
    UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        total[v] = vf_zero();
    for (size_t key = 0; key < count; key++)
        UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        total[v] += scores[key][v] = weight_of(scores[key][v] - top[v]);
    UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        shrink[v] = weight_of(on->largest[v] - top[v]);
        on->weights[v] = vf_fma(on->weights[v], shrink[v], total[v]);
        on->largest[v] = top[v];
    }
}

static void attend_tile(const attention *self, const workspace *space, panel *on, span tile)
{
    span positions = {larger(tile.begin, on->seen_by_any.begin),
                      smaller(tile.end, on->seen_by_any.end)};
    if (positions.begin >= positions.end)
        return;
    size_t count = positions.end - positions.begin;
    size_t skipped = (positions.begin - tile.begin) * self->padded;
    const float *values = space->values + skipped;
    across *scores = space->scores;
    score_keys(self, on, scores, space->keys + skipped, count);
    for (size_t key = 0; self->slopes && key < count; key++)
        UNROLLED
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        scores[key][v] = with_alibi(scores[key][v], on->slopes[v],
                                    on->positions[v] - (uint32_t)(positions.begin + key));
    bool all_seen =
        positions.begin >= on->seen_by_all.begin && positions.end <= on->seen_by_all.end;
    bool harmless = all_seen || hide(self, on, scores, values, positions);
    across shrink;
    weigh(on, scores, count, shrink);
    if (harmless)
        add_values(self, on, shrink, scores, values, count);
    else
        add_values_seen(self, on, shrink, scores, values, positions);
}

/* The last query also fills the lanes that are left over. */
static void list_queries(const attention *self, const piece *work, size_t index, query *lanes)
{
    size_t first = work->queries.begin + index * PANEL;
    for (size_t i = 0; i < PANEL; i++) {
        lanes[i] = query_of(self, work, smaller(first + i, work->queries.end - 1));
        for (size_t at = 0; at < self->cache.head_size; at += LINE / sizeof(float))
            __builtin_prefetch(lanes[i].from + at);
    }
}

static void begin_panel(const attention *self, panel *on, const query *lanes)
{
    size_t size = self->cache.head_size;
    float scale = self->args->scale * LOG2_E;
    for (size_t lane = 0; lane < PANEL; lane++) {
        span seen = positions_seen(self->args, lanes[lane].position);
        size_t v = lane / LANES;
        on->largest[v][lane % LANES] = -FLT_MAX;
        on->weights[v][lane % LANES] = 0;
        on->slopes[v][lane % LANES] = lanes[lane].slope;
        on->positions[v][lane % LANES] = (uint32_t)lanes[lane].position;
        on->begins[v][lane % LANES] = (uint32_t)seen.begin;
        on->counts[v][lane % LANES] = (uint32_t)(seen.end - seen.begin);
    }
    span first = positions_seen(self->args, lanes[0].position);
    span last = positions_seen(self->args, lanes[PANEL - 1].position);
    on->seen_by_any = (span){first.begin, last.end};
    on->seen_by_all = (span){last.begin, first.end};
    memset(on->sums, 0, self->padded * sizeof(across));
    for (size_t lane = 0; lane < PANEL; lane += 4) {
        const query four[] = {lanes[lane], lanes[lane + 1], lanes[lane + 2], lanes[lane + 3]};
        float *to = (float *)on->queries + lane;
        size_t i = 0;
        for (; i + 4 <= size; i += 4, to += 4 * PANEL)
            transpose_four((float *[]){to, to + PANEL, to + 2 * PANEL, to + 3 * PANEL},
                           (const float *[]){four[0].from + i, four[1].from + i, four[2].from + i,
                                             four[3].from + i},
                           scale);
        for (; i < size; i++, to += PANEL)
            for (size_t j = 0; j < 4; j++)
                to[j] = four[j].from[i] * scale;
    }
}

static void finish_panel(const attention *self, const panel *on, const query *lanes)
{
    size_t size = self->cache.head_size;
    for (size_t lane = 0; lane < PANEL; lane++)
        for (size_t at = 0; at < size; at += LINE / sizeof(float))
            __builtin_prefetch(lanes[lane].result + at, 1);
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        vfloat scale = vf_select(on->weights[v] == 0, vf_zero(), 1 / on->weights[v]);
        for (size_t i = 0; i < size; i++)
            on->sums[i][v] *= scale;
    }
    for (size_t lane = 0; lane < PANEL; lane += 4) {
        const query four[] = {lanes[lane], lanes[lane + 1], lanes[lane + 2], lanes[lane + 3]};
        const float *from = (const float *)on->sums + lane;
        size_t i = 0;
        for (; i + 4 <= size; i += 4, from += 4 * PANEL)
            transpose_four(
                (float *[]){four[0].result + i, four[1].result + i, four[2].result + i,
                            four[3].result + i},
                (const float *[]){from, from + PANEL, from + 2 * PANEL, from + 3 * PANEL}, 1);
        for (; i < size; i++, from += PANEL)
            for (size_t j = 0; j < 4; j++)
                four[j].result[i] = from[j];
    }
}

INLINE void widen_rows(uint32_t type, const attention *self, float *to, head_rows from, span slots)
{
    size_t size = self->cache.head_size;
    size_t pitch = self->padded;
    for (size_t slot = slots.begin; slot < slots.end; slot++, to += pitch) {
        if (size < pitch)
            memset(to + pitch - 16, 0, 16 * sizeof(float));
        widen_typed(type, to, slot_row(from, slot), size);
    }
}

static hd_status load_tile(const attention *self, const piece *work, const workspace *space,
                           span tile)
{
    const cache *from = &self->cache;
    size_t filled = 0;
    while (tile.begin < tile.end) {
        span slots;
        hd_status status = ISA(find_slots)(self->call, from, work->start.sequence, tile, &slots);
        if (status != HD_OK)
            return status;
        for (size_t side = 0; side < 2; side++)
            WITH_FLOAT_TYPE(
                from->type, widen_rows, self, (side ? space->values : space->keys) + filled,
                cache_head(from, side ? from->values : from->keys, work->cache_head), slots);
        tile.begin += slots.end - slots.begin;
        filled += (slots.end - slots.begin) * self->padded;
    }
    /* The last step of a product reads past the keys, and its extra scores go unused. */
    memset(space->keys + filled, 0, STEP * self->padded * sizeof(float));
    return HD_OK;
}

hd_status ISA(attend_in_panels)(const attention *self, const piece *work)
{
    workspace space = lay_out(self, &(carver){.base = self->call->scratch});
    size_t count = (work->queries.end - work->queries.begin + PANEL - 1) / PANEL;
    query lanes[MOST_QUERIES];
    for (size_t i = 0; i < count; i++) {
        panel *one = &space.panels[i];
        one->queries = space.rows + 2 * i * self->padded;
        one->sums = one->queries + self->padded;
        list_queries(self, work, i, lanes + i * PANEL);
        begin_panel(self, one, lanes + i * PANEL);
    }
    size_t end = space.panels[count - 1].seen_by_any.end;
    for (size_t at = space.panels[0].seen_by_any.begin; at < end;) {
        span tile = tile_from(at, end);
        hd_status status = load_tile(self, work, &space, tile);
        if (status != HD_OK)
            return status;
        for (size_t i = 0; i < count; i++)
            attend_tile(self, &space, &space.panels[i], tile);
        at = tile.end;
    }
    for (size_t i = 0; i < count; i++)
        finish_panel(self, &space.panels[i], lanes + i * PANEL);
    return HD_OK;
}
