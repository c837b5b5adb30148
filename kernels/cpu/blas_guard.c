#include "blas_guard.h"

#include <sys/mman.h>

#ifdef HAVE_BLAS
#include <cblas.h>
#endif

#ifdef HAVE_BLAS_THREAD_SHUTDOWN_
int blas_thread_shutdown_(void);
#endif

static void use_one_thread(void)
{
#ifdef HAVE_OPENBLAS_SET_NUM_THREADS
    /* Setting the number starts a pool that was stopped. */
    if (openblas_get_num_threads() != 1)
        openblas_set_num_threads(1);
#endif
}

void hd_ops_stop_blas_threads(void)
{
    use_one_thread();
#ifdef HAVE_BLAS_THREAD_SHUTDOWN_
    blas_thread_shutdown_();
#endif
}

/* OpenBLAS retries a refused mapping for ever, so that under `ulimit -v` it would hang. */
static bool has_workspace(size_t workers)
{
#ifdef HAVE_BLAS
    /* Address space for OpenBLAS's buffer, and the allocator's arena. */
    const size_t each = (size_t)192 << 20;
    if (workers > SIZE_MAX / each)
        return false;
    void *trial = mmap(NULL, workers * each, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, workers * each) == 0;
#else
    (void)workers;
    return true;
#endif
}

const char *blas_core(void)
{
#ifdef HAVE_OPENBLAS_SET_NUM_THREADS
    return openblas_get_corename();
#elif defined(HAVE_BLAS)
    return "cblas";
#else
    return "none";
#endif
}

hd_status blas_prepare(size_t workers)
{
    use_one_thread();
    if (!has_workspace(workers))
        return hd_set_error(HD_NO_MEMORY,
                            "BLAS has no workspace left for %zu workers; see ulimit -v", workers);
    return HD_OK;
}
