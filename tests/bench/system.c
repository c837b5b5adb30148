#include "system.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above */
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, (size_t)sysconf(_SC_PAGESIZE), size) != 0)
        die("cannot allocate %zu bytes", size);
    return memset(memory, 0, size);
}

uint64_t parse_count(const char *text, const char *what)
{
    char *end = NULL;
    errno = 0;
    uint64_t count = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno)
        die("%s must be a whole number, not '%s'", what, text);
    return count;
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[count / 2];
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        die("cannot read the clock: %s", strerror(errno));
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double wall_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double process_cpu_seconds(void)
{
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

#ifdef __linux__

/* getrusage would include the peak of the process that this one was forked from. */
size_t peak_resident_bytes(void)
{
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            (void)fclose(status);
            return strtoull(line + strlen(key), NULL, 10) * 1024;
        }
    }
    die("cannot read %s from /proc/self/status", key);
}

void pin_thread(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cpu_set_t allowed;
    static int cpu = -1;

    pthread_mutex_lock(&lock);
    if (cpu < 0 && sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        die("cannot read the affinity mask: %s", strerror(errno));
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) != 0)
        die("cannot pin a thread to processor %d: %s", cpu, strerror(errno));
    pthread_mutex_unlock(&lock);
}

#else

size_t peak_resident_bytes(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        die("cannot read the resource usage: %s", strerror(errno));
#ifdef __APPLE__
    return (size_t)usage.ru_maxrss;
#else
    return (size_t)usage.ru_maxrss * 1024;
#endif
}

void pin_thread(void)
{
}

#endif
