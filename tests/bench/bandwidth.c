/* The highest rate at which two threads read so many bytes, over and over, as decoding reads its
 * weights. One stream a thread does not reach it, so several ways of reading are tried. */
#include "job.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAX_STREAMS = 8,
    MAX_AHEAD = 1024,
    STAGGER = 37 * CACHE_LINE, /* keeps the streams out of each other's cache sets */
    HUGE_PAGE = 2 << 20,
    BYTES_TIMED = 1 << 30
};

typedef struct reader {
    const unsigned char *bytes;
    size_t streams, length; /* of each stream */
    size_t ahead, passes;
    uint64_t sum;
} reader;

/* One load brings in a whole line. */
static void *read_lines(void *context)
{
    reader *self = context;
    const reader way = *self;
    uint64_t sum = 0;
    pin_thread();
    for (size_t pass = 0; pass < way.passes; pass++) {
        for (size_t at = 0; at < way.length; at += CACHE_LINE) {
            for (size_t stream = 0; stream < way.streams; stream++) {
                const unsigned char *line = way.bytes + stream * way.length + at;
                if (way.ahead)
                    __builtin_prefetch(line + way.ahead);
                sum += *(const volatile unsigned char *)line;
            }
        }
    }
    self->sum = sum;
    return NULL;
}

static double bytes_per_second(const unsigned char *bytes, size_t size, size_t streams,
                               size_t ahead)
{
    size_t length = size / THREADS / streams / CACHE_LINE * CACHE_LINE - STAGGER;
    size_t passes = (BYTES_TIMED + size - 1) / size;
    reader readers[THREADS];
    pthread_t threads[THREADS];
    double begin = wall_seconds();
    for (size_t i = 0; i < THREADS; i++) {
        readers[i] = (reader){bytes + i * streams * length, streams, length, ahead, passes, 0};
        int error = pthread_create(&threads[i], NULL, read_lines, &readers[i]);
        if (error)
            die("cannot start a thread: %s", strerror(error));
    }
    uint64_t lines = 0;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        lines += readers[i].sum;
    }
    return (double)(lines * CACHE_LINE) / (wall_seconds() - begin);
}

int main(int argc, char **argv)
{
    size_t size = argc == 2 ? parse_count(argv[1], "BYTES") : 0;
    if (size < HUGE_PAGE)
        die("usage: %s BYTES, which is at least %d", argv[0], HUGE_PAGE);
    void *bytes = NULL;
    if (posix_memalign(&bytes, HUGE_PAGE, size) != 0)
        die("cannot allocate %zu bytes", size);
#ifdef MADV_HUGEPAGE
    (void)madvise(bytes, size, MADV_HUGEPAGE);
#endif
    memset(bytes, 1, size);

    double best = 0;
    for (size_t streams = 1; streams <= MAX_STREAMS; streams *= 2) {
        for (size_t ahead = 0; ahead <= MAX_AHEAD; ahead += MAX_AHEAD / 2) {
            double rate = bytes_per_second(bytes, size, streams, ahead);
            best = rate > best ? rate : best;
        }
    }
    free(bytes);
    printf("{\"bytes_per_second\": %.0f}\n", best);
    return EXIT_SUCCESS;
}
