#include "rig.h"

#include "script.h"

static hd_status nothing(const hd_call *call)
{
    (void)call;
    return HD_OK;
}

static hd_status increment(const hd_call *call)
{
    for (size_t i = 0; i < call->operand_count; i++)
        ++*(uint64_t *)call->operands[i].data;
    return HD_OK;
}

static hd_status failing(const hd_call *call)
{
    (void)call;
    return hd_fail("it %s", "broke");
}

static hd_status raise_and_await(const hd_call *call)
{
    const signal_args *args = call->args;
    if (args->raised)
        latch_raise(args->raised);
    if (args->awaited)
        latch_await(args->awaited, args->count);
    return HD_OK;
}

static hd_status note(const hd_call *call)
{
    const note_args *args = call->args;
    g_string_append_c(args->diary, args->letter);
    return HD_OK;
}

static hd_status start_sum(const hd_call *call)
{
    *(uint64_t *)call->operands[0].data = 0;
    return HD_OK;
}

static hd_status fold_sum(const hd_call *call)
{
    *(uint64_t *)call->operands[0].data += *(const uint64_t *)call->operands[1].data;
    return HD_OK;
}

rig rig_around(hd_runtime *runtime)
{
    rig self = {.runtime = runtime,
                .nothing = make_kernel(runtime, "nothing", nothing),
                .increment = make_kernel(runtime, "increment", increment),
                .failing = make_kernel(runtime, "failing", failing),
                .signal = make_kernel(runtime, "signal", raise_and_await),
                .note = make_kernel(runtime, "note", note),
                .script = make_kernel(runtime, "script", script_run),
                .waiting_script = make_waiting_kernel(runtime, "waiting script", script_run),
                .counter = make_zeroed(runtime, sizeof(uint64_t))};
    assert_ok(hd_reducer_create(runtime, make_kernel(runtime, "start sum", start_sum),
                                make_kernel(runtime, "fold sum", fold_sum), &self.sum));
    return self;
}

rig rig_open(const char *scheduler, unsigned workers, const char *options)
{
    return rig_around(open_runtime(scheduler, workers, options));
}

rig rig_plain(unsigned workers)
{
    return rig_open("\"ws\"", workers, "");
}

void rig_close(const rig *self)
{
    assert_ok(hd_close(self->runtime));
}

int rig_set_up(void **state)
{
    const rig_plan *plan = *state;
    rig opened = rig_open(plan->scheduler, plan->workers, plan->options);
    *state = g_memdup2(&opened, sizeof opened);
    return 0;
}

int rig_tear_down(void **state)
{
    g_autofree rig *opened = *state;
    rig_close(opened);
    return 0;
}

void rig_increment(const rig *self, unsigned times)
{
    while (times--)
        submit(self->runtime, .kernel = self->increment, HD_USES(hd_readwrite(self->counter)));
}

void rig_wait(const rig *self)
{
    assert_ok(hd_wait_all(self->runtime, HD_FOREVER));
}

void blockade_begin(blockade *self, const rig *where)
{
    *self = (blockade){.entered = LATCH, .lifted = LATCH};
    self->task =
        submit(where->runtime, .kernel = where->signal, HD_USES(hd_readwrite(where->counter)),
               SIGNAL(&self->entered, &self->lifted, 1));
    latch_await(&self->entered, 1);
}

void blockade_lift(blockade *self)
{
    latch_raise(&self->lifted);
}
