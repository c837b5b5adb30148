/* hd.linear: which tokens and rows a block takes, in what order, and what becomes of the sums. */
#include "product.h"

/* Up to here, how the weights are read matters more than how the results are stored. */
#define FEW_TOKENS 12
/* The processor's own prefetcher runs further ahead, and a longer distance only gets in its way. */
#define STREAM_AHEAD 384
/* The gain comes from memory too. */
#define GAIN_AHEAD 4096
/* Results that are computed before any is stored. */
#define STREAM_RESULTS 4096
/* A tile ends with the token that passes this. */
#define TILE_BYTES ((size_t)2 << 20)
/* A block unpacks its weights for all its tokens, and prepares its tokens for all its rows. */
#define LEAST_BLOCK_TOKENS 48
#define AMPLE_TILE_ROWS 2048
#define AMPLE_STREAM_ROWS 512
/* Rows are divided at whole cache lines of results. */
#define ROW_STEP (CACHE_LINE / sizeof(float))
/* In weights times tokens. */
#define LEAST_BLOCK_WORK ((size_t)64 << 10)
#define AMPLE_BLOCK_WORK ((size_t)1 << 20)
#define MOST_BLOCKS_EACH 16

enum {
    X,
    W,
    G,
    GAIN,
    BIAS,
    Y
};

/* Arrays of two are for W and G. */
typedef struct workspace {
    vfloat sums[2][MOST_VECTORS * MOST_TOKENS];
    union {
        vfloat panel[MOST_VECTORS * PANEL_DEPTH];
        float results[2][STREAM_RESULTS];
    };
    float tile[];
} workspace;

typedef struct layer {
    const hd_operand *operands;
    const hd_linear_args *args;
    const weight_format *format;
    workspace *space;
    size_t m, n, k;
    size_t matrices; /* 2 with a gate */
    span tokens;     /* those in the tile */
} layer;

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
                   .k = call->operands[X].width / sizeof(float),
                   .matrices = call->operands[G].width ? 2 : 1};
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
    return smaller(smaller(self->m, MOST_TOKENS), TILE_BYTES / (token_bytes(self) + 1) + 1);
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

static product product_of(const layer *self, size_t ahead)
{
    return (product){.ahead = ahead,
                     .k = self->k,
                     .tokens = self->tokens.end - self->tokens.begin,
                     .tile = self->space->tile,
                     .panel = self->space->panel};
}

/* Without columns, the weights may have no address. */
static const uint8_t *weight_row(const layer *self, size_t matrix, size_t row)
{
    return self->k ? operand_row(&self->operands[W + matrix], row) : (const void *)self->space;
}

/* Stores up to LANES results of one token. */
INLINE void finish(const layer *self, float *y, size_t row, size_t count, const float *sums,
                   const float *gates)
{
    const hd_operand *bias = &self->operands[BIAS];
    vfloat result = vf_load_some(sums, count, 0);
    if (bias->width)
        result += vf_load_some((const float *)bias->data + row, count, 0);
    if (self->matrices == 2)
        result = result * vf_silu(vf_load_some(gates, count, 0));
    if (self->args->flags & HD_ACCUMULATE)
        result += vf_load_some(y + row, count, 0);
    vf_store_some(y + row, result, count);
}

/* Each lane walks through its own `length` rows, since a core reads several distant streams much
 * faster than one. The last streams may overlap. */
typedef struct streams {
    size_t starts[LANES];
    size_t length;
} streams;

static streams streams_of(const layer *self, size_t count)
{
    streams made = {.length = (count + LANES - 1) / LANES};
    /* Or else they would compete for the same cache sets. */
    if (made.length >= 32 && made.length * self->operands[W].pitch % 2048 == 0)
        made.length++;
    for (size_t i = 0; i < LANES; i++)
        made.starts[i] = smaller(i * made.length, count - made.length);
    return made;
}

static void start_streams(const layer *self, const streams *lanes, size_t matrix, size_t first,
                          product *job)
{
    for (size_t i = 0; i < LANES; i++)
        job->rows[i] = weight_row(self, matrix, first + lanes->starts[i]);
    for (size_t offset = 0; offset < STREAM_AHEAD; offset += CACHE_LINE)
        prefetch_rows(job->rows, offset);
}

/* Each token has `count` results. */
static void follow_streams(const layer *self, const streams *lanes, size_t matrix, size_t count,
                           product *job)
{
    size_t pitch = self->k ? self->operands[W + matrix].pitch : 0;
    vfloat *sums = self->space->sums[0];
    for (size_t row = 0; row < lanes->length; row++) {
        for (size_t i = 0; row && i < LANES; i++)
            job->rows[i] += pitch;
        self->format->few(job, sums);
        for (size_t t = 0; t < job->tokens; t++) {
            float *results = self->space->results[matrix] + t * count + row;
            UNROLLED
            for (size_t i = 0; i < LANES; i++)
                results[lanes->starts[i]] = sums[t][i];
        }
    }
}

static void stream_rows(const layer *self, span rows)
{
    float(*results)[STREAM_RESULTS] = self->space->results;
    product job = product_of(self, STREAM_AHEAD);
    for (size_t offset = 0; offset < smaller(self->operands[GAIN].width, GAIN_AHEAD);
         offset += CACHE_LINE)
        prefetch(self->operands[GAIN].data, offset);
    for (size_t first = rows.begin, count = 0; first < rows.end; first += count) {
        count = smaller(rows.end - first, STREAM_RESULTS / job.tokens / ROW_STEP * ROW_STEP);
        streams lanes = streams_of(self, count);
        for (size_t matrix = 0; matrix < self->matrices; matrix++) {
            start_streams(self, &lanes, matrix, first, &job);
            /* Meanwhile the first weights are on their way. */
            if (first == rows.begin && matrix == 0)
                fill_tile(self);
            follow_streams(self, &lanes, matrix, count, &job);
        }
        for (size_t t = 0; t < job.tokens; t++) {
            float *y = operand_row(&self->operands[Y], t);
            for (size_t i = 0; i < count; i += LANES)
                finish(self, y, first + i, smaller(LANES, count - i), results[0] + t * count + i,
                       results[1] + t * count + i);
        }
    }
}

/* Neighbouring rows, for each token of the tile. Spare lanes repeat the last row. */
static void multiply_tile(const layer *self, size_t first, size_t count)
{
    vfloat(*sums)[MOST_VECTORS * MOST_TOKENS] = self->space->sums;
    size_t lanes = self->format->vectors * LANES;
    for (size_t matrix = 0; matrix < self->matrices; matrix++) {
        product job = product_of(self, lanes * self->operands[W + matrix].pitch);
        for (size_t i = 0; i < lanes; i++)
            job.rows[i] = weight_row(self, matrix, first + smaller(i, count - 1));
        self->format->many(&job, sums[matrix]);
    }
    const layer copy = *self; /* which no store can change */
    for (size_t t = copy.tokens.begin; t < copy.tokens.end; t++) {
        float *y = operand_row(&copy.operands[Y], t);
        prefetch(y, (first + lanes) * sizeof *y + CACHE_LINE);
        for (size_t i = 0; i < count; i += LANES) {
            size_t at = i / LANES * MOST_TOKENS + t - copy.tokens.begin;
            finish(&copy, y, first + i, smaller(LANES, count - i), (const float *)&sums[0][at],
                   (const float *)&sums[1][at]);
        }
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
            multiply_tile(self, row, smaller(lanes, rows.end - row));
    }
}

/* Blocks divide the tokens as far as that pays, so that few prepare the same ones, and then the
 * rows. */
static hd_status run(const hd_call *call)
{
    layer self = layer_of(call);
    uint32_t parts = (uint32_t)smaller(call->block_count, self.m / LEAST_BLOCK_TOKENS);
    while (!parts || call->block_count % parts)
        parts = parts ? parts - 1 : 1;
    hd_call by_tokens = {.block = call->block % parts, .block_count = parts};
    hd_call by_rows = {.block = call->block / parts, .block_count = call->block_count / parts};
    span tokens = block_span(&by_tokens, self.m, 1);
    span rows = block_span(&by_rows, self.n, ROW_STEP);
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
    size_t work = self.m * self.n * self.k * self.matrices;
    if (work / LEAST_BLOCK_WORK < workers)
        return blocks_for(work / LEAST_BLOCK_WORK, workers);
    size_t ample_rows = self.m <= FEW_TOKENS ? AMPLE_STREAM_ROWS : AMPLE_TILE_ROWS;
    size_t each = larger((self.m - 1) / MOST_TOKENS / workers + 1,
                         self.n * self.matrices / ample_rows / workers);
    return workers * blocks_for(smaller(each, work / AMPLE_BLOCK_WORK / workers), MOST_BLOCKS_EACH);
}

const cpu_kernel ISA(linear_kernels)[] = {
    {HD_OP_LINEAR, .run = run, .scratch_size = scratch_size, .blocks = blocks}, {0}};
