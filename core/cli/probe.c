#include "probe.h"

#include "inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

G_GNUC_PRINTF(2, 3) static void set_problem(json_t *record, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(record, "problem", text_to_json(problem));
}

G_GNUC_NORETURN static void be_child(const hd_config *config, const char *path, int channel)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a plugin prints is no result */
    inspect_plugin(config, path, channel);
    _exit(EXIT_SUCCESS);
}

/* Merges each whole line into the record. */
static void take_findings(GString *received, json_t *record)
{
    const char *end;
    while ((end = memchr(received->str, '\n', received->len))) {
        size_t length = (size_t)(end - received->str);
        g_autoptr(json_t) findings = json_loadb(received->str, length, 0, NULL);
        json_object_update(record, findings);
        g_string_erase(received, 0, (gssize)length + 1);
    }
}

static const char *stage_of(const json_t *record)
{
    return json_string_value(json_object_get(record, INSPECT_STAGE));
}

/* False if time ran out. It does not wait for the pipe to close, which a process that the plugin
 * started could prevent. */
static bool listen_to_child(int channel, double timeout_seconds, json_t *record)
{
    gint64 deadline = g_get_monotonic_time() + (gint64)(timeout_seconds * G_USEC_PER_SEC);
    g_autoptr(GString) received = g_string_new("");
    while (stage_of(record)) {
        gint64 left = deadline - g_get_monotonic_time();
        if (left <= 0)
            return false;
        if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, (int)(left / 1000) + 1) <= 0)
            continue;
        char block[4096];
        ssize_t count = read(channel, block, sizeof block);
        if (count <= 0)
            break;
        take_findings(g_string_append_len(received, block, count), record);
    }
    return true;
}

static void watch_child(pid_t child, int channel, double timeout_seconds, json_t *record)
{
    json_object_set_new(record, INSPECT_STAGE, json_string("loading"));
    bool in_time = listen_to_child(channel, timeout_seconds, record);
    int status = 0;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);

    const char *stage = stage_of(record);
    if (stage && WIFEXITED(status))
        set_problem(record, "it exited with status %d while %s", WEXITSTATUS(status), stage);
    else if (stage && !in_time && WTERMSIG(status) == SIGKILL)
        set_problem(record, "it hung while %s, and was stopped after %g s", stage, timeout_seconds);
    else if (stage)
        set_problem(record, "it crashed while %s: %s", stage, g_strsignal(WTERMSIG(status)));
    json_object_del(record, INSPECT_STAGE);
}

static void probe(const hd_config *config, const char *path, double timeout_seconds, json_t *record)
{
    int ends[2];
    g_autoptr(GError) error = NULL;
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, &error)) {
        set_problem(record, "it could not be tried: %s", error->message);
        return;
    }
    (void)signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the child's status */
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        be_child(config, path, ends[1]);
    if (child < 0)
        set_problem(record, "it could not be tried: %s", g_strerror(errno));
    close(ends[1]);
    if (child > 0)
        watch_child(child, ends[0], timeout_seconds, record);
    close(ends[0]);
}

json_t *probe_plugin(const hd_config *config, const hd_plugin_file *file, double timeout_seconds)
{
    json_t *record = json_pack("{ss ss so sb sn sn sn sn s[] s[]}", "kind", file->kind, "name",
                               file->name, "path", text_to_json(file->path), "usable", false,
                               "problem", "version", "abi", "summary", "options", "devices");
    if (file->hidden_by)
        set_problem(record, "it is hidden by %s", file->hidden_by);
    else
        probe(config, file->path, timeout_seconds, record);
    json_object_set_new(record, "usable",
                        json_boolean(json_is_null(json_object_get(record, "problem"))));
    return record;
}
