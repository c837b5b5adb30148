/* A program for a launcher to start. Its argument says how it treats MPI and its fellow ranks. It
 * prints "fine" if that goes well, and otherwise its error. */
#include <heddle/owners.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void must(hd_status status)
{
    if (status) {
        printf("%s\n", hd_last_error()->message);
        exit(3);
    }
}

static hd_runtime *open_runtime(void)
{
    hd_runtime *runtime = NULL;
    must(hd_open(NULL, &runtime));
    return runtime;
}

/* Every rank adds one to the last of so many bytes. */
static hd_status count_ranks(hd_runtime *runtime, size_t bytes)
{
    int32_t *words = calloc(1, bytes);
    hd_buffer *buffer = NULL;
    if (!words)
        return hd_fail("out of memory");
    int32_t *last = &words[bytes / sizeof *words - 1];
    *last = 1;
    must(hd_buffer_wrap(runtime, words, bytes, &buffer));
    must(hd_exchange(
        runtime,
        &(hd_exchange_desc){HD_ALLREDUCE, hd_whole(buffer), .type = HD_I32, .function = HD_SUM},
        NULL));
    hd_status status = hd_buffer_unwrap(buffer);
    if (!status && *last != (int32_t)hd_rank_count(runtime))
        status = hd_fail("the sum is %d", *last);
    free(words);
    return status;
}

static void use_two_at_once(void)
{
    hd_runtime *first = open_runtime();
    hd_runtime *second = open_runtime();
    hd_runtime *own = hd_rank(first) ? second : first;
    hd_runtime *other = hd_rank(first) ? first : second;
    must(hd_exchange(own, &(hd_exchange_desc){.kind = HD_BARRIER}, NULL));
    must(hd_exchange(other, &(hd_exchange_desc){.kind = HD_BARRIER}, NULL));
    must(count_ranks(first, 4));
    must(hd_close(first));
    must(count_ranks(second, 1 << 20));
    must(hd_close(second));
}

static void use_mpi_too(int level)
{
    MPI_Init_thread(NULL, NULL, level, &level);
    hd_runtime *runtime = open_runtime();
    must(hd_exchange(runtime, &(hd_exchange_desc){.kind = HD_BARRIER}, NULL));
    MPI_Barrier(MPI_COMM_WORLD);
    must(count_ranks(runtime, 4));
    must(hd_close(runtime));
    MPI_Finalize();
    must(hd_open(NULL, &runtime) == HD_UNAVAILABLE ? HD_OK : hd_fail("MPI started again"));
}

/* Rank 1 leaves, and the others wait for it. */
static void desert(const char *how)
{
    int level = MPI_THREAD_MULTIPLE;
    bool finalizes = strcmp(how, "finalize") == 0;
    if (finalizes)
        MPI_Init_thread(NULL, NULL, level, &level);
    hd_runtime *runtime = open_runtime();
    if (hd_rank(runtime) == 1 && strcmp(how, "kill") == 0)
        (void)raise(SIGKILL);
    if (hd_rank(runtime) == 1 && !finalizes)
        exit(strcmp(how, "fail") == 0);
    if (hd_rank(runtime) != 1 && count_ranks(runtime, 4))
        printf("%s\n", hd_last_error()->message);
    if (finalizes)
        MPI_Finalize();
    (void)hd_close(runtime);
}

/* Only rank 0 opens a second runtime. */
static void open_again(void)
{
    hd_runtime *runtime = open_runtime();
    uint32_t rank = hd_rank(runtime);
    must(hd_close(runtime));
    if (rank == 0 && hd_open(NULL, &runtime))
        printf("%s\n", hd_last_error()->message);
}

/* Each rank waits for bytes that the other does not send, so both give the transport up, and leave
 * messages unread. */
static void start_afresh(void)
{
    hd_runtime *runtime = open_runtime();
    uint32_t rank = hd_rank(runtime);
    hd_buffer *bytes = NULL;
    must(hd_buffer_create(runtime, &(hd_buffer_desc){2, .flags = HD_BUFFER_ZEROED}, &bytes));
    must(hd_own(runtime, hd_range(bytes, 0, 1), 0));
    must(hd_own(runtime, hd_range(bytes, 1, 1), 1));
    must(hd_bring(runtime, hd_whole(bytes), rank));
    must(hd_wait_all(runtime, HD_FOREVER) ? HD_OK : hd_fail("the programs did not differ"));
    (void)hd_close(runtime);
    runtime = open_runtime();
    must(count_ranks(runtime, 4));
    must(hd_close(runtime));
}

/* Rank 1 can start no thread, since no stack of that size fits. */
static void open_without_threads(void)
{
#ifdef __GLIBC__
    hd_runtime *runtime = open_runtime();
    uint32_t rank = hd_rank(runtime);
    must(hd_close(runtime));
    pthread_attr_t huge;
    if (rank == 1 && (pthread_attr_init(&huge) || pthread_attr_setstacksize(&huge, SIZE_MAX / 2) ||
                      pthread_setattr_default_np(&huge)))
        must(hd_fail("cannot set the size of stacks"));
    must(hd_open(NULL, &runtime) ? HD_OK : hd_fail("it opened"));
    printf("rank %u: %s\n", rank, hd_last_error()->message);
#endif
}

int main(int count, char **words)
{
    const char *how = count > 1 ? words[1] : "";
    if (strcmp(how, "two") == 0) {
        use_two_at_once();
    } else if (strcmp(how, "multiple") == 0 || strcmp(how, "single") == 0) {
        use_mpi_too(how[0] == 'm' ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    } else if (strcmp(how, "again") == 0) {
        open_again();
    } else if (strcmp(how, "afresh") == 0) {
        start_afresh();
    } else if (strcmp(how, "threadless") == 0) {
        open_without_threads();
    } else if (strcmp(how, "sum") == 0) {
        hd_runtime *runtime = open_runtime();
        must(count_ranks(runtime, 4));
        printf("rank %u of %u\n", hd_rank(runtime), hd_rank_count(runtime));
        must(hd_close(runtime));
    } else {
        desert(how);
    }
    puts("fine");
    return 0;
}
