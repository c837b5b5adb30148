#include "workshop.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_COMPLAINT 2000

int workshop_open(workshop *self)
{
    self->folder = g_build_filename(g_get_tmp_dir(), "heddle-XXXXXX", NULL);
    if (!g_mkdtemp(self->folder)) {
        int error = errno;
        g_free(self->folder);
        return error;
    }
    self->source = g_build_filename(self->folder, "kernel.c", NULL);
    self->library = g_build_filename(self->folder, "kernel.so", NULL);
    self->log = g_build_filename(self->folder, "log", NULL);
    return 0;
}

void workshop_close(workshop *self)
{
    DIR *listing = opendir(self->folder);
    for (struct dirent *each; listing && (each = readdir(listing));)
        (void)unlinkat(dirfd(listing), each->d_name, 0);
    if (listing)
        closedir(listing);
    (void)rmdir(self->folder);
    g_free(self->folder);
    g_free(self->source);
    g_free(self->library);
    g_free(self->log);
}

bool workshop_write(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

/* Not g_spawn, which may fork, and so run the program's fork handlers. Returns 0 or an errno
 * value. */
static int run(const char *program, char **arguments, const char *log, int *outcome)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);

    /* The compiler waits for children of its own, whatever this thread does with signals. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    g_auto(GStrv) environment = g_get_environ();
    pid_t child = 0;
    int error = posix_spawn(&child, program, &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    /* If the program reaps children itself, the outcome is lost, and the library must tell. */
    while (!error && waitpid(child, outcome, 0) < 0 && errno == EINTR)
        continue;
    return error;
}

static char *complaint_of(const workshop *self, int outcome)
{
    g_autofree char *log = NULL;
    if (g_file_get_contents(self->log, &log, NULL, NULL) && *g_strstrip(log))
        return g_utf8_make_valid(log, (gssize)MIN(strlen(log), LONGEST_COMPLAINT));
    if (WIFSIGNALED(outcome))
        return g_strdup_printf("it was ended by signal %d", WTERMSIG(outcome));
    return g_strdup_printf("it made no library, and its status was %d", WEXITSTATUS(outcome));
}

char *workshop_compile(const workshop *self, const char *program, char *const *command,
                       const char *source)
{
    (void)unlink(self->library);
    if (!workshop_write(self->source, source, strlen(source)))
        return g_strdup_printf("cannot write %s: %s", self->source, g_strerror(errno));
    const char *const flags[] = {"-shared", "-fPIC", "-fno-strict-aliasing", "-fno-math-errno",
                                 "-w",      "-o",    self->library,          self->source,
                                 "-lm",     NULL};
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (; *command; command++)
        g_ptr_array_add(arguments, *command);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        g_ptr_array_add(arguments, (char *)flags[i]);
    int outcome = 0;
    int error = run(program, (char **)arguments->pdata, self->log, &outcome);
    if (error)
        return g_strdup(g_strerror(error));
    return outcome == 0 && access(self->library, F_OK) == 0 ? NULL : complaint_of(self, outcome);
}
