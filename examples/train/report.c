#include "../common/memory_limit.h"
#include "../common/results.h"
#include "session.h"

#include <heddle/ranks.h>

#include <stdlib.h>

static int compare_floats(const void *a, const void *b)
{
    float first = *(const float *)a;
    float second = *(const float *)b;
    return (first > second) - (first < second);
}

static void report_speed(session *self)
{
    bool json = self->wanted->json;
    const recipe *plan = &self->agreed.plan;
    size_t steps = self->past.steps - self->agreed.resumed_steps;
    results_real(json, "seconds", self->seconds);
    if (!steps)
        return;
    qsort(self->step_seconds, steps, sizeof(float), compare_floats);
    results_real(json, "step_seconds",
                 (self->step_seconds[(steps - 1) / 2] + self->step_seconds[steps / 2]) / 2);
    results_real(json, "tokens_per_second",
                 (double)steps * (double)(plan->batch * plan->context) / self->seconds);
}

/* With enough digits to tell any two floats apart. */
static void report_losses(bool json, const history *past)
{
    if (past->steps) {
        results_name(json, "first_loss");
        printf("%.9g", (double)past->losses[0]);
        results_name(json, "last_loss");
        printf("%.9g", (double)past->losses[past->steps - 1]);
    }
    if (!json)
        return;
    results_name(json, "losses");
    putchar('[');
    for (size_t i = 0; i < past->steps; i++)
        printf("%s%.9g", i ? ", " : "", (double)past->losses[i]);
    putchar(']');
}

void session_report(session *self)
{
    bool json = self->wanted->json;
    results_begin(json, "architecture", "llama");
    results_count(json, "parameters", self->network.length);
    for (size_t i = 0; json && i < INGREDIENT_COUNT; i++) {
        results_name(json, ingredients[i].key);
        printf("%.15g", recipe_get(&self->agreed.plan, i));
    }
    results_count(json, "text_bytes", self->data.bytes.size);
    results_devices(json, self->runtime);
    results_word(json, "isa", hd_ops_isa(self->ops));
    results_count(json, "workers", hd_worker_count(self->runtime));
    results_count(json, "ranks", hd_rank_count(self->runtime));
    results_count(json, "steps", self->past.steps);
    results_count(json, "resumed_steps", self->agreed.resumed_steps);
    report_speed(self);
    results_count(json, "peak_memory_bytes", peak_resident_bytes());
    report_losses(json, &self->past);
    results_end(json);
}
