#include "kernels.h"

#include <math.h>
#include <string.h>

hd_status attention_append(const hd_call *call)
{
    memcpy(call->operands[0].data, call->operands[1].data, call->operands[0].width);
    return HD_OK;
}

hd_status attention_score(const hd_call *call)
{
    const page_shape *shape = call->args;
    float *scores = call->operands[0].data;
    const float *query = call->operands[1].data;
    float scale = 1 / sqrtf((float)shape->dim);
    for (size_t head = 0; head < shape->heads; head++, query += shape->dim) {
        const float *key = call->operands[2].data;
        for (size_t token = 0; token < shape->tokens; token++, key += 2 * shape->dim) {
            float product = 0;
            for (size_t i = 0; i < shape->dim; i++)
                product += query[i] * key[i];
            *scores++ = scale * product;
        }
    }
    return HD_OK;
}

hd_status attention_softmax(const hd_call *call)
{
    const page_shape *shape = call->args;
    float *scores = call->operands[0].data;
    tally *tallies = call->operands[1].data;
    for (size_t head = 0; head < shape->heads; head++, scores += shape->tokens) {
        tally found = {.highest = scores[0]};
        for (size_t token = 1; token < shape->tokens; token++)
            found.highest = fmaxf(found.highest, scores[token]);
        for (size_t token = 0; token < shape->tokens; token++) {
            scores[token] = expf(scores[token] - found.highest);
            found.sum += scores[token];
        }
        tallies[head] = found;
    }
    return HD_OK;
}

hd_status attention_weigh(const hd_call *call)
{
    const page_shape *shape = call->args;
    float *sums = memset(call->operands[0].data, 0, call->operands[0].width);
    const float *weights = call->operands[1].data;
    const float *page = call->operands[2].data;
    for (size_t head = 0; head < shape->heads; head++, sums += shape->dim) {
        for (size_t token = 0; token < shape->tokens; token++) {
            const float *value = page + (2 * token + 1) * shape->dim;
            float weight = *weights++;
            for (size_t i = 0; i < shape->dim; i++)
                sums[i] += weight * value[i];
        }
    }
    return HD_OK;
}

/* The output is kept normalised, so it is complete after any page. */
hd_status attention_merge(const hd_call *call)
{
    const page_shape *shape = call->args;
    float *output = call->operands[0].data;
    tally *totals = call->operands[1].data;
    const float *sums = call->operands[2].data;
    const tally *tallies = call->operands[3].data;
    if (shape->is_first)
        memset(output, 0, call->operands[0].width);
    for (size_t head = 0; head < shape->heads; head++) {
        tally earlier = shape->is_first ? (tally){-INFINITY, 0} : totals[head];
        float highest = fmaxf(earlier.highest, tallies[head].highest);
        float kept = earlier.sum * expf(earlier.highest - highest);
        float scale = expf(tallies[head].highest - highest);
        totals[head] = (tally){highest, kept + scale * tallies[head].sum};
        for (size_t i = head * shape->dim; i < (head + 1) * shape->dim; i++)
            output[i] = (kept * output[i] + scale * sums[i]) / totals[head].sum;
    }
    return HD_OK;
}
