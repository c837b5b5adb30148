#include "stage.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Two cpu workers come first. Without the device, the program's lane follows them. */
enum {
    CPU_WORKERS = 2,
    DRIVER = CPU_WORKERS,
    FIRST_ENGINE,
    COPY_IN = FIRST_ENGINE + 2,
    COPY_OUT,
    ALL_LANES
};

enum {
    KERNELS = 4,
    BUFFERS = 4,
    FUTURE_PHASE = 40,
    FUTURE_VALUE = 200
};

#define TASK_NS UINT64_C(10000)

struct stage {
    hd_profile_host profile; /* first, so that it leads back here */
    tale tale;
    hd_host *host;
    hd_profiler_table table;
    void *state;
    hd_worker_info infos[ALL_LANES];
    const hd_worker_info *lanes[ALL_LANES];
    GArray *events[ALL_LANES + 1];
    char *long_name;
};

static const char *name_of(const stage *self, const char *const *plain, size_t index)
{
    const char *const odd[] = {"a \"quoted\\ name\n\t<b>&{x}|", "%s%s%s%n",
                               "\xff\xfe\x01 caf\xc3\xa9", self->long_name};
    return (self->tale.has_odd_names ? odd : plain)[index];
}

static const char *kernel_name(const hd_profile_host *host, uint32_t kernel)
{
    static const char *const plain[KERNELS] = {"load", "scale", "sum", "store"};
    require(kernel < KERNELS, "it asked for the name of kernel %u, which no event has", kernel);
    return name_of((const stage *)host, plain, kernel);
}

static const char *phase_name(const hd_profile_host *host, uint32_t phase)
{
    static const char *const names[] = {"idle",    "intake",       "wait", "window full",
                                        "reclaim", "bulk release", "fetch"};
    if (phase < G_N_ELEMENTS(names))
        return names[phase];
    return ((const stage *)host)->tale.is_from_future && phase <= FUTURE_PHASE ? "later phase"
                                                                               : NULL;
}

static const char *buffer_name(const hd_profile_host *host, uint64_t buffer)
{
    static const char *const plain[BUFFERS] = {"a", "b", "c", "d"};
    const stage *self = (const stage *)host;
    if (buffer == 0 || buffer > BUFFERS || (self->tale.has_odd_names && buffer == 2))
        return NULL;
    return name_of(self, plain, buffer - 1);
}

static const char *task_name(const hd_profile_host *host, uint64_t task)
{
    static const char *const plain[] = {"north", "east", "south", "west"};
    const stage *self = (const stage *)host;
    return self->tale.has_odd_names && task % 2 ? name_of(self, plain, task / 2 % 4) : NULL;
}

static uint64_t now(const hd_profile_host *host)
{
    return (((const stage *)host)->tale.tasks + 2) * TASK_NS;
}

/* The events */

static bool is_sent(const stage *self, uint16_t kind)
{
    if (self->tale.sends_all_kinds)
        return true;
    bool follows_task =
        (kind >= HD_PROFILE_USE && kind <= HD_PROFILE_PLANES) || kind == HD_PROFILE_TERMS;
    return kind < 64 && self->table.kinds & HD_PROFILE_BIT(follows_task ? HD_PROFILE_TASK : kind);
}

/* Every kind of event is three words. */
static void emit(stage *self, size_t lane, uint16_t kind, uint32_t detail, uint64_t first,
                 uint64_t second, uint64_t third)
{
    hd_profile_event event = {kind, (uint16_t)lane, detail, .run = {first, second, third}};
    if (is_sent(self, kind))
        g_array_append_val(self->events[lane], event);
}

static void tell_submission(stage *self, uint64_t id, uint32_t kernel)
{
    size_t lane = self->profile.lane_count;
    emit(self, lane, HD_PROFILE_TASK, kernel, id, 0, 0);
    emit(self, lane, HD_PROFILE_USE, HD_READWRITE, id % BUFFERS + 1, 0, 4096);
    emit(self, lane, HD_PROFILE_USE, HD_READ, (id + 1) % BUFFERS + 1, 64, 32);
    emit(self, lane, HD_PROFILE_ROWS, 0, 4, 128, 0);
    emit(self, lane, HD_PROFILE_PLANES, 0, 2, 1024, 0);
    emit(self, lane, HD_PROFILE_TERMS, id % 4 ? 1 : 2, id * TASK_NS, 1 + 2 * self->tale.has_device,
         HD_NO_WORKER);
    for (uint64_t back = 1; back < MIN(id, 3); back++)
        emit(self, lane, HD_PROFILE_EDGE, (uint32_t)(id + back) % 4, id, id - back, 0);
    if (id > 1 && id % 5 == 0)
        emit(self, lane, HD_PROFILE_EDGE, HD_HAZARD_AFTER, id, id - 1, 0);
}

static void tell_run(stage *self, uint64_t id, uint32_t kernel, uint64_t time)
{
    size_t lane = id % CPU_WORKERS;
    size_t other = !lane;
    emit(self, lane, HD_PROFILE_PHASE, HD_PHASE_IDLE, 0, time, time + 500);
    emit(self, lane, HD_PROFILE_PHASE, HD_PHASE_INTAKE, 1, time + 500, time + 600);
    emit(self, lane, HD_PROFILE_QUEUE, 0, time + 700, id % 3, id % 7);
    if (self->tale.has_device && id % 3 == 0) {
        uint64_t way = self->tale.is_from_future ? FUTURE_VALUE : HD_WAY_OPERATOR + id % 5;
        emit(self, COPY_IN, HD_PROFILE_COPY, 0, 4096, time, time + 900);
        emit(self, DRIVER, HD_PROFILE_LAUNCH, kernel, id, way, id % 2);
        emit(self, COPY_OUT, HD_PROFILE_COPY, 1, 4096, time + 6000, time + 7000);
        lane += FIRST_ENGINE;
        other += FIRST_ENGINE;
    }
    emit(self, lane, HD_PROFILE_RUN, kernel, id, time + 1000, time + (id % 6 ? 5000 : 1000));
    if (id % 4 == 0)
        emit(self, other, HD_PROFILE_BLOCK, kernel, id, time + 1000, time + 4000);
}

static void tell_future(stage *self, uint64_t id, uint64_t time)
{
    static const uint16_t kinds[] = {HD_PROFILE_LAUNCH + 20, 63, 64, 1000, UINT16_MAX};
    size_t lane = id % (self->profile.lane_count + 1);
    emit(self, lane, kinds[id % G_N_ELEMENTS(kinds)], UINT32_MAX, UINT64_MAX, UINT64_MAX, 1);
    emit(self, 0, HD_PROFILE_PHASE, FUTURE_PHASE, 0, time + 8000, time + 9000);
}

static void tell_task(stage *self, uint64_t id)
{
    uint32_t kernel = id % KERNELS;
    uint64_t time = id * TASK_NS;
    tell_submission(self, id, kernel);
    if (id % 11 != 0)
        tell_run(self, id, kernel, time);
    /* One task in eleven fails, and the next is skipped. */
    uint64_t status = self->tale.is_from_future ? FUTURE_VALUE : HD_FAILED;
    if (id % 11 == 10 || id % 11 == 0)
        emit(self, 0, HD_PROFILE_FAULT, kernel, id, id - (id % 11 == 0), status);
    if (id % 10 == 0)
        emit(self, self->profile.lane_count, HD_PROFILE_PHASE, HD_PHASE_WAIT + id / 10 % 4, 0,
             time - 10 * TASK_NS, time + TASK_NS);
    if (self->tale.is_from_future)
        tell_future(self, id, time);
}

/* Delivering them */

typedef struct delivery {
    stage *to;
    const hd_profile_event *events;
    size_t count;
    hd_status status;
} delivery;

static void *call_consume(void *argument)
{
    delivery *one = argument;
    one->status = one->to->table.consume(one->to->state, one->events, one->count);
    return NULL;
}

/* The copy ends where a page that cannot be touched begins. Its addresses are never used again. */
static void consume_guarded(delivery *one)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = one->count * sizeof(hd_profile_event);
    size_t size = (bytes + page - 1) / page * page;
    char *pages = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && mprotect(pages, size, PROT_READ | PROT_WRITE) == 0,
            "it could not be tried: %s", g_strerror(errno));
    one->events = memcpy(pages + size - bytes, one->events, bytes);
    mprotect(pages, size, PROT_READ);
    call_consume(one);
    mprotect(pages, size, PROT_NONE);
}

static hd_status deliver(delivery one)
{
    child_stage("running its \"consume\"");
    if (one.to->tale.guards_batches)
        consume_guarded(&one);
    else if (one.to->tale.changes_thread)
        pthread_join(start_thread(call_consume, &one), NULL);
    else
        call_consume(&one);
    return one.status;
}

/* Lanes take turns, the program's last, so a task's run may arrive before its submission. */
hd_status stage_perform(stage *self)
{
    bool more = true;
    for (size_t first = 0; more; first += self->tale.batch) {
        more = false;
        for (size_t lane = 0; lane <= self->profile.lane_count; lane++) {
            const GArray *events = self->events[lane];
            if (first >= events->len)
                continue;
            more = true;
            hd_status status =
                deliver((delivery){self, &g_array_index(events, hd_profile_event, first),
                                   MIN(events->len - first, self->tale.batch), HD_OK});
            if (status != HD_OK)
                return status;
        }
    }
    return HD_OK;
}

stage *stage_new(const subject *tested, tale story)
{
    static const char *const engines[ALL_LANES] = {"core",   "core",    "driver",  "cube",
                                                   "vector", "copy in", "copy out"};
    stage *self = g_new0(stage, 1);
    self->profile = (hd_profile_host){.size = sizeof self->profile,
                                      .lane_count = story.has_device ? ALL_LANES : CPU_WORKERS,
                                      .lanes = self->lanes,
                                      .worker_count = CPU_WORKERS + story.has_device,
                                      .scheduler = "ws",
                                      .kernel_name = kernel_name,
                                      .phase_name = phase_name,
                                      .now = now,
                                      .buffer_name = buffer_name,
                                      .task_name = task_name};
    self->tale = story;
    self->host = watched_host(tested);
    self->long_name = g_strnfill(5000, 'x');
    copy_sized(&self->table, sizeof self->table, tested->plugin->table);
    for (size_t lane = 0; lane < self->profile.lane_count; lane++) {
        self->infos[lane] = lane < CPU_WORKERS ? plain_worker("cpu0", "cpu", engines[lane], 0)
                                               : plain_worker("npu0", "npu", engines[lane], 1);
        self->lanes[lane] = &self->infos[lane];
    }
    for (size_t lane = 0; lane <= ALL_LANES; lane++)
        self->events[lane] = g_array_new(FALSE, FALSE, sizeof(hd_profile_event));
    for (uint64_t id = 1; id <= story.tasks; id++)
        tell_task(self, id);
    return self;
}

hd_status stage_open(stage *self)
{
    return IN_SLOT("open", self->table.open(self->host, &self->profile, &self->state));
}

hd_status stage_close(stage *self)
{
    hd_status status = IN_SLOT("close", self->table.close(self->state));
    stage_free(self);
    return status;
}

void stage_free(stage *self)
{
    for (size_t lane = 0; lane <= ALL_LANES; lane++)
        g_array_unref(self->events[lane]);
    hd_host_free(self->host);
    g_free(self->long_name);
    g_free(self);
}
