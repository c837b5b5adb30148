/* One task at a time, in an order that does not depend on timing.
 *
 * Which tasks are ready depends on how far the program has got with submitting. So in every order
 * but submission's, tasks run only while the program waits, or once it has been quiet for a while.
 */
#include <heddle-plugin/scheduler.h>

#include <pthread.h>
#include <stdlib.h>

typedef enum order {
    SUBMISSION,
    REVERSE,
    RANDOM
} order;

typedef struct debug {
    const hd_sched_host *host;
    order order;
    uint64_t seed, patience;

    pthread_mutex_t lock;
    hd_sched_task *heap; /* a skew heap: `link` is the left child, `own.pointer` the right */
    uint32_t busy;       /* the worker that has the one task, or HD_NO_WORKER */
    uint64_t quiet_at;   /* when the program will have been quiet for long enough */
    uint64_t alarm;
    bool was_waiting;
} debug;

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94D049BB133111EB);
    return value ^ (value >> 31);
}

static bool runs_before(const debug *self, const hd_sched_task *a, const hd_sched_task *b)
{
    if (self->order == RANDOM)
        return scramble(scramble(self->seed) + a->id) < scramble(scramble(self->seed) + b->id);
    return self->host->precedes(self->host, a, b) == (self->order == SUBMISSION);
}

static hd_sched_task *meld(const debug *self, hd_sched_task *a, hd_sched_task *b)
{
    hd_sched_task *root = NULL;
    hd_sched_task **place = &root;
    while (a && b) {
        hd_sched_task *first = runs_before(self, a, b) ? a : b;
        b = first == a ? b : a;
        a = first->own.pointer;
        first->own.pointer = first->link;
        *place = first;
        place = &first->link;
    }
    *place = a ? a : b;
    return root;
}

static hd_status debug_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    debug *self = calloc(1, sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    self->host = sched;
    self->order = (order)host->option_int(host, "order");
    self->seed = sched->seed;
    self->patience = (uint64_t)host->option_int(host, "patience");
    self->busy = HD_NO_WORKER;
    pthread_mutex_init(&self->lock, NULL);
    *state = self;
    return HD_OK;
}

static void debug_close(void *state)
{
    debug *self = state;
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void debug_submitted(void *state, hd_sched_task *task)
{
    debug *self = state;
    (void)task;
    if (self->order == SUBMISSION)
        return;
    pthread_mutex_lock(&self->lock);
    self->quiet_at = self->host->now(self->host) + self->patience;
    pthread_mutex_unlock(&self->lock);
}

static uint32_t debug_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    debug *self = state;
    (void)worker;
    task->link = task->own.pointer = NULL;
    pthread_mutex_lock(&self->lock);
    self->heap = meld(self, self->heap, task);
    bool busy = self->busy != HD_NO_WORKER;
    pthread_mutex_unlock(&self->lock);
    return busy ? HD_WAKE_NONE : HD_WAKE_ANY;
}

static bool may_go(debug *self, uint32_t worker)
{
    if (self->order == SUBMISSION)
        return true;
    uint64_t now = self->host->now(self->host);
    /* However long a wait was, the program has not been quiet until some time after it. */
    if (self->was_waiting)
        self->quiet_at = now + self->patience;
    self->was_waiting = self->host->program_waits(self->host);
    if (self->was_waiting)
        return true;
    if (now >= self->quiet_at)
        return true;
    if (self->alarm <= now) {
        self->alarm = self->quiet_at;
        self->host->wake_at(self->host, worker, self->alarm);
    }
    return false;
}

static void wake_someone_for(const debug *self, const hd_sched_task *task)
{
    uint32_t worker = 0;
    while (!hd_may_run(self->host, task, worker))
        worker++;
    self->host->wake(self->host, worker);
}

static hd_sched_task *debug_next(void *state, uint32_t worker)
{
    debug *self = state;
    hd_sched_task *task = NULL;
    pthread_mutex_lock(&self->lock);
    /* Only now have all the successors of its task been announced. */
    if (self->busy == worker)
        self->busy = HD_NO_WORKER;
    if (self->heap && self->busy == HD_NO_WORKER && may_go(self, worker)) {
        if (hd_may_run(self->host, self->heap, worker)) {
            task = self->heap;
            self->heap = meld(self, task->link, task->own.pointer);
            self->busy = worker;
        } else {
            wake_someone_for(self, self->heap);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static const hd_option options[] = {
    HD_OPTION("order", HD_OPTION_CHOICE, "submission", .choices = "submission|reverse|random",
              .help = "which of the ready tasks runs next"),
    HD_OPTION("patience", HD_OPTION_DURATION, "250 ms", .min = 0, .max = 86400e9,
              .help = "how long after the last submission tasks run although nobody waits"),
};

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_REPRODUCIBLE,
    .open = debug_open,
    .close = debug_close,
    .ready = debug_ready,
    .next = debug_next,
    .submitted = debug_submitted,
};

HD_PLUGIN(.kind = "scheduler", .name = "debug", .version = PACKAGE_VERSION,
          .summary = "one task at a time, in submission, reverse or seeded random order",
          HD_OPTIONS(options), .table = &table);
