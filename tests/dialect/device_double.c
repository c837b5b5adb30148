/* A double of a CUDA or Metal device. It builds portable source with that language's prelude, as
 * C++ against a stand-in. A group's threads take turns, each running on to its next barrier, so a
 * barrier that is missing gives a wrong answer every time. */
#include "devices/cpu/workshop.h"

#include <heddle-plugin/portable-preludes.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

typedef bool (*thread_function)(const hd_portable_launch *packed, uint32_t thread, uint32_t group,
                                void (*barrier)(void));

typedef struct device {
    const hd_host *host;
    bool is_metal;
    bool backwards;
    hd_device_desc desc;
    GPtrArray *libraries;
} device;

typedef struct team team;
typedef struct member {
    team *team;
    uint32_t index;
    pthread_t thread;
    pthread_cond_t woken;
    unsigned barriers;
} member;

struct team {
    const hd_portable_launch *packed;
    thread_function function;
    bool backwards;
    pthread_mutex_t lock;
    uint32_t turn;
    bool wrong_frame;
    member members[1024];
};

static _Thread_local member *me;

static void await_turn(void)
{
    while (me->team->turn != me->index)
        pthread_cond_wait(&me->woken, &me->team->lock);
}

static void pass_turn(void)
{
    team *all = me->team;
    all->turn = (all->turn + 1) % all->packed->threads;
    pthread_cond_signal(&all->members[all->turn].woken);
}

static void barrier(void)
{
    me->barriers++;
    pass_turn();
    await_turn();
}

static void *run_member(void *argument)
{
    me = argument;
    team *all = me->team;
    uint32_t thread = all->backwards ? all->packed->threads - 1 - me->index : me->index;
    pthread_mutex_lock(&all->lock);
    await_turn();
    for (uint32_t group = 0; group < all->packed->groups; group++) {
        all->wrong_frame |= !all->function(all->packed, thread, group, barrier);
        if (me->index && me->barriers + 1 != all->members[0].barriers)
            g_error("the threads of a group passed different barriers");
        barrier();
    }
    pass_turn();
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static hd_status double_launch(void *state, const hd_launch *launch)
{
    const device *self = state;
    hd_portable_failure records[2] = {{0}};
    hd_portable_launch packed;
    hd_status status =
        hd_portable_pack(self->host, launch, (hd_place){records, sizeof records[0]}, &packed);
    if (status != HD_OK)
        return status;
    g_autofree team *all = g_new0(team, 1);
    all->packed = &packed;
    all->function = (thread_function)launch->built;
    all->backwards = self->backwards;
    pthread_mutex_init(&all->lock, NULL);
    for (uint32_t i = 0; i < packed.threads; i++)
        all->members[i] = (member){all, i, .woken = PTHREAD_COND_INITIALIZER};
    for (uint32_t i = 0; i < packed.threads; i++)
        if (pthread_create(&all->members[i].thread, NULL, run_member, &all->members[i]) != 0)
            g_error("cannot start a thread");
    for (uint32_t i = 0; i < packed.threads; i++)
        pthread_join(all->members[i].thread, NULL);
    if (all->wrong_frame)
        return self->host->fail(self->host, HD_FAILED, "the frame is not of the kernel's size");
    return hd_portable_outcome(self->host, launch->code->portable, &records[1]);
}

static char *source_of(const device *self, const hd_portable *facts)
{
    return g_strdup_printf(
        "%s#undef HD_SHARED\n#define HD_SHARED(type, name) static type name\n%s"
        "#undef HD_BUFFER_\n#define HD_BUFFER_(name, slot) , buffers[slot - 1]\n"
        "extern \"C\" bool run(char *packed, uint thread_index, uint group_index, void (*meet)())\n"
        "{\n"
        "    uint8_t **buffers = (uint8_t **)(packed + %zu);\n"
        "    stand_in_barrier = meet;\n"
        "    STAND_IN_ENTER\n"
        "    %s(*(hd_frame *)(packed + %zu) HD_BUFFERS_ STAND_IN_PLACE);\n"
        "    return sizeof(hd_frame) == *(__SIZE_TYPE__ *)(packed + %zu);\n"
        "}\n",
        self->is_metal ? HD_PRELUDE_METAL : "#include <cuda>\n" HD_PRELUDE_CUDA, facts->source,
        offsetof(hd_portable_launch, buffers), facts->entry, offsetof(hd_portable_launch, frame),
        offsetof(hd_portable_launch, frame_size));
}

static hd_status double_build(void *state, uint32_t index, const hd_code *code, void **built)
{
    (void)index;
    const device *self = state;
    char *const command[] = {"c++", "-xc++", "-std=c++14", "-I", STAND_INS, NULL};
    g_autofree char *program = g_find_program_in_path(command[0]);
    workshop place;
    if (!program || workshop_open(&place) != 0)
        return self->host->fail(self->host, HD_FAILED, "no c++, or no temporary folder");
    g_autofree char *source = source_of(self, code->portable);
    g_autofree char *complaint = workshop_compile(&place, program, command, source);
    void *library = complaint ? NULL : dlopen(place.library, RTLD_NOW | RTLD_LOCAL);
    workshop_close(&place);
    if (!library)
        return self->host->fail(self->host, HD_INVALID, "%s", complaint ? complaint : dlerror());
    g_ptr_array_add(self->libraries, library);
    *built = dlsym(library, "run");
    return HD_OK;
}

static hd_status double_open(const hd_host *host, const hd_device_host *services, void **state)
{
    (void)services;
    static const hd_engine_desc engine = HD_ENGINE("stream");
    static const char *const formats[] = {HD_FORMAT_PORTABLE, NULL};
    device *self = *state = g_new0(device, 1);
    self->host = host;
    self->is_metal = host->option_int(host, "language") == 1;
    self->backwards = host->option_int(host, "backwards");
    self->libraries = g_ptr_array_new();
    self->desc = (hd_device_desc){.size = sizeof self->desc,
                                  .family = "stand-in",
                                  .description = "a test double",
                                  .flags = HD_DEVICE_ADDRESSES | HD_DEVICE_UNIFIED,
                                  .engines = &engine,
                                  .engine_count = 1,
                                  .capabilities = self->is_metal ? 0 : HD_CAN_F64,
                                  .formats = formats,
                                  .queue_count = 1,
                                  .memory_size = 1 << 30};
    return HD_OK;
}

static void double_close(void *state)
{
    device *self = state;
    for (guint i = 0; i < self->libraries->len; i++)
        dlclose(self->libraries->pdata[i]);
    g_ptr_array_unref(self->libraries);
    g_free(self);
}

static const hd_device_desc *double_describe(void *state, uint32_t index)
{
    return index == 0 ? &((device *)state)->desc : NULL;
}

static hd_status double_allocate(void *state, uint32_t index, size_t size, void **handle)
{
    (void)state, (void)index;
    return posix_memalign(handle, 64, size) == 0 ? HD_OK : HD_NO_MEMORY;
}

static void double_release(void *state, uint32_t index, void *handle)
{
    (void)state, (void)index;
    free(handle);
}

/* A launch has ended by the time that it returns. */
static hd_status double_poll(void *state, uint32_t index, uint32_t queue)
{
    (void)state, (void)index, (void)queue;
    return HD_OK;
}

static const hd_option options[] = {
    HD_OPTION("language", HD_OPTION_CHOICE, "cuda", .help = "whose prelude to use",
              .choices = "cuda|metal"),
    HD_OPTION("backwards", HD_OPTION_BOOL, "false", .help = "the last thread goes first"),
};

static const hd_device_table table = {.size = sizeof table,
                                      .open = double_open,
                                      .close = double_close,
                                      .describe = double_describe,
                                      .launch = double_launch,
                                      .allocate = double_allocate,
                                      .release = double_release,
                                      .poll = double_poll,
                                      .build = double_build};

HD_PLUGIN(.kind = "device", .name = "stand-in", .version = "1", .summary = "A test double",
          HD_OPTIONS(options), .table = &table);
