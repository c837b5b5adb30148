#include "host_double.h"

#include <dlfcn.h>

static int64_t option_int(const hd_host *host, const char *name)
{
    const host_double *self = (const host_double *)host;
    if (strcmp(name, "max_tasks") == 0)
        return self->max_tasks ? self->max_tasks : 1000;
    assert_string_equal(name, "arrows");
    return !self->no_arrows;
}

static const char *option_text(const hd_host *host, const char *name)
{
    const host_double *self = (const host_double *)host;
    if (strcmp(name, "output") == 0)
        return self->output;
    assert_string_equal(name, "format");
    return self->text ? "text" : "json";
}

HD_PRINTF(3, 4)
static hd_status note_failure(const hd_host *host, hd_status code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_vsnprintf(((host_double *)host)->failure, sizeof((host_double *)0)->failure, format, values);
    va_end(values);
    return code;
}

HD_PRINTF(2, 3) static void note_warning(const hd_host *host, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_vsnprintf(((host_double *)host)->warning, sizeof((host_double *)0)->warning, format, values);
    va_end(values);
}

static const host_double *double_of(const hd_profile_host *profile)
{
    return (const host_double *)((const char *)profile - offsetof(host_double, profile));
}

static const char *buffer_name(const hd_profile_host *profile, uint64_t buffer)
{
    static const char *const names[] = {[BUFFER_A] = "a", [BUFFER_B] = "b"};
    if (double_of(profile)->name)
        return double_of(profile)->name;
    return buffer < G_N_ELEMENTS(names) ? names[buffer] : NULL;
}

static const char *kernel_name(const hd_profile_host *profile, uint32_t kernel)
{
    const host_double *self = double_of(profile);
    char name[16];
    g_snprintf(name, sizeof name, "k%u", kernel);
    return self->name ? self->name : g_intern_string(name);
}

static const char *phase_name(const hd_profile_host *profile, uint32_t phase)
{
    (void)profile;
    static const char *const names[] = {"idle",   "intake",  "wait",
                                        "window", "reclaim", "bulk release"};
    return phase < G_N_ELEMENTS(names) ? names[phase] : "newer";
}

hd_status double_try_open(host_double *self)
{
    static const hd_worker_info core = {sizeof core, "cpu0", "cpu", "core", 0, -1, -1, -1, 0};
    static const hd_worker_info *const workers[PROGRAM_LANE] = {&core, &core};
    self->services = (hd_host){sizeof(hd_host), option_int,   NULL,        option_text,
                               note_failure,    note_warning, HD_ABI_MINOR};
    hd_profile_host *profile = &self->profile;
    if (!profile->lanes) {
        profile->lanes = workers;
        profile->lane_count = profile->worker_count = PROGRAM_LANE;
    }
    profile->size = sizeof *profile;
    profile->scheduler = "ws";
    profile->kernel_name = kernel_name;
    profile->phase_name = phase_name;
    profile->buffer_name = buffer_name;

    char *path = g_strdup_printf(BUILD_DIR "/.libs/heddle-profiler-%s.so", self->plugin);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    g_free(path);
    const hd_plugin *plugin = library ? dlsym(library, "heddle_plugin") : NULL;
    if (!plugin)
        return note_failure(&self->services, HD_BAD_PLUGIN, "%s", dlerror());
    self->table = plugin->table;
    return self->table->open(&self->services, &self->profile, &self->state);
}

static void must_succeed(const host_double *self, hd_status status)
{
    if (status != HD_OK)
        fail_msg("%s", self->failure);
}

void double_open(host_double *self)
{
    must_succeed(self, double_try_open(self));
}

hd_status double_send(host_double *self, const hd_profile_event *events, size_t count)
{
    hd_status status = HD_OK;
    for (size_t first = 0, end = 0; first < count && status == HD_OK; first = end) {
        while (end < count && events[end].lane == events[first].lane)
            end++;
        status = self->table->consume(self->state, events + first, end - first);
    }
    return status;
}

hd_status double_close(host_double *self)
{
    return self->table->close(self->state);
}

void double_run(host_double *self, const hd_profile_event *events, size_t count)
{
    double_open(self);
    must_succeed(self, double_send(self, events, count));
    must_succeed(self, double_close(self));
}
