#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
#include <limits.h>
#include <mach-o/dyld.h>
#endif

/* Then come the descriptors of the pipe and of the stage, the job, and the command's arguments. */
#define CHILD_MARK "--as-child"
#define LONGEST_TIMEOUT_SECONDS 86400
#define STAGE_SIZE 128
/* A process that the plugin started may keep the pipe open, so the child's end can go unheard. */
#define LOOK_EVERY_MS 100

static const int interruptions[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static volatile sig_atomic_t interruption;
static char **command_line;

/* In the child. Findings go down the pipe, a JSON object on each line, and an empty line ends them.
 * The stage changes too often for that, and lies in memory that the parent shares. */
static int channel = -1;
static const char *own_job;
static _Thread_local char *shared_stage;

void child_stage(const char *stage)
{
    if (shared_stage)
        g_strlcpy(shared_stage, stage, STAGE_SIZE);
}

void child_report(json_t *findings)
{
    json_dumpfd(findings, channel, JSON_COMPACT);
    dprintf(channel, "\n");
    json_decref(findings);
}

void child_finish(void)
{
    dprintf(channel, "\n");
    _exit(EXIT_SUCCESS);
}

static void note_interruption(int number)
{
    interruption = number;
}

void child_catch_interruptions(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(interruptions); i++) {
        struct sigaction action;
        if (sigaction(interruptions[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(interruptions[i], &(struct sigaction){.sa_handler = note_interruption}, NULL);
    }
}

void child_obey_interruption(void)
{
    if (!interruption)
        return;
    (void)signal(interruption, SIG_DFL);
    (void)raise(interruption);
}

/* NULL without a file. */
static char *map_stage(int file)
{
    char *stage = mmap(NULL, STAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return stage == MAP_FAILED ? NULL : stage;
}

static int descriptor_in(const char *text)
{
    int number = (int)g_ascii_strtoll(text, NULL, 10);
    fcntl(number, F_SETFD, FD_CLOEXEC);
    return number;
}

static void settle_in(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)setvbuf(stdout, NULL, _IONBF, 0);
}

char **child_begin(char **argv)
{
    command_line = argv;
    if (g_strv_length(argv) < 6 || !g_str_equal(argv[1], CHILD_MARK))
        return argv + 1;
    channel = descriptor_in(argv[2]);
    shared_stage = map_stage(descriptor_in(argv[3]));
    own_job = argv[4];
    settle_in();
    return argv + 5;
}

const char *child_job(void)
{
    return own_job;
}

/* Merges each whole line into the record. True after the last. */
static bool take_findings(GString *received, json_t *record)
{
    const char *end;
    while ((end = memchr(received->str, '\n', received->len))) {
        size_t length = (size_t)(end - received->str);
        if (length == 0)
            return true;
        g_autoptr(json_t) findings = json_loadb(received->str, length, 0, NULL);
        json_object_update(record, findings);
        g_string_erase(received, 0, (gssize)length + 1);
    }
    return false;
}

static bool has_ended(pid_t child)
{
    siginfo_t about = {0};
    return waitid(P_PID, (id_t)child, &about, WEXITED | WNOHANG | WNOWAIT) == 0 && about.si_pid;
}

typedef enum ending {
    FINISHED,
    DIED,
    STOPPED
} ending;

/* A child to start: afresh with `job`, or else as a fork that calls `function`. */
typedef struct errand {
    const char *job;
    void (*function)(void *data);
    void *data;
    int output;
    const volatile uint64_t *progress; /* or NULL */
    double timeout_seconds;
} errand;

static ending listen_to(pid_t child, int pipe_end, const errand *task, json_t *record)
{
    gint64 patience = (gint64)(task->timeout_seconds * G_USEC_PER_SEC);
    gint64 deadline = g_get_monotonic_time() + patience;
    uint64_t progress = 0;
    g_autoptr(GString) received = g_string_new("");
    struct pollfd source = {.fd = pipe_end, .events = POLLIN};
    while (!interruption) {
        if (task->progress && *task->progress != progress) {
            progress = *task->progress;
            deadline = g_get_monotonic_time() + patience;
        }
        if (g_get_monotonic_time() >= deadline)
            break;
        bool ended = has_ended(child);
        if (poll(&source, 1, ended ? 0 : source.fd < 0 ? 1 : LOOK_EVERY_MS) <= 0) {
            if (ended)
                return DIED;
            continue;
        }
        char block[4096];
        ssize_t count = read(pipe_end, block, sizeof block);
        if (count <= 0)
            source.fd = -1;
        else if (take_findings(g_string_append_len(received, block, count), record))
            return FINISHED;
    }
    return STOPPED;
}

static char *watch(pid_t child, int pipe_end, const char *stage, const errand *task, json_t *record)
{
    ending end = listen_to(child, pipe_end, task, record);
    int status = 0;
    kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (end == FINISHED)
        return NULL;
    if (WIFEXITED(status))
        return g_strdup_printf("it exited with status %d while %.*s", WEXITSTATUS(status),
                               STAGE_SIZE, stage);
    if (end == STOPPED && WTERMSIG(status) == SIGKILL)
        return g_strdup_printf("it hung while %.*s, and was stopped after %g s", STAGE_SIZE, stage,
                               task->timeout_seconds);
    return g_strdup_printf("it crashed while %.*s: %s", STAGE_SIZE, stage,
                           g_strsignal(WTERMSIG(status)));
}

static char *not_tried(const char *cause)
{
    return g_strconcat("it could not be tried: ", cause, NULL);
}

char *own_executable(void)
{
#ifdef __APPLE__
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    char *found = _NSGetExecutablePath(path, &size) == 0 ? g_strdup(path) : NULL;
#else
    char *found = g_file_read_link("/proc/self/exe", NULL);
#endif
    return found ? found : g_strdup(command_line[0]);
}

/* Returns an errno. */
static int spawn(pid_t *child, const char *job, int pipe_end, int stage_file, int output)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, own_executable());
    g_ptr_array_add(words, g_strdup(CHILD_MARK));
    g_ptr_array_add(words, g_strdup_printf("%d", pipe_end));
    g_ptr_array_add(words, g_strdup_printf("%d", stage_file));
    g_ptr_array_add(words, g_strdup(job));
    for (char **each = command_line + 1; *each; each++)
        g_ptr_array_add(words, g_strdup(*each));
    g_ptr_array_add(words, NULL);
    g_auto(GStrv) environment = g_get_environ();
    posix_spawn_file_actions_t actions;
    int fault = posix_spawn_file_actions_init(&actions);
    if (fault)
        return fault;
    /* What a plugin prints is no result. */
    fault = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    fault = fault ? fault : posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    fault = fault ? fault
                  : posix_spawnp(child, *words->pdata, &actions, NULL, (char **)words->pdata,
                                 environment);
    posix_spawn_file_actions_destroy(&actions);
    return fault;
}

/* Returns an errno, and only in the parent. */
static int branch(pid_t *child, const errand *task, int pipe_end, char *stage)
{
    *child = fork();
    if (*child)
        return *child < 0 ? errno : 0;
    channel = pipe_end;
    shared_stage = stage;
    dup2(task->output, STDOUT_FILENO);
    settle_in();
    task->function(task->data);
    child_finish();
}

static char *run_with_stage(const errand *task, int stage_file, json_t *record)
{
    int ends[2];
    if (pipe(ends) != 0)
        return not_tried(g_strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    char *stage = map_stage(stage_file);
    if (stage)
        g_strlcpy(stage, "starting", STAGE_SIZE);
    (void)signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the child's status */
    (void)fflush(NULL);
    pid_t child = 0;
    int fault = task->function ? branch(&child, task, ends[1], stage)
                               : spawn(&child, task->job, ends[1], stage_file, task->output);
    close(ends[1]);
    char *mishap = fault ? not_tried(g_strerror(fault))
                         : watch(child, ends[0], stage ? stage : "running", task, record);
    close(ends[0]);
    if (stage)
        munmap(stage, STAGE_SIZE);
    return mishap;
}

/* Without a temporary file, only the stage is unknown. */
static char *run_errand(const errand *task, json_t *record)
{
    FILE *file = tmpfile();
    bool is_usable = file && pwrite(fileno(file), "", 1, STAGE_SIZE - 1) == 1 &&
                     fcntl(fileno(file), F_SETFD, 0) == 0;
    char *mishap = run_with_stage(task, is_usable ? fileno(file) : -1, record);
    if (file)
        (void)fclose(file);
    return mishap;
}

char *child_run(const char *job, int output, double timeout_seconds, json_t *record)
{
    return run_errand(&(errand){.job = job, .output = output, .timeout_seconds = timeout_seconds},
                      record);
}

char *child_fork(void (*job)(void *data), void *data, const volatile uint64_t *progress,
                 double timeout_seconds, json_t *record)
{
    return run_errand(&(errand){NULL, job, data, STDERR_FILENO, progress, timeout_seconds}, record);
}

bool timeout_is_sound(const command *self, double seconds)
{
    if (seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS)
        return true;
    bad_usage(self, "--timeout must be above 0 and at most %d", LONGEST_TIMEOUT_SECONDS);
    return false;
}
