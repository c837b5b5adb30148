/* Attention within whole sequences, and its gradients. */
#include "reference.h"

#include <stdlib.h>

/* One head of the keys, in one sequence. */
typedef struct scene {
    const hd_attend_args *args;
    matrix q, keys, values;
    size_t size, group;
    size_t sequence, key_column;
} scene;

static scene scene_of(const hd_call *call)
{
    const hd_attend_args *args = call->args;
    scene self = {args, operand(call, 0, HD_F32), operand(call, 1, HD_F32),
                  operand(call, 2, HD_F32), .size = args->head_size};
    self.group = self.keys.columns ? self.q.columns / self.keys.columns : 0;
    return self;
}

/* Of a head of a token in `of`, and this head of row `key` in `with`. */
static double dot(const scene *in, const matrix *of, size_t token, size_t column,
                  const matrix *with, size_t key)
{
    double sum = 0;
    for (size_t i = 0; i < in->size; i++)
        sum += matrix_at(of, in->sequence, token, column + i) *
               matrix_at(with, in->sequence, key, in->key_column + i);
    return sum;
}

/* Element i of the sum of this head's first rows, each times its factor. */
static double mix(const scene *in, const double *factors, size_t count, const matrix *of, size_t i)
{
    double sum = 0;
    for (size_t key = 0; key < count; key++)
        sum += factors[key] * matrix_at(of, in->sequence, key, in->key_column + i);
    return sum;
}

/* Returns how many keys the query sees. */
static size_t find_weights(const scene *in, size_t token, size_t column, double *weights)
{
    size_t seen = in->args->flags & HD_CAUSAL ? token + 1 : in->keys.rows;
    double highest = -INFINITY;
    double total = 0;
    for (size_t key = 0; key < seen; key++) {
        weights[key] = in->args->scale * dot(in, &in->q, token, column, &in->keys, key);
        highest = fmax(highest, weights[key]);
    }
    for (size_t key = 0; key < seen; key++)
        total += weights[key] = exp(weights[key] - highest);
    for (size_t key = 0; key < seen; key++)
        weights[key] /= total;
    return seen;
}

hd_status reference_attend(const hd_call *call)
{
    scene in = scene_of(call);
    matrix o = operand(call, 3, HD_F32);
    double *weights = calloc(in.keys.rows + 1, sizeof *weights);
    if (!weights)
        return call->fail("out of memory for the weights of %zu keys", in.keys.rows);
    for (in.sequence = 0; in.sequence < o.planes; in.sequence++)
        for (size_t token = 0; token < o.rows; token++)
            for (size_t column = 0; in.group && column < o.columns; column += in.size) {
                in.key_column = column / in.size / in.group * in.size;
                size_t seen = find_weights(&in, token, column, weights);
                for (size_t i = 0; i < in.size; i++)
                    matrix_put(&o, in.sequence, token, column + i,
                               mix(&in, weights, seen, &in.values, i));
            }
    free(weights);
    return HD_OK;
}

/* Each has an element, or a head, for each key. */
typedef struct tallies {
    double *weights, *dscores, *dkeys, *dvalues;
} tallies;

static void query_backward(const hd_call *call, const scene *in, size_t token, size_t column,
                           const tallies *sums)
{
    matrix dy = operand(call, 3, HD_F32);
    matrix dq = operand(call, 4, HD_F32);
    size_t seen = find_weights(in, token, column, sums->weights);
    double mean = 0;
    for (size_t key = 0; key < seen; key++) {
        sums->dscores[key] = dot(in, &dy, token, column, &in->values, key);
        mean += sums->weights[key] * sums->dscores[key];
    }
    for (size_t key = 0; key < seen; key++)
        sums->dscores[key] = in->args->scale * sums->weights[key] * (sums->dscores[key] - mean);
    for (size_t i = 0; i < in->size; i++) {
        gradient_put(call, 0, &dq, in->sequence, token, column + i,
                     mix(in, sums->dscores, seen, &in->keys, i));
        double of_q = matrix_at(&in->q, in->sequence, token, column + i);
        double of_dy = matrix_at(&dy, in->sequence, token, column + i);
        for (size_t key = 0; key < seen; key++) {
            sums->dkeys[key * in->size + i] += sums->dscores[key] * of_q;
            sums->dvalues[key * in->size + i] += sums->weights[key] * of_dy;
        }
    }
}

hd_status reference_attend_backward(const hd_call *call)
{
    scene in = scene_of(call);
    matrix dkeys = operand(call, 5, HD_F32);
    matrix dvalues = operand(call, 6, HD_F32);
    size_t keys = in.keys.rows;
    size_t count = keys * in.size;
    double *memory = calloc(2 * (keys + count) + 1, sizeof *memory);
    if (!memory)
        return call->fail("out of memory for the gradients of %zu keys", keys);
    tallies sums = {memory, memory + keys, memory + 2 * keys, memory + 2 * keys + count};
    for (in.sequence = 0; in.sequence < in.q.planes; in.sequence++)
        for (in.key_column = 0; in.key_column < in.keys.columns; in.key_column += in.size) {
            memset(sums.dkeys, 0, 2 * count * sizeof *memory);
            for (size_t head = 0; head < in.group; head++)
                for (size_t token = 0; token < in.q.rows; token++)
                    query_backward(call, &in, token, in.key_column * in.group + head * in.size,
                                   &sums);
            for (size_t i = 0; i < count; i++) {
                size_t column = in.key_column + i % in.size;
                gradient_put(call, 1, &dkeys, in.sequence, i / in.size, column, sums.dkeys[i]);
                gradient_put(call, 2, &dvalues, in.sequence, i / in.size, column, sums.dvalues[i]);
            }
        }
    free(memory);
    return HD_OK;
}
