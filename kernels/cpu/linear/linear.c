/* hd.linear: which tokens and rows a block takes, in what order, and what becomes of the sums. */
#include "product.h"

/* Up to here the time goes into reading the weights, and beyond into arithmetic. */
#define FEW_TOKENS 4
#define STREAM_AHEAD 384
#define TILE_BYTES ((size_t)2 << 20)
/* Fewer tokens than this do not pay for unpacking the weights once more. */
#define LEAST_BLOCK_TOKENS 48
/* In weights times tokens. */
#define LEAST_BLOCK_WORK 32768.0
#define AMPLE_BLOCK_WORK 4194304.0
#define MOST_BLOCKS_EACH 4

enum {
    X,
    W,
    G,
    GAIN,
    BIAS,
    Y
};

typedef struct workspace {
    vfloat sums[MOST_VECTORS * MOST_TOKENS], gates[MOST_VECTORS * MOST_TOKENS];
    vfloat panel[MOST_VECTORS * PANEL_DEPTH];
    float tile[];
} workspace;

typedef struct layer {
    const hd_operand *operands;
    const hd_linear_args *args;
    const weight_format *format;
    workspace *space;
    size_t m, n, k;
    span tokens; /* those in the tile */
} layer;

/* `count` rows of the weights, from `first` on and `step` apart. */
typedef struct row_set {
    size_t first, step, count;
} row_set;

static layer layer_of(const hd_call *call)
{
    const hd_linear_args *args = call->args;
    const weight_format *format = ISA(quantised_format)(args->type);
    return (layer){call->operands,
                   args,
                   format ? format : ISA(float_format)(args->type),
                   call->scratch,
                   .m = call->operands[Y].rows,
                   .n = call->operands[Y].width / sizeof(float),
                   .k = call->operands[X].width / sizeof(float)};
}

static size_t token_bytes(const layer *self)
{
    return self->format->scales ? self->k / RUN * sizeof(rounded_run)
                                : float_pitch(self->k) * sizeof(float);
}

static size_t tile_tokens(const layer *self)
{
    if (self->m <= FEW_TOKENS)
        return self->m;
    return least(least(self->m, MOST_TOKENS), TILE_BYTES / (token_bytes(self) + 1) + 1);
}

static size_t scratch_size(const hd_call *call)
{
    layer self = layer_of(call);
    return sizeof(workspace) + tile_tokens(&self) * token_bytes(&self);
}

static void fill_tile(const layer *self)
{
    const hd_operand *gain = &self->operands[GAIN];
    size_t count = self->tokens.end - self->tokens.begin;
    for (size_t t = 0; t < count && self->k; t++) {
        token from = {operand_row(&self->operands[X], self->tokens.begin + t), .k = self->k};
        if (gain->width) {
            from.gain = gain->data;
            from.factor = ISA(norm_factor)(from.x, self->k, self->args->epsilon);
        }
        if (self->format->scales)
            ISA(round_token)(&from, self->format, (rounded_run *)self->space->tile + t, count);
        else
            ISA(copy_token)(&from, self->space->tile + t * float_pitch(self->k));
    }
}

/* Lanes beyond the set repeat its last row. */
INLINE void point_at(const hd_operand *weights, row_set rows, size_t lanes, const uint8_t **to)
{
    const uint8_t *row = (const uint8_t *)weights->data + rows.first * weights->pitch;
    size_t step = rows.step * weights->pitch;
    UNROLLED
    for (size_t i = 0; i < lanes; i++) {
        to[i] = row;
        row += i + 1 < rows.count ? step : 0;
    }
}

/* Up to LANES rows, for each token of the tile. */
INLINE void finish(const layer *self, row_set rows, vfloat *sums, const vfloat *gates)
{
    const hd_operand *operands = self->operands;
    bool accumulates = self->args->flags & HD_ACCUMULATE;
    vfloat bias = vf_zero();
    for (size_t i = 0; operands[BIAS].width && i < rows.count; i++)
        bias[i] = ((const float *)operands[BIAS].data)[rows.first + i * rows.step];
    for (size_t t = 0; t < self->tokens.end - self->tokens.begin; t++) {
        float *y = (float *)operand_row(&operands[Y], self->tokens.begin + t) + rows.first;
        vfloat result = sums[t] + bias;
        if (operands[G].width)
            result *= vf_silu(gates[t]);
        if (rows.step == 1 && rows.count == LANES) {
            if (accumulates)
                result += vf_load(y);
            vf_store(y, result);
            continue;
        }
        sums[t] = result;
        for (size_t i = 0; i < rows.count; i++)
            y[i * rows.step] = accumulates ? sums[t][i] + y[i * rows.step] : sums[t][i];
    }
}

INLINE void compute(const layer *self, row_set rows, bool is_stream)
{
    workspace *space = self->space;
    size_t lanes = is_stream ? LANES : self->format->vectors * LANES;
    product job;
    job.k = self->k;
    job.tokens = self->tokens.end - self->tokens.begin;
    job.tile = space->tile;
    job.panel = space->panel;
    for (size_t which = W; which <= (self->operands[G].width ? G : W); which++) {
        point_at(&self->operands[which], rows, lanes, job.rows);
        job.ahead = is_stream ? STREAM_AHEAD : lanes * self->operands[which].pitch;
        (is_stream ? self->format->few : self->format->many)(&job, which == W ? space->sums
                                                                              : space->gates);
    }
    for (size_t v = 0; v * LANES < rows.count; v++) {
        row_set some = {rows.first + v * LANES, rows.step, least(LANES, rows.count - v * LANES)};
        finish(self, some, space->sums + v * MOST_TOKENS, space->gates + v * MOST_TOKENS);
    }
}

/* Each lane walks through its own share of the rows, since a core reads several distant streams
 * much faster than one. Their first lines travel while the tile is filled. */
static void stream_rows(const layer *self, span rows)
{
    size_t count = rows.end - rows.begin;
    size_t step = (count + LANES - 1) / LANES;
    row_set set = {rows.begin, step, (count + step - 1) / step};
    for (size_t which = W; which <= (self->operands[G].width ? G : W); which++) {
        const uint8_t *starts[LANES];
        point_at(&self->operands[which], set, LANES, starts);
        for (size_t offset = 0; offset < STREAM_AHEAD; offset += CACHE_LINE)
            prefetch_rows(starts, offset);
    }
    fill_tile(self);
    for (; set.first < rows.begin + step && set.first < rows.end; set.first++) {
        set.count -= set.first + (set.count - 1) * step >= rows.end;
        compute(self, set, true);
    }
}

static void tile_rows(layer *self, span tokens, span rows)
{
    size_t most = tile_tokens(self);
    size_t lanes = self->format->vectors * LANES;
    self->tokens.end = tokens.begin;
    for (size_t tiles = (tokens.end - tokens.begin + most - 1) / most; tiles; tiles--) {
        self->tokens.begin = self->tokens.end;
        self->tokens.end += (tokens.end - self->tokens.begin) / tiles;
        fill_tile(self);
        for (size_t row = rows.begin; row < rows.end; row += lanes)
            compute(self, (row_set){row, 1, least(lanes, rows.end - row)}, false);
    }
}

/* Blocks divide the tokens as far as that pays, so that few prepare the same ones, and then the
 * rows. */
static hd_status run(const hd_call *call)
{
    layer self = layer_of(call);
    uint32_t parts = (uint32_t)least(call->block_count, self.m / LEAST_BLOCK_TOKENS);
    while (!parts || call->block_count % parts)
        parts = parts ? parts - 1 : 1;
    hd_call by_tokens = {.block = call->block % parts, .block_count = parts};
    hd_call by_rows = {.block = call->block / parts, .block_count = call->block_count / parts};
    span tokens = block_span(&by_tokens, self.m, 1);
    span rows = block_span(&by_rows, self.n, CACHE_LINE / sizeof(float));
    if (tokens.begin == tokens.end || rows.begin == rows.end)
        return HD_OK;
    self.tokens = tokens;
    if (self.m <= FEW_TOKENS)
        stream_rows(&self, rows);
    else
        tile_rows(&self, tokens, rows);
    return HD_OK;
}

/* A large task gives each worker several blocks, so that the others make up for a slow one. */
static uint32_t blocks(const hd_call *call, uint32_t workers)
{
    layer self = layer_of(call);
    double work =
        (double)self.m * (double)self.n * (double)self.k * (self.operands[G].width ? 2 : 1);
    if (work < LEAST_BLOCK_WORK * workers)
        return work < LEAST_BLOCK_WORK ? 1 : (uint32_t)(work / LEAST_BLOCK_WORK);
    double each = work / AMPLE_BLOCK_WORK / workers;
    size_t tiles = self.m / MOST_TOKENS / workers;
    if (self.m > FEW_TOKENS)
        each = each < (double)tiles + 1 ? each : (double)tiles + 1;
    return workers * (each < 1 ? 1 : each < MOST_BLOCKS_EACH ? (uint32_t)each : MOST_BLOCKS_EACH);
}

const cpu_kernel ISA(linear_kernels)[] = {
    {HD_OP_LINEAR, .run = run, .scratch_size = scratch_size, .blocks = blocks}, {0}};
