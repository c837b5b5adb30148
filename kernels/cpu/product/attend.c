/* Attention within whole sequences, and its gradients, on GEMM's tiles.
 *
 * A panel is PANEL queries of one head, one in each lane, so that the softmax needs no sum across
 * lanes. It has its scores for all the keys that it sees at once. So the backward pass needs
 * nothing from the forward one, and still finds each score only once. */
#include "../gemm/tiles.h"
#include "../simd/carver.h"
#include "../simd/quads.h"
#include "../simd/weights.h"

#include <math.h>

#define ROWS ((size_t)REGISTERS / 4) /* of a tile */
#define VECTORS 2
#define PANEL ((size_t)VECTORS * LANES)

/* Weights below 2 to this power count as zero. Their products would be subnormal, and so slow. */
#define LEAST_POWER (-64.0F)
#define MOST_WISHES 64
/* The next job is fetched during this one if both fit the second cache. */
#define MOST_FORECAST_BYTES ((size_t)512 << 10)
/* Multiplications that make another block worthwhile. */
#define BLOCK_WORK (1 << 18)

enum {
    Q,
    KEYS,
    VALUES,
    Y, /* or its gradient */
    DQ,
    DKEYS,
    DVALUES,
    OPERAND_COUNT
};

typedef vfloat across[VECTORS];

typedef struct workspace {
    const hd_attend_args *args;
    const hd_operand *given;
    size_t size, padded; /* of a head */
    size_t shared_heads, group, panels;
    size_t sequence;
    forecast next_job[OPERAND_COUNT];
    size_t unfetched; /* of those */

    float *keys, *values, *dkeys, *dvalues; /* a padded row for each key */
    float *q, *dy, *results;                /* a padded row for each of a panel's queries */
    across *turned;                         /* q or dy, with a row for each element of a head */
    across *weights, *dscores;              /* a row for each key */
} workspace;

typedef struct panel {
    size_t head;
    size_t first, count; /* its tokens */
    size_t seen;         /* keys, by any of them */
    bool is_causal;
} panel;

static workspace lay_out(const hd_call *call, carver *scratch, bool is_backward)
{
    const hd_attend_args *args = call->args;
    const hd_operand *given = call->operands;
    workspace self = {args,
                      given,
                      args->head_size,
                      round_up(args->head_size, PANEL),
                      given[KEYS].width / sizeof(float) / args->head_size,
                      given[KEYS].width ? given[Q].width / given[KEYS].width : 0,
                      .panels = pieces_of(given[Q].rows, PANEL)};
    size_t keys = round_up(given[KEYS].rows, PANEL);
    self.keys = carve(scratch, keys * self.padded);
    self.values = carve(scratch, keys * self.padded);
    self.q = carve(scratch, PANEL * self.padded);
    self.results = carve(scratch, PANEL * self.padded);
    self.turned = carve(scratch, PANEL * self.padded);
    self.weights = carve(scratch, PANEL * keys);
    if (is_backward) {
        self.dkeys = carve(scratch, keys * self.padded);
        self.dvalues = carve(scratch, keys * self.padded);
        self.dy = carve(scratch, PANEL * self.padded);
        self.dscores = carve(scratch, PANEL * keys);
    }
    return self;
}

static size_t scratch_size(const hd_call *call)
{
    carver scratch = {.only_measures = true};
    lay_out(call, &scratch, call->operand_count > DQ);
    return scratch.used * sizeof(float);
}

static float *head_at(const workspace *self, size_t operand, size_t head, size_t token)
{
    const hd_operand *of = &self->given[operand];
    char *row = (char *)of->data + self->sequence * of->plane_pitch + token * of->pitch;
    return (float *)row + head * self->size;
}

/* Zeros fill each row, and the last panel. */
static void load_rows(const workspace *self, float *to, size_t operand, size_t head, size_t first,
                      size_t count)
{
    size_t size = self->size, padded = self->padded, pitch = self->given[operand].pitch;
    if (size < padded || count % PANEL)
        memset(to, 0, round_up(count, PANEL) * padded * sizeof(float));
    const float *from = count ? head_at(self, operand, head, first) : NULL;
    for (size_t row = 0; row < count; row++, to += padded, from += pitch / sizeof(float))
        EACH_VECTOR(at, lanes, size, vf_store(to + at, vf_load_some(from + at, lanes, 0)));
}

static void store_rows(const workspace *self, const float *from, size_t operand, size_t head,
                       size_t first, size_t count)
{
    size_t size = self->size, padded = self->padded, pitch = self->given[operand].pitch;
    bool adds = operand >= DQ && (self->args->flags & HD_ADDS_TO(operand - DQ));
    float *to = count ? head_at(self, operand, head, first) : NULL;
    for (size_t row = 0; row < count; row++, from += padded, to += pitch / sizeof(float))
        EACH_VECTOR(at, lanes, size, {
            vfloat kept = adds ? vf_load_some(to + at, lanes, 0) : vf_zero();
            vf_store_some(to + at, kept + vf_load(from + at), lanes);
        });
}

INLINE void multiply(workspace *self, size_t depth, const void *a, const void *b, void *c,
                     tile_strides by, float alpha, float beta)
{
    const char *lines[MOST_WISHES], **end = lines,
                                    **limit = lines + smaller(depth / 2, MOST_WISHES);
    while (self->unfetched && end < limit) {
        forecast *next = &self->next_job[self->unfetched - 1];
        end = list_lines(next, end, limit);
        self->unfetched -= !next->rows;
    }
    tile_floats(ROWS, VECTORS, depth, a, b, c, by, (hd_scalar){.f32 = alpha},
                (hd_scalar){.f32 = beta}, &(wish_list){lines, (size_t)(end - lines)});
}

static void turn(const workspace *self, const float *rows)
{
    size_t size = self->size, padded = self->padded;
    for (size_t lane = 0; lane < PANEL; lane += 4, rows += 4 * padded) {
        float *to = (float *)self->turned + lane;
        for (const float *from = rows; from < rows + size; from += 4, to += 4 * PANEL)
            transpose_four(
                (float *[]){to, to + PANEL, to + 2 * PANEL, to + 3 * PANEL},
                (const float *[]){from, from + padded, from + 2 * padded, from + 3 * padded}, 1);
    }
}

/* For each key that the panel sees, `factor` times its row's product with each query's. */
static void score(workspace *self, const panel *on, across *scores, const float *of_keys,
                  const float *of_queries, float factor)
{
    size_t pitch = self->padded * sizeof(float);
    turn(self, of_queries);
    tile_strides by = {pitch, sizeof(float), sizeof(across), sizeof(across)};
    for (size_t key = 0; key < on->seen; key += ROWS)
        multiply(self, self->size, of_keys + key * self->padded, self->turned, scores + key, by,
                 factor, 0);
}

/* For each query, the sum of the keys' rows times its factors for them. */
static void mix_keys(workspace *self, const panel *on, across *factors, const float *rows)
{
    size_t pitch = self->padded * sizeof(float);
    tile_strides by = {sizeof(float), sizeof(across), pitch, pitch};
    for (size_t column = 0; column < self->padded; column += PANEL)
        for (size_t query = 0; query < on->count; query += ROWS)
            multiply(self, on->is_causal ? smaller(on->seen, on->first + query + ROWS) : on->seen,
                     (float *)factors + query, rows + column,
                     self->results + query * self->padded + column, by, 1, 0);
}

/* Adds to each key's row the queries' rows times their factors for it. */
static void mix_queries(workspace *self, const panel *on, across *factors, const float *rows,
                        float *sums)
{
    size_t pitch = self->padded * sizeof(float);
    tile_strides by = {sizeof(across), sizeof(float), pitch, pitch};
    for (size_t column = 0; column < self->padded; column += PANEL)
        for (size_t key = 0; key < on->seen; key += ROWS) {
            size_t blind = on->is_causal && key > on->first ? key - on->first : 0;
            multiply(self, on->count - blind, (float *)(factors + key) + blind,
                     rows + blind * self->padded + column, sums + key * self->padded + column, by,
                     1, 1);
        }
}

/* Finds the panel's weights, but for a factor for each query, which `shares` gets. */
static void weigh(workspace *self, const panel *on, across shares)
{
    across *scores = self->weights;
    load_rows(self, self->q, Q, on->head, on->first, on->count);
    score(self, on, scores, self->keys, self->q, self->args->scale * LOG2_E);
    size_t seen = on->seen;
    for (size_t key = on->first + 1; on->is_causal && key < seen; key++)
        for (size_t v = 0; v < VECTORS; v++)
            scores[key][v] =
                vf_select(vi_lane_numbers() + (int32_t)(v * LANES) < (int32_t)(key - on->first),
                          vf_splat(-INFINITY), scores[key][v]);
    across top = {vf_splat(-INFINITY), vf_splat(-INFINITY)};
    across total = {vf_zero(), vf_zero()};
    for (size_t key = 0; key < seen; key++) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            top[v] = vf_max(top[v], scores[key][v]);
    }
    for (size_t key = 0; key < seen; key++) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            vfloat power = scores[key][v] - top[v];
            vint is_kept = ~(power < LEAST_POWER);
            total[v] += scores[key][v] = (vfloat)(is_kept & (vint)weight_of(power));
        }
    }
    for (size_t v = 0; v < VECTORS; v++)
        shares[v] = vf_select(total[v] == 0, vf_zero(), 1 / total[v]);
}

static void attend_panel(workspace *self, const panel *on)
{
    across shares;
    weigh(self, on, shares);
    mix_keys(self, on, self->weights, self->values);
    for (size_t query = 0; query < on->count; query++) {
        float share = shares[query / LANES][query % LANES];
        float *row = self->results + query * self->padded;
        for (size_t at = 0; at < self->padded; at += LANES)
            vf_store(row + at, vf_load(row + at) * share);
    }
    store_rows(self, self->results, Y, on->head, on->first, on->count);
}

/* From the gradients of the weights, those of the products q.k. It also completes the weights. */
static void differentiate_softmax(const workspace *self, size_t seen, const across shares)
{
    across *weights = self->weights, *changes = self->dscores;
    across mean = {vf_zero(), vf_zero()};
    for (size_t key = 0; key < seen; key++) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            mean[v] = vf_fma(weights[key][v] *= shares[v], changes[key][v], mean[v]);
    }
    for (size_t key = 0; key < seen; key++) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            changes[key][v] = weights[key][v] * (changes[key][v] - mean[v]);
    }
}

static void panel_backward(workspace *self, const panel *on)
{
    across shares;
    weigh(self, on, shares);
    load_rows(self, self->dy, Y, on->head, on->first, on->count);
    score(self, on, self->dscores, self->values, self->dy, self->args->scale);
    differentiate_softmax(self, on->seen, shares);
    if (self->given[DVALUES].width)
        mix_queries(self, on, self->weights, self->dy, self->dvalues);
    if (self->given[DKEYS].width)
        mix_queries(self, on, self->dscores, self->q, self->dkeys);
    if (self->given[DQ].width) {
        mix_keys(self, on, self->dscores, self->keys);
        store_rows(self, self->results, DQ, on->head, on->first, on->count);
    }
}

static void foresee(workspace *self, size_t job, size_t operands)
{
    size_t bytes = 0;
    self->unfetched = 0;
    self->sequence = job / self->shared_heads;
    for (size_t i = operands; i--;) {
        const hd_operand *of = &self->given[i];
        size_t heads = i == Q || i == Y || i == DQ ? self->group : 1;
        size_t width = heads * self->size * sizeof(float);
        if (!of->width || !of->rows)
            continue;
        const float *start = head_at(self, i, job % self->shared_heads * heads, 0);
        self->next_job[self->unfetched++] =
            (forecast){(const char *)start, of->rows, width, .pitch = of->pitch};
        bytes += of->rows * width;
    }
    if (bytes > MOST_FORECAST_BYTES)
        self->unfetched = 0;
}

/* A job is one head of the keys, in one sequence. Returns that head. */
static size_t begin_job(workspace *self, size_t job)
{
    size_t head = job % self->shared_heads;
    self->sequence = job / self->shared_heads;
    load_rows(self, self->keys, KEYS, head, 0, self->given[KEYS].rows);
    load_rows(self, self->values, VALUES, head, 0, self->given[KEYS].rows);
    return head;
}

/* Numbered through the heads that a head of the keys serves. */
static panel panel_of(const workspace *self, size_t shared_head, size_t number)
{
    size_t first = number % self->panels * PANEL;
    size_t count = smaller(self->given[Q].rows - first, PANEL);
    bool is_causal = self->args->flags & HD_CAUSAL;
    return (panel){shared_head * self->group + number / self->panels, first, count,
                   is_causal ? first + count : self->given[KEYS].rows, is_causal};
}

static hd_status attend(const hd_call *call)
{
    workspace self = lay_out(call, &(carver){.base = call->scratch}, false);
    size_t jobs = self.given[Q].planes * self.shared_heads;
    /* Where jobs are few, blocks share each. They take turns, since later panels may see more. */
    size_t turns = jobs < (size_t)4 * call->block_count ? call->block_count : 1;
    span mine = turns > 1 ? (span){0, jobs} : block_span(call, jobs, 1);
    for (size_t job = mine.begin; job < mine.end; job++) {
        if (job + 1 < mine.end)
            foresee(&self, job + 1, call->operand_count);
        size_t head = begin_job(&self, job);
        for (size_t i = (call->block + job) % turns; i < self.group * self.panels; i += turns) {
            panel one = panel_of(&self, head, i);
            attend_panel(&self, &one);
        }
    }
    return HD_OK;
}

static hd_status attend_backward(const hd_call *call)
{
    workspace self = lay_out(call, &(carver){.base = call->scratch}, true);
    size_t keys = self.given[KEYS].rows;
    span mine = block_span(call, self.given[Q].planes * self.shared_heads, 1);
    for (size_t job = mine.begin; job < mine.end; job++) {
        if (job + 1 < mine.end)
            foresee(&self, job + 1, call->operand_count);
        size_t head = begin_job(&self, job);
        memset(self.dkeys, 0, round_up(keys, ROWS) * self.padded * sizeof(float));
        memset(self.dvalues, 0, round_up(keys, ROWS) * self.padded * sizeof(float));
        for (size_t i = 0; i < self.group * self.panels; i++) {
            panel one = panel_of(&self, head, i);
            panel_backward(&self, &one);
        }
        if (self.given[DKEYS].width)
            store_rows(&self, self.dkeys, DKEYS, head, 0, keys);
        if (self.given[DVALUES].width)
            store_rows(&self, self.dvalues, DVALUES, head, 0, keys);
    }
    return HD_OK;
}

static uint32_t attend_blocks(const hd_call *call, uint32_t workers)
{
    workspace self = lay_out(call, &(carver){.only_measures = true}, false);
    size_t jobs = self.given[Q].planes * self.shared_heads;
    size_t panels = jobs * self.group * self.panels;
    double work = (double)panels * (double)(PANEL * self.padded) * (double)self.given[KEYS].rows;
    size_t parts = call->operand_count > DQ ? jobs : panels;
    return blocks_for((size_t)fmin(work / BLOCK_WORK, (double)parts), workers);
}

const cpu_kernel ISA(attend_kernels)[] = {
    {HD_OP_ATTEND, .run = attend, .scratch_size = scratch_size, .blocks = attend_blocks},
    {HD_OP_ATTEND_BACKWARD, .run = attend_backward, .scratch_size = scratch_size,
     .blocks = attend_blocks},
    {0},
};
