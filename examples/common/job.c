#include "job.h"

#include "clock.h"
#include "data.h"
#include "memory_limit.h"

#include <stdio.h>

#define GIB (1024.0 * 1024 * 1024)
#define MOST_ROUNDS 1000000

typedef struct run {
    const example *program;
    setting settings[MAX_SETTINGS + 1];
    bool json;
    size_t rounds;
    size_t workers;
    double seconds;
    job work;
} run;

static void list_settings(run *self)
{
    size_t count = 0;
    for (const setting *row = self->program->settings; row->name && count < MAX_SETTINGS - 2; row++)
        self->settings[count++] = *row;
    self->settings[count++] = (setting){"rounds", "how often to run it, each time in a new scope",
                                        .count = &self->rounds, .most = MOST_ROUNDS};
    if (self->program->has_no_scratch)
        return;
    self->settings[count] =
        (setting){"unsealed", "drop each scratch buffer, in place of sealing the scope",
                  .flag = &self->work.unsealed};
}

static outcome check_memory(const example *program)
{
    double needed = program->floats_needed(program->state) * sizeof(float);
    memory_limit limit = memory_limit_read("");
    if (needed > limit.bytes || needed > (double)(SIZE_MAX / 2))
        return bad_input(
            (place){0}, "these sizes are too large for memory: they need %.3g GiB, and %.3g GiB %s",
            needed / GIB, limit.bytes / GIB, limit.reason);
    return FINE;
}

static outcome run_scope(const example *program, job *work)
{
    if (hd_scope_create(work->runtime, program_name, &work->scope) != HD_OK)
        return runtime_failed();
    outcome result = program->submit(program->state, work);
    if (result == FINE && !work->unsealed)
        result = outcome_of(hd_scope_seal(work->scope));
    if (result != FINE)
        hd_scope_cancel(work->scope);
    if (hd_scope_wait(work->scope, HD_FOREVER) != HD_OK && result == FINE)
        result = runtime_failed();
    hd_scope_close(work->scope);
    return result;
}

static outcome run_round(run *self)
{
    outcome result = data_erase_results(&self->work);
    if (result != FINE)
        return result;
    double start = seconds_now();
    result = run_scope(self->program, &self->work);
    self->seconds += seconds_now() - start;
    return result == FINE ? data_check_results(&self->work) : result;
}

static void print_settings(const setting *table, bool json)
{
    for (const setting *row = table; row && row->name; row++) {
        printf(json ? "\"%s\": " : "%-12s", row->name);
        if (row->count)
            printf("%zu", *row->count);
        else if (row->real)
            printf("%g", *row->real);
        else if (json)
            printf(*row->flag ? "true" : "false");
        else
            printf(*row->flag ? "yes" : "no");
        printf(json ? ", " : "\n");
    }
}

static void print_results(const run *self)
{
    bool json = self->json;
    if (json)
        putchar('{');
    print_settings(self->settings, json);
    print_settings(self->program->counters, json);
    printf(json ? "\"workers\": %zu, \"seconds\": %.6g, \"checked\": %zu}\n"
                : "workers     %zu\n"
                  "time        %.3g s\n"
                  "checked     %zu values a round, against a serial computation\n",
           self->workers, self->seconds, self->work.result_count * self->work.result_length);
}

static outcome run_rounds(run *self)
{
    const example *program = self->program;
    job *work = &self->work;
    if (hd_open(NULL, &work->runtime) != HD_OK)
        return runtime_failed();
    self->workers = hd_worker_count(work->runtime);
    outcome result = program->prepare(program->state, work);
    for (; work->round < self->rounds && result == FINE; work->round++)
        result = run_round(self);
    if (program->finish)
        program->finish(program->state);
    /* A profiler that fails at the close leaves the results standing. */
    if (result == FINE)
        print_results(self);
    if (hd_close(work->runtime) != HD_OK && result == FINE)
        result = runtime_failed();
    data_free(work);
    return result;
}

static outcome obey(run *self, const arguments *given)
{
    if (given->help) {
        printf("Usage: heddle run %s [OPTION]...\n\n%s\n\n", program_name, self->program->summary);
        options_describe(self->settings);
        return FINE;
    }
    if (given->operands[0])
        return bad_input((place){0}, "\"%s\" is not an option; --help lists them",
                         given->operands[0]);
    outcome result = check_memory(self->program);
    return result == FINE ? run_rounds(self) : result;
}

int job_main(const example *program, int argc, char **argv)
{
    run self = {.program = program, .rounds = 1, .work = {.factor = 1, .random_state = 1}};
    list_settings(&self);
    arguments given = {0};
    if (options_parse(argc, argv, self.settings, &given) != FINE)
        return BAD_INPUT;
    self.json = given.json;
    return exit_status(obey(&self, &given));
}
