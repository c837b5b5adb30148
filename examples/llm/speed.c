/* Times prefill and decode, each from an empty context. */
#include "../common/clock.h"
#include "../common/random.h"
#include "report.h"

#include <stdlib.h>

#define WARM_UP_STEPS 3 /* enough to record every graph */

typedef hd_status (*phase)(engine *runner, const token *tokens, size_t count);

static hd_status prefill(engine *runner, const token *tokens, size_t count)
{
    int32_t id = 0;
    hd_status status = engine_feed(runner, tokens, count, 1);
    return status == HD_OK ? engine_choose(runner, 0, 0, &id) : status;
}

/* As in generation, each step after the first is fed the choice of the one before. */
static hd_status decode(engine *runner, const token *tokens, size_t count)
{
    hd_status status = engine_step(runner, tokens, 1);
    for (size_t i = 1; i <= count && status == HD_OK; i++) {
        int32_t id = 0;
        status = engine_continue(runner, i < count, &id);
    }
    return status;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

typedef struct trial {
    engine *runner;
    token *tokens;
    double *times;
    size_t rounds;
} trial;

static hd_status time_phase(const trial *self, phase run, size_t warm_up, size_t count,
                            double *median)
{
    if (!count)
        return HD_OK;
    cache_clear(&self->runner->cache);
    hd_status status = run(self->runner, self->tokens, warm_up);
    for (size_t i = 0; i < self->rounds && status == HD_OK; i++) {
        cache_clear(&self->runner->cache);
        double start = seconds_now();
        status = run(self->runner, self->tokens, count);
        self->times[i] = seconds_now() - start;
    }
    qsort(self->times, self->rounds, sizeof *self->times, compare_times);
    *median = (self->times[(self->rounds - 1) / 2] + self->times[self->rounds / 2]) / 2;
    return status;
}

static outcome time_both(session *self, const trial *work)
{
    const request *wanted = self->wanted;
    double prefill_seconds = 0;
    double decode_seconds = 0;
    size_t warm_up = wanted->decode < WARM_UP_STEPS ? wanted->decode : WARM_UP_STEPS;
    if (time_phase(work, prefill, wanted->prefill, wanted->prefill, &prefill_seconds) != HD_OK ||
        time_phase(work, decode, warm_up, wanted->decode, &decode_seconds) != HD_OK)
        return runtime_failed();
    size_t bytes = self->weights.bytes_per_token;
    report_begin(self);
    results_count(self->wanted->json, "rounds", wanted->rounds);
    report_rate(self, "prefill", wanted->prefill, prefill_seconds);
    report_rate(self, "decode", wanted->decode, decode_seconds);
    results_count(self->wanted->json, "weight_bytes_per_token", bytes);
    results_real(self->wanted->json, "decode_bytes_per_second",
                 per_second((double)bytes * (double)wanted->decode, decode_seconds));
    results_end(self->wanted->json);
    return FINE;
}

outcome measure_speed(session *self)
{
    const request *wanted = self->wanted;
    size_t length = wanted->prefill > wanted->decode ? wanted->prefill : wanted->decode;
    if (!length)
        return bad_input((place){0}, "--prefill and --decode are both 0, so nothing is timed");
    if (length > self->context)
        return bad_input((place){0}, "--%s is %zu tokens, but the context holds only %zu",
                         length == wanted->prefill ? "prefill" : "decode", length, self->context);
    outcome result =
        session_start(self, (engine_plan){&length, 1, .outputs = 2, .end = END_IN_CHOICE});
    if (result != FINE)
        return result;
    trial work = {&self->runner, calloc(length, sizeof(token)),
                  calloc(wanted->rounds, sizeof(double)), wanted->rounds};
    uint64_t state = 0;
    for (size_t i = 0; work.tokens && i < length; i++)
        work.tokens[i].id = (int32_t)(random_fraction(&state) * (double)self->weights.vocabulary);
    result = work.tokens && work.times ? time_both(self, &work)
                                       : job_failed("out of memory for %zu tokens", length);
    free(work.tokens);
    free(work.times);
    return result;
}
