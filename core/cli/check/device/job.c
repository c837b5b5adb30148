#include "job.h"

#include <inttypes.h>

#define SCRATCH_ALIGNMENT 64
/* How far a device's own clock may be off once it is mapped to the host's. */
#define CLOCK_SLACK_NS 100000000

static job *job_of_call(const hd_call *call)
{
    return (job *)((const char *)call->operands - offsetof(job, operands));
}

static job *job_of_launch(const hd_launch *launch, const char *callee)
{
    job *self = job_of_call(launch->call);
    require(launch == &self->launch, "it gave \"%s\" a copy of the launch, not the host's own",
            callee);
    return self;
}

static size_t run_count(const job *self)
{
    return (size_t)self->call.block_count * self->call.part_count;
}

/* Running the cpu function */

HD_PRINTF(1, 2) static hd_status fail_quietly(const char *format, ...)
{
    (void)format;
    return HD_FAILED;
}

static hd_status run_part(const hd_call *call)
{
    job *self = job_of_call(call);
    require(call->block < self->call.block_count && call->part < self->call.part_count,
            "it ran part %u of block %u, of a launch with %u blocks of %u parts", call->part,
            call->block, self->call.block_count, self->call.part_count);
    self->runs[(size_t)call->block * call->part_count + call->part]++;
    hd_status status = self->hook ? self->hook(self, call) : HD_OK;
    require(!self->is_over, "block %u was running after its launch had an outcome", call->block);
    if (status == HD_OK)
        status = step_on_cpu(call);
    self->runs_ended++;
    return status;
}

static hd_status run(const hd_launch *launch, uint32_t block, uint32_t part)
{
    hd_call call = job_of_launch(launch, "run")->call;
    call.block = block;
    call.part = part;
    return run_part(&call);
}

void job_require_each_run_once(const job *self)
{
    uint32_t parts = self->call.part_count;
    for (size_t i = 0; self->launch.way == HD_WAY_CPU && i < run_count(self); i++)
        require(self->runs[i] == 1,
                "of a launch with %u blocks, part %zu of block %zu ran %u times",
                self->call.block_count, i % parts, i / parts, self->runs[i]);
}

/* Making jobs */

job *job_new(rig *home, hd_way way, const char *kernel, const view *views, size_t count)
{
    static const char *const any_engine[] = {NULL};
    job *self = g_new0(job, 1);
    g_ptr_array_add(home->jobs, self);
    self->home = home;
    self->call = (hd_call){.size = sizeof self->call,
                           .operands = self->operands,
                           .operand_count = count,
                           .args = &self->args,
                           .task = home->jobs->len,
                           .block_count = 1,
                           .part_count = 1,
                           .places = home->desc.queue_count ? self->places : NULL,
                           .fail = fail_quietly};
    self->launch = (hd_launch){.size = sizeof self->launch,
                               .kernel = kernel,
                               .cpu = way == HD_WAY_CPU ? run_part : NULL,
                               .call = &self->call,
                               .device = home->index,
                               .queue = HD_QUEUE_LAUNCH,
                               .way = way,
                               .groups = 1,
                               .engine_kinds = any_engine,
                               .run = run};
    for (size_t i = 0; i < count; i++) {
        self->views[i] = views[i];
        self->operands[i] = view_operand(views[i], NULL);
    }
    return self;
}

job *job_of_step(rig *home, view target, view origin)
{
    job *self = job_new(home, home->way, STEP_NAME, (view[]){target, origin}, 2);
    self->args.step = (step_args){.add = home->jobs->len, .rounds = 1};
    self->call.args_size = sizeof(step_args);
    self->call.scratch_size = MAX(target.width, sizeof(uint32_t));
    if (home->way == HD_WAY_PORTABLE) {
        self->launch.code = &home->step;
        self->launch.built = home->built_step;
        if (!home->desc.queue_count)
            memcpy(&self->launch.cpu, &home->built_step, sizeof self->launch.cpu);
    }
    return self;
}

void job_expect(const job *self)
{
    const view *views = self->views;
    hd_operand operands[] = {view_operand(views[0], views[0].within->expected),
                             view_operand(views[1], views[1].within->expected)};
    step_expect(operands, &self->args.step);
}

void job_free(void *self)
{
    g_free(((job *)self)->runs);
    g_free((void *)((job *)self)->clusters);
    g_free(self);
}

static hd_status build_step(rig *home)
{
    home->step = step_code;
    require(hd_portable_check(&home->step, &home->step.portable) == HD_OK, "%s",
            hd_last_error()->message);
    return IN_SLOT("build",
                   home->table.build(home->state, home->index, &home->step, &home->built_step));
}

const char *job_excuse(rig *home)
{
    if (home->way != HD_WAY_PORTABLE)
        return NULL;
    hd_status status = build_step(home);
    require(status == HD_OK || status == HD_UNAVAILABLE,
            "\"build\" gave %s for source that the dialect allows", explain(status));
    return status == HD_OK ? NULL : "\"build\" declines the portable source that cases use";
}

/* Launching */

static void place_operands(job *self)
{
    for (size_t i = 0; i < self->call.operand_count; i++) {
        view part = self->views[i];
        if (!part.width || !part.rows || !part.planes)
            continue;
        self->operands[i] = view_operand(part, part.within->data);
        self->places[i] = part.within->place;
        self->places[i].offset += part.offset;
    }
}

/* Scratch and workspace share an allocation, and neither is at its start. */
static void place_extras(job *self, size_t workspace_size)
{
    const rig *home = self->home;
    size_t unit = MAX(home->desc.alignment, SCRATCH_ALIGNMENT);
    size_t pitch = (self->call.scratch_size + unit - 1) / unit * unit;
    size_t size = unit + pitch * run_count(self) + workspace_size;
    if (size == unit)
        return;
    if (!home->desc.queue_count) {
        unsigned char *data = area_new(self->home, size)->data;
        self->call.scratch = data + unit - (uintptr_t)data % unit;
        return;
    }
    void *handle = area_allocate(self->home, size)->place.handle;
    self->launch.scratch_pitch = pitch;
    if (pitch)
        self->launch.scratch = (hd_place){handle, unit};
    if (workspace_size)
        self->launch.workspace = (hd_place){handle, size - workspace_size};
}

bool job_prepare(job *self)
{
    const rig *home = self->home;
    size_t workspace_size = 0;
    if (home->desc.queue_count && home->table.accepts &&
        IN_SLOT("accepts", home->table.accepts(home->state, &self->launch, &workspace_size)) !=
            HD_OK)
        return false;
    place_operands(self);
    place_extras(self, workspace_size);
    self->runs = g_new0(atomic_uint, run_count(self));
    self->clusters = g_malloc0_n(self->call.block_count, sizeof *self->clusters);
    self->is_prepared = true;
    return true;
}

static hd_status launch_each_block(job *self)
{
    const rig *home = self->home;
    hd_status first = HD_OK;
    for (uint32_t block = 0; block < self->call.block_count; block++) {
        hd_call call = self->call;
        call.block = block;
        hd_launch one = {.size = sizeof one,
                         .kernel = self->launch.kernel,
                         .cpu = self->launch.cpu,
                         .call = &call,
                         .device = home->index,
                         .engine = self->launch.engine};
        hd_status status = IN_SLOT("launch", home->table.launch(home->state, &one));
        require(status != HD_BUSY, "\"launch\" gave HD_BUSY, though this is a host device");
        first = first ? first : status;
    }
    return first;
}

hd_status job_try_start(job *self)
{
    rig *home = self->home;
    if (!self->is_prepared && !job_prepare(self))
        not_supported("\"accepts\" declines a launch that this case needs");
    self->started_at = rig_now(home);
    hd_status status = HD_OK;
    if (home->desc.queue_count)
        status = IN_SLOT("launch", home->table.launch(home->state, &self->launch));
    else
        self->outcome = launch_each_block(self);
    if (status == HD_OK)
        rig_add_launch(home, self);
    return status;
}

void job_start(job *self)
{
    hd_status status = job_try_start(self);
    require(status == HD_OK, "\"launch\" gave %s", explain(status));
}

hd_status job_run(job *self)
{
    hd_status status = job_try_start(self);
    return status == HD_OK ? rig_await(self->home, self->launch.queue) : status;
}

void job_end(job *self, hd_status outcome)
{
    self->outcome = outcome;
    self->is_over = true;
}

/* Reports */

static void require_sound_times(job *self, run_report run)
{
    rig *home = self->home;
    require(run.begin <= run.end, "it reported a run that ends before it begins");
    require(run.begin + CLOCK_SLACK_NS >= self->started_at &&
                run.end <= rig_now(home) + CLOCK_SLACK_NS,
            "it reported a run from %" PRIu64 " to %" PRIu64 " ns, but \"now\" gave %" PRIu64
            " at the launch",
            run.begin, run.end, self->started_at);
    pthread_mutex_lock(&home->report_lock);
    require(run.end >= home->engine_ends[run.engine],
            "it reported the runs of engine %u out of order", run.engine);
    home->engine_ends[run.engine] = run.end;
    pthread_mutex_unlock(&home->report_lock);
}

void job_take_report(const hd_launch *launch, run_report run)
{
    job *self = job_of_launch(launch, "report");
    const hd_device_desc *desc = &self->home->desc;
    require(!self->is_over, "it reported a run after \"poll\" had given the launch's outcome");
    require(run.engine < desc->engine_count, "it reported engine %u, of %zu", run.engine,
            desc->engine_count);
    require(run.block < self->call.block_count && run.part < self->call.part_count,
            "it reported part %u of block %u, which the launch lacks", run.part, run.block);
    require_sound_times(self, run);
    hd_engine_desc engine = device_engine(desc, run.engine);
    const char *wanted = launch->engine_kinds[run.part];
    require(!wanted || g_str_equal(wanted, engine.kind),
            "part %u asked for a \"%s\" engine, but ran on a \"%s\"", run.part, wanted,
            engine.kind);
    if (launch->call->part_count > 1) {
        uint64_t unset = 0;
        bool is_first =
            atomic_compare_exchange_strong(&self->clusters[run.block], &unset, engine.cluster);
        require(engine.cluster && (is_first || unset == engine.cluster),
                "the parts of block %u did not run within one cluster", run.block);
    }
    self->reports++;
}
