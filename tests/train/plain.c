/* Checks a run of train against docs/training.md, by scalars in double precision. It shares no
 * arithmetic with the operators, and plays all the ranks itself.
 *
 *     plain TEXT FIRST.gguf LAST.gguf RESULTS.json
 */
#include "common/random.h"

#include <glib.h>
#include <heddle/gguf.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTES 256
#define MOST_CONTEXT 8
#define MOST_WIDTH 32
#define MOST_RANKS 4
#define MOST_NODES (1 << 19)
#define MOST_WEIGHTS (1 << 14)
#define LOSS_TOLERANCE 2e-5
#define WEIGHT_TOLERANCE 2e-4 /* of the whole change */

/* A scalar is an index into the tape, which starts with a zero and the weights. */
typedef int scalar;
typedef scalar row[MOST_WIDTH];
#define ZERO 0

static struct node {
    double value, gradient, slopes[2];
    scalar inputs[2];
} tape[MOST_NODES];
static scalar used;

static hd_gguf *first_file;
static json_t *results;
static const unsigned char *text;
static size_t text_size, weight_count;
static bool decays[MOST_WEIGHTS];

static double option(const char *name)
{
    g_assert_true(json_is_number(json_object_get(results, name)));
    return json_number_value(json_object_get(results, name));
}

static int count_of(const char *name)
{
    return (int)option(name);
}

#define V(x) (tape[x].value)

static scalar node(double value, scalar a, double by_a, scalar b, double by_b)
{
    g_assert_true(used < MOST_NODES);
    tape[used] = (struct node){value, 0, {by_a, by_b}, {a, b}};
    return used++;
}

static scalar mix(double alpha, scalar a, double beta, scalar b)
{
    return node(alpha * V(a) + beta * V(b), a, alpha, b, beta);
}

static scalar times(scalar a, scalar b)
{
    return node(V(a) * V(b), a, V(b), b, V(a));
}

static scalar power(scalar a, double offset, double exponent)
{
    double value = pow(V(a) + offset, exponent);
    return node(value, a, exponent * value / (V(a) + offset), ZERO, 0);
}

static scalar exponential(scalar a)
{
    return node(exp(V(a)), a, exp(V(a)), ZERO, 0);
}

static scalar dot(const scalar *a, const scalar *b, int count)
{
    scalar sum = ZERO;
    for (int i = 0; i < count; i++)
        sum = mix(1, sum, 1, times(a[i], b[i]));
    return sum;
}

typedef struct matrix {
    scalar first;
    int rows, columns;
} matrix;

/* A negative layer is none. */
static matrix weights_of(int layer, const char *stem)
{
    g_autofree char *name = layer < 0 ? g_strdup_printf("%s.weight", stem)
                                      : g_strdup_printf("blk.%d.%s.weight", layer, stem);
    const hd_gguf_tensor *found = hd_gguf_find_tensor(first_file, name);
    g_assert_nonnull(found);
    size_t first = 1;
    for (size_t i = 0; hd_gguf_tensor_at(first_file, i) != found; i++)
        first += hd_gguf_tensor_at(first_file, i)->size / sizeof(float);
    return (matrix){(scalar)first, (int)found->shape[0], (int)found->shape[found->rank - 1]};
}

static void project(matrix by, const scalar *x, scalar *y)
{
    for (int i = 0; i < by.rows; i++) {
        row weights = {0};
        for (int j = 0; j < by.columns; j++)
            weights[j] = by.first + i * by.columns + j;
        y[i] = dot(weights, x, by.columns);
    }
}

static void add_projection(matrix by, const scalar *x, scalar *sum)
{
    row change = {0};
    project(by, x, change);
    for (int i = 0; i < by.rows; i++)
        sum[i] = mix(1, sum[i], 1, change[i]);
}

static void normalise(matrix gain, const scalar *x, scalar *y)
{
    scalar factor = power(mix(1.0 / gain.columns, dot(x, x, gain.columns), 0, ZERO), 1e-5, -0.5);
    for (int i = 0; i < gain.columns; i++)
        y[i] = times(times(x[i], factor), gain.first + i);
}

static void project_and_turn(matrix by, const scalar *x, int position, scalar *y)
{
    int head_size = count_of("width") / count_of("heads");
    project(by, x, y);
    for (int i = 0; i < by.rows; i += 2) {
        double angle = position * pow(10000, -(double)(i % head_size) / head_size);
        scalar even = y[i];
        y[i] = mix(cos(angle), even, -sin(angle), y[i + 1]);
        y[i + 1] = mix(sin(angle), even, cos(angle), y[i + 1]);
    }
}

static void attend(const scalar *queries, row *keys, row *values, int count, scalar *y)
{
    int heads = count_of("heads");
    int size = count_of("width") / heads;
    for (int head = 0; head < heads; head++) {
        int shared = head / (heads / count_of("kv_heads")) * size;
        scalar total = ZERO;
        row sum = {0};
        for (int at = 0; at < count; at++) {
            scalar score = dot(queries + head * size, keys[at] + shared, size);
            scalar weight = exponential(mix(1 / sqrt(size), score, 0, ZERO));
            total = mix(1, total, 1, weight);
            for (int i = 0; i < size; i++)
                sum[i] = mix(1, sum[i], 1, times(weight, values[at][shared + i]));
        }
        for (int i = 0; i < size; i++)
            y[head * size + i] = times(sum[i], power(total, 0, -1));
    }
}

static void run_layer(int layer, row *x)
{
    row keys[MOST_CONTEXT] = {0}, values[MOST_CONTEXT] = {0};
    for (int at = 0; at < count_of("context"); at++) {
        row normed = {0}, queries = {0}, attended = {0}, gate = {0}, up = {0};
        normalise(weights_of(layer, "attn_norm"), x[at], normed);
        project_and_turn(weights_of(layer, "attn_q"), normed, at, queries);
        project_and_turn(weights_of(layer, "attn_k"), normed, at, keys[at]);
        project(weights_of(layer, "attn_v"), normed, values[at]);
        attend(queries, keys, values, at + 1, attended);
        add_projection(weights_of(layer, "attn_output"), attended, x[at]);
        normalise(weights_of(layer, "ffn_norm"), x[at], normed);
        project(weights_of(layer, "ffn_gate"), normed, gate);
        project(weights_of(layer, "ffn_up"), normed, up);
        for (int i = 0; i < count_of("hidden"); i++) {
            scalar sigmoid = power(exponential(mix(-1, gate[i], 0, ZERO)), 1, -1);
            up[i] = times(up[i], times(gate[i], sigmoid));
        }
        add_projection(weights_of(layer, "ffn_down"), up, x[at]);
    }
}

/* Returns the mean loss of a sequence, and adds `share` of its gradient. */
static double differentiate(const double *weights, const unsigned char *bytes, double share,
                            double *gradient)
{
    int context = count_of("context");
    used = 1;
    for (size_t i = 0; i < weight_count; i++)
        node(weights[i], ZERO, 0, ZERO, 0);
    row x[MOST_CONTEXT] = {0};
    matrix table = weights_of(-1, "token_embd");
    for (int at = 0; at < context; at++)
        for (int i = 0; i < table.columns; i++)
            x[at][i] = table.first + bytes[at] * table.columns + i;
    for (int layer = 0; layer < count_of("layers"); layer++)
        run_layer(layer, x);
    scalar loss = ZERO;
    for (int at = 0; at < context; at++) {
        scalar normed[MOST_WIDTH] = {0}, logits[BYTES] = {0}, total = ZERO;
        normalise(weights_of(-1, "output_norm"), x[at], normed);
        project(weights_of(-1, "output"), normed, logits);
        for (int i = 0; i < BYTES; i++)
            total = mix(1, total, 1, exponential(logits[i]));
        scalar right = logits[bytes[at + 1]];
        loss = mix(1, loss, 1.0 / context,
                   node(log(V(total)) - V(right), total, 1 / V(total), right, -1));
    }
    tape[loss].gradient = share;
    for (scalar i = loss; i > ZERO; i--)
        for (int side = 0; side < 2; side++)
            tape[tape[i].inputs[side]].gradient += tape[i].gradient * tape[i].slopes[side];
    for (size_t i = 0; i < weight_count; i++)
        gradient[i] += tape[1 + i].gradient;
    return V(loss);
}

static double rate_of(int step)
{
    double warmup = option("warmup");
    double done = option("decay") ? fmin((step - warmup) / (option("decay") - warmup), 1) : 0;
    return option("rate") * (step < warmup ? step / warmup : 0.55 + 0.45 * cos(G_PI * done));
}

static struct replica {
    double weights[MOST_WEIGHTS], first[MOST_WEIGHTS], second[MOST_WEIGHTS];
} replicas[MOST_RANKS];
static double start[MOST_WEIGHTS], outer[MOST_WEIGHTS], velocity[MOST_WEIGHTS];

/* Returns the sum of its sequences' losses. */
static double take_step(struct replica *self, int step, int sequences, uint64_t *random)
{
    double gradient[MOST_WEIGHTS] = {0};
    double loss = 0;
    for (int i = 0; i < sequences; i++) {
        size_t at = (size_t)(random_fraction(random) * ((double)text_size - option("context")));
        loss += differentiate(self->weights, text + at, 1.0 / sequences, gradient);
    }
    double rate = rate_of(step);
    double kept = 1 - rate * option("weight_decay");
    for (size_t i = 0; i < weight_count; i++) {
        self->first[i] = 0.9 * self->first[i] + 0.1 * gradient[i];
        self->second[i] = 0.95 * self->second[i] + 0.05 * gradient[i] * gradient[i];
        double deviation = sqrt(self->second[i] / (1 - pow(0.95, step))) + 1e-8;
        self->weights[i] *= decays[i] ? kept : 1;
        self->weights[i] -= rate * self->first[i] / (1 - pow(0.9, step)) / deviation;
    }
    return loss;
}

static void take_outer_step(int ranks)
{
    double momentum = option("outer_momentum");
    double rate = option("outer_rate");
    for (size_t i = 0; i < weight_count; i++) {
        double change = 0;
        for (int rank = 0; rank < ranks; rank++)
            change += (outer[i] - replicas[rank].weights[i]) / ranks;
        velocity[i] = momentum * velocity[i] + change;
        outer[i] -= rate * (change + momentum * velocity[i]);
        for (int rank = 0; rank < ranks; rank++)
            replicas[rank].weights[i] = outer[i];
    }
}

static void check_losses(void)
{
    int round = count_of("local_steps");
    int ranks = round ? count_of("ranks") : 1;
    int batch = count_of("batch");
    for (int step = 1; step <= count_of("steps"); step++) {
        uint64_t random = (uint64_t)option("seed") << 32 | (uint64_t)step;
        double loss = 0;
        for (int rank = 0; rank < ranks; rank++)
            loss += take_step(&replicas[rank], step,
                              batch * (rank + 1) / ranks - batch * rank / ranks, &random);
        if (round && (step % round == 0 || step == count_of("steps")))
            take_outer_step(ranks);
        json_t *found = json_array_get(json_object_get(results, "losses"), (size_t)step - 1);
        printf("step %d: %.7f, against %.7f\n", step, json_number_value(found), loss / batch);
        g_assert_true(fabs(json_number_value(found) - loss / batch) < LOSS_TOLERANCE);
    }
}

static hd_gguf *read_weights(const char *path, double *weights)
{
    hd_gguf *file = NULL;
    g_assert_true(hd_gguf_open(path, &file) == HD_OK);
    weight_count = 0;
    for (size_t i = 0; i < hd_gguf_tensor_count(file); i++) {
        const hd_gguf_tensor *one = hd_gguf_tensor_at(file, i);
        g_assert_true(weight_count + one->size / sizeof(float) <= MOST_WEIGHTS);
        for (size_t at = 0; at < one->size / sizeof(float); at++) {
            decays[weight_count] = one->rank == 2;
            weights[weight_count++] = ((const float *)one->data)[at];
        }
    }
    return file;
}

static void check_weights(const char *path)
{
    static double last[MOST_WEIGHTS];
    hd_gguf_close(read_weights(path, last));
    double error = 0, change = 0;
    for (size_t i = 0; i < weight_count; i++) {
        error = hypot(error, last[i] - replicas[0].weights[i]);
        change = hypot(change, last[i] - start[i]);
    }
    printf("the weights are off by %.2g of their change\n", error / change);
    g_assert_true(error < WEIGHT_TOLERANCE * change);
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    g_autofree char *contents = NULL;
    g_assert_true(argc == 5 && g_file_get_contents(argv[1], &contents, &text_size, NULL));
    text = (const unsigned char *)contents;
    results = json_load_file(argv[4], JSON_REJECT_DUPLICATES, NULL);
    g_assert_true(option("context") <= MOST_CONTEXT && option("ranks") <= MOST_RANKS &&
                  option("width") <= MOST_WIDTH && option("hidden") <= MOST_WIDTH);
    first_file = read_weights(argv[2], start);
    memcpy(outer, start, sizeof start);
    for (int rank = 0; rank < MOST_RANKS; rank++)
        memcpy(replicas[rank].weights, start, sizeof start);
    check_losses();
    check_weights(argv[3]);
    hd_gguf_close(first_file);
    json_decref(results);
    return 0;
}
