#include "job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TASKS = 1000000
};

static bool is_listed(const char *word, const char *list)
{
    while (*list) {
        size_t length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length + strspn(list + length, " ");
    }
    return false;
}

/* The fastest of several trials, since interruptions only ever slow one down. */
static uint64_t rounds_for_grain(uint64_t grain_ns)
{
    enum {
        TRIALS = 20,
        TRIAL_ROUNDS = 50000
    };
    static tally trial_tally;
    double fastest = 1;
    for (int trial = 0; grain_ns && trial < TRIALS; trial++) {
        double begin = wall_seconds();
        spin(&trial_tally, TRIAL_ROUNDS);
        double seconds = wall_seconds() - begin;
        fastest = seconds < fastest ? seconds : fastest;
    }
    return (uint64_t)(1e-9 * (double)grain_ns * TRIAL_ROUNDS / fastest);
}

job job_parse(int argc, char **argv, const char *variants)
{
    job self = {.tasks = DEFAULT_TASKS, .rounds = 1, .variants = argv + (argc < 4 ? argc : 4)};
    if (argc < 2 || !pattern_create(argv[1], &self.work))
        die("usage: %s PATTERN [TASKS [GRAIN_NS [VARIANT]...]]\npatterns: %s\nvariants: %s",
            argv[0], PATTERN_NAMES, variants);
    if (argc > 2)
        self.tasks = parse_count(argv[2], "TASKS");
    if (self.tasks == 0)
        die("TASKS must be at least 1");
    if (argc > 3)
        spin_rounds = rounds_for_grain(parse_count(argv[3], "GRAIN_NS"));
    for (char **word = self.variants; *word; word++)
        if (!is_listed(*word, variants))
            die("unknown variant '%s'; this program has: %s", *word, variants);
    if (job_has(&self, "replay")) {
        uint64_t graph_tasks = job_has(&self, "large") ? LARGE_GRAPH_TASKS : GRAPH_TASKS;
        self.rounds = (self.tasks - 1) / graph_tasks + 1;
        self.tasks = graph_tasks;
    } else if (job_has(&self, "large")) {
        die("the variant 'large' needs 'replay'");
    }
    return self;
}

bool job_has(const job *self, const char *variant)
{
    for (char **word = self->variants; *word; word++)
        if (strcmp(*word, variant) == 0)
            return true;
    return false;
}

void job_need_edges(const job *self)
{
    if (self->work.side)
        die("tiles are only for runtimes that infer dependencies");
}

void job_start(job *self)
{
    self->started = wall_seconds();
}

void job_stop(job *self)
{
    self->stopped = wall_seconds();
}

static double run_serially(const job *self)
{
    const pattern *work = &self->work;
    pattern_reset(work);
    double begin = wall_seconds();
    for (uint64_t round = 0; round < self->rounds; round++) {
        const step *task = work->steps;
        for (uint64_t i = 0; i < self->tasks; i++, task = step_after(work, task))
            task_run(work->cells, task, i);
    }
    return wall_seconds() - begin;
}

static void print_shares(const tally *threads, size_t count, double tasks)
{
    printf("\"shares\": [");
    for (size_t i = 0; i < count; i++)
        printf("%s%.4f", i ? ", " : "", (double)threads[i].tasks / tasks);
    printf("]");
}

int job_report(job *self)
{
    double shutdown = wall_seconds() - self->stopped;
    size_t peak = peak_resident_bytes();
    size_t thread_count = 0;
    const tally *threads = tally_list(&thread_count);

    /* The serial loop must not count among the shares. */
    static tally serial_tally;
    own_tally = &serial_tally;
    uint64_t checksum = pattern_checksum(&self->work);
    double serial = run_serially(self);
    uint64_t expected = pattern_checksum(&self->work);
    if (checksum != expected)
        die("the checksum is %016" PRIx64 ", but a serial loop gives %016" PRIx64, checksum,
            expected);

    double tasks = (double)(self->tasks * self->rounds);
    double parallel = self->stopped - self->started;
    printf("{\"task_ns\": %.2f, \"serial_ns\": %.2f, \"efficiency\": %.4f, ",
           1e9 * parallel / tasks, 1e9 * serial / tasks, serial / (THREADS * parallel));
    print_shares(threads, thread_count, tasks);
    printf(", \"shutdown_ns\": %.2f, \"peak_bytes\": %zu}\n", 1e9 * shutdown / tasks, peak);
    pattern_free(&self->work);
    return EXIT_SUCCESS;
}
