#include "problem.h"

/* Several microseconds of work: less is done before another worker could have begun to help. */
#define LEAST_BLOCK_PRODUCTS (1 << 19)

static gemm_factor factor_of(const hd_operand *given, uint32_t type, bool lines_are_rows)
{
    /* The pitch of a single row means nothing. */
    return (gemm_factor){given->data, given->rows > 1 ? given->pitch : given->width,
                         given->planes > 1 ? given->plane_pitch : 0, hd_type_size(type),
                         lines_are_rows};
}

gemm_problem gemm_problem_of(const hd_call *call)
{
    const hd_gemm_args *args = call->args;
    const hd_operand *a = &call->operands[0], *b = &call->operands[1], *c = &call->operands[2];
    uint32_t result_type = hd_gemm_result_type(args->type);
    size_t k = args->flags & HD_TRANSPOSE_A ? a->rows : hd_row_length(args->type, a->width);
    gemm_problem whole = {.result_type = result_type,
                          .planes = c->planes,
                          .m = c->rows,
                          .n = hd_row_length(result_type, c->width),
                          .k = a->width && a->rows && a->planes ? k : 0,
                          .a = factor_of(a, args->type, !(args->flags & HD_TRANSPOSE_A)),
                          .b = factor_of(b, args->type, args->flags & HD_TRANSPOSE_B),
                          .c = c->data,
                          .c_pitch = c->rows > 1 ? c->pitch : c->width,
                          .c_plane_pitch = c->plane_pitch,
                          .alpha = args->alpha,
                          .beta = args->beta};
    /* Planes that share B and follow each other evenly are one product, which packs B once. */
    if (whole.planes > 1 && whole.m > THIN_LINES && !whole.b.plane_pitch &&
        whole.a.lines_are_rows && whole.a.plane_pitch == whole.m * whole.a.pitch &&
        whole.c_plane_pitch == whole.m * whole.c_pitch) {
        whole.m *= whole.planes;
        whole.planes = 1;
    }
    return whole;
}

static uint32_t plane_groups(size_t planes, uint32_t blocks)
{
    if (planes >= (size_t)4 * blocks)
        return blocks;
    for (uint32_t groups = (uint32_t)smaller(planes, blocks); groups > 1; groups--)
        if (planes % groups == 0 && blocks % groups == 0)
            return groups;
    return 1;
}

/* The squarest parts, since each block reads all the lines that cross its own. */
static uint32_t row_groups(size_t m, size_t n, uint32_t blocks)
{
    uint32_t best = 1;
    for (uint32_t rows = 2; rows <= blocks && rows <= m; rows++)
        if (blocks % rows == 0 && m / rows + n / (blocks / rows) <= m / best + n / (blocks / best))
            best = rows;
    return best;
}

static span share(size_t count, size_t step, uint32_t index, uint32_t groups)
{
    return block_span(&(hd_call){.block = index, .block_count = groups}, count, step);
}

void gemm_each_plane(const hd_call *call, size_t row_step, size_t column_step,
                     void (*multiply)(const gemm_problem *plane, const void *context),
                     const void *context)
{
    gemm_problem whole = gemm_problem_of(call);
    if (!whole.planes || !whole.m || !whole.n)
        return;
    uint32_t deep = plane_groups(whole.planes, call->block_count);
    uint32_t down = row_groups(whole.m, whole.n, call->block_count / deep);
    uint32_t across = call->block_count / deep / down;
    span planes = share(whole.planes, 1, call->block % deep, deep);
    span rows = share(whole.m, row_step, call->block / deep % down, down);
    span columns = share(whole.n, column_step, call->block / deep / down, across);
    size_t size = hd_type_size(whole.result_type);

    gemm_problem part = whole;
    part.planes = 1;
    part.m = rows.end - rows.begin;
    part.n = columns.end - columns.begin;
    for (size_t plane = planes.begin; plane < planes.end && part.m && part.n; plane++) {
        part.c = whole.c + plane * whole.c_plane_pitch + rows.begin * whole.c_pitch +
                 columns.begin * size;
        if (!whole.k) {
            for (size_t row = 0; row < part.m; row++)
                gemm_update(&part, part.c + row * part.c_pitch, size, NULL, part.n);
            continue;
        }
        part.a.data = gemm_factor_from(whole.a, rows.begin, 0).data + plane * whole.a.plane_pitch;
        part.b.data =
            gemm_factor_from(whole.b, columns.begin, 0).data + plane * whole.b.plane_pitch;
        multiply(&part, context);
    }
}

#define UPDATE(number, member)                                                  \
    for (size_t i = 0; i < count; i++) {                                        \
        void *to = c + i * stride;                                              \
        number alpha = (number)problem->alpha.member;                           \
        number beta = (number)problem->beta.member;                             \
        number kept = beta == 0 ? 0 : beta * *(const number *)to;               \
        *(number *)to = sums ? alpha * ((const number *)sums)[i] + kept : kept; \
    }

void gemm_update(const gemm_problem *problem, char *c, size_t stride, const void *sums,
                 size_t count)
{
    if (problem->result_type == HD_F64) {
        UPDATE(double, f64)
    } else if (problem->result_type == HD_F32) {
        UPDATE(float, f32)
    } else {
        UPDATE(uint32_t, i32)
    }
}

uint32_t gemm_blocks(const hd_call *call, uint32_t workers)
{
    gemm_problem whole = gemm_problem_of(call);
    /* The additions stand for the time that reading and writing take. */
    double blocks = (double)whole.planes * (double)(whole.m + 8) * (double)(whole.n + 8) *
                    (double)(whole.k + 8) / LEAST_BLOCK_PRODUCTS;
    return blocks < 1 ? 1 : blocks < workers ? (uint32_t)blocks : workers;
}
