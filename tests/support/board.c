/* A double of a queued device, as unforgiving as the rules allow: it holds operations back until
 * it is polled, poisons memory, aborts if the host breaks a rule, and fails on request. */
#include "board.h"

#include <heddle-plugin/device.h>

#include <glib.h>
#include <pthread.h>
#include <string.h>

#ifdef BOARD_IS_MUTE
#define BOARD_NAME "mute-board"
#define BOARD_DESCRIPTION "a mute test double"
#else
#define BOARD_NAME "board"
#define BOARD_DESCRIPTION "a test double"
#endif

#define MOST_QUEUES 6
#define POISON 0xDB
#define WORKSPACE 48

/* The choices of the option `fail`. */
typedef enum site {
    NOWHERE,
    ALLOCATE,
    COPY,
    COPY_LATER,
    LAUNCH,
    LAUNCH_LATER
} site;

typedef struct operation {
    const hd_copy *copy;
    const hd_launch *launch;
    hd_status outcome;
} operation;

typedef struct queue {
    struct board *owner;
    pthread_t thread;
    GQueue operations; /* those not yet polled */
    uint64_t polled, ended, released, added, watched;
    bool running;
} queue;

typedef struct board {
    board_view view;
    const hd_host *host;
    const hd_device_host *services;
    hd_engine_desc engine;
    hd_device_desc desc;
    site failing;
    int64_t countdown;
    uint64_t sites_passed;
    bool dies;
    uint64_t room;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *sizes; /* by handle */
    queue queues[MOST_QUEUES];
    bool dead, closing;
} board;

static size_t queue_total(const board *self)
{
    return HD_QUEUE_LAUNCH + self->desc.queue_count;
}

static bool any_is_running(const board *self)
{
    bool any = false;
    for (size_t i = 0; i < queue_total(self); i++)
        any |= self->queues[i].running;
    return any;
}

/* Under the lock: what becomes of a call that has come to this site. */
static hd_status fate(board *self, site here)
{
    bool fails = here && here == self->failing && --self->countdown == 0;
    uint64_t period = self->view.fault_every;
    fails |= here && period && !self->dead && ++self->sites_passed % period == 0;
    self->view.faults += fails;
    self->dead |= (fails && (self->dies || self->view.faults_are_fatal)) || self->view.dying;
    while (self->dead && any_is_running(self))
        pthread_cond_wait(&self->changed, &self->lock);
    if (self->dead)
        return self->host->fail(self->host, HD_DEVICE_LOST, "the board fell off the bus");
    return fails ? self->host->fail(self->host, HD_FAILED, "the board hiccupped") : HD_OK;
}

static void run_copy(const hd_copy *copy)
{
    for (size_t row = 0; row < copy->rows; row++) {
        char *host = (char *)copy->host + row * copy->host_pitch;
        char *here = (char *)copy->place.handle + copy->place.offset + row * copy->pitch;
        memcpy(copy->queue == HD_QUEUE_IN ? here : host, copy->queue == HD_QUEUE_IN ? host : here,
               copy->width);
    }
}

static hd_status run_launch(const hd_launch *launch)
{
    if (launch->way == HD_WAY_OPERATOR) {
        memset((char *)launch->workspace.handle + launch->workspace.offset, 0, WORKSPACE);
        memset(launch->call->operands->data, BOARD_OPERATOR_BYTE, launch->call->operands->width);
    }
    hd_status status = HD_OK;
    for (uint32_t block = launch->call->block_count;
         launch->way == HD_WAY_CPU && !status && block--;)
        status = launch->run(launch, block, 0);
    return status;
}

static void *serve(void *argument)
{
    queue *mine = argument;
    board *self = mine->owner;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        if (self->dead || mine->ended == mine->released) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        operation *next = g_queue_peek_nth(&mine->operations, (guint)(mine->ended - mine->polled));
        mine->running = true;
        pthread_mutex_unlock(&self->lock);
        void (*hook)(void) = self->view.before_copy_in;
        if (hook && mine == &self->queues[HD_QUEUE_IN])
            hook();
        if (next->copy)
            run_copy(next->copy);
        else if (!next->outcome)
            next->outcome = run_launch(next->launch);
        pthread_mutex_lock(&self->lock);
        mine->running = false;
        if (++mine->ended == mine->watched)
            self->services->ring(self->services, 0);
        if (self->dead)
            pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static hd_status board_open(const hd_host *host, const hd_device_host *services, void **state)
{
    static const char *const formats[] = {BOARD_FORMAT, HD_FORMAT_PORTABLE, HD_FORMAT_FUNCTION,
                                          NULL};
    static const char *const operators[] = {BOARD_OPERATOR, NULL};
    board *self = *state = g_new0(board, 1);
    self->host = host;
    self->services = services;
    self->failing = (site)host->option_int(host, "fail");
    self->countdown = host->option_int(host, "at");
    self->dies = host->option_int(host, "die");
    self->room = (uint64_t)host->option_int(host, "room");
    self->engine = (hd_engine_desc)HD_ENGINE("unit");
    self->desc = (hd_device_desc){
        .size = sizeof self->desc,
        .family = "board",
        .description = BOARD_DESCRIPTION,
        .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS |
                 (host->option_int(host, "unified") ? HD_DEVICE_UNIFIED : HD_DEVICE_ADDRESSES),
        .engines = &self->engine,
        .engine_count = 1,
        .formats = host->option_int(host, "builds") ? formats : formats + 2,
        .operators = operators,
        .queue_count = (size_t)host->option_int(host, "queues"),
        .memory_size = (uint64_t)1 << 30,
        .largest_allocation = (uint64_t)host->option_int(host, "largest"),
        .alignment = (size_t)host->option_int(host, "alignment"),
        .tail_padding = (size_t)host->option_int(host, "padding")};
    self->sizes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    for (size_t i = 0; i < queue_total(self); i++) {
        self->queues[i].owner = self;
        if (pthread_create(&self->queues[i].thread, NULL, serve, &self->queues[i]))
            g_error("the board cannot start a thread");
    }
    return HD_OK;
}

static void board_close(void *state)
{
    board *self = state;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < queue_total(self); i++) {
        pthread_join(self->queues[i].thread, NULL);
        g_assert(self->dead || !self->queues[i].operations.length);
        g_queue_clear_full(&self->queues[i].operations, g_free);
    }
    g_assert(g_hash_table_size(self->sizes) == 0);
    g_hash_table_destroy(self->sizes);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
    g_free(self);
}

static const hd_device_desc *board_describe(void *state, uint32_t index)
{
    return index ? NULL : &((board *)state)->desc;
}

static hd_status board_allocate(void *state, G_GNUC_UNUSED uint32_t device, size_t size,
                                void **handle)
{
    board *self = state;
    pthread_mutex_lock(&self->lock);
    hd_status status = fate(self, ALLOCATE);
    if (!status && self->room && self->view.in_use + size > self->room)
        status = self->host->fail(self->host, HD_NO_MEMORY, "another program has the rest");
    self->view.refusals += status != HD_OK;
    if (!status) {
        *handle = memset(g_malloc(size), POISON, size);
        g_hash_table_insert(self->sizes, *handle, g_memdup2(&size, sizeof size));
        self->view.allocations++;
        self->view.in_use += size;
        self->view.most_in_use = MAX(self->view.most_in_use, self->view.in_use);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void board_release(void *state, G_GNUC_UNUSED uint32_t device, void *handle)
{
    board *self = state;
    pthread_mutex_lock(&self->lock);
    const size_t *size = g_hash_table_lookup(self->sizes, handle);
    g_assert(size);
    self->view.in_use -= *size;
    memset(handle, POISON, *size);
    g_hash_table_remove(self->sizes, handle);
    g_free(handle);
    pthread_mutex_unlock(&self->lock);
}

static hd_status add(board *self, uint32_t index, operation added)
{
    g_assert(index < queue_total(self));
    queue *to = &self->queues[index];
    pthread_mutex_lock(&self->lock);
    hd_status status = fate(self, added.copy ? COPY : LAUNCH);
    if (!status) {
        g_queue_push_tail(&to->operations, g_memdup2(&added, sizeof added));
        to->added++;
    }
    if (added.launch)
        self->view.deepest = MAX(self->view.deepest, to->operations.length);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static hd_status board_copy(void *state, const hd_copy *copy)
{
    board *self = state;
    g_assert(copy->queue < HD_QUEUE_LAUNCH && !(self->desc.flags & HD_DEVICE_UNIFIED));
    g_assert(copy->width && copy->rows && MIN(copy->pitch, copy->host_pitch) >= copy->width);
    self->view.copies[copy->queue]++;
    self->view.bytes[copy->queue] += copy->width * copy->rows;
    return add(self, copy->queue, (operation){.copy = copy});
}

static hd_status board_launch(void *state, const hd_launch *launch)
{
    board *self = state;
    g_assert(launch->queue >= HD_QUEUE_LAUNCH);
    self->view.way = launch->way;
    self->view.code = launch->built;
    self->view.launches++;
    hd_status outcome = launch->way == HD_WAY_FUNCTION
                            ? launch->enqueue(launch, &self->queues[launch->queue])
                            : HD_OK;
    return add(self, launch->queue, (operation){.launch = launch, .outcome = outcome});
}

static hd_status board_poll(void *state, G_GNUC_UNUSED uint32_t device, uint32_t index)
{
    board *self = state;
    queue *from = &self->queues[index];
    self->view.polls++;
    pthread_mutex_lock(&self->lock);
    g_assert(from->operations.length);
    hd_status status = fate(self, NOWHERE);
    if (!status && from->ended == from->polled) {
        if (from->released != from->added)
            pthread_cond_broadcast(&self->changed);
        from->released = from->added;
        status = HD_BUSY;
    } else if (!status) {
        g_autofree operation *oldest = g_queue_pop_head(&from->operations);
        from->polled++;
        status = fate(self, oldest->copy ? COPY_LATER : LAUNCH_LATER);
        status = status ? status : oldest->outcome;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

G_GNUC_UNUSED static void board_watch(void *state, uint32_t device, uint32_t index, uint64_t number)
{
    board *self = state;
    queue *watched = &self->queues[index];
    pthread_mutex_lock(&self->lock);
    g_assert(number >= watched->polled && number < watched->added);
    watched->watched = number + 1;
    if (number < watched->ended)
        self->services->ring(self->services, device);
    pthread_mutex_unlock(&self->lock);
}

static hd_status board_accepts(void *state, const hd_launch *launch, size_t *workspace_size)
{
    const board *self = state;
    if (self->view.declined_ways >> launch->way & 1U)
        return self->host->fail(self->host, HD_UNAVAILABLE, "the board is not in the mood");
    if (launch->way != HD_WAY_OPERATOR)
        return HD_OK;
    *workspace_size = WORKSPACE;
    return launch->call->operands->width % 2
               ? self->host->fail(self->host, HD_UNAVAILABLE, "the board fills only even lengths")
               : HD_OK;
}

static hd_status board_build(void *state, G_GNUC_UNUSED uint32_t device, const hd_code *code,
                             void **built)
{
    const hd_host *host = ((board *)state)->host;
    if (g_str_has_prefix(code->data, "unavailable"))
        return host->fail(host, HD_UNAVAILABLE, "the board is too old for it");
    if (g_str_has_prefix(code->data, "wrong"))
        return host->fail(host, HD_INVALID, "the board cannot make sense of it");
    *built = (void *)code->data;
    return HD_OK;
}

G_GNUC_UNUSED static hd_status board_import(void *state, G_GNUC_UNUSED uint32_t device,
                                            void *memory, size_t size, hd_place *place)
{
    board *self = state;
    g_assert(memory && size && (self->desc.flags & HD_DEVICE_UNIFIED));
    pthread_mutex_lock(&self->lock);
    hd_status status = fate(self, ALLOCATE);
    if (!status) {
        *place = (hd_place){g_malloc(1), BOARD_IMPORT_OFFSET};
        g_hash_table_insert(self->sizes, place->handle, g_new0(size_t, 1));
        self->view.imports++;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void *board_native(void *state, G_GNUC_UNUSED uint32_t device, const char *name)
{
    return g_str_equal(name, "board") ? &((board *)state)->view : NULL;
}

static const hd_option options[] = {
    HD_OPTION_MEMORY_LIMIT,
    HD_OPTION("room", HD_OPTION_BYTES, "0", .help = "what it really has free, if not all"),
    HD_OPTION("builds", HD_OPTION_BOOL, "false", .help = "take source code"),
    HD_OPTION("largest", HD_OPTION_BYTES, "0", .help = "the largest allocation"),
    HD_OPTION("alignment", HD_OPTION_INT, "1", .help = "of sizes"),
    HD_OPTION("padding", HD_OPTION_INT, "0", .help = "after each allocation"),
    HD_OPTION("queues", HD_OPTION_INT, "1", .min = 1, .max = MOST_QUEUES - HD_QUEUE_LAUNCH,
              .help = "for launches"),
    HD_OPTION("unified", HD_OPTION_BOOL, "false", .help = "work on host memory"),
    HD_OPTION("fail", HD_OPTION_CHOICE, "nothing",
              .choices = "nothing|allocate|copy|copy-later|launch|launch-later",
              .help = "what fails once, at its call or as it is polled"),
    HD_OPTION("at", HD_OPTION_INT, "1", .help = "which of those, from 1"),
    HD_OPTION("die", HD_OPTION_BOOL, "false", .help = "that failure is the board's death"),
};

static const hd_device_table table = {
    .size = sizeof table,
    .open = board_open,
    .close = board_close,
    .describe = board_describe,
    .launch = board_launch,
    .allocate = board_allocate,
    .release = board_release,
    .copy = board_copy,
    .poll = board_poll,
#ifdef BOARD_IS_MUTE
    .import = board_import,
#else
    .watch = board_watch,
#endif
    .build = board_build,
    .accepts = board_accepts,
    .native = board_native,
};

HD_PLUGIN(.kind = "device", .name = BOARD_NAME, .version = "1", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
