/* The gradients of the operators on rows and elements, on tensors of many layouts, against finite
 * differences of formulas in double. */
#include "model.h"

#include <math.h>

#define ROUNDS 60
#define AT(which) input_at(self, which, at[0], at[1], at[2], at[3])
#define IN_ROW(which, column) input_at(self, which, at[0], at[1], at[2], column)

/* Its elements lie within 1 of the centre. */
static hd_tensor around(float centre, dims size, uint32_t first_dense)
{
    hd_tensor made = scattered(size.rank, size.shape, first_dense);
    assert_ok(CALL(map, HD_AFFINE, made, .y = made, .alpha = 0.25F, .beta = centre));
    return made;
}

static hd_tensor elements(dims size)
{
    return scattered(size.rank, size.shape, size.rank);
}

static hd_tensor rows(dims size)
{
    return scattered(size.rank, size.shape, size.rank - 1);
}

/* The formulas are slow, so at most about `most` elements. */
static dims small_dims(uint32_t least_rank, size_t most)
{
    for (;;) {
        dims size = draw_dims(least_rank);
        size_t count = 1;
        for (uint32_t axis = 0; axis < size.rank; axis++)
            count *= size.shape[axis];
        if (count <= most)
            return size;
    }
}

/* Sometimes a copy of `input`, which the first gradient is to replace. Call it before `begin`. */
static hd_tensor perhaps_replaced(model *self, hd_tensor input)
{
    hd_gradient *first = &self->gradients[0];
    if (!first->to.buffer || first->adds || draw(2))
        return input;
    assert_ok(hd_convert(&via, &(hd_rows_desc){input, first->to}));
    return first->to;
}

static double mapped(const model *self, const size_t at[4])
{
    double x = AT(0);
    double other = self->flags >= HD_ADD ? AT(1) : 0;
    const double unary[] = {self->factor * x,
                            fabs(x),
                            sqrt(x),
                            exp(x),
                            log(x),
                            tanh(x),
                            1 / (1 + exp(-x)),
                            fmax(x, 0),
                            x / (1 + exp(-x)),
                            x * (1 + erf(x / sqrt(2))) / 2,
                            x * (1 + tanh(sqrt(2 / G_PI) * (x + 0.044715 * x * x * x))) / 2};
    const double binary[] = {x + other, x - other,      x * other,
                             x / other, fmax(x, other), fmin(x, other)};
    return self->flags >= HD_ADD ? binary[self->flags - HD_ADD] : unary[self->flags - HD_AFFINE];
}

static void differentiate_map(model *self)
{
    hd_tensor dy = perhaps_replaced(self, self->dy);
    bool needs_inputs =
        self->flags != HD_AFFINE && self->flags != HD_ADD && self->flags != HD_SUBTRACT;
    hd_map_backward_desc desc = {self->flags, .dy = dy, self->gradients[0], self->gradients[1],
                                 self->factor};
    if (needs_inputs || draw(2)) {
        desc.x = self->inputs[0];
        desc.other = self->inputs[1];
    }
    begin(self);
    assert_ok(hd_map_backward(&via, &desc));
    assert_gradients_and_end(self);
}

/* As the gradient of a sum has. */
static hd_tensor with_repeats(hd_tensor tensor)
{
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        tensor.strides[axis] *= draw(4) != 0;
    return tensor;
}

static void unary_functions(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t function = HD_AFFINE + round % HD_GELU_TANH;
        dims size = small_dims(0, 300);
        bool is_positive = function == HD_SQRT || function == HD_LOG;
        differentiate_map(&(model){{around(is_positive ? 1.25F : 0.125F, size, size.rank)},
                                   with_repeats(elements(size)),
                                   {some_gradient(elements(size))},
                                   .formula = mapped,
                                   .factor = function == HD_AFFINE ? -1.5F : 0,
                                   .flags = function});
    }
}

static void binary_functions_sum_what_broadcasts(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 3 * ROUNDS; round++) {
        dims full = small_dims(0, round % 16 ? 200 : 2500);
        dims less = narrowed(full, full.rank);
        differentiate_map(&(model){{around(1.5F, full, full.rank), around(1.5F, less, less.rank)},
                                   with_repeats(elements(full)),
                                   {some_gradient(elements(full)), some_gradient(elements(less))},
                                   .formula = mapped,
                                   .flags = HD_ADD + round % 6});
    }
}

static double gated(const model *self, const size_t at[4])
{
    return AT(0) / (1 + exp(-AT(0))) * AT(1);
}

static void swiglu(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims size = small_dims(0, 1000);
        model self = {{elements(size), elements(size)},
                      with_repeats(elements(size)),
                      {some_gradient(elements(size)), some_gradient(elements(size))},
                      .formula = gated};
        hd_tensor dy = perhaps_replaced(&self, self.dy);
        begin(&self);
        assert_ok(CALL(swiglu_backward, self.inputs[0], self.inputs[1], dy, self.gradients[0],
                       self.gradients[1]));
        assert_gradients_and_end(&self);
    }
}

static void both_gradients_may_be_one_tensor(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS / 3; round++) {
        dims size = small_dims(0, 500);
        hd_tensor x = elements(size);
        hd_gradient first = {elements(size), draw(2)};
        hd_gradient second = {first.to, true};
        model self = {{x, x},
                      elements(size),
                      {first},
                      .formula = round % 2 ? gated : mapped,
                      .flags = HD_MULTIPLY};
        begin(&self);
        assert_ok(round % 2
                      ? CALL(swiglu_backward, x, x, self.dy, first, second)
                      : CALL(map_backward, HD_MULTIPLY, x, x, self.dy, first, .dother = second));
        assert_gradients_and_end(&self);
    }
}

static size_t row_length(const model *self)
{
    return self->inputs[0].shape[self->inputs[0].rank - 1];
}

static double normed(const model *self, const size_t at[4])
{
    double n = (double)row_length(self);
    double mean = 0;
    double square = 0;
    for (size_t i = 0; i < row_length(self); i++) {
        double x = IN_ROW(0, i);
        mean += self->flags ? x / n : 0;
        square += x * x / n;
    }
    return (AT(0) - mean) / sqrt(square - mean * mean + 0.25) * AT(1) + AT(2);
}

static void norms(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        /* The first ones need cutting on the small device, and have several partial sums. */
        dims size = round < 2 ? (dims){3, {3, 70, 5}} : small_dims(1, 200);
        dims row = {1, {size.shape[size.rank - 1]}};
        bool has_gain = draw(4);
        model self = {{rows(size), rows(row), rows(row)},
                      rows(size),
                      {some_gradient(rows(size)), some_gradient(rows(row))},
                      .formula = normed,
                      .flags = round % 2};
        if (self.flags)
            self.gradients[2] = some_gradient(rows(row));
        if (!has_gain)
            assert_ok(CALL(map, HD_AFFINE, self.inputs[1], .y = self.inputs[1], .beta = 1));
        hd_norm_backward_desc desc = {self.inputs[0],
                                      has_gain ? self.inputs[1] : (hd_tensor){0},
                                      perhaps_replaced(&self, self.dy),
                                      self.gradients[0],
                                      self.gradients[1],
                                      self.gradients[2],
                                      0.25};
        begin(&self);
        assert_ok(self.flags ? hd_layer_norm_backward(&via, &desc)
                             : hd_rms_norm_backward(&via, &desc));
        assert_gradients_and_end(&self);
    }
}

static double softened(const model *self, const size_t at[4])
{
    double sum = 0;
    for (size_t i = 0; i < row_length(self); i++)
        sum += exp(IN_ROW(0, i));
    return exp(AT(0)) / sum;
}

static void softmax(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS / 2; round++) {
        dims size = small_dims(1, 200);
        model self = {{rows(size)}, rows(size), {some_gradient(rows(size))}, .formula = softened};
        hd_tensor y = rows(size);
        hd_tensor dy = perhaps_replaced(&self, self.dy);
        begin(&self);
        assert_ok(hd_softmax(&via, &(hd_rows_desc){self.inputs[0], y}));
        assert_ok(CALL(softmax_backward, y, dy, self.gradients[0]));
        assert_gradients_and_end(&self);
    }
}

/* From `least` up to `end`, in every other element of their buffer. */
static hd_tensor some_indices(size_t count, int32_t least, size_t end)
{
    hd_tensor made = hd_tensor_select(ZEROS(HD_I32, count, 2), 1, count ? 1 : 0);
    g_autofree int32_t *values = g_new0(int32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = least + (int32_t)draw((size_t)((int32_t)end - least));
    set_indices(made, values);
    return made;
}

static double loss(const model *self, const size_t at[4])
{
    double target = AT(1);
    return target < 0 ? 0 : -log(softened(self, (size_t[]){0, 0, at[3], (size_t)target}));
}

static void cross_entropy(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS / 2; round++) {
        dims size = round ? (dims){2, {some_extent(9), some_extent(20)}} : (dims){2, {90, 30}};
        dims column = {1, {size.shape[0]}};
        model self = {{rows(size), some_indices(size.shape[0], -1, size.shape[1])},
                      with_repeats(elements(column)),
                      {some_gradient(rows(size))},
                      .formula = loss};
        hd_tensor losses = elements(column);
        hd_tensor logits = perhaps_replaced(&self, self.inputs[0]);
        bool serves_for_all = size.shape[0] && !self.dy.strides[0] && draw(2);
        begin(&self);
        assert_ok(CALL(cross_entropy, logits, self.inputs[1], losses));
        assert_ok(CALL(cross_entropy_backward, logits, self.inputs[1],
                       serves_for_all ? hd_tensor_slice(self.dy, 0, 0, 1) : self.dy,
                       self.gradients[0]));
        assert_result(&self, losses);
        assert_gradients_and_end(&self);
    }
}

static double gathered(const model *self, const size_t at[4])
{
    return input_at(self, 0, 0, 0, (size_t)input_at(self, 1, 0, 0, 0, at[2]), at[3]);
}

static void gather(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS / 2; round++) {
        dims table = {2, {1 + draw(6), some_extent(20)}};
        dims result = {2, {some_extent(12), table.shape[1]}};
        model self = {{rows(table), some_indices(result.shape[0], 0, table.shape[0])},
                      rows(result),
                      {some_gradient(rows(table))},
                      .formula = gathered};
        begin(&self);
        assert_ok(CALL(gather_backward, self.inputs[1], self.dy, self.gradients[0]));
        assert_gradients_and_end(&self);
    }
}

/* The first token is at position 3. */
static double turned(const model *self, const size_t at[4])
{
    size_t pairs = self->inputs[1].shape[0];
    if (at[3] >= 2 * pairs)
        return AT(0);
    bool halves = self->flags & HD_HALVES;
    bool is_second = halves ? at[3] >= pairs : at[3] % 2;
    size_t apart = halves ? pairs : 1;
    double angle = (double)(3 + at[1]) * IN_ROW(1, halves ? at[3] % pairs : at[3] / 2);
    return AT(0) * cos(angle) +
           sin(angle) * (is_second ? IN_ROW(0, at[3] - apart) : -IN_ROW(0, at[3] + apart));
}

static void rope(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < ROUNDS / 2; round++) {
        size_t m = some_extent(4), heads = 1 + draw(3), size = 2 + draw(9);
        model self = {{DENSE(m, heads, size), DENSE(1 + draw(size / 2))},
                      DENSE(m, heads, size),
                      {some_gradient(DENSE(m, heads, size))},
                      .formula = turned,
                      .flags = round % 2 ? HD_HALVES : 0};
        hd_tensor dy = perhaps_replaced(&self, self.dy);
        begin(&self);
        assert_ok(CALL(rope_backward, self.inputs[1], dy, self.gradients[0], {.position = 3},
                       self.flags));
        assert_gradients_and_end(&self);
    }
}

static int open_with_references(void **state)
{
    int status = stage_open(state);
    hd_ops_free(via.ops);
    return status ? status : (int)hd_ops_create_for(runtime, "reference", &via.ops);
}

/* The references on cpu, and the tuned kernels on a device that needs work cut. */
#define EVERY_WAY(test)                                                      \
    {#test " as references", test, open_with_references, stage_close, NULL}, \
    {                                                                        \
#test " in 16 KiB", test, stage_open, stage_close, SMALL_DEVICE      \
    }

int main(void)
{
    hd_ops_stop_blas_threads();
    const struct CMUnitTest tests[] = {
        EVERY_WAY(unary_functions),
        EVERY_WAY(binary_functions_sum_what_broadcasts),
        EVERY_WAY(swiglu),
        EVERY_WAY(both_gradients_may_be_one_tensor),
        EVERY_WAY(norms),
        EVERY_WAY(softmax),
        EVERY_WAY(cross_entropy),
        EVERY_WAY(gather),
        EVERY_WAY(rope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
