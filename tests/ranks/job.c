#include "job.h"

#include <pthread.h>

#define DOUBLES "\"" BUILD_DIR "/tests/ranks/.libs\", \"" BUILD_DIR "/tests/runtime/.libs\""

static char *choose_transport(const job_rank *self)
{
    const char *launched = g_getenv("JOB_TRANSPORT");
    if (launched)
        return g_strdup_printf("transport = \"%s\";", launched);
    if (self->count == 1)
        return g_strdup("");
    return g_strdup_printf("transport = { plugin = \"threads\"; rank = %u; ranks = %u; };",
                           self->rank, self->count);
}

/* On the main thread, since ThreadSanitizer cannot see how glib guards its first use of a lock. */
static void configure(job_rank *self)
{
    const job *all = self->job;
    g_autofree char *transport = choose_transport(self);
    g_autofree char *text = g_strconcat(
        "plugin_path = [ " DOUBLES " ];", transport,
        all->configuration ? all->configuration : "devices = { plugin = \"cpu\"; workers = 1; };",
        NULL);
    g_autofree char *overrides = all->overrides ? all->overrides(self->rank) : g_strdup("");
    assert_ok(hd_config_parse(text, "job.conf", &self->config));
    assert_ok(hd_config_override(self->config, overrides));
}

static void *run_rank(void *argument)
{
    job_rank *self = argument;
    hd_status status = hd_open_with(self->config, &self->runtime);
    hd_config_free(self->config);
    if (self->job->open_error) {
        assert_int_not_equal(status, HD_OK);
        assert_contains(hd_last_error()->message, self->job->open_error);
        return NULL;
    }
    assert_ok(status);
    self->rank = hd_rank(self->runtime);
    self->count = hd_rank_count(self->runtime);
    self->next = (self->rank + 1) % self->count;
    self->previous = (self->rank + self->count - 1) % self->count;
    self->job->body(self);
    assert_ok(hd_close(self->runtime));
    return NULL;
}

/* Before there are threads. The other ranks would otherwise wait for one that had failed. */
__attribute__((constructor)) static void abort_on_failure(void)
{
    g_setenv("CMOCKA_TEST_ABORT", "1", TRUE);
}

void job_run(const job *self)
{
    guard_against_hang("%s", self->name ? self->name : "a job");
    if (g_getenv("JOB_TRANSPORT")) {
        const char *rank = g_getenv("OMPI_COMM_WORLD_RANK");
        rank = rank ? rank : g_getenv("PMI_RANK");
        job_rank own = {.rank = rank ? (uint32_t)g_ascii_strtoull(rank, NULL, 10) : 0, .job = self};
        configure(&own);
        run_rank(&own);
        return;
    }
    g_autofree job_rank *ranks = g_new(job_rank, self->count);
    g_autofree pthread_t *threads = g_new(pthread_t, self->count);
    for (uint32_t i = 0; i < self->count; i++) {
        ranks[i] = (job_rank){.rank = i, .count = self->count, .job = self};
        configure(&ranks[i]);
        assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
    }
    for (uint32_t i = 0; i < self->count; i++)
        pthread_join(threads[i], NULL);
}

void job_test(void **state)
{
    job_run(*state);
}

char *job_seed_by_rank(uint32_t rank)
{
    return g_strdup_printf("runtime.seed=%u", 7 + rank);
}

hd_task exchange_at(hd_runtime *runtime, const hd_exchange_desc *desc, const char *file, int line)
{
    hd_task task = {0};
    check_status(hd_exchange_sized(runtime, sizeof *desc, file, line, desc, &task), HD_OK,
                 (const char *[]){NULL}, file, line);
    return task;
}

hd_buffer *make_counting(hd_runtime *runtime, size_t count, int32_t first)
{
    hd_buffer *buffer = make_unwritten(runtime, NULL, count * sizeof first);
    hd_access access = acquire(runtime, hd_write(buffer));
    for (size_t i = 0; i < count; i++)
        ((int32_t *)access.operand.data)[i] = first + (int32_t)i;
    assert_ok(hd_release(runtime, &access));
    return buffer;
}

void assert_counting(hd_runtime *runtime, hd_region range, int32_t first, int32_t step)
{
    hd_access access = acquire(runtime, hd_read(range));
    const int32_t *words = access.operand.data;
    for (size_t i = 0; i < access.operand.width / sizeof first; i++) {
        if (words[i] != first + (int32_t)i * step)
            fail_msg("word %zu is %d, not %d", i, words[i], first + (int32_t)i * step);
    }
    assert_ok(hd_release(runtime, &access));
}
