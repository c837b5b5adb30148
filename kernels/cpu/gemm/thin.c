/* GEMM with very few rows or columns. Its time goes in reading the large factor, so that is read
 * once, in its own order, and not packed. */
#include "method.h"

/* Shorter runs do not pay for a call each. */
#define LEAST_RUN 32

typedef struct thin_scratch {
    char few[THIN_LINES * RUN_BYTES];
    char sums[THIN_LINES][RUN_BYTES];
    char run[RUN_BYTES];
} thin_scratch;

typedef struct workspace {
    const thin_method *method;
    thin_scratch *scratch;
    bool has_few_rows;
} workspace;

bool gemm_is_thin(const gemm_problem *whole)
{
    const gemm_factor *large = whole->m <= whole->n ? &whole->b : &whole->a;
    size_t lines = whole->m <= whole->n ? whole->n : whole->m;
    return smaller(whole->m, whole->n) <= THIN_LINES &&
           (large->lines_are_rows ? whole->k : lines) >= LEAST_RUN;
}

size_t gemm_thin_scratch_size(void)
{
    return sizeof(thin_scratch);
}

/* Adds the products of the packed lines with those of `large` to the sums. */
static void add_products(const workspace *space, size_t few, gemm_factor large, size_t lines,
                         size_t k)
{
    const thin_method *method = space->method;
    const word_format *format = &method->format;
    thin_scratch *scratch = space->scratch;
    size_t depth = pieces_of(k, format->group);
    for (size_t line = 0; large.lines_are_rows && line < lines; line++) {
        const char *run = words_along(format, gemm_factor_from(large, line, 0), k, scratch->run);
        for (size_t i = 0; i < few; i++)
            method->dot(scratch->sums[i] + line * format->size, scratch->few + i * RUN_BYTES, run,
                        depth);
    }
    for (size_t word = 0; !large.lines_are_rows && word < depth; word++) {
        size_t element = word * format->group;
        const char *run = words_across(format, gemm_factor_from(large, 0, element), lines,
                                       k - element, scratch->run);
        for (size_t i = 0; i < few; i++)
            method->add_multiple(scratch->sums[i],
                                 scratch->few + i * RUN_BYTES + word * format->size, run, lines);
    }
}

static void multiply(const gemm_problem *plane, const void *context)
{
    const workspace *space = context;
    const word_format *format = &space->method->format;
    bool by_rows = space->has_few_rows;
    gemm_factor small = by_rows ? plane->a : plane->b, large = by_rows ? plane->b : plane->a;
    size_t few = by_rows ? plane->m : plane->n, many = by_rows ? plane->n : plane->m;
    size_t few_stride = by_rows ? plane->c_pitch : format->size;
    size_t many_stride = by_rows ? format->size : plane->c_pitch;
    size_t words = RUN_BYTES / format->size;
    for (size_t line = 0; line < many; line += words) {
        size_t lines = smaller(many - line, words);
        for (size_t i = 0; i < few; i++)
            memset(space->scratch->sums[i], 0, pieces_of(lines * format->size, 64) * 64);
        for (size_t element = 0; element < plane->k; element += words * format->group) {
            size_t k = smaller(plane->k - element, words * format->group);
            pack_rows(format, gemm_factor_from(small, 0, element), few, k, space->scratch->few,
                      RUN_BYTES);
            add_products(space, few, gemm_factor_from(large, line, element), lines, k);
        }
        for (size_t i = 0; i < few; i++)
            gemm_update(plane, plane->c + i * few_stride + line * many_stride, many_stride,
                        space->scratch->sums[i], lines);
    }
}

void gemm_thin_run(const thin_method *method, const hd_call *call)
{
    gemm_problem whole = gemm_problem_of(call);
    workspace space = {method, call->scratch, whole.m <= whole.n};
    gemm_each_plane(call, 16, 16, multiply, &space);
}

void gemm_thin_multiply(const thin_method *method, const gemm_problem *plane, void *scratch)
{
    multiply(plane, &(workspace){method, scratch, plane->m <= plane->n});
}
