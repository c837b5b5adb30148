#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_TIMEOUT_SECONDS 86400
#define STAGE_SIZE 128
/* A process that the plugin started may keep the pipe open, so the child's end can go unheard. */
#define LOOK_EVERY_MS 100

static const int interruptions[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
static volatile sig_atomic_t interruption;

/* In the child. Findings go down the pipe, a JSON object on each line, and an empty line ends them.
 * The stage changes too often for that, and lies in memory that the parent shares. */
static int channel = -1;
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

static void replace_handlers(void (*former)(int), void (*handler)(int))
{
    for (size_t i = 0; i < G_N_ELEMENTS(interruptions); i++) {
        struct sigaction action;
        if (sigaction(interruptions[i], NULL, &action) == 0 && action.sa_handler == former)
            sigaction(interruptions[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

void child_catch_interruptions(void)
{
    replace_handlers(SIG_DFL, note_interruption);
}

int child_interruption(void)
{
    return interruption;
}

static void become_child(int pipe_end, char *stage, int output)
{
    channel = pipe_end;
    shared_stage = stage;
    replace_handlers(note_interruption, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(output, STDOUT_FILENO); /* what a plugin prints is no result */
    dup2(output, STDERR_FILENO);
    (void)setvbuf(stdout, NULL, _IONBF, 0);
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

static ending listen_to(pid_t child, int pipe_end, double timeout_seconds, json_t *record)
{
    gint64 deadline = g_get_monotonic_time() + (gint64)(timeout_seconds * G_USEC_PER_SEC);
    g_autoptr(GString) received = g_string_new("");
    struct pollfd source = {.fd = pipe_end, .events = POLLIN};
    while (!interruption && g_get_monotonic_time() < deadline) {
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

static char *watch(pid_t child, int pipe_end, const char *stage, double timeout_seconds,
                   json_t *record)
{
    ending end = listen_to(child, pipe_end, timeout_seconds, record);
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
                               timeout_seconds);
    return g_strdup_printf("it crashed while %.*s: %s", STAGE_SIZE, stage,
                           g_strsignal(WTERMSIG(status)));
}

static char *not_tried(const char *cause)
{
    return g_strconcat("it could not be tried: ", cause, NULL);
}

char *child_run(void (*job)(const void *context), const void *context, int output,
                double timeout_seconds, json_t *record)
{
    char *stage = mmap(NULL, STAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (stage == MAP_FAILED)
        return not_tried(g_strerror(errno));
    g_strlcpy(stage, "starting", STAGE_SIZE);
    int ends[2];
    g_autoptr(GError) error = NULL;
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, &error)) {
        munmap(stage, STAGE_SIZE);
        return not_tried(error->message);
    }
    (void)signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the child's status */
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        become_child(ends[1], stage, output);
        job(context);
        child_finish();
    }
    char *mishap = child < 0 ? not_tried(g_strerror(errno)) : NULL;
    close(ends[1]);
    if (child > 0)
        mishap = watch(child, ends[0], stage, timeout_seconds, record);
    close(ends[0]);
    munmap(stage, STAGE_SIZE);
    return mishap;
}

bool timeout_is_sound(const command *self, double seconds)
{
    if (seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS)
        return true;
    bad_usage(self, "--timeout must be above 0 and at most %d", LONGEST_TIMEOUT_SECONDS);
    return false;
}
