/* The general GEMM. A tile of C is summed in registers, from a few rows of packed A that are in the
 * first cache and a block of packed B that is in the second. */
#include "method.h"

#include <stdalign.h>

/* Of A, packed at once. B is packed anew for each such lot. */
#define MOST_ROWS 1056
#define LARGE_SIDE 1024

typedef struct workspace {
    const gemm_method *method;
    char *a, *b;
} workspace;

static size_t piece_of_k(const gemm_method *method, size_t k)
{
    const word_format *format = &method->format;
    return even_piece(k, DEPTH_BYTES / format->size * format->group, format->group);
}

static size_t line_bytes(const gemm_method *method, size_t k)
{
    return pieces_of(k, method->format.group) * method->format.size;
}

static size_t most_columns(const gemm_method *method, size_t k)
{
    return smaller(method->b_bytes / line_bytes(method, piece_of_k(method, k)),
                   RUN_BYTES / method->format.size);
}

static size_t a_size(const gemm_method *method, size_t m)
{
    return pieces_of(smaller(m, MOST_ROWS), method->rows) * method->rows * A_PITCH;
}

static void pack_a(const gemm_method *method, gemm_factor a, size_t m, size_t k, char *to)
{
    size_t bytes = line_bytes(method, k);
    pack_rows(&method->format, a, m, k, to, A_PITCH);
    for (size_t row = m; row % method->rows; row++)
        memset(to + row * A_PITCH, 0, bytes);
    uint32_t flip = method->a_flip;
    for (size_t row = 0; flip && row < m; row++)
        for (size_t line = 0; line < bytes; line += 64) {
            uint32_t *words = (void *)(to + row * A_PITCH + line);
            for (size_t i = 0; i < 16; i++)
                words[i] ^= flip;
        }
}

/* It goes through the same code as a whole tile, so that it rounds alike. */
static void partial_tile(const gemm_method *method, const gemm_problem *part, size_t depth,
                         const char *a, const char *b, char *c, size_t rows, size_t columns)
{
    alignas(64) char tile[MOST_TILE_BYTES];
    size_t pitch = method->columns * method->format.size, bytes = columns * method->format.size;
    if (hd_scalar_value(part->result_type, part->beta) != 0) {
        memset(tile, 0, method->rows * pitch);
        for (size_t row = 0; row < rows; row++)
            memcpy(tile + row * pitch, c + row * part->c_pitch, bytes);
    }
    method->tile(depth, a, b, tile, pitch, part->alpha, part->beta);
    for (size_t row = 0; row < rows; row++)
        memcpy(c + row * part->c_pitch, tile + row * pitch, bytes);
}

static void multiply_packed(const workspace *space, const gemm_problem *part)
{
    const gemm_method *method = space->method;
    size_t size = method->format.size, depth = pieces_of(part->k, method->format.group);
    for (size_t row = 0; row < part->m; row += method->rows) {
        size_t rows = smaller(part->m - row, method->rows);
        const char *a = space->a + row * A_PITCH;
        for (size_t column = 0; column < part->n; column += method->columns) {
            size_t columns = smaller(part->n - column, method->columns);
            const char *b = space->b + column * depth * size;
            char *c = part->c + row * part->c_pitch + column * size;
            if (rows == method->rows && columns == method->columns)
                method->tile(depth, a, b, c, part->c_pitch, part->alpha, part->beta);
            else
                partial_tile(method, part, depth, a, b, c, rows, columns);
        }
    }
}

static void multiply(const gemm_problem *plane, const void *context)
{
    const workspace *space = context;
    const gemm_method *method = space->method;
    if (method->direct) {
        gemm_direct_multiply(method, plane, space->a);
        return;
    }
    size_t k_step = piece_of_k(method, plane->k);
    size_t m_step = even_piece(plane->m, MOST_ROWS, method->rows);
    size_t n_step = even_piece(plane->n, most_columns(method, plane->k), method->columns);
    gemm_problem part = *plane;
    for (size_t row = 0; row < plane->m; row += m_step) {
        part.m = smaller(plane->m - row, m_step);
        for (size_t element = 0; element < plane->k; element += k_step) {
            part.k = smaller(plane->k - element, k_step);
            part.beta = element ? hd_scalar_of(plane->result_type, 1) : plane->beta;
            pack_a(method, gemm_factor_from(plane->a, row, element), part.m, part.k, space->a);
            for (size_t column = 0; column < plane->n; column += n_step) {
                part.n = smaller(plane->n - column, n_step);
                part.c = plane->c + row * plane->c_pitch + column * method->format.size;
                pack_panels(&method->format, gemm_factor_from(plane->b, column, element), part.n,
                            part.k, space->b, method->columns);
                multiply_packed(space, &part);
            }
        }
    }
}

static const gemm_method *suited_to(const gemm_problem *whole, const gemm_method *method)
{
    bool is_large =
        whole->m >= LARGE_SIDE / 2 && whole->n >= LARGE_SIDE && whole->k >= LARGE_SIDE / 2;
    return method->direct && is_large && whole->a.lines_are_rows ? method->direct->packing : method;
}

size_t gemm_scratch_size(const gemm_method *method, const hd_call *call)
{
    gemm_problem whole = gemm_problem_of(call);
    method = suited_to(&whole, method);
    if (!whole.k)
        return 0;
    if (gemm_is_thin(&whole))
        return gemm_thin_scratch_size();
    if (method->direct)
        return gemm_direct_scratch_size(method, whole.n, whole.k);
    size_t panels = pieces_of(smaller(whole.n, most_columns(method, whole.k)), method->columns);
    return a_size(method, whole.m) +
           panels * method->columns * line_bytes(method, piece_of_k(method, whole.k));
}

hd_status gemm_run(const gemm_method *method, const hd_call *call)
{
    gemm_problem whole = gemm_problem_of(call);
    if (gemm_is_thin(&whole)) {
        gemm_thin_run(method->thin, call);
        return HD_OK;
    }
    method = suited_to(&whole, method);
    workspace space = {method, call->scratch, NULL};
    if (whole.k && !method->direct)
        space.b = space.a + a_size(method, whole.m);
    gemm_each_plane(call, method->rows, method->columns, multiply, &space);
    return HD_OK;
}

size_t gemm_multiply_scratch_size(const gemm_method *method, size_t n, size_t k)
{
    return larger(gemm_thin_scratch_size(), gemm_direct_scratch_size(method, n, k));
}

void gemm_multiply(const gemm_method *method, const gemm_problem *plane, void *scratch)
{
    if (gemm_is_thin(plane))
        gemm_thin_multiply(method->thin, plane, scratch);
    else
        gemm_direct_multiply(method, plane, scratch);
}
