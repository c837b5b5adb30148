/* Cases on engines: where blocks run, when they start, and what is reported of them. */
#include "cases.h"

#include <sched.h>

/* A host device's engines */

typedef struct engine_thread {
    rig *home;
    uint32_t index;
    bool enters;
    job *step;
    pthread_t thread;
} engine_thread;

static void require_pinned(const engine_thread *self)
{
#ifdef HAVE_SCHED_GETCPU
    int wanted = device_engine(&self->home->desc, self->index).os_cpu;
    int actual = sched_getcpu();
    require(wanted < 0 || actual < 0 || actual == wanted || has_warned(),
            "after \"enter\", engine %u's thread is on processor %d, not %d, and no warning came",
            self->index, actual, wanted);
#else
    (void)self;
#endif
}

/* A host device's launches are not queued, so this calls the slot itself. */
static void *be_engine(void *argument)
{
    engine_thread *self = argument;
    const rig *home = self->home;
    if (self->enters && home->table.enter) {
        home->table.enter(home->state, home->index, self->index);
        require_pinned(self);
    }
    hd_status status = home->table.launch(home->state, &self->step->launch);
    require(status == HD_OK, "a launch on engine %u gave %s", self->index, explain(status));
    return NULL;
}

typedef struct meeting {
    atomic_size_t arrived;
    size_t expected;
} meeting;

/* Returns once all who are expected have got here. */
static void meet(const rig *home, meeting *place, const char *who)
{
    place->arrived++;
    for (gint64 since = 0; place->arrived < place->expected;)
        require(rig_wait_a_little(home, &since), "only %zu of %zu %s were running at once",
                (size_t)place->arrived, place->expected, who);
}

static hd_status meet_other_engines(job *self, G_GNUC_UNUSED const hd_call *call)
{
    meet(self->home, self->context, "engines");
    return HD_OK;
}

static void launch_on_each_engine(rig *self, bool enters)
{
    size_t count = self->desc.engine_count;
    meeting place = {.expected = count};
    g_autofree engine_thread *engines = g_new(engine_thread, count);
    for (uint32_t i = 0; i < count; i++) {
        engines[i] = (engine_thread){self, i, enters, .step = plain_step(self, 1)};
        engines[i].step->launch.engine = i;
        engines[i].step->hook = meet_other_engines;
        engines[i].step->context = &place;
        job_prepare(engines[i].step);
    }
    child_stage("a thread was launching on each engine");
    for (size_t i = 0; i < count; i++)
        engines[i].thread = start_thread(be_engine, &engines[i]);
    for (size_t i = 0; i < count; i++)
        pthread_join(engines[i].thread, NULL);
    for (size_t i = 0; i < count; i++)
        require_step_result(engines[i].step, "launches on every engine at once");
}

static const char *runs_on_every_engine(rig *self)
{
    launch_on_each_engine(self, true);
    if (self->desc.flags & HD_DEVICE_LENDS_ENGINES)
        launch_on_each_engine(self, false);
    return NULL;
}

/* A queued device's engines */

static size_t count_engines(const rig *self, const char *kind)
{
    size_t count = 0;
    for (size_t i = 0; i < self->desc.engine_count; i++)
        count += !kind || g_str_equal(device_engine(&self->desc, i).kind, kind);
    return count;
}

/* NULL, for any, and then each kind. */
static GPtrArray *list_kinds(const rig *self)
{
    GPtrArray *kinds = g_ptr_array_new();
    for (size_t i = 0; i < self->desc.engine_count; i++) {
        const char *kind = device_engine(&self->desc, i).kind;
        if (!g_ptr_array_find_with_equal_func(kinds, kind, g_str_equal, NULL))
            g_ptr_array_add(kinds, (char *)kind);
    }
    g_ptr_array_insert(kinds, 0, NULL);
    return kinds;
}

static job *step_on_engines(rig *self, size_t blocks, void *kinds, size_t parts)
{
    job *step = plain_step(self, blocks * parts);
    step->call.block_count = (uint32_t)blocks;
    step->call.part_count = (uint32_t)parts;
    step->launch.engine_kinds = kinds;
    return step;
}

static const char *reports_runs(rig *self)
{
    if (!(self->desc.flags & HD_DEVICE_REPORTS_RUNS))
        return "it lacks HD_DEVICE_REPORTS_RUNS";
    g_autoptr(GPtrArray) kinds = list_kinds(self);
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    for (guint i = 0; i < 4 * kinds->len; i++) {
        job *step = step_on_engines(self, 1 + i % 3 * 40, &kinds->pdata[i / 4], 1);
        step->launch.queue += i % (uint32_t)self->desc.queue_count;
        if (job_prepare(step))
            g_ptr_array_add(steps, step);
    }
    for (guint i = 0; i < steps->len; i++)
        job_start(steps->pdata[i]);
    for (guint i = 0; i < steps->len; i++) {
        const job *step = steps->pdata[i];
        require_step_result(step, "a launch that was timed");
        require(step->reports, "a launch ended, and no run of it was reported");
    }
    return NULL;
}

static hd_status meet_all(job *self, G_GNUC_UNUSED const hd_call *call)
{
    meet(self->home, self->context, "parts of a launch that starts together");
    return HD_OK;
}

static hd_status meet_own_block(job *self, const hd_call *call)
{
    meet(self->home, (meeting *)self->context + call->block, "parts of a block");
    return HD_OK;
}

/* False if the device declines. */
static bool run_meetings(job *step, bool together)
{
    size_t blocks = step->call.block_count;
    g_autofree meeting *places = g_new0(meeting, blocks);
    for (size_t i = 0; i < blocks; i++)
        places[i].expected = step->call.part_count * (together ? blocks : 1);
    step->launch.together = together;
    step->hook = together ? meet_all : meet_own_block;
    step->context = places;
    if (!job_prepare(step))
        return false;
    job_start(step);
    require_step_result(step, "a launch whose parts wait for each other");
    return true;
}

static const char *starts_blocks_together(rig *self)
{
    if (!(self->desc.flags & HD_DEVICE_STARTS_TOGETHER))
        return "it lacks HD_DEVICE_STARTS_TOGETHER";
    g_autoptr(GPtrArray) kinds = list_kinds(self);
    bool ran = false;
    for (guint i = 0; i < kinds->len; i++) {
        size_t blocks = count_engines(self, kinds->pdata[i]);
        ran |= run_meetings(step_on_engines(self, blocks, &kinds->pdata[i], 1), true);
    }
    return ran ? NULL : "\"accepts\" declines a block for each engine";
}

static const char *runs_clusters(rig *self)
{
    g_autoptr(GPtrArray) kinds = device_cluster_kinds(&self->desc, 1);
    if (kinds->len < 2)
        return "it has no cluster of several engines";
    size_t clusters = 0;
    for (size_t i = 0; i < self->desc.engine_count; i++)
        clusters = MAX(clusters, device_engine(&self->desc, i).cluster);
    if (!run_meetings(step_on_engines(self, clusters + 1, kinds->pdata, kinds->len), false))
        return "\"accepts\" declines a part for each engine of a cluster";
    if (self->desc.flags & HD_DEVICE_STARTS_TOGETHER)
        run_meetings(step_on_engines(self, clusters, kinds->pdata, kinds->len), true);
    return NULL;
}

const check_case engine_cases[] = {
    {"engines", "Each engine runs blocks beside the others, on the processor that it names",
     .run_on_device = runs_on_every_engine, .needs = NEEDS_HOST_DEVICE | THROUGH_CPU},
    {"reports",
     "Runs are reported before their outcome, in order, on the host's clock and the right engines",
     .run_on_device = reports_runs, .needs = NEEDS_QUEUES | NEEDS_TIMING | THROUGH_EACH},
    {"together", "Blocks that start together, one for each engine, do not wait for one another",
     .run_on_device = starts_blocks_together, .needs = NEEDS_QUEUES | NEEDS_TIMING | THROUGH_CPU},
    {"clusters", "The parts of a block start together, on engines of their kinds in one cluster",
     .run_on_device = runs_clusters, .needs = NEEDS_QUEUES | NEEDS_TIMING | THROUGH_CPU},
    {0},
};
