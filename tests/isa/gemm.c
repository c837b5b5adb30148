/* Every variant of GEMM on shapes that cross the limits of its packing, which the trials are too
 * small to reach. The numbers are whole, so that each result is exact. It needs only libc.
 *
 *     gemm [SET]...    by default, all that the processor has */
#include "cpu/sets.h"
#include "reference/elements.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ALPHA = 3,
    BETA = -2,
    GAP = 3,
    ALIGNED_N = 96, /* rows of this length have a gap of a whole cache line */
    GUARD = 64,
    UNTOUCHED = 0x7f
};

typedef struct shape {
    size_t m, n, k;
    bool is_least; /* every i8 is -128 */
} shape;

static const shape shapes[] = {
    {1070, 5, 3, false},                                /* two lots of A */
    {5, 1100, 3, false},                                /* the widest block of B */
    {5, 401, 511, false},                               /* several deep blocks of B */
    {13, 17, 2053, false},        {13, 17, 2053, true}, /* several pieces of k */
    {2, 1061, 35, false},         {1061, 1, 35, false}, /* thin, in several runs */
    {3, 33, 2053, false},         {33, 4, 2053, true},
    {101, ALIGNED_N, 530, false}, /* several strips of A, and a B that is used in place */
};

static void *allocate(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 64, size) != 0)
        abort();
    return memset(memory, UNTOUCHED, size);
}

static hd_operand new_matrix(uint32_t type, size_t rows, size_t columns)
{
    size_t width = hd_row_size(type, columns),
           pitch = columns == ALIGNED_N ? width + 64 : hd_row_size(type, columns + GAP);
    return (hd_operand){allocate(rows * pitch), width, rows, pitch, 1, 0};
}

/* Fills `numbers` with lines of k, and gives them as a matrix. */
static hd_operand new_factor(uint32_t type, const shape *size, size_t lines, bool lines_are_rows,
                             int *numbers)
{
    static uint32_t state = 1;
    hd_operand made =
        lines_are_rows ? new_matrix(type, lines, size->k) : new_matrix(type, size->k, lines);
    for (size_t line = 0; line < lines; line++)
        for (size_t i = 0; i < size->k; i++) {
            state = state * 1664525 + 1013904223;
            int byte = size->is_least ? -128 : (int)(state >> 24) - 128;
            int number = numbers[line * size->k + i] = type == HD_I8 ? byte : byte / 8;
            element_set(type, operand_row(&made, lines_are_rows ? line : i),
                        lines_are_rows ? i : line, number);
        }
    return made;
}

static int *product_of(const shape *size, const int *a, const int *b)
{
    int *product = allocate(size->m * size->n * sizeof(int));
    for (size_t i = 0; i < size->m * size->n; i++) {
        const int *row = a + i / size->n * size->k, *column = b + i % size->n * size->k;
        int sum = 0;
        for (size_t j = 0; j < size->k; j++)
            sum += row[j] * column[j];
        product[i] = sum;
    }
    return product;
}

static bool is_untouched(const char *bytes, size_t count)
{
    while (count && *bytes == UNTOUCHED)
        bytes++, count--;
    return !count;
}

static bool multiplies(const cpu_kernel *kernel, hd_call call, const shape *size,
                       const int *product)
{
    const hd_operand *c = &call.operands[2];
    uint32_t type = hd_gemm_result_type(kernel->type);
    for (size_t i = 0; i < size->m * size->n; i++)
        element_set(type, operand_row(c, i / size->n), i % size->n, (double)(i % 101));
    call.scratch_size = kernel->scratch_size ? kernel->scratch_size(&call) : 0;
    char *scratch = call.scratch = allocate(call.scratch_size + GUARD);
    bool is_right = true;
    for (call.block = 0; call.block < call.block_count; call.block++)
        is_right &= kernel->run(&call) == HD_OK;
    is_right &= is_untouched(scratch + call.scratch_size, GUARD);
    free(scratch);
    for (size_t i = 0; i < size->m * size->n; i++)
        is_right &= element_get(type, operand_row(c, i / size->n), i % size->n) ==
                    ALPHA * product[i] + BETA * (int)(i % 101);
    for (size_t row = 0; row < size->m; row++)
        is_right &= is_untouched((char *)operand_row(c, row) + c->width, c->pitch - c->width);
    return is_right;
}

static size_t runs, failures;

static void try_set(const instruction_set *set, hd_call call, const shape *size, const int *product)
{
    const hd_gemm_args *args = call.args;
    const cpu_kernel *variants[MOST_VARIANTS];
    size_t count = instruction_set_variants(set, HD_OP_GEMM, args->type, variants);
    for (size_t i = 0; i < count; i++, runs++) {
        /* The wide tile shares all else with the others, so it can try the division. */
        call.block_count = strcmp(variants[i]->variant, "wide") == 0 ? 6 : 1;
        if (!multiplies(variants[i], call, size, product) && failures++ < 10)
            printf("FAIL %s %s, %s: m %zu, n %zu, k %zu, flags %u\n", set->name,
                   variants[i]->variant, hd_type_describe(args->type).name, size->m, size->n,
                   size->k, args->flags);
    }
}

static void try_problem(char **names, uint32_t type, const shape *size, uint32_t flags)
{
    int *a = allocate(size->m * size->k * sizeof(int)),
        *b = allocate(size->n * size->k * sizeof(int));
    hd_gemm_args args = {
        sizeof args, type, flags, 0, hd_scalar_of(type, ALPHA), hd_scalar_of(type, BETA)};
    hd_operand operands[3];
    operands[0] = new_factor(type, size, size->m, !(flags & HD_TRANSPOSE_A), a);
    operands[1] = new_factor(type, size, size->n, flags & HD_TRANSPOSE_B, b);
    operands[2] = new_matrix(hd_gemm_result_type(type), size->m, size->n);
    int *product = product_of(size, a, b);
    hd_call call = {sizeof call, operands, 3, &args, .args_size = sizeof args};
    for (const instruction_set *set = instruction_sets; set->name; set++) {
        bool is_wanted = !names[0];
        for (char **name = names; *name; name++)
            is_wanted |= strcmp(*name, set->name) == 0;
        if (is_wanted && instruction_set_runs(set))
            try_set(set, call, size, product);
    }
    for (size_t i = 0; i < 3; i++)
        free(operands[i].data);
    free(a);
    free(b);
    free(product);
}

int main(int argc, char **argv)
{
    (void)argc;
    for (uint32_t type = HD_F64; type <= HD_I8; type++)
        for (const shape *size = shapes; size < shapes + sizeof shapes / sizeof *shapes; size++)
            if (!size->is_least || type == HD_I8) {
                /* Each factor is packed on its own, so these two give every way. */
                try_problem(argv + 1, type, size, 0);
                try_problem(argv + 1, type, size, HD_TRANSPOSE_A | HD_TRANSPOSE_B);
            }
    printf("large hd.gemm: %zu runs, %zu failed\n", runs, failures);
    return failures ? 1 : runs ? 0 : 77;
}
