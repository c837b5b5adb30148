/* Cases of the operators that change a type. */
#include "making.h"

/* Ties, the ends of each type's range, and values that differ if they pass through f32. */
static const double hard_to_cast[] = {0,
                                      0.5,
                                      1.5,
                                      2.5,
                                      126.5,
                                      127.5,
                                      128.5,
                                      129,
                                      300,
                                      32768,
                                      1 + 0x1p-8,
                                      1 + 0x3p-8,
                                      1 + 0x1p-11,
                                      1 + 0x3p-11,
                                      1 + 0x1p-11 + 0x1p-40,
                                      0.5 + 0x1p-40,
                                      0x1p-14,
                                      0x1p-24,
                                      0x1p-25,
                                      0x3p-25,
                                      0x1.ffcp-15,
                                      65504,
                                      65519,
                                      65520,
                                      0x1p24 + 1,
                                      0x1p24 + 0x1p16 + 1,
                                      0x1p31 - 128,
                                      0x1p31 - 1,
                                      0x1p31,
                                      0x1p31 + 1,
                                      1e10,
                                      FLT_MIN,
                                      1e-40,
                                      FLT_MAX,
                                      1e300,
                                      INFINITY,
                                      NAN};

void make_cast(trial *self)
{
    size_t count = HD_I32 - HD_F64 + 1;
    hd_cast_args args = {sizeof args, self->type,
                         .result_type = (uint32_t)(HD_F64 + self->index % count)};
    set_args(self, &args);
    note(self, ", to %s", hd_type_describe(args.result_type).name);
    sizes size = row_sizes(self, count);
    const matrix *x = &add_input(self, "X", self->type, size.m, size.n, size.k)->given;
    for (size_t i = 0; i < count_of(x); i++) {
        if (one_in(self, 2))
            set_nth(x, i, copysign(DRAW_FROM(self, hard_to_cast), nth(x, i)));
        else if (self->type < HD_I8)
            set_nth(x, i, ldexp(nth(x, i), (int)draw(self, 48) - 24));
    }
    /* Rounding its bits as those of a number would make this NaN an infinity. */
    if (self->type == HD_F32 && count_of(x))
        memcpy(x->bytes.data, &(uint32_t){0x7f800001}, sizeof(uint32_t));
    trial_operand *y = add_operand(self, "Y", HD_WRITE, args.result_type, size.m, size.n, size.k);
    solve(self);
    self->minds_sign_of_zero = true;
    for (size_t i = 0; i < count_of(x); i++)
        if (fabs(nth(&y->due, i)) < FLT_MIN)
            y->tolerances[i] = fabs(nth(&y->due, i));
}

/* Gives a few blocks a scale that is zero, subnormal or the largest. */
static void vary_scales(trial *self, const matrix *blocks)
{
    static const double scales[] = {0, 0x3p-24, -0x1p-15, 65504};
    for (size_t i = 0; blocks->type >= HD_Q4_0 && i < count_of(blocks);
         i += hd_type_describe(blocks->type).block) {
        place at = place_of(blocks, i);
        char *row = stored_row(blocks, at.plane, at.row);
        double d = DRAW_FROM(self, scales);
        if (one_in(self, 8))
            set_scales(blocks->type, row + hd_row_size(blocks->type, at.column), d,
                       DRAW_FROM(self, scales));
    }
}

void make_gather(trial *self)
{
    /* Indices, and the table's rows and columns. */
    static const sizes table[] = {{4, 8, 64}, {1, 1, 1},   {0, 3, 32}, {3, 2, 0},
                                  {9, 5, 65}, {1, 7, 577}, {5, 3, 31}, {37, 11, 17}};
    sizes size = pick_sizes(self, table, LENGTH(table), 1, (sizes){17, 17, 257});
    size_t columns = whole_blocks(self, size.k);
    set_plain_args(self);
    vary_scales(self, &add_input(self, "table", self->type, 1, size.n, columns)->given);
    const matrix *indices = &add_input(self, "indices", HD_I32, 1, size.m, 1)->given;
    for (size_t i = 0; i < size.m; i++)
        set_nth(indices, i, (double)(i ? draw(self, size.n) : size.n - 1));
    const double bad[] = {(double)size.n, -1, INT32_MAX, INT32_MIN};
    if (self->index % 5 == 1 && self->index > 1 && size.m)
        set_nth(indices, draw(self, size.m), bad[(self->index / 5 - 1) % LENGTH(bad)]);
    add_operand(self, "Y", HD_WRITE, HD_F32, 1, size.m, columns);
    solve(self);
}

static sizes block_sizes(trial *self)
{
    sizes size = row_sizes(self, 1);
    size.k = whole_blocks(self, size.k);
    return size;
}

void make_dequantise(trial *self)
{
    sizes size = block_sizes(self);
    set_plain_args(self);
    vary_scales(self, &add_input(self, "X", self->type, size.m, size.n, size.k)->given);
    add_operand(self, "Y", HD_WRITE, HD_F32, size.m, size.n, size.k);
    solve(self);
}

/* The distance between neighbouring values of a block that spans these. */
static double step_between(uint32_t type, double least, double most)
{
    double furthest = fmax(most, -least);
    switch (type) {
    case HD_Q4_1:
    case HD_Q5_1:
        return (most - least) / (type == HD_Q4_1 ? 15 : 31);
    case HD_Q4_K:
    case HD_Q5_K:
        return (fmax(most, 0) - fmin(least, 0)) / (type == HD_Q4_K ? 15 : 31);
    default:
        return furthest / (type == HD_Q4_0 ? 8 : type == HD_Q5_0 ? 16 : type == HD_Q6_K ? 32 : 127);
    }
}

void make_quantise(trial *self)
{
    /* Of a block: factors and offsets. Some are constant, and some of one sign. */
    static const double kinds[][2] = {{1, 0}, {1, 0},  {1, 0}, {0.02, 0}, {900, 0},
                                      {1, 2}, {1, -2}, {0, 0}, {0, 0.3},  {0, -5}};
    sizes size = block_sizes(self);
    size_t block = hd_type_describe(self->type).block;
    set_plain_args(self);
    const matrix *x = &add_input(self, "X", HD_F32, size.m, size.n, size.k)->given;
    trial_operand *y = add_operand(self, "Y", HD_WRITE, self->type, size.m, size.n, size.k);
    for (size_t first = 0; first < count_of(x); first += block) {
        const double *kind = DRAW_FROM(self, kinds);
        double least = INFINITY;
        double most = -INFINITY;
        double run_factor = 1;
        for (size_t i = first; i < first + block; i++) {
            if (i % 32 == 0)
                run_factor = draw_number(self);
            double bell = (nth(x, i) + draw_number(self)) / 2;
            set_nth(x, i, bell * run_factor * kind[0] + kind[1]);
            least = fmin(least, nth(x, i));
            most = fmax(most, nth(x, i));
        }
        /* The second and third terms are for the rounding of the scales. */
        for (size_t i = first; i < first + block; i++)
            y->tolerances[i] =
                1.5 * step_between(self->type, least, most) + fmax(most, -least) / 512 + 0x1p-24;
    }
    self->original = x;
    solve(self);
}
