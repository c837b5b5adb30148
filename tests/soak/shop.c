#include "shop.h"

#include <heddle/tools.h>

#include <glib.h>
#include <stdio.h>

#define HOST_WORKERS 2
#define SPARE_THREADS (3 * CLIENTS)
/* Each of the four workers may hoard 64. */
#define SPARE_NESTS 320
#define SPARE_SCOPES 48

void complain(const char *file, int line, const char *words)
{
    (void)fprintf(stderr, "soak: %s:%d: %s is false; the last error is \"%s\": %s\n", file, line,
                  words, hd_status_name(hd_last_error()->code), hd_last_error()->message);
    abort();
}

typedef uint64_t formula(uint64_t target, uint64_t source, uint64_t number);

static hd_status apply(const hd_call *call, formula *next, bool reads)
{
    const hd_operand *target = call->operands;
    const hd_operand *source = call->operand_count > 1 ? &call->operands[1] : NULL;
    uint64_t number = call->args_size ? *(const uint64_t *)call->args : 0;
    size_t columns = target->width / CELL;
    for (size_t i = 0; i < columns * target->rows; i++) {
        uint64_t *cell =
            (uint64_t *)((char *)target->data + i / columns * target->pitch) + i % columns;
        size_t at =
            source ? i * CELL / source->width * source->pitch + i * CELL % source->width : 0;
        *cell =
            next(reads ? *cell : 0, source ? *(uint64_t *)((char *)source->data + at) : 0, number);
    }
    return HD_OK;
}

static uint64_t sum_of(uint64_t target, uint64_t source, uint64_t number)
{
    return target + source + number;
}

static hd_status set(const hd_call *call)
{
    return apply(call, sum_of, false);
}

static hd_status add(const hd_call *call)
{
    return apply(call, sum_of, true);
}

static hd_status mix(const hd_call *call)
{
    return apply(call, mixed, true);
}

static hd_status failing(const hd_call *call)
{
    (void)call;
    return hd_fail("it broke");
}

static hd_region row_of(hd_region box, size_t row)
{
    return hd_range(box.buffer, box.offset + row * box.pitch, box.width);
}

/* A child for each row. */
static hd_status parent(const hd_call *call)
{
    const errand *job = call->args;
    hd_region target = hd_call_region(call, 0);
    hd_region source = hd_call_region(call, 1);
    for (size_t row = 0; row < target.rows; row++) {
        hd_task_desc child = {
            job->at->mix, HD_USES(hd_readwrite(row_of(target, row)), hd_read(row_of(source, row))),
            HD_ARGS(&job->number)};
        must(hd_submit(job->at->runtime, &child, NULL));
    }
    return HD_OK;
}

/* With a time-out, a wait passes the worker to another thread. */
static hd_status waiting_parent(const hd_call *call)
{
    const errand *job = call->args;
    (void)parent(call);
    return hd_wait_all(job->at->runtime, HD_FOREVER - job->number % 2);
}

static hd_status resume(const hd_call *call, hd_status outcome, void *unused)
{
    (void)unused;
    return outcome ? outcome : mix(call);
}

static hd_status suspending(const hd_call *call)
{
    return hd_suspend(call, ((const errand *)call->args)->event, resume, NULL);
}

static hd_kernel *make_kernel(const shop *self, const char *name, hd_cpu_function cpu,
                              uint64_t flags)
{
    hd_kernel *made;
    must(hd_kernel_create(self->runtime, &(hd_kernel_desc){name, cpu, .flags = flags}, &made));
    return made;
}

/* The clients' buffers do not fit either board, and the second has less room than it says. */
static hd_runtime *open_runtime(const char *scheduler, uint64_t seed)
{
    g_autofree char *text = g_strdup_printf(
        "plugin_path = [ \"" BUILD_DIR "/tests/runtime/.libs\" ]; scheduler = \"%s\";"
        "devices = ( { plugin = \"cpu\"; workers = %d; },"
        "            { plugin = \"board\"; queues = 2; memory_limit = \"8 KiB\"; },"
        "            { plugin = \"mute-board\"; memory_limit = \"8 KiB\"; room = \"5 KiB\"; } );"
        "profilers = ( %s ); runtime = { window = 64; kept_failures = %d; seed = %u; };",
        scheduler, HOST_WORKERS,
        g_str_equal(scheduler, "fifo") ? "{ plugin = \"stats\"; output = \"/dev/null\"; }" : "",
        KEPT_FAILURES, (unsigned)seed);
    hd_config *config;
    hd_runtime *runtime;
    must(hd_config_parse(text, "soak.conf", &config));
    must(hd_open_with(config, &runtime));
    hd_config_free(config);
    return runtime;
}

void shop_open(shop *self, const char *scheduler, uint64_t seed)
{
    *self = (shop){scheduler, open_runtime(scheduler, seed), .is_stormy = false};
    self->boards[0] = hd_device_native(self->runtime, "board0", "board");
    self->boards[1] = hd_device_native(self->runtime, "board1", "board");
    self->set = make_kernel(self, "set", set, 0);
    self->add = make_kernel(self, "add", add, 0);
    self->mix = make_kernel(self, "mix", mix, 0);
    self->failing = make_kernel(self, "failing", failing, 0);
    self->parent = make_kernel(self, "parent", parent, HD_KERNEL_DELEGATES);
    self->waiting_parent = make_kernel(self, "waiting parent", waiting_parent, HD_KERNEL_WAITS);
    self->suspending = make_kernel(self, "suspending", suspending, HD_KERNEL_ON_HOST);
    must(hd_reducer_create(self->runtime, self->set, self->add, &self->sum));
    must(hd_graph_cache_create(self->runtime, 4, &self->graphs));
    hd_buffer_desc tally = {CELL, .flags = HD_BUFFER_ZEROED};
    must(hd_buffer_create(self->runtime, &tally, &self->tally));
}

/* Tasks that are all under way at once, since each waits for the last to start. */
typedef struct crowd {
    const shop *at;
    hd_task event;
    hd_signaller signaller;
    atomic_uint missing;
} crowd;

typedef struct member {
    crowd *of;
} member;

static crowd *join_crowd(const hd_call *call)
{
    crowd *all = ((const member *)call->args)->of;
    if (--all->missing == 0)
        must(hd_signal(all->at->runtime, &all->signaller, HD_OK, NULL));
    return all;
}

static hd_status hold_a_thread(const hd_call *call)
{
    const crowd *all = join_crowd(call);
    return hd_wait(all->at->runtime, all->event, HD_FOREVER);
}

static hd_status pass_outcome_on(const hd_call *call, hd_status outcome, void *unused)
{
    (void)call;
    (void)unused;
    return outcome;
}

static hd_status hold_a_nest(const hd_call *call)
{
    const crowd *all = join_crowd(call);
    for (size_t i = 0; i < LARGEST_BOX; i++) {
        hd_use use = hd_untracked(hd_call_region(call, i % call->operand_count));
        hd_task_desc child = {all->at->add, HD_USES(use), HD_ARGS(&(uint64_t){0}),
                              HD_ON_FAMILY("cpu")};
        must(hd_submit(all->at->runtime, &child, NULL));
    }
    return hd_suspend(call, all->event, pass_outcome_on, NULL);
}

static void gather_crowd(const shop *self, hd_kernel *kernel, uint32_t size)
{
    crowd all = {self, .missing = size};
    must(hd_event_create(self->runtime, NULL, &all.event, &all.signaller));
    hd_use uses[2];
    for (size_t i = 0; i < G_N_ELEMENTS(uses); i++) {
        hd_buffer *buffer;
        must(hd_buffer_create(self->runtime, &(hd_buffer_desc){CELL, .flags = HD_BUFFER_ZEROED},
                              &buffer));
        uses[i] = hd_read(hd_range(buffer, 0, 0));
    }
    for (uint32_t i = 0; i < size; i++) {
        hd_task_desc one = {kernel, uses, G_N_ELEMENTS(uses), HD_ARGS(&(member){&all}),
                            HD_ON_WORKER(i % HOST_WORKERS)};
        must(hd_submit(self->runtime, &one, NULL));
    }
    must(hd_wait_all(self->runtime, HD_FOREVER));
}

void shop_reach_peak(const shop *self)
{
    hd_task handle;
    for (size_t i = 0; i < KEPT_FAILURES; i++)
        must(
            hd_submit(self->runtime, &(hd_task_desc){self->failing, HD_ON_FAMILY("cpu")}, &handle));
    insist(hd_wait_all(self->runtime, HD_FOREVER) == HD_FAILED);
    hd_scope *scopes[SPARE_SCOPES];
    hd_buffer *scratch;
    for (size_t i = 0; i < SPARE_SCOPES; i++) {
        must(hd_scope_create(self->runtime, NULL, &scopes[i]));
        must(hd_scope_scratch(scopes[i], CELL, &scratch));
    }
    for (size_t i = 0; i < SPARE_SCOPES; i++)
        hd_scope_close(scopes[i]);
    gather_crowd(self, make_kernel(self, "hold a thread", hold_a_thread, HD_KERNEL_WAITS),
                 HOST_WORKERS * SPARE_THREADS);
    gather_crowd(self, make_kernel(self, "hold a nest", hold_a_nest, HD_KERNEL_ON_HOST),
                 SPARE_NESTS);
}

void shop_settle(shop *self)
{
    /* The clients have judged each failure. */
    insist(!hd_wait_all(self->runtime, HD_FOREVER) || hd_last_error()->task);
    hd_access access;
    must(hd_acquire(self->runtime, hd_read(self->tally), NULL, &access));
    insist(*(uint64_t *)access.operand.data == self->tallied);
    must(hd_release(self->runtime, &access));
}

void shop_close(shop *self)
{
    must(hd_close(self->runtime));
}
