/* Divides attention into pieces, and those among the blocks. */
#include "attention.h"

/* Loading and storing a query takes about as long as this many keys. */
#define QUERY_COST 16
/* Multiplications that make another block worthwhile. */
#define BLOCK_WORK 8192

static attention attention_of(const hd_call *call)
{
    const hd_attention_args *args = call->args;
    const hd_operand *given = call->operands;
    attention self = {
        .call = call,
        .args = args,
        .queries = &given[0],
        .tokens = &given[3],
        .results = &given[6],
        .slopes = given[5].width ? given[5].data : NULL,
        .cache = {&given[4], &given[1], &given[2], args->page_size, args->type, args->head_size},
        .padded = round_up(args->head_size, 16)};
    size_t heads = cache_heads(&self.cache);
    self.group = heads ? given[0].width / sizeof(float) / args->head_size / heads : 0;
    return self;
}

/* Pieces are laid end to end by their cost, and a block does the queries within its share. */
typedef struct share {
    double passed, begin, end;
} share;

/* How many of a piece's queries lie before that much of its cost, in whole steps. */
static size_t queries_before(double cost, double each, size_t count, size_t step)
{
    if (cost <= 0)
        return 0;
    if (cost >= each * (double)count)
        return count;
    return smaller(count, (size_t)(cost / (each * (double)step) + 0.5) * step);
}

static hd_status do_share(const attention *self, piece work, bool in_panels, share *mine)
{
    size_t first = work.queries.begin;
    size_t count = work.queries.end - first;
    size_t middle = (first + count / 2) / self->group - work.row;
    span seen = positions_seen(self->args, work.start.position + (int64_t)middle);
    double each = (double)(seen.end - seen.begin + QUERY_COST) * (in_panels ? 1 : 2);
    size_t step = in_panels ? PANEL : 1;
    work.queries.begin = first + queries_before(mine->begin - mine->passed, each, count, step);
    work.queries.end = first + queries_before(mine->end - mine->passed, each, count, step);
    mine->passed += each * (double)count;
    work.goes_on = work.goes_on && mine->end > mine->passed;
    if (work.queries.begin == work.queries.end)
        return HD_OK;
    return in_panels ? ISA(attend_in_panels)(self, &work) : ISA(attend_singly)(self, &work);
}

/* The row after the last that goes on from `start` in its sequence. */
static size_t end_of_run(const attention *self, token start, size_t row)
{
    size_t end = row + 1;
    for (; end < self->queries->rows; end++) {
        token next = token_at(self->tokens, self->args->position, end);
        if (next.sequence != start.sequence || next.position > INT32_MAX ||
            next.position != start.position + (int64_t)(end - row))
            break;
    }
    return end;
}

static hd_status walk(const attention *self, share *mine)
{
    size_t heads = cache_heads(&self->cache);
    hd_status status = HD_OK;
    for (size_t row = 0, end = 0; row < self->queries->rows && status == HD_OK; row = end) {
        token start = token_at(self->tokens, self->args->position, row);
        if ((status = ISA(check_token)(self->call, &self->cache, start, row)) != HD_OK)
            break;
        end = end_of_run(self, start, row);
        span run = {row * self->group, end * self->group};
        bool in_panels = run.end - run.begin >= PANEL;
        size_t step = in_panels ? MOST_QUERIES : self->group;
        for (size_t head = 0; head < heads; head++)
            for (size_t at = run.begin; at < run.end && status == HD_OK; at += step)
                status = do_share(self,
                                  (piece){{at, smaller(at + step, run.end)},
                                          head,
                                          row,
                                          start,
                                          head + 1 < heads && at + step >= run.end},
                                  in_panels, mine);
    }
    return status;
}

static double boundary(const hd_call *call, uint32_t block, double total)
{
    return block == call->block_count ? INFINITY : floor(total * block / call->block_count);
}

hd_status ISA(attention)(const hd_call *call)
{
    attention self = attention_of(call);
    if (!self.group)
        return HD_OK;
    share none = {0};
    hd_status status = call->block_count > 1 ? walk(&self, &none) : HD_OK;
    share mine = {0, boundary(call, call->block, none.passed),
                  boundary(call, call->block + 1, none.passed)};
    return status == HD_OK ? walk(&self, &mine) : status;
}

size_t ISA(attention_scratch)(const hd_call *call)
{
    attention self = attention_of(call);
    bool has_panels = self.queries->rows * self.group >= PANEL;
    return larger(ISA(singly_scratch)(&self), has_panels ? ISA(panels_scratch)(&self) : 0);
}

uint32_t ISA(attention_blocks)(const hd_call *call, uint32_t workers)
{
    attention self = attention_of(call);
    size_t elements = self.queries->rows * (self.queries->width / sizeof(float));
    size_t queries = elements / self.cache.head_size;
    /* Spare blocks make up for a worker that starts late, if each still has whole pieces. */
    size_t rounds = larger(1, smaller(4, queries / MOST_QUERIES / workers));
    double worthwhile = (double)elements * (double)self.cache.keys->rows / BLOCK_WORK;
    return blocks_for(worthwhile < (double)queries ? (size_t)worthwhile : queries,
                      workers * (uint32_t)rounds);
}
