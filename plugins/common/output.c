#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int standard_stream(const char *path)
{
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static char *numbered_path(const char *path, unsigned number)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *suffix = dot && dot != name ? dot : name + strlen(name);
    return g_strdup_printf("%.*s.%u%s", (int)(suffix - path), path, number, suffix);
}

/* Empties a regular file only once it is locked. An flock belongs to one open call, so it also
 * keeps runtimes of one process apart. A file system without locks is used as it is. */
static int claim(output *self)
{
    struct stat file;
    if (fstat(self->descriptor, &file) != 0)
        return errno;
    self->is_pipe = S_ISFIFO(file.st_mode);
    if (!S_ISREG(file.st_mode))
        return 0;
    if (flock(self->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return EWOULDBLOCK;
    return ftruncate(self->descriptor, 0) == 0 ? 0 : errno;
}

/* Returns an errno, which is EWOULDBLOCK if another output has the file. */
static int open_path(output *self)
{
    int stream = standard_stream(self->path);
    self->is_stream = stream >= 0;
    self->descriptor = self->is_stream
                           ? fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                           : open(self->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (self->descriptor < 0)
        return errno;
    int error = self->is_stream ? 0 : claim(self);
    if (error)
        close(self->descriptor);
    return error;
}

hd_status output_open(output *self, const hd_host *host, const char *path)
{
    *self = (output){.host = host, .path = g_strdup(path)};
    int error = open_path(self);
    for (unsigned number = 2; error == EWOULDBLOCK; number++) {
        g_free(self->path);
        self->path = numbered_path(path, number);
        error = open_path(self);
    }
    if (error) {
        hd_status status = host->fail(host, HD_IO, "cannot open '%s' for writing: %s", self->path,
                                      g_strerror(error));
        g_free(self->path);
        return status;
    }
    if (strcmp(self->path, path) != 0)
        host->warn(host, "another profiler is writing '%s'; this one writes '%s'", path,
                   self->path);
    return HD_OK;
}

static int write_all(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

/* A reader that has gone away must not end the program. */
static int write_without_sigpipe(int descriptor, const char *bytes, size_t size)
{
    sigset_t pipe_signal, previous, pending;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &previous);
    int error = write_all(descriptor, bytes, size);
    if (error == EPIPE && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE)) {
        int taken = 0;
        sigwait(&pipe_signal, &taken);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

void output_write(output *self, const char *bytes, size_t size)
{
    if (self->error)
        return;
    /* What the program has printed comes first. */
    if (self->is_stream)
        (void)fflush(standard_stream(self->path) == STDOUT_FILENO ? stdout : stderr);
    /* Outputs that share a pipe take turns, from their first write until they close. */
    if (self->is_pipe)
        (void)flock(self->descriptor, LOCK_EX);
    self->error = write_without_sigpipe(self->descriptor, bytes, size);
}

hd_status output_close(output *self)
{
    /* Closing would leave the lock with any forked child. */
    if (!self->is_stream)
        (void)flock(self->descriptor, LOCK_UN);
    if (close(self->descriptor) != 0 && errno != EINTR && !self->error)
        self->error = errno;
    hd_status status = HD_OK;
    if (self->error)
        status = self->host->fail(self->host, HD_IO, "cannot write '%s': %s", self->path,
                                  g_strerror(self->error));
    g_free(self->path);
    return status;
}
