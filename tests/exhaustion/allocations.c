/* Refuses the Nth request for memory or a thread, for every N of each stage: once, after which the
 * stage must work on the same runtime; and from then on, until the runtime has closed. */
#include "shortage.h"
#include "trial.h"

#include <scheduling/cache_folder.h>

#include <pthread.h>
#include <stdio.h>

#define PLUGINS                                                    \
    "plugin_path = [ \"" BUILD_DIR "/.libs/heddle\", \"" BUILD_DIR \
    "/tests/runtime/.libs\", \"" BUILD_DIR "/tests/ranks/.libs\" ];"
/* A made-up topology spares reading the real one a few thousand times. */
#define CPU "{ plugin = \"cpu\"; workers = 1; topology = \"pu:1\"; }"
#define DEVICES "devices = ( " CPU ", { plugin = \"board\"; builds = true; memory_limit = 256; } );"

#define PLAIN DEVICES "runtime = { spin = 0; };"
/* With estimates, looking ahead, and all that watches. */
#define WATCHED                                                                                   \
    DEVICES "scheduler = \"heft\"; profilers = { plugin = \"record\"; output = \"/dev/null\"; };" \
            "runtime = { spin = 0; backtraces = true; dump_signal = \"USR1\"; deterministic = "   \
            "true; };"
#define CHECKED DEVICES "runtime = { spin = 0; check_access = true; };"
#define RANK(rank) \
    "devices = " CPU "; transport = { plugin = \"threads\"; rank = " #rank "; ranks = 2; };"

typedef struct sweep {
    const char *configuration, *other_rank;
    const stage *stage; /* or NULL, to open a runtime and close it */
    hd_config *configs[2];
    bool lasts;
    pthread_barrier_t ranks_are_ready;
} sweep;

static void open_and_close(const sweep *self)
{
    hd_runtime *runtime = NULL;
    shortage_pause(false);
    if (works(hd_open_with(self->configs[0], &runtime)))
        works(hd_close(runtime));
    else
        insist(!runtime);
}

static trial *begin_trial(const hd_config *config)
{
    trial *self = g_new0(trial, 1);
    insist(!hd_open_with(config, &self->runtime));
    trial_furnish(self);
    return self;
}

static void run_stage(const sweep *self)
{
    g_autofree trial *run = begin_trial(self->configs[0]);
    shortage_pause(false);
    self->stage->body(run);
    if (!run->leaves_loose_ends) {
        shortage_pause(true);
        trial_check_grid(run);
    }
    if (!run->leaves_loose_ends && !self->lasts && shortage_has_struck()) {
        trials_demand_success(true);
        self->stage->body(run);
        trial_check_grid(run);
        trials_demand_success(false);
    }
    shortage_pause(false);
    trial_close(run);
}

static void run_rank(sweep *self, size_t rank)
{
    g_autofree trial *run = begin_trial(self->configs[rank]);
    pthread_barrier_wait(&self->ranks_are_ready);
    shortage_pause(false);
    self->stage->body(run);
    trial_close(run);
}

static void *run_second_rank(void *self)
{
    run_rank(self, 1);
    return NULL;
}

/* On a thread of its own, whose last error ends with it. */
static void *run_trial(void *argument)
{
    sweep *self = argument;
    pthread_t other;
    if (self->other_rank) {
        insist(!pthread_create(&other, NULL, run_second_rank, self));
        run_rank(self, 0);
        pthread_join(other, NULL);
    } else if (self->stage) {
        run_stage(self);
    } else {
        open_and_close(self);
    }
    shortage_pause(true);
    return NULL;
}

/* `make check` has time for only some pairs of configuration and stage, and under a sanitizer for
 * only some of the requests. */
static bool is_thorough(void)
{
    return g_getenv("THOROUGH");
}

/* Returns how many it refused. */
static unsigned refuse_each(sweep *self)
{
    unsigned stride = under_sanitizer() && !is_thorough() ? 5 : 1;
    for (unsigned nth = 1 + self->lasts * stride / 2, count = 0;; nth += stride, count++) {
        g_autofree char *name =
            g_strdup_printf("%s, refusing request %u%s", self->stage ? self->stage->name : "open",
                            nth, self->lasts ? " and all later ones" : "");
        guard_against_hang("%s", name);
        trials_name(name);
        shortage_plan(nth, self->lasts);
        unsigned before = shortage_outstanding();
        pthread_t thread;
        insist(!pthread_create(&thread, NULL, run_trial, self));
        pthread_join(thread, NULL);
        insist(shortage_outstanding() == before);
        if (!shortage_has_struck())
            return count;
    }
}

static hd_config *parse(const char *configuration)
{
    g_autofree char *text = g_strconcat(PLUGINS, configuration, NULL);
    hd_config *config = NULL;
    assert_ok(hd_config_parse(text, "test.conf", &config));
    return config;
}

static void sweep_both_ways(sweep self)
{
    self.configs[0] = parse(self.configuration);
    self.configs[1] = self.other_rank ? parse(self.other_rank) : NULL;
    pthread_barrier_init(&self.ranks_are_ready, NULL, 2);
    trials_allow_any_failure(self.other_rank);
    unsigned once = refuse_each(&self);
    self.lasts = true;
    unsigned lasting = refuse_each(&self);
    print_message("%s: %u requests refused once, %u from then on\n",
                  self.stage ? self.stage->name : "open", once, lasting);
    assert_true(once > 0 && lasting > 0);
    pthread_barrier_destroy(&self.ranks_are_ready);
    hd_config_free(self.configs[0]);
    hd_config_free(self.configs[1]);
}

static void sweep_stages(const char *configuration, const char *names)
{
    const stage *lists[] = {data_stages, control_stages};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const stage *one = lists[i]; one->name; one++) {
            if (!names || is_thorough() || strstr(names, one->name))
                sweep_both_ways((sweep){configuration, .stage = one});
        }
    }
}

static void opening(void **state)
{
    (void)state;
    sweep_both_ways((sweep){.configuration = WATCHED});
    sweep_both_ways((sweep){.configuration = CHECKED});
}

static void every_stage(void **state)
{
    (void)state;
    sweep_stages(PLAIN, NULL);
}

static void under_a_planner_and_a_profiler(void **state)
{
    (void)state;
    sweep_stages(WATCHED, "buffers loose_ends");
}

static void under_the_access_checker(void **state)
{
    (void)state;
    sweep_stages(CHECKED, "events");
}

static void among_ranks(void **state)
{
    (void)state;
    const stage exchanges = STAGE(exchange_and_own);
    sweep_both_ways((sweep){"devices = " CPU ";", .stage = &exchanges});
    sweep_both_ways((sweep){RANK(0), RANK(1), .stage = &exchanges});
}

int main(void)
{
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE); /* they only slow the test */
    const struct CMUnitTest tests[] = {
        WITH_OWN_CACHE(opening),
        cmocka_unit_test(every_stage),
        WITH_OWN_CACHE(under_a_planner_and_a_profiler),
        cmocka_unit_test(under_the_access_checker),
        cmocka_unit_test(among_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
