#include "stage.h"

#include <dlfcn.h>

#define MOST_CALLS 10000

typedef struct staged_task {
    hd_sched_task shared;
    order wanted;
} staged_task;

struct stage {
    hd_sched_host host;
    void *library, *state;
    const hd_scheduler_table *table;
    place *places;
    hd_worker_info *infos;
    const hd_worker_info **pointers;
    uint64_t all_devices;
    GPtrArray *tasks;
    uint32_t woken;
};

static bool wake(const hd_sched_host *host, uint32_t worker)
{
    stage *self = (stage *)host;
    assert_true(worker < host->worker_count);
    self->woken = worker;
    return true;
}

static bool operand(const hd_sched_host *host, const hd_sched_task *task, size_t index,
                    hd_sched_operand *found)
{
    (void)host;
    const order *wanted = &((const staged_task *)task)->wanted;
    if (index == G_N_ELEMENTS(wanted->uses) || !wanted->uses[index].datum)
        return false;
    const datum_use *use = &wanted->uses[index];
    *found = (hd_sched_operand){use->datum, use->bytes, use->mode};
    return true;
}

static uint32_t memory_of(const hd_sched_host *host, uint32_t worker)
{
    return ((const stage *)host)->places[worker].memory;
}

static uint64_t holders(const hd_sched_host *host, const hd_sched_task *task, size_t index)
{
    (void)host;
    uint64_t memories = ((const staged_task *)task)->wanted.uses[index].holders;
    return memories ? memories : 1;
}

stage *stage_open(const place *places, size_t count)
{
    stage *self = g_new0(stage, 1);
    self->places = g_memdup2(places, count * sizeof *places);
    self->infos = g_new(hd_worker_info, count);
    self->pointers = g_new(const hd_worker_info *, count);
    for (size_t i = 0; i < count; i++) {
        self->infos[i] = (hd_worker_info){.size = sizeof(hd_worker_info),
                                          .device = places[i].device,
                                          .numa_node = places[i].numa_node,
                                          .package = places[i].package};
        self->pointers[i] = &self->infos[i];
        self->all_devices |= UINT64_C(1) << places[i].device;
    }
    self->host = (hd_sched_host){.size = sizeof self->host,
                                 .worker_count = count,
                                 .workers = self->pointers,
                                 .wake = wake,
                                 .operand = operand,
                                 .memory_of = memory_of,
                                 .holders = holders};
    self->tasks = g_ptr_array_new_with_free_func(g_free);
    self->woken = HD_NO_WORKER;
    self->library = dlopen(BUILD_DIR "/.libs/heddle/heddle-scheduler-numa.so", RTLD_NOW);
    if (!self->library)
        g_error("%s", dlerror());
    self->table = ((const hd_plugin *)dlsym(self->library, "heddle_plugin"))->table;
    assert_int_equal(
        self->table->open(&(hd_host){.size = sizeof(hd_host)}, &self->host, &self->state), HD_OK);
    return self;
}

void stage_close(stage *self)
{
    self->table->close(self->state);
    dlclose(self->library);
    g_ptr_array_unref(self->tasks);
    g_free(self->places);
    g_free(self->infos);
    g_free((void *)self->pointers);
    g_free(self);
}

uint64_t stage_announce(stage *self, uint32_t by, order wanted)
{
    staged_task *task = g_new(staged_task, 1);
    g_ptr_array_add(self->tasks, task);
    *task = (staged_task){{.id = self->tasks->len,
                           .devices = wanted.devices ? wanted.devices : self->all_devices,
                           .worker = wanted.is_pinned ? wanted.worker : HD_NO_WORKER,
                           .priority = wanted.priority},
                          wanted};
    assert_int_equal(self->table->ready(self->state, &task->shared, by),
                     wanted.is_pinned ? wanted.worker : HD_WAKE_ANY);
    return self->tasks->len;
}

uint64_t ask(stage *self, uint32_t worker)
{
    const hd_sched_task *task = self->table->next(self->state, worker);
    assert_true(!task || hd_may_run(&self->host, task, worker));
    return task ? task->id : 0;
}

uint32_t woken(stage *self)
{
    uint32_t worker = self->woken;
    self->woken = HD_NO_WORKER;
    return worker;
}

uint64_t insist(stage *self, uint32_t worker)
{
    for (int calls = 0; calls < MOST_CALLS; calls++) {
        woken(self);
        uint64_t id = ask(self, worker);
        if (id || woken(self) != worker)
            return id;
    }
    fail_msg("worker %u is woken for ever, and gets nothing", worker);
    return 0;
}

void write_on(stage *self, uint32_t worker, uint64_t datum)
{
    uint64_t id = announce(self, OUTSIDE, .uses = {{HD_WRITE, datum, 1, 0}}, .is_pinned = true,
                           .worker = worker);
    assert_int_equal(ask(self, worker), id);
}
