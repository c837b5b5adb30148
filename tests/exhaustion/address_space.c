/* A real shortage, which glib, libconfig, the loader and the plugins meet too: each child process
 * has a little more address space than the last, until the program fits. */
#include <support/harness.h>

#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum {
    FITS = 10,
    IS_REFUSED,
    GOES_WRONG
};

static hd_status increment(const hd_call *call)
{
    ++*(uint64_t *)call->operands->data;
    return HD_OK;
}

/* Takes what the heap has to spare, for good. */
static void limit_address_space(size_t spare)
{
    g_autofree char *sizes = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        _exit(GOES_WRONG);
    rlim_t used = g_ascii_strtoull(sizes, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
    setrlimit(RLIMIT_AS, &(struct rlimit){used, used + spare});
    static void *volatile hoard;
    while ((hoard = malloc(16)))
        continue;
    setrlimit(RLIMIT_AS, &(struct rlimit){used + spare, used + spare});
}

static int run_program(const char *configuration)
{
    uint64_t count = 0;
    hd_config *config;
    hd_runtime *runtime = NULL;
    hd_kernel *kernel;
    hd_buffer *buffer;
    hd_status status;
    if (!(status = hd_config_parse(configuration, "test.conf", &config)) &&
        !(status = hd_open_with(config, &runtime)) &&
        !(status =
              hd_kernel_create(runtime, &(hd_kernel_desc){"increment", .cpu = increment}, &kernel)))
        status = hd_buffer_wrap(runtime, &count, sizeof count, &buffer);
    for (int i = 0; i < 100 && !status; i++)
        status = try_submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(buffer)));
    hd_status closed = hd_close(runtime);
    if (!status && !closed)
        return count == 100 ? FITS : GOES_WRONG;
    const hd_error *error = hd_last_error();
    if (error->code == HD_NO_MEMORY || strstr(error->message, "cannot start a thread") ||
        strstr(error->message, "memory") || strstr(error->message, "failed to map"))
        return IS_REFUSED;
    (void)fprintf(stderr, "%s\n", error->message);
    return GOES_WRONG;
}

static void skip_unless_limits_work(void)
{
    if (under_sanitizer() || access("/proc/self/statm", R_OK) != 0)
        skip(); /* a sanitizer cannot do with a limit */
}

static void grow_until_it_fits(const char *configuration)
{
    int outcome = IS_REFUSED;
    unsigned refusals = 0;
    for (size_t spare = 0; outcome == IS_REFUSED; spare += spare < MIB ? MIB / 16 : MIB / 2) {
        guard_against_hang("with %zu bytes to spare", spare);
        (void)fflush(NULL);
        pid_t child = fork();
        if (child == 0) {
            guard_against_hang("the child");
            limit_address_space(spare);
            _exit(run_program(configuration));
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        outcome = WIFEXITED(status) ? WEXITSTATUS(status) : GOES_WRONG;
        if (outcome != FITS && outcome != IS_REFUSED)
            fail_msg("with %zu bytes to spare, the wait status is 0x%x", spare, (unsigned)status);
        refusals += outcome == IS_REFUSED;
    }
    assert_true(refusals > 0);
}

#define CPU "devices = { plugin = \"cpu\"; workers = 2; };"

static void a_small_program_is_refused_or_runs(void **state)
{
    (void)state;
    skip_unless_limits_work();
    grow_until_it_fits(CPU);
}

static void so_is_one_with_a_configuration_of_the_largest_size(void **state)
{
    (void)state;
    skip_unless_limits_work();
    g_autofree char *filler = g_strnfill(MIB - 200, 'x');
    g_autofree char *text = g_strdup_printf(CPU "runtime = { stall_graph = \"%s\"; };", filler);
    grow_until_it_fits(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_program_is_refused_or_runs),
        cmocka_unit_test(so_is_one_with_a_configuration_of_the_largest_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
