#include "script.h"

#include <stdlib.h>

hd_status script_run(const hd_call *call)
{
    return ((const script_args *)call->args)->body(call);
}

const rig *rig_of(const hd_call *call)
{
    return ((const script_args *)call->args)->on;
}

void *context_of(const hd_call *call)
{
    return ((const script_args *)call->args)->context;
}

uint64_t *number_at(const hd_call *call, size_t operand)
{
    return call->operands[operand].data;
}

bool status_matches(hd_status got, hd_status wanted, const char *const *fragments, const char *file,
                    int line)
{
    const char *message = got ? hd_last_error()->message : "";
    while (*fragments && strstr(message, *fragments))
        fragments++;
    if (got == wanted && !*fragments)
        return true;
    g_autofree char *kept = g_strdup(message);
    return hd_fail("%s:%d: wanted \"%s\" (%s) but got \"%s\" (%s)", file, line,
                   hd_status_name(wanted), *fragments ? *fragments : "", hd_status_name(got),
                   kept) == HD_OK;
}

beacon make_beacon(const rig *on, const char *name)
{
    beacon self;
    assert_ok(hd_event_create(on->runtime, name, &self.event, &self.signaller));
    return self;
}

void beacon_signal(beacon *self, const rig *on)
{
    assert_ok(hd_signal(on->runtime, &self->signaller, HD_OK, NULL));
}

hd_status signal_beacon(const hd_call *call)
{
    beacon *self = context_of(call);
    return hd_signal(hd_call_runtime(call), &self->signaller, HD_OK, NULL);
}

static hd_status increment_unless_failed(const hd_call *call, hd_status outcome, void *unused)
{
    (void)unused;
    for (size_t i = 0; !outcome && i < call->operand_count; i++)
        ++*number_at(call, i);
    return outcome;
}

hd_status wait_for_beacon(const hd_call *call)
{
    const beacon *self = context_of(call);
    return increment_unless_failed(call, hd_wait(hd_call_runtime(call), self->event, HD_FOREVER),
                                   NULL);
}

hd_status suspend_until_beacon(const hd_call *call)
{
    const beacon *self = context_of(call);
    return hd_suspend(call, self->event, increment_unless_failed, NULL);
}

void await_dump(const rig *on, const char *words)
{
    for (bool found = false; !found; g_usleep(200)) {
        char *text = NULL;
        assert_ok(hd_dump(on->runtime, HD_DUMP_TEXT, &text));
        found = strstr(text, words) != NULL;
        free(text);
    }
}
