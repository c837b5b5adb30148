#include "process.h"

#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define YIELDS_BEFORE_NAPS 1000
#define NAP_MICROSECONDS 200

static struct {
    pthread_mutex_t lock;
    pthread_mutex_t opening; /* it comes first */
    bool has_begun, has_ended;
    pid_t starter; /* if it was this plugin that started MPI */
    MPI_Comm roll; /* for roll calls */
    member *members;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER, .opening = PTHREAD_MUTEX_INITIALIZER};

bool process_lock(void)
{
    pthread_mutex_lock(&process.lock);
    return !process.has_ended;
}

void process_unlock(void)
{
    pthread_mutex_unlock(&process.lock);
}

hd_status fail_in_mpi(const hd_host *host, int code, const char *format, ...)
{
    char words[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, words, &length);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return host->fail(host, HD_UNAVAILABLE, "%s: %s", what, words);
}

/* MPI_Wait would spin, and keep the lock from runtimes that another rank may be waiting for. */
static int await(MPI_Request *request)
{
    for (unsigned round = 0;; round++) {
        int done = 0;
        int code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (code != MPI_SUCCESS || done)
            return code;
        process_unlock();
        if (round < YIELDS_BEFORE_NAPS)
            sched_yield();
        else
            g_usleep(NAP_MICROSECONDS);
        process_lock();
    }
}

typedef struct roll {
    int opening, ending; /* the highest rank that is, or -1 */
} roll;

/* Ranks that open a runtime and ranks that end both answer, so neither waits for the other. */
static int call_roll(bool is_ending, roll *answers)
{
    int rank = 0;
    MPI_Comm_rank(process.roll, &rank);
    const roll own = {is_ending ? -1 : rank, is_ending ? rank : -1};
    MPI_Request request;
    int code = MPI_Iallreduce(&own, answers, 2, MPI_INT, MPI_MAX, process.roll, &request);
    return code == MPI_SUCCESS ? await(&request) : code;
}

static void abandon_members(void)
{
    for (member *one = process.members; one; one = one->next)
        one->abandon(one);
}

/* MPI_Finalize calls this first, whoever calls that. */
static int before_finalize(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    process_lock();
    process.has_ended = true;
    abandon_members();
    roll answers;
    while (call_roll(true, &answers) == MPI_SUCCESS && answers.opening >= 0)
        continue;
    MPI_Comm_free(&process.roll);
    process_unlock();
    return MPI_SUCCESS;
}

/* A process that fails with a runtime open leaves MPI unfinished, so the launcher ends the job at
 * once. MPICH's would report success if the status is zero, so then the other ranks are told. */
static void at_exit(int status, void *context)
{
    (void)context;
    if (getpid() != process.starter)
        return;
    bool finalizes = process_lock() && (status == 0 || !process.members);
    if (finalizes)
        abandon_members();
    process.has_ended = true;
    process_unlock();
    if (finalizes)
        MPI_Finalize();
}

#ifdef __GLIBC__
static int watch_exit(void)
{
    return on_exit(at_exit, NULL);
}
#else
static void at_exit_with_unknown_status(void)
{
    at_exit(EXIT_FAILURE, NULL);
}

static int watch_exit(void)
{
    return atexit(at_exit_with_unknown_status);
}
#endif

/* Some builds of Open MPI have components that take its symbols from the global scope. */
static void publish_library(void)
{
#ifdef OPEN_MPI
    Dl_info library;
    if (dladdr((void *)MPI_Init_thread, &library))
        (void)dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
#endif
}

static hd_status start_mpi(const hd_host *host)
{
    int is_started = 0;
    int level = MPI_THREAD_SINGLE;
    MPI_Initialized(&is_started);
    if (is_started) {
        MPI_Query_thread(&level);
    } else {
        publish_library();
        if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS)
            return host->fail(host, HD_UNAVAILABLE, "MPI could not start");
        process.starter = getpid();
        if (watch_exit() != 0)
            return host->fail(host, HD_NO_MEMORY, "cannot arrange for MPI to end");
    }
    /* The lock keeps this plugin's calls apart, but not the program's. */
    if (level < (process.starter ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE))
        return host->fail(host, HD_UNAVAILABLE, "%s",
                          process.starter ? "this MPI does not allow calls from several threads"
                                          : "the program started MPI without MPI_THREAD_MULTIPLE; "
                                            "ask MPI_Init_thread for that");
    return HD_OK;
}

static hd_status begin(const hd_host *host)
{
    hd_status status = start_mpi(host);
    if (status != HD_OK)
        return status;
    int key = 0;
    int code = MPI_Comm_dup(MPI_COMM_WORLD, &process.roll);
    if (code != MPI_SUCCESS ||
        (code = MPI_Comm_set_errhandler(process.roll, MPI_ERRORS_RETURN)) != MPI_SUCCESS ||
        (code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL)) !=
            MPI_SUCCESS ||
        (code = MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL)) != MPI_SUCCESS)
        return fail_in_mpi(host, code, "cannot make a communicator");
    MPI_Comm_free_keyval(&key);
    process.has_begun = true;
    return HD_OK;
}

static hd_status join(const hd_host *host, member *joining)
{
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    if (is_finalized || process.has_ended)
        return host->fail(host, HD_UNAVAILABLE,
                          "MPI has ended in this process, and cannot restart");
    hd_status status = process.has_begun ? HD_OK : begin(host);
    if (status != HD_OK)
        return status;
    roll answers;
    MPI_Request request;
    int code = call_roll(false, &answers);
    if (code == MPI_SUCCESS && answers.ending >= 0)
        return host->fail(host, HD_UNAVAILABLE, "rank %d has ended without opening this runtime",
                          answers.ending);
    if (code != MPI_SUCCESS ||
        (code = MPI_Comm_idup(process.roll, &joining->ranks, &request)) != MPI_SUCCESS ||
        (code = await(&request)) != MPI_SUCCESS)
        return fail_in_mpi(host, code, "cannot make a communicator");
    MPI_Comm_set_errhandler(joining->ranks, MPI_ERRORS_RETURN);
    joining->next = process.members;
    process.members = joining;
    return HD_OK;
}

hd_status process_join(const hd_host *host, member *joining)
{
    pthread_mutex_lock(&process.opening);
    process_lock();
    hd_status status = join(host, joining);
    process_unlock();
    pthread_mutex_unlock(&process.opening);
    return status;
}

void process_leave(member *leaving)
{
    member **link = &process.members;
    while (*link != leaving)
        link = &(*link)->next;
    *link = leaving->next;
    /* MPI would give its number, and with that its stray messages, to the next communicator. */
    if (!process.has_ended && !leaving->is_abandoned)
        MPI_Comm_free(&leaving->ranks);
}
