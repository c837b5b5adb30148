/* A test double for one thread, which does as its options say. It knows a task by the first letter
 * of its kernel.
 *
 * plan   "ab c": worker 0 runs a and then b, and worker 1 runs c. Without one, tasks go to workers
 *        at random, and so do prefetches.
 * hints  ".b15 ac20": b is prefetched to memory 1 when it is submitted, as needed at 5; c to memory
 *        2 when a, whose successor it is, has finished.
 *
 * $SCRIPT_HAS_NO_FLAGS takes its flags away. */
#include <heddle-plugin/scheduler.h>

#include <glib.h>
#include <stdio.h>

#define STORAGE 24

typedef struct script {
    const hd_host *host;
    const hd_sched_host *sched;
    char **plan, **hints;
    size_t *done;   /* of each worker's plan */
    GQueue *queues; /* for each worker */
    GRand *random;
    uint32_t memory_count;
    bool tells;
} script;

static bool has_fault(const script *self, const char *fault)
{
    return g_str_equal(self->host->option_text(self->host, "fault"), fault);
}

static char letter_of(const script *self, const hd_sched_task *task)
{
    return self->sched->kernel_name(self->sched, task)[0];
}

static uint32_t pick(const script *self, size_t count)
{
    return (uint32_t)g_rand_int_range(self->random, 0, (gint32)count);
}

static void tell(const script *self, const char *slot, const hd_sched_task *task, uint32_t worker)
{
    const hd_sched_host *sched = self->sched;
    if (!self->tells)
        return;
    printf("%g %s %c by %d%s", (double)sched->now(sched) / 1e9, slot, letter_of(self, task),
           (int)worker, sched->program_waits(sched) ? " waited for" : "");
    const hd_sched_task *later;
    for (size_t i = 0; (later = sched->successor(sched, task, i)); i++)
        printf("%s%c", i ? "" : " before ", letter_of(self, later));
    hd_sched_operand operand;
    for (size_t i = 0; sched->operand(sched, task, i, &operand); i++)
        printf(" [%d bytes, mode %d, in %d]", (int)operand.bytes, (int)operand.mode,
               (int)sched->holders(sched, task, i));
    putchar('\n');
}

static void tell_estimates(const script *self, const hd_sched_task *task)
{
    const hd_sched_host *sched = self->sched;
    printf("  devices %d, durations", (int)task->devices);
    for (uint32_t i = 0; i < sched->worker_count; i++) {
        uint64_t duration = sched->duration(sched, task, i);
        printf(" %g", duration == HD_NO_ESTIMATE ? -1 : (double)duration / 1e9);
    }
    hd_sched_transfer time = sched->transfer(sched, task, 0, 0, self->memory_count - 1);
    printf(", transfer %g + %g\n", (double)time.occupancy / 1e9, (double)time.delay / 1e9);
}

static void follow_hints(const script *self, char moment, const hd_sched_task *task)
{
    const hd_sched_host *sched = self->sched;
    for (char **hint = self->hints; *hint; hint++)
        if (strlen(*hint) == 4 && (*hint)[0] == moment && (*hint)[1] == letter_of(self, task))
            sched->prefetch(sched, task, (uint32_t)((*hint)[2] - '0'),
                            (uint64_t)((*hint)[3] - '0'));
    if (!*self->plan && pick(self, 2))
        sched->prefetch(sched, task, pick(self, self->memory_count), pick(self, 100));
}

static hd_status script_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    script *self = *state = g_new(script, 1);
    *self = (script){host,
                     sched,
                     .plan = g_strsplit(host->option_text(host, "plan"), " ", -1),
                     .hints = g_strsplit(host->option_text(host, "hints"), " ", -1),
                     .done = g_new0(size_t, sched->worker_count),
                     .queues = g_new0(GQueue, sched->worker_count),
                     .random = g_rand_new_with_seed((guint32)sched->seed),
                     .tells = host->option_int(host, "tell")};
    for (uint32_t i = 0; i < sched->worker_count; i++) {
        const hd_worker_info *info = sched->workers[i];
        self->memory_count = MAX(self->memory_count, sched->memory_of(sched, i) + 1);
        if (self->tells)
            printf("worker %u: %s %s %s, device %u, node %d, package %d, memory %u of %d\n", i,
                   info->device_name, info->family, info->engine, info->device, info->numa_node,
                   info->package, sched->memory_of(sched, i), (int)info->memory_size);
    }
    return HD_OK;
}

static void script_close(void *state)
{
    script *self = state;
    g_strfreev(self->plan);
    g_strfreev(self->hints);
    g_free(self->done);
    g_free(self->queues);
    g_rand_free(self->random);
    g_free(self);
}

static void script_submitted(void *state, hd_sched_task *task)
{
    static const char zeros[STORAGE];
    if ((uintptr_t)task->own.pointer % 16 || memcmp(task->own.pointer, zeros, STORAGE) != 0)
        abort();
    memset(task->own.pointer, (int)task->id, STORAGE);
    tell(state, "submitted", task, HD_NO_WORKER);
    follow_hints(state, '.', task);
}

static uint32_t script_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    script *self = state;
    tell(self, "ready", task, worker);
    if (self->tells)
        tell_estimates(self, task);
    follow_hints(self, '!', task);
    uint32_t chosen = 0;
    while (*self->plan && !strchr(self->plan[chosen], letter_of(self, task)))
        chosen++;
    for (bool is_first = true; !*self->plan && (is_first || !hd_may_run(self->sched, task, chosen));
         is_first = false)
        chosen = pick(self, self->sched->worker_count);
    g_queue_push_tail(&self->queues[chosen], task);
    if (has_fault(self, "wakes-nobody"))
        return HD_WAKE_NONE;
    if (has_fault(self, "wakes-a-stranger"))
        self->sched->wake(self->sched, 77);
    if (has_fault(self, "aborts") && letter_of(self, task) == 'b')
        abort();
    return chosen;
}

static hd_sched_task *script_next(void *state, uint32_t worker)
{
    script *self = state;
    const hd_sched_host *sched = self->sched;
    uint64_t start = (uint64_t)self->host->option_int(self->host, "start");
    if (has_fault(self, "wakes-for-ever")) {
        sched->wake(sched, worker);
        return NULL;
    }
    if (has_fault(self, "alarms-for-ever"))
        start = sched->now(sched) + 1000;
    if (sched->now(sched) < start) {
        sched->wake_at(sched, worker, start / 2); /* the next one replaces it */
        sched->wake_at(sched, worker, start);
        return NULL;
    }
    GQueue *queue = &self->queues[worker];
    for (GList *each = queue->head; each; each = each->next) {
        hd_sched_task *task = each->data;
        if (*self->plan && letter_of(self, task) != self->plan[worker][self->done[worker]])
            continue;
        self->done[worker]++;
        g_queue_delete_link(queue, each);
        return has_fault(self, "invents") ? (hd_sched_task *)(void *)self : task;
    }
    if (has_fault(self, "polls"))
        sched->wake(sched, worker);
    return NULL;
}

static void script_finished(void *state, hd_sched_task *task, uint32_t worker)
{
    const script *self = state;
    if (((const unsigned char *)task->own.pointer)[STORAGE - 1] != (unsigned char)task->id)
        abort();
    tell(self, "finished", task, worker);
    const hd_sched_task *later;
    for (size_t i = 0; (later = self->sched->successor(self->sched, task, i)); i++)
        follow_hints(self, letter_of(self, task), later);
}

static hd_scheduler_table table = {.size = sizeof table,
                                   .flags = HD_SCHEDULER_ESTIMATES | HD_SCHEDULER_LOOKS_AHEAD,
                                   .open = script_open,
                                   .close = script_close,
                                   .ready = script_ready,
                                   .next = script_next,
                                   .submitted = script_submitted,
                                   .finished = script_finished,
                                   .task_storage = STORAGE};

__attribute__((constructor)) static void prepare(void)
{
    if (g_getenv("SCRIPT_HAS_NO_FLAGS"))
        table.flags = 0;
}

static const hd_option options[] = {
    HD_OPTION("plan", HD_OPTION_TEXT, "", .help = "each worker's tasks"),
    HD_OPTION("hints", HD_OPTION_TEXT, "", .help = "prefetches"),
    HD_OPTION("start", HD_OPTION_DURATION, "0", .help = "nothing runs before"),
    HD_OPTION("tell", HD_OPTION_BOOL, "false", .help = "print what the host says"),
    HD_OPTION("fault", HD_OPTION_TEXT, "none", .help = "the rule to break"),
};

HD_PLUGIN(.kind = "scheduler", .name = "script", .version = "1.0", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
