/* Cases of attention within whole sequences, of convolution, and of their gradients. */
#include "making.h"

/* Which of three gradients are wanted, and which are added to. */
typedef struct wishes {
    bool wants[3], adds[3];
    uint32_t flags;
} wishes;

static wishes draw_wishes(trial *self)
{
    wishes drawn = {0};
    for (uint32_t i = 0; i < 3; i++) {
        drawn.wants[i] = self->index < 2 || !one_in(self, 4);
        drawn.adds[i] = self->index < 2 ? self->index : one_in(self, 2);
        drawn.flags |= drawn.adds[i] ? HD_ADDS_TO(i) : 0;
    }
    return drawn;
}

static void add_gradient_of(trial *self, const wishes *drawn, size_t number, const char *name,
                            const matrix *like)
{
    add_gradient(self, drawn->wants[number], drawn->adds[number], name, like->planes, like->rows,
                 like->columns);
}

/* Lets each element be off by `error`, and by the rounding of what it is added to. */
static void allow(trial_operand *result, double error)
{
    for (size_t i = 0; i < count_of(&result->due); i++)
        result->tolerances[i] = error + 2 * FLT_EPSILON * fabs(nth(&result->due, i));
}

typedef struct attend_case {
    size_t sequences, queries, keys, shared_heads, group;
    uint32_t head_size;
} attend_case;

static attend_case pick_attend_case(trial *self)
{
    static const attend_case table[] = {
        {2, 37, 21, 2, 2, 8}, {1, 70, 70, 1, 2, 32}, {3, 5, 9, 3, 1, 7},    {1, 1, 1, 1, 1, 1},
        {2, 3, 0, 1, 1, 4},   {1, 0, 3, 2, 1, 5},    {1, 9, 130, 1, 1, 67}, {0, 2, 2, 1, 1, 3},
        {1, 2, 2, 1, 0, 3},   {1, 2, 2, 0, 1, 3},    {9, 16, 8, 2, 1, 16},  {1, 129, 33, 1, 1, 64},
        {1, 17, 3, 1, 1, 260}};
    if (self->index / 2 < LENGTH(table))
        return table[self->index / 2];
    sizes drawn = pick_sizes(self, NULL, 0, 0, (sizes){97, 129, 48});
    size_t shared_heads = 1 + draw(self, 2);
    return (attend_case){1, drawn.m, drawn.n, shared_heads, 1 + draw(self, 2), (uint32_t)drawn.k};
}

/* Adds Q, K and V. Returns the error allowed in a weight, as a share of it. */
static double begin_attend(trial *self, attend_case *size, uint32_t flags)
{
    *size = pick_attend_case(self);
    bool is_causal = self->index % 2;
    size->keys = is_causal ? size->queries : size->keys;
    /* The large ones leave almost all the weight on one key. */
    static const float stretches[] = {1, 1, 1, 2, -1, 60};
    float stretch = self->index < 4 ? 1 : DRAW_FROM(self, stretches);
    float scale = stretch / sqrtf((float)size->head_size);
    set_args(self,
             &(hd_attend_args){sizeof(hd_attend_args), HD_F32, flags | (is_causal ? HD_CAUSAL : 0),
                               0, size->head_size, scale});
    note(self, ", head size %u, scale %g", size->head_size, scale);
    size_t columns = size->shared_heads * size->head_size;
    add_input(self, "Q", HD_F32, size->sequences, size->queries, columns * size->group);
    add_input(self, "K", HD_F32, size->sequences, size->keys, columns);
    add_input(self, "V", HD_F32, size->sequences, size->keys, columns);
    return sum_error(HD_F32, size->head_size) * fabsf(scale) * size->head_size +
           2 * sum_error(HD_F32, size->keys);
}

void make_attend(trial *self)
{
    attend_case size;
    double error = begin_attend(self, &size, 0);
    const matrix *q = &self->operands[0].given;
    trial_operand *o = add_operand(self, "O", HD_WRITE, HD_F32, q->planes, q->rows, q->columns);
    solve(self);
    allow(o, error);
}

void make_attend_backward(trial *self)
{
    attend_case size;
    wishes drawn = draw_wishes(self);
    double error = begin_attend(self, &size, drawn.flags);
    const matrix *q = &self->operands[0].given;
    add_input(self, "dO", HD_F32, q->planes, q->rows, q->columns);
    static const char *const names[] = {"dQ", "dK", "dV"};
    for (size_t i = 0; i < 3; i++)
        add_gradient_of(self, &drawn, i, names[i], &self->operands[i].given);
    solve(self);
    /* A score's gradient is its weight times about this. A key's errors, from each query that it
     * serves, add up at random. */
    double pull = fabsf(((const hd_attend_args *)self->args)->scale) * sqrt(size.head_size);
    double served = sqrt((double)(size.queries * size.group));
    allow(&self->operands[4], error * pull);
    allow(&self->operands[5], error * pull * served);
    allow(&self->operands[6], error * served);
}

typedef struct conv2d_case {
    size_t images, channels, filters; /* the last two, of a group */
    uint32_t image[2], padding[2], kernel[2], stride[2], dilation[2], groups;
} conv2d_case;

static conv2d_case pick_conv2d_case(trial *self)
{
    static const conv2d_case table[] = {{2, 3, 5, {7, 9}, {1, 2}, {3, 2}, {2, 1}, {1, 3}, 2},
                                        {2, 2, 7, {17, 19}, {1, 1}, {3, 3}, {1, 1}, {1, 1}, 1},
                                        {2, 5, 6, {4, 5}, {0, 0}, {1, 1}, {1, 1}, {1, 1}, 2},
                                        {1, 1, 1, {9, 8}, {1, 1}, {3, 3}, {1, 2}, {2, 1}, 3},
                                        {1, 1, 1, {1, 1}, {0, 0}, {1, 1}, {1, 1}, {1, 1}, 1},
                                        {1, 2, 3, {5, 11}, {4, 3}, {2, 1}, {3, 4}, {1, 1}, 1},
                                        {0, 2, 2, {3, 3}, {0, 0}, {2, 2}, {1, 1}, {1, 1}, 1},
                                        {2, 0, 2, {3, 3}, {0, 0}, {2, 2}, {1, 1}, {1, 1}, 1},
                                        {2, 2, 0, {3, 3}, {0, 0}, {2, 2}, {1, 1}, {1, 1}, 1},
                                        {1, 2, 2, {0, 3}, {1, 0}, {2, 2}, {1, 1}, {1, 1}, 1},
                                        {1, 67, 5, {3, 4}, {1, 0}, {3, 2}, {1, 1}, {1, 1}, 1},
                                        {2, 2, 197, {3, 3}, {0, 0}, {2, 1}, {1, 1}, {1, 1}, 1},
                                        {1, 2, 2, {16, 15}, {0, 1}, {15, 14}, {1, 1}, {1, 1}, 1},
                                        {1, 193, 5, {1, 261}, {0, 0}, {1, 1}, {1, 1}, {1, 1}, 1},
                                        {1, 1, 2, {2, 700}, {0, 2}, {2, 5}, {1, 2}, {1, 1}, 2},
                                        {2, 3, 5, {4, 4}, {1, 0}, {1, 1}, {1, 1}, {1, 1}, 1}};
    if (self->index < LENGTH(table))
        return table[self->index];
    conv2d_case drawn = {0};
    drawn.images = 1 + draw(self, 3);
    drawn.channels = 1 + draw(self, 5);
    drawn.filters = 1 + draw(self, 13);
    drawn.groups = 1 + (uint32_t)draw(self, 3);
    for (size_t axis = 0; axis < 2; axis++) {
        drawn.kernel[axis] = 1 + (uint32_t)draw(self, 4);
        drawn.stride[axis] = 1 + (uint32_t)draw(self, 3);
        drawn.dilation[axis] = 1 + (uint32_t)draw(self, 2);
        drawn.padding[axis] = (uint32_t)draw(self, 4);
        drawn.image[axis] =
            (drawn.kernel[axis] - 1) * drawn.dilation[axis] + 1 + (uint32_t)draw(self, 14);
    }
    return drawn;
}

/* Adds X and W. Returns the shape of Y. */
static matrix begin_conv2d(trial *self, conv2d_case *size, uint32_t flags)
{
    *size = pick_conv2d_case(self);
    hd_conv2d_args args = {sizeof args, HD_F32, flags, .groups = size->groups};
    for (size_t axis = 0; axis < 2; axis++) {
        args.image[axis] = size->image[axis];
        args.padding[axis] = size->padding[axis];
        args.kernel[axis] = size->kernel[axis];
        args.stride[axis] = size->stride[axis];
        args.dilation[axis] = size->dilation[axis];
        note(self, ", %s %u by %u with padding %u, stride %u, dilation %u",
             axis ? "across" : "down", args.image[axis], args.kernel[axis], args.padding[axis],
             args.stride[axis], args.dilation[axis]);
    }
    set_args(self, &args);
    note(self, ", groups %u", args.groups);
    size_t filters = size->filters * args.groups;
    add_input(self, "X", HD_F32, size->images, size->channels * args.groups,
              (size_t)args.image[0] * args.image[1]);
    add_input(self, "W", HD_F32, 1, filters, size->channels * args.kernel[0] * args.kernel[1]);
    return (matrix){.planes = size->images,
                    .rows = filters,
                    .columns = hd_conv2d_result_side(&args, 0) * hd_conv2d_result_side(&args, 1)};
}

/* No term is above 1, nor is what they are added to. */
static void allow_sums(trial_operand *result, size_t terms)
{
    allow(result, sum_error(HD_F32, terms) * (double)(terms + 1));
}

void make_conv2d(trial *self)
{
    conv2d_case size;
    matrix like = begin_conv2d(self, &size, 0);
    add_optional(self, self->index % 3 != 2, "the bias", HD_F32, 1, like.rows);
    trial_operand *y =
        add_operand(self, "Y", HD_WRITE, HD_F32, like.planes, like.rows, like.columns);
    solve(self);
    allow_sums(y, self->operands[1].given.columns);
}

void make_conv2d_backward(trial *self)
{
    conv2d_case size;
    wishes drawn = draw_wishes(self);
    matrix like = begin_conv2d(self, &size, drawn.flags);
    add_input(self, "dY", HD_F32, like.planes, like.rows, like.columns);
    add_gradient_of(self, &drawn, 0, "dX", &self->operands[0].given);
    add_gradient_of(self, &drawn, 1, "dW", &self->operands[1].given);
    add_gradient_of(self, &drawn, 2, "dBias",
                    &(matrix){.planes = 1, .rows = 1, .columns = like.rows});
    solve(self);
    allow_sums(&self->operands[3], size.filters * size.kernel[0] * size.kernel[1]);
    allow_sums(&self->operands[4], like.planes * like.columns);
    allow_sums(&self->operands[5], like.planes * like.columns);
}
