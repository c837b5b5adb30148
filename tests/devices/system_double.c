/* Preloaded into the command: a double of a system with 16 processors, whose /proc/self/cgroup and
 * mountinfo are those in the working directory. It lists each path that is opened, in "opened". */
#undef _FORTIFY_SOURCE /* which defines some of these functions itself */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

#define PROCESSORS 16
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    (void)pid;
    CPU_ZERO_S(cpusetsize, cpuset);
    for (size_t i = 0; i < PROCESSORS; i++)
        CPU_SET_S(i, cpusetsize, cpuset);
    return 0;
}

static const char *noted(const char *path)
{
    int list = (int)syscall(SYS_openat, AT_FDCWD, "opened", O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(list, "%s\n", path);
    close(list);
    if (strcmp(path, "/proc/self/cgroup") == 0 || strcmp(path, "/proc/self/mountinfo") == 0)
        return strrchr(path, '/') + 1;
    return path;
}

static int open_noted(int folder, const char *path, int flags, va_list rest)
{
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    return (int)syscall(SYS_openat, folder, noted(path), flags, mode);
}

#define DEFINE_OPEN(name, folder, ...)                      \
    int name(__VA_ARGS__ const char *file, int oflag, ...)  \
    {                                                       \
        va_list rest;                                       \
        va_start(rest, oflag);                              \
        int opened = open_noted(folder, file, oflag, rest); \
        va_end(rest);                                       \
        return opened;                                      \
    }
DEFINE_OPEN(open, AT_FDCWD, )
DEFINE_OPEN(open64, AT_FDCWD, )
DEFINE_OPEN(openat, fd, int fd, )
DEFINE_OPEN(openat64, fd, int fd, )

FILE *fopen(const char *filename, const char *modes)
{
    return REAL(fopen)(noted(filename), modes);
}

DIR *opendir(const char *name)
{
    return REAL(opendir)(noted(name));
}
