/* What the tuned hd.linear promises beyond its tolerance, for each set that runs here. Like
 * variants.c, this needs only libc. */
#include "cpu/sets.h"
#include "reference/elements.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The weights repeat after this many rows, a number that divides no vector. */
#define PERIOD 7

typedef struct layer {
    const char *set;
    const cpu_kernel *kernel;
    uint32_t type;
    size_t m, n, k;
    float *x, *y;
    char *weights;
} layer;

static int failures;

static void *allocate(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 64, size) != 0) {
        (void)fputs("out of memory\n", stderr);
        _Exit(1);
    }
    return memory;
}

static void expect(const layer *self, bool holds, const char *what)
{
    if (!holds)
        printf("%s, %s, %zu by %zu by %zu: %s\n", self->set, hd_type_describe(self->type).name,
               self->m, self->n, self->k, what);
    failures += !holds;
}

static float number(size_t i)
{
    return (float)(i * i % 1009) / 512 - 1;
}

/* All tokens are the same. */
static void make(layer *self, size_t m, size_t n, size_t k)
{
    hd_type_info info = hd_type_describe(self->type);
    size_t width = hd_row_size(self->type, k);
    self->m = m, self->n = n, self->k = k;
    self->x = allocate(m * k * sizeof(float));
    self->y = allocate(m * n * sizeof(float));
    self->weights = allocate((n + PERIOD) * width);
    for (size_t i = 0; i < m * k; i++)
        self->x[i] = number(i % k + 99);
    for (size_t i = 0; i < PERIOD * k; i += info.block) {
        float values[256];
        for (size_t j = 0; j < info.block; j++)
            values[j] = number(i + j);
        if (info.block == 1)
            element_set(self->type, self->weights, i, values[0]);
        else
            block_quantise(self->type, values, self->weights + hd_row_size(self->type, i));
    }
    for (size_t row = PERIOD; row < n; row++)
        memcpy(self->weights + row * width, self->weights + row % PERIOD * width, width);
}

static void discard(const layer *self)
{
    free(self->x);
    free(self->y);
    free(self->weights);
}

static void run(const layer *self)
{
    size_t width = hd_row_size(self->type, self->k);
    size_t x_width = self->k * sizeof(float);
    size_t y_width = self->n * sizeof(float);
    hd_operand operands[] = {{self->x, x_width, self->m, x_width, 1, 0},
                             {self->weights, width, self->n, width, 1, 0},
                             [5] = {self->y, y_width, self->m, y_width, 1, 0}};
    hd_linear_args args = {sizeof args, .type = self->type};
    hd_call call = {sizeof call, operands, 6, &args, sizeof args, .block_count = 1};
    call.scratch = allocate(self->kernel->scratch_size(&call));
    memset(self->y, 0x55, self->m * y_width);
    expect(self, self->kernel->run(&call) == HD_OK, "it failed");
    free(call.scratch);
}

static void bad_activations_spoil_their_token_alone(layer *self, size_t m)
{
    static const float bad[] = {NAN, INFINITY, -INFINITY};
    make(self, m, 3, 256);
    for (size_t i = 0; i < 9; i++) {
        size_t column = 31 * i;
        self->x[column] = bad[i % 3];
        run(self);
        self->x[column] = 0;
        for (size_t j = 0; j < m * self->n; j++)
            expect(self, !isfinite(self->y[j]) == (j < self->n), "the wrong results are finite");
    }
    discard(self);
}

/* Returns the first result. */
static float equal_rows_give_equal_results(layer *self, size_t m, size_t n, size_t k)
{
    make(self, m, n, k);
    run(self);
    size_t unequal = 0;
    for (size_t i = 0; i < m * n; i++)
        unequal += self->y[i] != self->y[i % n % PERIOD];
    expect(self, !unequal && self->y[0] != self->y[1], "equal rows have different results");
    float first = self->y[0];
    discard(self);
    return first;
}

static void try_type(layer *self)
{
    bad_activations_spoil_their_token_alone(self, 1);
    bad_activations_spoil_their_token_alone(self, 2);
    bad_activations_spoil_their_token_alone(self, 13);
    /* More results than are computed at once, in streams that would share cache sets. */
    float alone = equal_rows_give_equal_results(self, 1, 4099, 256);
    float among_few = equal_rows_give_equal_results(self, 11, 403, 256);
    float among_many = equal_rows_give_equal_results(self, 99, 19, 256);
    expect(self, alone == among_few && (self->type < HD_Q4_0 || alone == among_many),
           "a token's result depends on the number of tokens");
    /* Rows so long that a tile holds fewer tokens. */
    if (self->type == HD_F16)
        equal_rows_give_equal_results(self, 14, 8, 50001);
}

int main(void)
{
    size_t tried = 0;
    for (const instruction_set *set = instruction_sets; set->name; set++) {
        for (uint32_t type = HD_F32; instruction_set_runs(set) && type < TYPE_SLOTS; type++) {
            const cpu_kernel *found[MOST_VARIANTS];
            size_t count = instruction_set_variants(set, HD_OP_LINEAR, type, found);
            for (size_t i = 0; type != HD_I8 && type != HD_I32 && i < count; i++, tried++)
                try_type(&(layer){set->name, found[i], .type = type});
        }
    }
    printf("%zu kernels tried, %d failures\n", tried, failures);
    return failures ? 1 : tried ? 0 : 77;
}
