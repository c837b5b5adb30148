#include "compiler.h"

#include "common/cache.h"
#include "workshop.h"

#include <heddle-plugin/portable-host.h>

#include <dlfcn.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ENTRY "heddle_kernel"

/* The headers that a program would compile the source with, which need not be installed. */
#define HEADER(name) HD_TEXT_OF_("heddle-plugin/" name ".h")
HD_EMBED_(cpu_host_headers, HEADER("types") HEADER("code") HEADER("plugin") HEADER("device")
                                HEADER("portable") HEADER("portable-host"));

struct compiler {
    const hd_host *host;
    char **command;
    cache *kept;
    pthread_mutex_t lock;
    GHashTable *libraries; /* by their keys */
};

static void unload(void *library)
{
    dlclose(library);
}

hd_status compiler_open(const hd_host *host, compiler **opened)
{
    const char *text = host->option_text(host, "compiler");
    char **command = NULL;
    if (*text && !g_shell_parse_argv(text, NULL, &command, NULL))
        return host->fail(host, HD_BAD_CONFIG,
                          "compiler \"%s\" is not a command such as \"cc -O3\"", text);
    compiler *self = *opened = g_new0(compiler, 1);
    self->host = host;
    self->command = command;
    self->kept = cache_open(host, "cpu", (uint64_t)host->option_int(host, "cache_size"));
    pthread_mutex_init(&self->lock, NULL);
    self->libraries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unload);
    return HD_OK;
}

void compiler_close(compiler *self)
{
    if (!self)
        return;
    g_hash_table_unref(self->libraries);
    pthread_mutex_destroy(&self->lock);
    cache_close(self->kept);
    g_strfreev(self->command);
    g_free(self);
}

/* With no facts, only the headers. */
static char *source_of(const hd_portable *facts)
{
    GString *text = g_string_new(cpu_host_headers);
    g_string_replace(text, "#include <heddle-plugin/", "// ", 0);
    if (facts)
        g_string_append_printf(text,
                               "%sHD_EXPORT hd_status " ENTRY "(const hd_call *call)"
                               " { return %s(call); }\n",
                               facts->source, facts->entry);
    return g_string_free(text, false);
}

/* A new version of the compiler is a new file, which is quicker to see than by running it. */
static cache_key key_of(const compiler *self, const char *program, const char *source)
{
    struct stat about = {0};
    struct utsname system = {0};
    (void)stat(program, &about);
    (void)uname(&system);
    g_autofree char *command = g_strjoinv("\n", self->command);
    g_autofree char *version = g_strdup_printf("%s %lld %lld", program, (long long)about.st_size,
                                               (long long)about.st_mtime);
    /* Machines may share a home folder, but not what -march=native makes. */
    const char *machine = strstr(command, "native") ? system.nodename : "";
    return cache_key_of((const char *[]){PACKAGE_VERSION, system.sysname, system.machine, machine,
                                         version, command, source, NULL});
}

static hd_status compile(const compiler *self, const workshop *place, const char *program,
                         const char *source)
{
    const hd_host *host = self->host;
    g_autofree char *complaint = workshop_compile(place, program, self->command, source);
    if (!complaint)
        return HD_OK;
    /* The source is to blame only if the compiler works without it. */
    g_autofree char *headers = source_of(NULL);
    g_autofree char *fault = workshop_compile(place, program, self->command, headers);
    if (fault)
        return host->fail(host, HD_UNAVAILABLE, "the C compiler %s does not work: %s", program,
                          fault);
    return host->fail(host, HD_INVALID, "%s", complaint);
}

/* What is loaded is always a private copy of bytes that were checked, so nothing that happens to
 * the cache afterwards can reach the running program. */
static hd_status make_library(const compiler *self, const workshop *place, const char *program,
                              const char *source, const cache_key *key, void **library)
{
    size_t size = 0;
    g_autofree char *kept = cache_load(self->kept, key, &size);
    if (kept && workshop_write(place->library, kept, size) &&
        (*library = dlopen(place->library, RTLD_NOW | RTLD_LOCAL)))
        return HD_OK;
    hd_status status = compile(self, place, program, source);
    if (status != HD_OK)
        return status;
    *library = dlopen(place->library, RTLD_NOW | RTLD_LOCAL);
    if (!*library)
        return self->host->fail(self->host, HD_UNAVAILABLE,
                                "cannot load the compiled kernel; does TMPDIR allow programs? %s",
                                dlerror());
    g_autofree char *made = NULL;
    if (g_file_get_contents(place->library, &made, &size, NULL))
        cache_store(self->kept, key, made, size);
    return HD_OK;
}

static hd_status find_library(compiler *self, const char *program, const char *source,
                              void **library)
{
    cache_key key = key_of(self, program, source);
    *library = g_hash_table_lookup(self->libraries, key.digest);
    if (*library)
        return HD_OK;
    workshop place;
    int error = workshop_open(&place);
    if (error)
        return self->host->fail(self->host, HD_UNAVAILABLE, "cannot make a folder in %s: %s",
                                g_get_tmp_dir(), g_strerror(error));
    hd_status status = make_library(self, &place, program, source, &key, library);
    workshop_close(&place);
    if (status == HD_OK)
        g_hash_table_insert(self->libraries, g_strdup(key.digest), *library);
    return status;
}

hd_status compiler_build(compiler *self, const hd_code *code, void **function)
{
    const hd_host *host = self->host;
    if (!self->command)
        return host->fail(host, HD_UNAVAILABLE,
                          "portable source needs a C compiler, and the option `compiler` is empty");
    if (getuid() != geteuid() || getgid() != getegid())
        return host->fail(host, HD_UNAVAILABLE, "a privileged program does not run a C compiler");
    g_autofree char *program = g_find_program_in_path(self->command[0]);
    if (!program)
        return host->fail(host, HD_UNAVAILABLE,
                          "portable source needs a C compiler, and \"%s\" was not found: name one "
                          "in the option `compiler`, or give the kernel a `cpu` function",
                          self->command[0]);
    g_autofree char *source = source_of(code->portable);
    void *library = NULL;
    pthread_mutex_lock(&self->lock);
    hd_status status = find_library(self, program, source, &library);
    pthread_mutex_unlock(&self->lock);
    if (status == HD_OK && !(*function = dlsym(library, ENTRY)))
        return host->fail(host, HD_UNAVAILABLE, "%s made a library without the kernel", program);
    return status;
}
