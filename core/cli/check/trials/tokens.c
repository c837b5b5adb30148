/* Cases of RoPE, the KV cache and attention. */
#include "making.h"

#include <stdlib.h>

#define MOST_TOKENS 160
#define MOST_SEQUENCES 3
/* With pages this large, a position above 2^30 needs neither a large table nor a large cache. */
#define VAST_PAGE (1 << 24)

typedef struct token {
    size_t sequence, position;
    size_t begin, end; /* the positions that it uses */
} token;

/* Tokens, and where their sequences lie in a cache. */
typedef struct batch {
    token tokens[MOST_TOKENS];
    size_t count, sequences;
    bool has_table;
    uint32_t position, page_size;
    size_t page_columns, slots;
    int32_t *pages; /* -1 where none is used */
    trial_operand *table, *page_table;
} batch;

/* The first sequence starts at `start`. Without a table, tokens can only follow each other. */
static void draw_tokens(trial *self, batch *made, size_t count, size_t start)
{
    made->count = count;
    made->has_table = one_in(self, 2);
    made->sequences = 1;
    if (made->has_table && made->page_size && made->page_size != VAST_PAGE)
        made->sequences += draw(self, MOST_SEQUENCES);
    made->position = (uint32_t)(made->has_table ? draw(self, start + 3) : start);
    size_t next[MOST_SEQUENCES] = {start, start / 2, start / 7};
    bool is_jumbled = made->has_table && one_in(self, 2);
    for (size_t i = 0; i < count; i++) {
        size_t sequence = is_jumbled ? draw(self, made->sequences) : i * made->sequences / count;
        size_t position = next[sequence];
        next[sequence] += 1 + (is_jumbled && one_in(self, 4));
        size_t other = is_jumbled ? draw(self, i + 1) : i;
        made->tokens[i] = made->tokens[other];
        made->tokens[other] = (token){sequence, position, position, position + 1};
    }
    note(self, ", position %u", made->position);
}

static void add_tokens(trial *self, batch *made)
{
    made->table = add_optional(self, made->has_table, "tokens", HD_I32, made->count, 2);
    for (size_t i = 0; made->has_table && i < made->count; i++) {
        matrix_put(&made->table->given, 0, i, 0, (double)made->tokens[i].sequence);
        matrix_put(&made->table->given, 0, i, 1, (double)made->tokens[i].position - made->position);
    }
}

void make_rope(trial *self)
{
    /* Tokens, heads and their size. */
    static const sizes table[] = {{3, 2, 64},  {1, 1, 2},   {0, 2, 8},   {2, 0, 8},  {1, 9, 64},
                                  {5, 3, 7},   {2, 1, 1},   {7, 2, 34},  {3, 4, 80}, {2, 3, 128},
                                  {33, 1, 18}, {2, 1, 256}, {1, 2, 1100}};
    static const size_t starts[] = {0, 1, 509, 8191, 131071, (1 << 24) + 1, INT32_MAX - 200};
    sizes size = pick_sizes(self, table, LENGTH(table), 2, (sizes){33, 5, 129});
    batch made = {0};
    draw_tokens(self, &made, size.m, starts[self->index % LENGTH(starts)]);
    hd_rope_args args = {
        sizeof args, HD_F32,        cycle_flags(self, HD_HALVES | HD_INVERSE | HD_ACCUMULATE),
        0,           made.position, (uint32_t)size.k};
    set_args(self, &args);
    note(self, ", heads of %zu", size.k);
    size_t pairs = one_in(self, 3) ? draw(self, size.k / 2 + 1) : size.k / 2;
    trial_operand *x = add_input(self, "X", HD_F32, 1, size.m, size.n * size.k);
    const matrix *frequencies = &add_input(self, "frequencies", HD_F32, 1, 1, pairs)->given;
    for (size_t i = 0; i < pairs; i++)
        set_nth(frequencies, i, pow(10000, -(double)i / (double)pairs));
    add_tokens(self, &made);
    trial_operand *y = args.flags & HD_ACCUMULATE
                           ? add_gradient(self, true, true, "Y", 1, size.m, size.n * size.k)
                           : add_result_like(self, x);
    solve(self);
    /* No element is above 1. */
    for (size_t i = 0; i < count_of(&y->due); i++)
        y->tolerances[i] = i % size.k < 2 * pairs ? 12 * FLT_EPSILON : 0;
}

static void draw_paging(trial *self, batch *made, size_t count, size_t start, bool is_far)
{
    static const uint32_t page_sizes[] = {0, 0, 0, 1, 3, 16, 16, 32, 50};
    made->page_size = is_far ? VAST_PAGE : DRAW_FROM(self, page_sizes);
    draw_tokens(self, made, count, is_far ? 100 * (size_t)VAST_PAGE + 64 + start : start);
    note(self, ", pages of %u", made->page_size);
}

static int32_t *page_of(const batch *self, size_t sequence, size_t position)
{
    return &self->pages[sequence * self->page_columns + position / self->page_size];
}

static size_t slot_of(const batch *self, size_t sequence, size_t position)
{
    if (!self->page_size)
        return position;
    return (size_t)*page_of(self, sequence, position) * self->page_size +
           position % self->page_size;
}

/* Gives each page that is used a random number. The cache ends with the last slot that is used. */
static void place_pages(trial *self, batch *made)
{
    const token *end = made->tokens + made->count;
    made->page_columns = 1;
    for (const token *one = made->tokens; made->page_size && one < end; one++)
        if (one->end > made->page_columns * made->page_size)
            made->page_columns = (one->end - 1) / made->page_size + 1;
    size_t entries = made->sequences * made->page_columns;
    made->pages = zeroed(entries, sizeof *made->pages);
    memset(made->pages, 0xff, entries * sizeof *made->pages);
    int32_t **used = (int32_t **)zeroed(entries, sizeof *used);
    size_t count = 0;
    for (const token *one = made->tokens; made->page_size && one < end; one++) {
        for (size_t j = one->begin; j < one->end; j++) {
            int32_t *page = page_of(made, one->sequence, j);
            if (*page >= 0)
                continue;
            used[count] = page;
            int32_t *other = used[draw(self, count + 1)];
            *page = *other;
            *other = (int32_t)count++;
        }
    }
    free((void *)used);
    for (const token *one = made->tokens; one < end; one++)
        for (size_t j = one->begin; j < one->end; j++)
            if (slot_of(made, one->sequence, j) >= made->slots)
                made->slots = slot_of(made, one->sequence, j) + 1;
}

static void add_pages(trial *self, batch *made)
{
    made->page_table =
        add_optional(self, made->page_size, "pages", HD_I32, made->sequences, made->page_columns);
    for (size_t i = 0; i < count_of(&made->page_table->given); i++)
        set_nth(&made->page_table->given, i, made->pages[i] < 0 && i % 2 ? 1e9 : made->pages[i]);
}

/* In some cases one index is out of range: the last slot, or one that spoil_index changes. */
static bool lacks_slot(const trial *self)
{
    return self->index % 16 == 7;
}

static bool has_spoiled_index(const trial *self)
{
    return self->index % 16 == 13 || self->index % 16 == 15;
}

static void spoil_index(trial *self, const batch *made)
{
    if (!has_spoiled_index(self) || !made->count)
        return;
    size_t row = draw(self, made->count);
    const token *one = &made->tokens[row];
    const double pages[] = {-1, (double)made->slots, 0x1p28, INT32_MAX};
    const double sequences[] = {-1, (double)made->sequences, INT32_MAX};
    const double offsets[] = {-1.0 - made->position, INT32_MAX};
    if (made->page_size && (!made->has_table || one_in(self, 3)))
        matrix_put(&made->page_table->given, 0, one->sequence, one->position / made->page_size,
                   DRAW_FROM(self, pages));
    else if (made->has_table && one_in(self, 2))
        matrix_put(&made->table->given, 0, row, 0, DRAW_FROM(self, sequences));
    else if (made->has_table)
        matrix_put(&made->table->given, 0, row, 1, DRAW_FROM(self, offsets));
}

/* Returns K, which V follows. */
static trial_operand *add_caches(trial *self, const batch *made, hd_mode mode, size_t heads,
                                 size_t head_size)
{
    size_t planes = one_in(self, 2) ? heads : 1;
    size_t slots = made->slots - (lacks_slot(self) && made->slots);
    size_t columns = heads * head_size / planes;
    trial_operand *keys = add_operand(self, "K", mode, self->type, planes, slots, columns);
    add_operand(self, "V", mode, self->type, planes, slots, columns);
    note(self, ", heads of %zu", head_size);
    return keys;
}

void make_store_kv(trial *self)
{
    static const sizes table[] = {{4, 2, 64},  {1, 1, 1},   {0, 2, 8},  {1, 3, 64}, {5, 3, 7},
                                  {2, 1, 256}, {33, 2, 17}, {9, 4, 33}, {70, 1, 40}};
    sizes size = pick_sizes(self, table, LENGTH(table), 2, (sizes){33, 5, 129});
    batch made = {0};
    draw_paging(self, &made, size.m, draw(self, 40), self->index % 16 == 10);
    place_pages(self, &made);
    hd_store_kv_args args = {sizeof args,      self->type,    0, 0, made.position,
                             (uint32_t)size.k, made.page_size};
    set_args(self, &args);
    add_input(self, "keys", HD_F32, 1, size.m, size.n * size.k);
    add_input(self, "values", HD_F32, 1, size.m, size.n * size.k);
    add_tokens(self, &made);
    add_pages(self, &made);
    trial_operand *caches = add_caches(self, &made, HD_READWRITE, size.n, size.k);
    fill(self, &caches[0].given);
    fill(self, &caches[1].given);
    spoil_index(self, &made);
    solve(self);
    free(made.pages);
}

static void find_what_is_seen(batch *made, const hd_attention_args *args)
{
    for (token *one = made->tokens; one < made->tokens + made->count; one++) {
        size_t reach = args->window ? args->window : INT32_MAX;
        one->begin = one->position >= reach ? one->position - reach + 1 : 0;
        one->end = args->flags & HD_CAUSAL ? one->position + 1 : args->length;
        if (one->end > one->position + reach)
            one->end = one->position + reach;
    }
}

static void set_slot(trial *self, const trial_operand *caches, size_t slot, bool to_nan)
{
    for (const trial_operand *cache = caches; cache < caches + 2; cache++)
        for (size_t plane = 0; plane < cache->given.planes; plane++)
            for (size_t i = 0; i < cache->given.columns; i++)
                matrix_put(&cache->given, plane, slot, i, to_nan ? NAN : draw_number(self));
}

/* Slots that no token sees keep their NaN. */
static void fill_what_is_seen(trial *self, const batch *made, const trial_operand *caches)
{
    for (const token *one = made->tokens; one < made->tokens + made->count; one++) {
        for (size_t j = one->begin; j < one->end; j++) {
            size_t slot = slot_of(made, one->sequence, j);
            if (slot < caches->given.rows && isnan(matrix_at(&caches->given, 0, slot, 0)))
                set_slot(self, caches, slot, false);
        }
    }
    /* Nor may a NaN that one token sees reach its neighbours. */
    if (self->index % 5 != 4 || made->count < 2 || lacks_slot(self))
        return;
    const token *first = made->tokens;
    const token *last = &made->tokens[made->count - 1];
    if (last->begin < last->end)
        set_slot(self, caches, slot_of(made, last->sequence, last->end - 1), true);
    if (first->begin && first->begin < first->end)
        set_slot(self, caches, slot_of(made, first->sequence, first->begin), true);
}

/* No key or value is above 1, and no slope above 1/2. */
static void allow_for_attention(const batch *made, const hd_attention_args *args, const matrix *q,
                                bool has_slopes, trial_operand *o)
{
    size_t size = args->head_size;
    for (size_t head = 0; head < count_of(q); head += size) {
        const token *one = &made->tokens[head / q->columns];
        double highest = 0;
        for (size_t i = head; i < head + size; i++)
            highest += fabs(args->scale * nth(q, i));
        if (has_slopes && one->position > one->end)
            highest += (double)(one->position - one->end) / 2;
        double error = 0;
        if (one->begin < one->end)
            error =
                sum_error(HD_F32, size) * highest + 2 * sum_error(HD_F32, one->end - one->begin);
        for (size_t i = head; i < head + size; i++)
            o->tolerances[i] = isnan(nth(&o->due, i)) ? INFINITY : error;
    }
}

void make_attention(trial *self)
{
    /* Tokens, those before them, and the size of a head. */
    static const sizes table[] = {
        {4, 12, 64},   {1, 0, 1},    {0, 3, 8},    {1, 40, 64}, {5, 0, 7},     {1, 16, 128},
        {3, 31, 17},   {2, 9, 32},   {17, 0, 16},  {9, 60, 24}, {2, 5, 80},    {1, 130, 33},
        {1, 7, 256},   {6, 20, 8},   {35, 3, 12},  {3, 14, 40}, {1, 63, 96},   {8, 8, 48},
        {2, 33, 15},   {7, 0, 64},   {1, 64, 31},  {12, 21, 5}, {1, 1, 112},   {4, 2, 9},
        {1, 1100, 64}, {3, 530, 20}, {70, 67, 16}, {133, 0, 8}, {20, 260, 32}, {18, 30, 128},
        {9, 17, 255}};
    static const uint32_t windows[] = {1, 2, 7, 16, 33, 60};
    static const size_t groups[] = {1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 17};
    sizes size = pick_sizes(self, table, LENGTH(table), 2, (sizes){17, 129, 65});
    bool is_far = self->index % 16 == 10;
    batch made = {0};
    draw_paging(self, &made, size.m, size.n, is_far);
    hd_attention_args args = {sizeof args, self->type, .position = made.position,
                              .head_size = (uint32_t)size.k, .page_size = made.page_size};
    if (is_far || has_spoiled_index(self) || self->index % 3 != 2)
        args.flags = HD_CAUSAL;
    else if (self->index % 24 != 20)
        args.length = (uint32_t)(1 + draw(self, size.m + size.n + 9));
    if (is_far || self->index % 5 == 0 || self->index % 5 == 3)
        args.window = windows[self->index / 3 % LENGTH(windows)];
    /* Large scores overflow unless the highest is taken off. */
    args.scale = (self->index % 9 == 8 ? 150.0F : 2.0F) / sqrtf((float)size.k);
    set_args(self, &args);
    note(self, ", length %u, window %u, scale %g", args.length, args.window, args.scale);
    find_what_is_seen(&made, &args);
    place_pages(self, &made);

    bool is_large = size.m * (size.m + size.n) * size.k > 20000;
    size_t cache_heads = 1 + draw(self, is_large ? 2 : 3);
    size_t heads = cache_heads * groups[draw(self, is_large ? 5 : LENGTH(groups))];
    const matrix *q = &add_input(self, "Q", HD_F32, 1, size.m, heads * size.k)->given;
    fill_what_is_seen(self, &made, add_caches(self, &made, HD_READ, cache_heads, size.k));
    add_tokens(self, &made);
    add_pages(self, &made);
    const matrix *slopes =
        &add_optional(self, one_in(self, args.flags ? 3 : 2), "slopes", HD_F32, 1, heads)->given;
    for (size_t i = 0; i < slopes->columns; i++)
        set_nth(slopes, i, exp2(-1 - 7 * (double)i / (double)heads));
    trial_operand *o = add_operand(self, "O", HD_WRITE, HD_F32, 1, size.m, q->columns);
    spoil_index(self, &made);
    solve(self);
    allow_for_attention(&made, &args, q, slopes->columns, o);
    free(made.pages);
}
