/* GEMM of f32 that packs as little as it can. Packing does not pay for itself when a line of one
 * factor meets few of the other, as in the layers of a small network. What it saves would be lost
 * in waiting for memory, so each tile fetches some of what will be needed next. */
#include "method.h"

#include <stdalign.h>

/* Of a block of B. It shares the second cache with two strips of A, and at its end with the next.
 */
#define B_BYTES ((size_t)512 << 10)
#define STRIP_ROWS (8 * DIRECT_ROWS)
/* How much of k a tile sums at once. Where A lies by columns, k tends to be the long side. */
#define DEPTH_BY_ROWS (DEPTH_BYTES / sizeof(float))
#define DEPTH_BY_COLUMNS ((size_t)128)
/* Rows of B that lie further apart would use too few of the caches' sets. */
#define MOST_PITCH_IN_PLACE 512

typedef struct workspace {
    const gemm_method *method;
    char *a, *b;
    bool is_b_packed;
    forecast next_a, next_b; /* the next strip, and the next block */
} workspace;

static forecast forecast_of(gemm_factor from, size_t lines, size_t k)
{
    size_t rows = from.lines_are_rows ? lines : k;
    size_t width = (from.lines_are_rows ? k : lines) * sizeof(float);
    if (width == from.pitch)
        return (forecast){from.data, 1, .width = rows * width};
    return (forecast){from.data, rows, width, .pitch = from.pitch};
}

/* From one tile's part of a gathered strip to the next. The gap puts them in different sets. */
static size_t gathered_pitch(size_t k)
{
    return k * DIRECT_TERM_BYTES + CACHE_LINE;
}

static size_t strip_size(size_t k)
{
    return round_up(STRIP_ROWS / DIRECT_ROWS * gathered_pitch(smaller(k, DEPTH_BY_ROWS)),
                    CACHE_LINE);
}

/* Where A lies by columns, each term of a tile is in another cache line, and those contend for a
 * few sets. So each tile's part of the strip is brought together. */
static void gather_strip(gemm_factor a, size_t rows, size_t k, char *to)
{
    size_t whole = rows / DIRECT_ROWS, rest = rows % DIRECT_ROWS * sizeof(float);
    size_t pitch = gathered_pitch(k);
    if (rest)
        memset(to + whole * pitch, 0, k * DIRECT_TERM_BYTES);
    for (size_t i = 0; i < k; i++, to += DIRECT_TERM_BYTES, a.data += a.pitch) {
        for (size_t tile = 0; tile < whole; tile++)
            memcpy(to + tile * pitch, a.data + tile * DIRECT_TERM_BYTES, DIRECT_TERM_BYTES);
        for (size_t at = 0; at < rest; at += sizeof(float))
            memcpy(to + whole * pitch + at, a.data + whole * DIRECT_TERM_BYTES + at, sizeof(float));
    }
}

/* A tile's rows of A, from that one on. Zeros stand for those that A lacks. */
static gemm_factor rows_for_tile(const workspace *space, const gemm_problem *block, size_t row)
{
    gemm_factor a = gemm_factor_from(block->a, row, 0);
    size_t left = block->m - row;
    if (!a.lines_are_rows) {
        if (row % STRIP_ROWS == 0)
            gather_strip(a, smaller(left, STRIP_ROWS), block->k, space->a);
        a.data = space->a + row % STRIP_ROWS / DIRECT_ROWS * gathered_pitch(block->k);
    } else if (left < DIRECT_ROWS) {
        size_t pitch = block->k * sizeof(float);
        pack_rows(&space->method->format, a, left, block->k, space->a, pitch);
        memset(space->a + left * pitch, 0, (DIRECT_ROWS - left) * pitch);
        a.data = space->a;
        a.pitch = pitch;
    }
    return a;
}

/* It goes through the same code as a whole tile, so that it rounds alike. */
static void partial_tile(direct_tile *tile, direct_work work, size_t rows, size_t bytes)
{
    alignas(CACHE_LINE) char whole[MOST_TILE_BYTES];
    char *c = work.c;
    size_t c_pitch = work.c_pitch;
    work.c = whole;
    work.c_pitch = sizeof whole / DIRECT_ROWS;
    if (work.beta.f32 != 0) {
        memset(whole, 0, sizeof whole);
        for (size_t row = 0; row < rows; row++)
            memcpy(whole + row * work.c_pitch, c + row * c_pitch, bytes);
    }
    tile(&work);
    for (size_t row = 0; row < rows; row++)
        memcpy(c + row * c_pitch, whole + row * work.c_pitch, bytes);
}

/* One tile's rows of A, by the whole block of B. */
static void multiply_rows(workspace *space, const gemm_problem *block, size_t row)
{
    const gemm_method *method = space->method;
    size_t rows = smaller(block->m - row, DIRECT_ROWS);
    gemm_factor a = rows_for_tile(space, block, row);
    const char *lines[DEPTH_BY_ROWS / 2], **limit = lines + block->k / 2;
    direct_work work = {block->k,
                        a.data,
                        a.pitch,
                        .b_pitch =
                            space->is_b_packed ? method->columns * sizeof(float) : block->b.pitch,
                        .c_pitch = block->c_pitch,
                        .alpha = block->alpha,
                        .beta = block->beta};
    for (size_t column = 0; column < block->n; column += method->columns) {
        size_t columns = smaller(block->n - column, method->columns);
        size_t skipped = column * sizeof(float), bytes = columns * sizeof(float);
        bool is_half = 2 * columns <= method->columns;
        direct_tile *tile = method->direct->tiles[a.lines_are_rows][is_half];
        work.b = space->is_b_packed ? space->b + skipped * block->k : block->b.data + skipped;
        work.c = block->c + row * block->c_pitch + skipped;
        forecast own = {work.c, rows, bytes, .pitch = block->c_pitch};
        const char **end = list_lines(&own, lines, limit);
        end = list_lines(&space->next_b, list_lines(&space->next_a, end, limit), limit);
        work.wishes = (wish_list){lines, (size_t)(end - lines)};
        if (rows == DIRECT_ROWS && columns << is_half == method->columns)
            tile(&work);
        else
            partial_tile(tile, work, rows, bytes);
    }
}

/* Blocks are numbered through k, and then across. Past the last there is an empty one. */
static gemm_problem block_of(const gemm_method *method, const gemm_problem *plane, size_t number)
{
    size_t k_step =
        even_piece(plane->k, plane->a.lines_are_rows ? DEPTH_BY_ROWS : DEPTH_BY_COLUMNS, 1);
    size_t n_step =
        even_piece(plane->n, smaller(B_BYTES / k_step, RUN_BYTES) / sizeof(float), method->columns);
    size_t pieces = pieces_of(plane->k, k_step);
    size_t column = number / pieces * n_step, element = number % pieces * k_step;
    if (column >= plane->n)
        return (gemm_problem){0};
    gemm_problem block = *plane;
    block.n = smaller(plane->n - column, n_step);
    block.k = smaller(plane->k - element, k_step);
    block.a = gemm_factor_from(plane->a, 0, element);
    block.b = gemm_factor_from(plane->b, column, element);
    block.c += column * sizeof(float);
    block.beta.f32 = element ? 1 : plane->beta.f32;
    return block;
}

static void prepare_b(workspace *space, const gemm_problem *block)
{
    const gemm_method *method = space->method;
    const gemm_factor *b = &block->b;
    space->is_b_packed = b->lines_are_rows || b->pitch > MOST_PITCH_IN_PLACE ||
                         ((uintptr_t)b->data | b->pitch) % CACHE_LINE ||
                         block->n % (method->columns / 2);
    if (b->lines_are_rows)
        pack_panels(&method->format, *b, block->n, block->k, space->b, method->columns);
    else if (space->is_b_packed)
        method->direct->spread(*b, block->n, block->k, space->b);
}

void gemm_direct_multiply(const gemm_method *method, const gemm_problem *plane, void *scratch)
{
    workspace space = {method, scratch, .b = (char *)scratch + strip_size(plane->k)};
    gemm_problem next = block_of(method, plane, 0);
    for (size_t number = 1; next.n; number++) {
        gemm_problem block = next;
        next = block_of(method, plane, number);
        prepare_b(&space, &block);
        /* Two strips are time enough. */
        size_t late = round_up(block.m - smaller(block.m, 2 * STRIP_ROWS), DIRECT_ROWS);
        for (size_t row = 0; row < block.m; row += DIRECT_ROWS) {
            if (row == late && next.n)
                space.next_b = forecast_of(next.b, next.n, next.k);
            size_t coming = row + STRIP_ROWS;
            if (row % STRIP_ROWS == 0 && coming < block.m)
                space.next_a = forecast_of(gemm_factor_from(block.a, coming, 0),
                                           smaller(block.m - coming, STRIP_ROWS), block.k);
            else if (row % STRIP_ROWS == 0 && next.n)
                space.next_a = forecast_of(next.a, smaller(next.m, STRIP_ROWS), next.k);
            multiply_rows(&space, &block, row);
        }
    }
}

size_t gemm_direct_scratch_size(const gemm_method *method, size_t n, size_t k)
{
    size_t line = smaller(k, DEPTH_BY_ROWS) * sizeof(float);
    return strip_size(k) + smaller(round_up(n, method->columns) * line, B_BYTES);
}
