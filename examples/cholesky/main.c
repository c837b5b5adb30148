/* Factors a symmetric positive definite matrix in tiles, and checks the result. */
#include "../common/clock.h"
#include "../common/memory_limit.h"
#include "../common/options.h"
#include "factor.h"
#include "market.h"
#include "residual.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define DEFAULT_ORDER 4096

const char program_name[] = "cholesky";

static const char usage[] =
    "Usage: heddle run cholesky [FILE.mtx] [--size N] [--tile N] [--json]\n"
    "\n"
    "Factors a symmetric positive definite matrix as L L' in tiles, and checks the result.\n"
    "Under mpirun, with a transport configured, the ranks share the tiles out.\n"
    "\n"
    "  FILE.mtx      a Matrix Market file: coordinate or array, real or integer, symmetric or\n"
    "                general; - is standard input\n";

typedef struct request {
    const char *path;
    size_t order;
    size_t tile;
    bool json;
} request;

typedef struct results {
    double seconds;
    double residual;
    double logdet;
    double peak_bytes; /* on the rank that held most */
} results;

static outcome take_operands(request *job, char **operands)
{
    job->path = operands[0];
    if (job->path && operands[1])
        return bad_input((place){0}, "expected one file, but \"%s\" follows \"%s\"", operands[1],
                         job->path);
    if (job->path && job->order)
        return bad_input((place){0}, "give a file or --size, not both");
    return FINE;
}

static place source_of(const request *job)
{
    if (!job->path)
        return (place){.name = job->order ? "--size" : "the default --size"};
    return (place){.name = strcmp(job->path, "-") == 0 ? "standard input" : job->path};
}

static outcome load(const request *job, matrix *a)
{
    place source = source_of(job);
    if (!job->path) {
        outcome result = matrix_create(a, job->order ? job->order : DEFAULT_ORDER, source);
        return result == FINE ? matrix_fill_covariance(a) : result;
    }
    if (strcmp(job->path, "-") == 0 && a->team->size > 1)
        return bad_input(source, "it reaches only one rank; give a file that every rank can read");
    FILE *file = strcmp(job->path, "-") == 0 ? stdin : fopen(job->path, "r");
    if (!file)
        return bad_input(source, "cannot open the file: %s", strerror(errno));
    outcome result = market_read(file, source.name, a);
    (void)fclose(file);
    return result == FINE ? matrix_check_diagonal(a, source) : result;
}

static outcome create_operators(hd_runtime *runtime, const request *job, hd_ops **ops)
{
    hd_status status = hd_ops_create(runtime, ops);
    if (status == HD_NO_MEMORY)
        return bad_input(source_of(job), "the matrix is too large for memory: %s",
                         hd_last_error()->message);
    return outcome_of(status == HD_OK ? factor_prepare(*ops) : status);
}

static hd_status measure(const matrix *factor, probe *check, results *found)
{
    for (size_t i = 0; i < factor->order; i++) {
        const double *diagonal = matrix_at(factor, i, i);
        found->logdet += diagonal ? 2 * log(*diagonal) : 0;
    }
    hd_status status = probe_residual(check, factor, &found->residual);
    if (status == HD_OK)
        status = team_sum(factor->team, &found->logdet, 1);
    found->peak_bytes = (double)peak_resident_bytes();
    return status == HD_OK ? ranks_reduce(factor->team->runtime, HD_MAX, &found->peak_bytes, 1)
                           : status;
}

/* The outcome is the same on every rank, and one has said why. */
static outcome factor_and_check(hd_ops *ops, const request *job, const matrix *a, probe *check,
                                results *found)
{
    size_t bad_row = 0;
    hd_status status = probe_apply(check, a);
    double start = seconds_now();
    if (status == HD_OK)
        status = factor_in_tiles(a->team->runtime, ops, a, &bad_row);
    found->seconds = seconds_now() - start;
    if (status == HD_OK && !bad_row)
        status = measure(a, check, found);
    /* After a refusal the others may wait for tiles from here, until this rank closes. */
    if (status != HD_OK && !hd_last_error()->task)
        return runtime_failed();

    outcome result = outcome_of(status);
    if (result == FINE && bad_row)
        result = bad_input(source_of(job),
                           "the matrix is not positive definite: the pivot of row %zu is not "
                           "positive",
                           bad_row);
    if (result == FINE && !residual_is_small(found->residual, a->order))
        result = job_failed("the factor is wrong: its residual is %g", found->residual);
    return ranks_agree(a->team->runtime, result);
}

static outcome work(const request *job, matrix *a, probe *check, results *found)
{
    hd_ops *ops = NULL;
    outcome result = load(job, a);
    if (result == FINE)
        result = create_operators(a->team->runtime, job, &ops);
    if (result == FINE)
        result = probe_create(check, a->order);
    result = ranks_agree(a->team->runtime, result);
    if (result == FINE)
        result = factor_and_check(ops, job, a, check, found);
    hd_ops_free(ops);
    return result;
}

static void print_results(const request *job, const matrix *factor, const results *found)
{
    double gflops = pow((double)factor->order, 3) / 3e9 / fmax(found->seconds, 1e-9);
    printf(job->json ? "{\"n\": %zu, \"tile\": %zu, \"ranks\": %u, \"workers\": %zu, "
                       "\"seconds\": %.6g, \"gflops\": %.6g, \"peak_memory_bytes\": %.0f, "
                       "\"residual\": %.3g, \"logdet\": %.17g}\n"
                     : "order            %zu\n"
                       "tile             %zu\n"
                       "ranks            %u\n"
                       "workers          %zu\n"
                       "time             %.3g s\n"
                       "GFLOP/s          %.4g\n"
                       "peak memory      %.0f bytes\n"
                       "residual         %.3g\n"
                       "log-determinant  %.12g\n",
           factor->order, factor->tile, factor->team->size, factor->team->workers, found->seconds,
           gflops, found->peak_bytes, found->residual, found->logdet);
}

static outcome run_job(const request *job)
{
    hd_runtime *runtime = NULL;
    if (hd_open(NULL, &runtime) != HD_OK)
        return runtime_failed();
    team ranks;
    matrix a = {.team = &ranks, .tile = job->tile};
    probe check = {0};
    results found = {0};
    outcome result = outcome_of(team_form(&ranks, runtime));
    if (result == FINE)
        result = work(job, &a, &check, &found);
    /* Before closing: a launcher may end every rank once one has exited with an error. */
    complaints_release(true);
    if (result == FINE && ranks.rank == 0)
        print_results(job, &a, &found);
    /* A profiler that fails leaves the other results standing. */
    if (hd_close(runtime) != HD_OK && result == FINE)
        result = runtime_failed();
    probe_free(&check);
    matrix_free(&a);
    return result;
}

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    request job = {0};
    const setting settings[] = {
        {"size", "without a file, the order of a generated covariance matrix (default 4096)",
         .count = &job.order, .most = SIZE_MAX},
        {"tile", "the order of a tile (default: chosen to suit the order and the devices)",
         .count = &job.tile, .most = SIZE_MAX},
        {0}};
    arguments given = {0};
    if (options_parse(argc, argv, settings, &given) || take_operands(&job, given.operands))
        return BAD_INPUT;
    job.json = given.json;
    if (!given.help)
        return exit_status(run_job(&job));
    (void)fputs(usage, stdout);
    options_describe(settings);
    return exit_status(FINE);
}
