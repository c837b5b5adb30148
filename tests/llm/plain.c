#include "plain.h"

#include <math.h>

#define WIDEST 128

typedef double vector[WIDEST];

typedef struct step {
    const tiny *model;
    size_t layer;
    size_t position;
    vector keys[TINY_LAYERS][TINY_CONTEXT], values[TINY_LAYERS][TINY_CONTEXT];
} step;

static void multiply(const float *weights, const float *bias, const double *x, size_t inputs,
                     double *y, size_t outputs)
{
    for (size_t row = 0; row < outputs; row++) {
        y[row] = bias ? bias[row] : 0;
        for (size_t i = 0; i < inputs; i++)
            y[row] += weights[row * inputs + i] * x[i];
    }
}

static const float *weights_of(const step *at, const char *name)
{
    return tiny_values(at->model, "blk.%zu.%s.weight", at->layer, name);
}

static void project(const step *at, const char *name, const double *x, size_t inputs, double *y,
                    size_t outputs)
{
    multiply(weights_of(at, name), tiny_values(at->model, "blk.%zu.%s.bias", at->layer, name), x,
             inputs, y, outputs);
}

static void normalise(const double *x, const float *gain, size_t count, double *y)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += x[i] * x[i];
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] * gain[i] / sqrt(squares / (double)count + TINY_EPSILON);
}

static void turn_heads(const step *at, const float *gain, double *all, size_t heads)
{
    const recipe *is = &at->model->is;
    const float *divisors = tiny_values(at->model, "rope_freqs.weight");
    bool neighbours = g_str_equal(is->architecture, "llama");
    for (double *head = all; head < all + heads * is->head_size; head += is->head_size) {
        if (gain)
            normalise(head, gain, is->head_size, head);
        for (size_t i = 0; i < is->rope_size / 2; i++) {
            double angle = (double)at->position / is->rope_stretch / (divisors ? divisors[i] : 1) *
                           pow(TINY_ROPE_BASE, -2.0 * (double)i / (double)is->rope_size);
            double *a = &head[neighbours ? 2 * i : i];
            double *b = a + (neighbours ? 1 : is->rope_size / 2);
            double turned = *a * cos(angle) - *b * sin(angle);
            *b = *a * sin(angle) + *b * cos(angle);
            *a = turned;
        }
    }
}

static void attend_with_head(const step *at, size_t head, const double *query, double *result)
{
    size_t size = at->model->is.head_size;
    size_t shared = head / (TINY_HEADS / TINY_KV_HEADS) * size;
    double total = 0;
    for (size_t seen = 0; seen <= at->position; seen++) {
        double score = 0;
        for (size_t i = 0; i < size; i++)
            score += query[i] * at->keys[at->layer][seen][shared + i];
        double weight = exp(score / sqrt((double)size));
        total += weight;
        for (size_t i = 0; i < size; i++)
            result[i] += weight * at->values[at->layer][seen][shared + i];
    }
    for (size_t i = 0; i < size; i++)
        result[i] /= total;
}

static void add_projection(const step *at, const char *name, const double *from, size_t inputs,
                           double *x)
{
    vector change;
    project(at, name, from, inputs, change, TINY_WIDTH);
    for (size_t i = 0; i < TINY_WIDTH; i++)
        x[i] += change[i];
}

static void attend(step *at, double *x)
{
    size_t size = at->model->is.head_size;
    vector normal = {0};
    vector queries = {0};
    vector mixed = {0};
    double *keys = at->keys[at->layer][at->position];
    double *values = at->values[at->layer][at->position];
    normalise(x, weights_of(at, "attn_norm"), TINY_WIDTH, normal);
    project(at, "attn_q", normal, TINY_WIDTH, queries, TINY_HEADS * size);
    project(at, "attn_k", normal, TINY_WIDTH, keys, TINY_KV_HEADS * size);
    project(at, "attn_v", normal, TINY_WIDTH, values, TINY_KV_HEADS * size);
    turn_heads(at, weights_of(at, "attn_q_norm"), queries, TINY_HEADS);
    turn_heads(at, weights_of(at, "attn_k_norm"), keys, TINY_KV_HEADS);
    for (size_t head = 0; head < TINY_HEADS; head++)
        attend_with_head(at, head, queries + head * size, mixed + head * size);
    add_projection(at, "attn_output", mixed, TINY_HEADS * size, x);
}

static void feed_forward(const step *at, double *x)
{
    vector normal = {0};
    vector gate = {0};
    vector hidden = {0};
    normalise(x, weights_of(at, "ffn_norm"), TINY_WIDTH, normal);
    project(at, "ffn_gate", normal, TINY_WIDTH, gate, TINY_HIDDEN);
    project(at, "ffn_up", normal, TINY_WIDTH, hidden, TINY_HIDDEN);
    for (size_t i = 0; i < TINY_HIDDEN; i++)
        hidden[i] *= gate[i] / (1 + exp(-gate[i]));
    add_projection(at, "ffn_down", hidden, TINY_HIDDEN, x);
}

static void conclude(const tiny *model, double *x, double *surprise)
{
    normalise(x, tiny_values(model, "output_norm.weight"), TINY_WIDTH, x);
    multiply(tiny_values(model, "%s.weight", model->is.is_tied ? "token_embd" : "output"),
             tiny_values(model, "output.bias"), x, TINY_WIDTH, surprise, TINY_VOCABULARY);
    double total = 0;
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        total += exp(surprise[i]);
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        surprise[i] = log(total) - surprise[i];
}

prediction *plain_predict(const tiny *model, const int *ids, size_t count)
{
    prediction *found = g_new0(prediction, count);
    const float *embedding = tiny_values(model, "token_embd.weight");
    g_autofree step *at = g_new0(step, 1);
    at->model = model;
    for (at->position = 0; at->position < count; at->position++) {
        vector x = {0};
        for (size_t i = 0; i < TINY_WIDTH; i++)
            x[i] = embedding[(size_t)ids[at->position] * TINY_WIDTH + i];
        for (at->layer = 0; at->layer < TINY_LAYERS; at->layer++) {
            attend(at, x);
            feed_forward(at, x);
        }
        conclude(model, x, found[at->position].surprise);
    }
    return found;
}
