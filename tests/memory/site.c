#include "site.h"

static uint8_t *byte_of(const hd_operand *operand, size_t index)
{
    size_t row = index / operand->width;
    return (uint8_t *)operand->data + row / operand->rows % operand->planes * operand->plane_pitch +
           row % operand->rows * operand->pitch + index % operand->width;
}

static size_t size_of(const hd_operand *operand)
{
    return operand->width * operand->rows * operand->planes;
}

hd_status step_run(const hd_call *call)
{
    const step_args *args = call->args;
    if (args->trace) {
        args->trace->device = call->device;
        args->trace->runs++;
    }
    if (args->stops_at) {
        latch_raise(&args->stops_at->entered);
        latch_await(&args->stops_at->lifted, 1);
    }
    for (size_t i = 0; call->operand_count && i < size_of(call->operands); i++) {
        unsigned sum = args->add;
        for (size_t k = args->from_zero; k < call->operand_count; k++)
            sum += *byte_of(&call->operands[k], i);
        *byte_of(call->operands, i) = (uint8_t)sum;
    }
    return args->fails ? hd_fail("it tripped") : HD_OK;
}

site site_open_with(const char *scheduler, const char *options, const char *devices, ...)
{
    va_list arguments;
    va_start(arguments, devices);
    g_autofree char *list = g_strdup_vprintf(devices, arguments);
    va_end(arguments);
    list[strlen(list) - 1] = '\0'; /* the last comma */
    hd_runtime *runtime =
        open_configured("plugin_path = [ \"%s\" ]; scheduler = %s; runtime = { %s }; "
                        "devices = ( %s );",
                        BUILD_DIR "/tests/runtime/.libs", scheduler, options, list);
    return (site){.rig = rig_around(runtime),
                  .runtime = runtime,
                  .board = hd_device_native(runtime, "board0", "board"),
                  .other = hd_device_native(runtime, "board1", "board"),
                  .step = make_kernel(runtime, "step", step_run)};
}

void site_close(const site *self)
{
    rig_close(&self->rig);
}

void site_wait(const site *self)
{
    rig_wait(&self->rig);
}

static hd_status defer_once(const hd_call *call)
{
    detour *self = context_of(call);
    hd_status status = latch_count(&self->started) ? HD_OK : hd_defer(call, &self->go);
    latch_raise(&self->started);
    return status;
}

hd_task detour_prepare(detour *self, const site *on, hd_graph *graph)
{
    *self = (detour){.started = LATCH, .host = BARRIER};
    return submit(on->runtime, SCRIPT(&on->rig, defer_once, self), ON_HOST, .record = graph);
}

void detour_begin(detour *self, const site *on)
{
    latch_await(&self->started, 1);
    submit(on->runtime, STEP(on, .stops_at = &self->host), ON_HOST);
    latch_await(&self->host.entered, 1);
    assert_ok(hd_signal(on->runtime, &self->go, HD_OK, NULL));
}

void detour_end(detour *self)
{
    latch_raise(&self->host.lifted);
}

hd_access acquire_in(const site *on, const char *space, hd_use use)
{
    hd_access access = {0};
    assert_ok(hd_acquire(on->runtime, use, space, &access));
    return access;
}

void release(const site *on, const hd_access *access)
{
    assert_ok(hd_release(on->runtime, access));
}

hd_buffer *make_filled(const site *on, size_t size, uint8_t value)
{
    hd_buffer *buffer = make_unwritten(on->runtime, NULL, size);
    hd_access access = acquire(on->runtime, hd_write(buffer));
    memset(access.operand.data, value, size);
    release(on, &access);
    return buffer;
}

hd_kernel *make_kernel_as(const site *on, const hd_kernel_desc *desc)
{
    hd_kernel *kernel = NULL;
    assert_ok(hd_kernel_create(on->runtime, desc, &kernel));
    return kernel;
}

void await_count(const _Atomic uint64_t *counter, uint64_t count)
{
    while (*counter < count)
        g_usleep(100);
}

bool operand_is_all(const hd_operand *operand, uint8_t value)
{
    size_t i = 0;
    while (i < size_of(operand) && *byte_of(operand, i) == value)
        i++;
    return i == size_of(operand);
}

bool memory_is_all(const void *memory, size_t size, uint8_t value)
{
    return operand_is_all(&(hd_operand){(void *)memory, size, 1, size, 1, size}, value);
}

void check_bytes(const site *on, hd_use use, uint8_t value, const char *file, int line)
{
    hd_access access;
    check_status(hd_acquire(on->runtime, use, NULL, &access), HD_OK, (const char *[]){NULL}, file,
                 line);
    bool right = operand_is_all(&access.operand, value);
    unsigned first = *byte_of(&access.operand, 0);
    release(on, &access);
    if (!right) {
        print_error("not every byte is %u; the first is %u\n", value, first);
        _fail(file, line);
    }
}

void check_moved(const site *on, board_view *board, uint64_t in, uint64_t out, const char *file,
                 int line)
{
    check_status(hd_wait_all(on->runtime, HD_FOREVER), HD_OK, (const char *[]){NULL}, file, line);
    guint64 came = atomic_exchange(&board->bytes[HD_QUEUE_IN], 0);
    guint64 went = atomic_exchange(&board->bytes[HD_QUEUE_OUT], 0);
    if (came != in || went != out) {
        print_error("%" G_GUINT64_FORMAT " bytes came in and %" G_GUINT64_FORMAT " went out\n",
                    came, went);
        _fail(file, line);
    }
}
