/* Cases on single launches. */
#include "cases.h"

#define ROW_BYTES 160
#define SLOW_ROUNDS 40000

static view rows_of_noise(rig *home, size_t rows)
{
    size_t size = rows * ROW_BYTES;
    return (view){area_of_noise(home, size), 0, ROW_BYTES, rows, ROW_BYTES, 1, size};
}

static job *expected_step(rig *home, view target, view origin)
{
    job *step = job_of_step(home, target, origin);
    job_expect(step);
    return step;
}

job *plain_step(rig *home, size_t rows)
{
    return expected_step(home, rows_of_noise(home, rows), rows_of_noise(home, rows));
}

static hd_status dawdle(G_GNUC_UNUSED job *self, G_GNUC_UNUSED const hd_call *call)
{
    g_usleep(DAWDLE_US);
    return HD_OK;
}

job *slow_step(rig *home)
{
    job *step = job_of_step(home, rows_of_noise(home, 1), rows_of_noise(home, 1));
    step->hook = dawdle;
    if (home->way != HD_WAY_CPU)
        step->args.step.rounds = SLOW_ROUNDS;
    job_expect(step);
    return step;
}

job *following_step(const job *earlier)
{
    job *step = expected_step(earlier->home, earlier->views[0], earlier->views[1]);
    step->launch.queue = earlier->launch.queue;
    return step;
}

void require_step_result(const job *done, const char *after)
{
    rig_drain(done->home, done->launch.queue);
    job_require_each_run_once(done);
    area_require_expected(done->views[0].within, after);
    area_require_expected(done->views[1].within, after);
}

static bool holds_expected(area *target)
{
    g_autofree unsigned char *actual = area_download(target);
    return memcmp(actual, target->expected, target->size) == 0;
}

/* Other faults are left to the cases that follow. */
static const char *ends_first(rig *self)
{
    job *step = slow_step(self);
    job_start(step);
    rig_drain(self, HD_QUEUE_LAUNCH);
    if (self->way == HD_WAY_CPU ? step->runs_ended : holds_expected(step->views[0].within))
        return NULL;
    g_usleep(10 * DAWDLE_US);
    require(!holds_expected(step->views[0].within),
            "a launch's result appeared only some time after its outcome");
    return NULL;
}

static void run_and_compare(job *step, const char *after)
{
    job_start(step);
    require_step_result(step, after);
}

static const char *launches(rig *self)
{
    for (size_t i = 0; i < MAX(self->desc.queue_count, 1); i++) {
        job *step = plain_step(self, 1);
        step->launch.queue += (uint32_t)i;
        run_and_compare(step, "a launch of one block on two whole allocations");
    }
    return NULL;
}

static const char *runs_every_block(rig *self)
{
    const size_t counts[] = {2, 3, self->desc.engine_count + 1, 257};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        job *step = plain_step(self, counts[i]);
        step->call.block_count = (uint32_t)counts[i];
        step->launch.groups = (uint32_t)i + 1;
        g_autofree char *after =
            g_strdup_printf("a launch of %zu blocks, each of %zu groups", counts[i], i + 1);
        run_and_compare(step, after);
    }
    return NULL;
}

static const char *heeds_offsets(rig *self)
{
    view target = {area_of_noise(self, 4096), 1028, 100, 1, 100, 1, 100};
    view origin = {area_of_noise(self, 4096), 12, 100, 1, 100, 1, 100};
    run_and_compare(expected_step(self, target, origin), "a launch at offsets 1028 and 12");
    origin.within = target.within;
    run_and_compare(expected_step(self, target, origin), "a launch whose operands share a handle");
    target.width = origin.width = 0;
    run_and_compare(expected_step(self, target, origin), "a launch with empty operands");
    return NULL;
}

static const char *heeds_pitches(rig *self)
{
    view target = {area_of_noise(self, 4096), 0, 40, 5, 52, 1, 260};
    view origin = {area_of_noise(self, 4096), 0, 40, 5, 128, 1, 640};
    run_and_compare(expected_step(self, target, origin), "a launch on rows with gaps");
    target = (view){target.within, 20, 40, 5, 44, 3, 1000};
    origin = (view){origin.within, 8, 40, 5, 40, 3, 204};
    run_and_compare(expected_step(self, target, origin), "a launch on planes with gaps");
    return NULL;
}

static hd_status fail_last_but_one(G_GNUC_UNUSED job *self, const hd_call *call)
{
    return call->block + 2 == call->block_count ? HD_IO : HD_OK;
}

static const char *passes_failures_on(rig *self)
{
    job *step = plain_step(self, 5);
    step->call.block_count = 5;
    step->hook = fail_last_but_one;
    bool is_portable = self->way == HD_WAY_PORTABLE;
    step->args.step.failing_block = is_portable ? 4 : 0;
    take_cause();
    hd_status due = is_portable ? HD_FAILED : HD_IO;
    hd_status status = job_run(step);
    require(status == due, "block 3 of 5 failed with \"%s\", but the outcome was \"%s\"",
            hd_status_name(due), hd_status_name(status));
    const char *cause = take_cause();
    require(!is_portable || !self->desc.queue_count || (cause && strstr(cause, STEP_FAILURE)),
            "the kernel's words did not reach host->fail");
    return NULL;
}

static hd_status never_enqueued(G_GNUC_UNUSED const hd_call *call, G_GNUC_UNUSED hd_queue *native)
{
    broken("it called the program's function itself, not through \"enqueue\"");
}

/* `args` has the status to give, and `runs_ended` counts the calls. */
static hd_status enqueue(const hd_launch *launch, G_GNUC_UNUSED void *native_queue)
{
    job *self = (job *)launch;
    self->runs_ended++;
    return (hd_status)self->args.bytes[0];
}

static const char *calls_functions(rig *self)
{
    if (!device_lists(self->desc.formats, HD_FORMAT_FUNCTION))
        return "it does not list the format \"" HD_FORMAT_FUNCTION "\"";
    static const hd_status outcomes[] = {HD_OK, HD_IO, HD_OK};
    hd_code code = HD_CODE(.format = HD_FORMAT_FUNCTION, .family = self->desc.family,
                           .function = never_enqueued);
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        job *call = job_new(self, HD_WAY_FUNCTION, "check.function", NULL, 0);
        call->launch.code = &code;
        call->launch.enqueue = enqueue;
        call->args.bytes[0] = (unsigned char)outcomes[i];
        hd_status status = job_try_start(call);
        require(call->runs_ended == 1, "\"launch\" called \"enqueue\" %u times", call->runs_ended);
        require(status == HD_OK, "\"launch\" gave \"%s\", though work may be on the queue",
                hd_status_name(status));
        status = rig_await(self, HD_QUEUE_LAUNCH);
        require(status == outcomes[i], "the function gave \"%s\", but the outcome was \"%s\"",
                hd_status_name(outcomes[i]), hd_status_name(status));
    }
    return NULL;
}

static void require_refusal(rig *self, const char *format)
{
    static const char nonsense[] = "} this is no kernel in any format {";
    hd_code *code = g_new(hd_code, 1); /* it must last until `close` */
    *code = (hd_code)HD_CODE(.format = format, .family = self->desc.family, .data = nonsense,
                             .data_size = sizeof nonsense - 1, .entry = "nothing",
                             .file = "nonsense", .line = 1, .threads = 1);
    job *doomed = job_new(self, HD_WAY_NATIVE, "check.nonsense", NULL, 0);
    doomed->launch.code = code;
    take_cause();
    hd_status status =
        IN_SLOT("build", self->table.build(self->state, self->index, code, &doomed->launch.built));
    if (status == HD_OK && self->desc.queue_count)
        status = job_prepare(doomed) ? job_run(doomed) : HD_UNAVAILABLE;
    require(status != HD_OK, "nonsense in the format \"%s\" did not fail", format);
    require(status == HD_UNAVAILABLE || take_cause(),
            "nonsense in the format \"%s\" failed without a cause from host->fail", format);
}

static const char *refuses_nonsense(rig *self)
{
    const char *excuse = "it lists no format of its own";
    for (const char *const *format = self->desc.formats; format && *format; format++) {
        if (!g_str_equal(*format, HD_FORMAT_PORTABLE) &&
            !g_str_equal(*format, HD_FORMAT_FUNCTION)) {
            require_refusal(self, *format);
            excuse = NULL;
        }
    }
    return excuse;
}

const check_case launch_cases[] = {
    {"completion", "A launch has no outcome until it has ended", .run_on_device = ends_first,
     .needs = THROUGH_EACH},
    {"launch", "A launch runs its kernel once, on any of the queues", .run_on_device = launches,
     .needs = THROUGH_EACH},
    {"blocks", "Each block runs once, however many there are", .run_on_device = runs_every_block,
     .needs = THROUGH_EACH},
    {"offsets", "An operand starts at its place's offset; it may share a handle, or be empty",
     .run_on_device = heeds_offsets, .needs = THROUGH_EACH},
    {"pitches", "An operand's rows and planes lie as far apart as its pitches say",
     .run_on_device = heeds_pitches, .needs = THROUGH_EACH},
    {"failures", "A block's failure is the launch's outcome", .run_on_device = passes_failures_on,
     .needs = THROUGH_EACH},
    {"functions", "\"launch\" calls \"enqueue\" once, and its status is the launch's outcome",
     .run_on_device = calls_functions, .needs = NEEDS_QUEUES},
    {"bad-code", "Code that is wrong fails \"build\" or its first launch, with a cause",
     .run_on_device = refuses_nonsense},
    {0},
};
