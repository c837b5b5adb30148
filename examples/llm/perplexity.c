/* Cuts a text into chunks of one context each, and scores how well the model predicts the second
 * half of each. */
#include "../common/clock.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define USUAL_CONTEXT 512
#define LEAST_CONTEXT 3
#define MOST_OUTPUTS 128 /* each is a row of logits */

/* Of the tokens' negative log-likelihoods. */
typedef struct sums {
    size_t count;
    double plain, squared;
} sums;

static double surprise(const float *logits, size_t count, int32_t actual)
{
    float largest = logits[0];
    for (size_t i = 1; i < count; i++)
        largest = logits[i] > largest ? logits[i] : largest;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += expf(logits[i] - largest);
    return log(total) + largest - logits[actual];
}

/* The token after the last is there too. */
static hd_status score_tokens(session *self, const token *tokens, size_t count, sums *found)
{
    hd_status status = engine_feed(&self->runner, tokens, count, count);
    for (size_t i = 0; i < count && status == HD_OK; i++) {
        hd_access logits;
        if ((status = engine_acquire(&self->runner, i, &logits)) != HD_OK)
            break;
        double value = surprise(logits.operand.data, self->weights.vocabulary, tokens[i + 1].id);
        *found = (sums){found->count + 1, found->plain + value, found->squared + value * value};
        status = hd_release(self->runtime, &logits);
    }
    return status == HD_OK && !isfinite(found->plain) ? hd_set_error(HD_FAILED, NOT_FINITE)
                                                      : status;
}

static hd_status score_chunk(session *self, const int32_t *ids, token *tokens, sums *found)
{
    size_t length = self->context;
    for (size_t i = 0; i < length; i++)
        tokens[i].id = ids[i];
    if (tokenizer_wants_bos(self->words))
        tokens[0].id = tokenizer_bos(self->words);
    cache_clear(&self->runner.cache);
    hd_status status = engine_feed(&self->runner, tokens, length / 2, 0);
    for (size_t first = length / 2; first < length - 1 && status == HD_OK; first += MOST_OUTPUTS) {
        size_t left = length - 1 - first;
        status =
            score_tokens(self, tokens + first, left < MOST_OUTPUTS ? left : MOST_OUTPUTS, found);
    }
    return status;
}

static outcome print_results(const session *self, const sums *found, size_t chunks, double seconds)
{
    double count = (double)found->count;
    double mean = found->plain / count;
    double variance = fmax(found->squared / count - mean * mean, 0);
    double error = exp(mean) * sqrt(variance / fmax(count - 1, 1));
    if (!isfinite(error))
        return job_failed("the perplexity, e to the %g, is too large for a number", mean);
    report_begin(self);
    results_count(self->wanted->json, "chunks", chunks);
    results_count(self->wanted->json, "scored_tokens", found->count);
    results_real(self->wanted->json, "seconds", seconds);
    results_real(self->wanted->json, "perplexity", exp(mean));
    results_real(self->wanted->json, "standard_error", error);
    results_end(self->wanted->json);
    return FINE;
}

static outcome score_text(session *self, const id_list *ids, size_t chunks)
{
    size_t length = self->context;
    outcome result = session_start(
        self, (engine_plan){&length, 1, .outputs = length < MOST_OUTPUTS ? length : MOST_OUTPUTS,
                            .end = END_IN_LOGITS});
    if (result != FINE)
        return result;
    token *tokens = calloc(length, sizeof *tokens);
    if (!tokens)
        return job_failed("out of memory for %zu tokens", length);
    sums found = {0};
    double start = seconds_now();
    for (size_t i = 0; i < chunks && result == FINE; i++) {
        result = outcome_of(score_chunk(self, ids->items + i * length, tokens, &found));
        if (result == FINE && isatty(STDERR_FILENO))
            (void)fprintf(stderr, "chunk %zu of %zu: %-12.4f%c", i + 1, chunks,
                          exp(found.plain / (double)found.count), i + 1 < chunks ? '\r' : '\n');
    }
    free(tokens);
    return result == FINE ? print_results(self, &found, chunks, seconds_now() - start) : result;
}

outcome measure_perplexity(session *self)
{
    const request *wanted = self->wanted;
    if (!wanted->context && self->context > USUAL_CONTEXT)
        self->context = USUAL_CONTEXT;
    if (self->context < LEAST_CONTEXT)
        return bad_input((place){0}, "--perplexity needs a context of at least %d, not %zu",
                         LEAST_CONTEXT, self->context);
    place source = text_source(wanted->perplexity_path);
    text input = {0};
    id_list ids = {0};
    outcome result = text_read(&input, wanted->perplexity_path);
    text_drop_last_newline(&input);
    if (result == FINE)
        result = session_encode(self, source, &input, ENCODE_BOS, &ids);
    free(input.data);
    size_t chunks = ids.count / self->context;
    if (result == FINE && !chunks)
        result = bad_input(source,
                           "the text has %zu tokens, but a chunk needs %zu; --context changes that",
                           ids.count, self->context);
    if (result == FINE)
        result = score_text(self, &ids,
                            wanted->chunks && wanted->chunks < chunks ? wanted->chunks : chunks);
    free(ids.items);
    return result;
}
