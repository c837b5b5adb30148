/* Factors a symmetric positive definite matrix in tiles, and checks the result. */
#include "../common/clock.h"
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
    size_t tile;
    size_t workers;
    double seconds;
    double residual;
    outcome closing; /* a profiler that fails leaves the other results standing */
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
        if (result == FINE)
            matrix_fill_covariance(a);
        return result;
    }
    FILE *file = strcmp(job->path, "-") == 0 ? stdin : fopen(job->path, "r");
    if (!file)
        return bad_input(source, "cannot open the file: %s", strerror(errno));
    outcome result = market_read(file, source.name, a);
    (void)fclose(file);
    return result == FINE ? matrix_check_diagonal(a, source) : result;
}

static outcome factor_and_check(hd_runtime *runtime, hd_ops *ops, const request *job,
                                const matrix *a, results *found)
{
    probe check = {0};
    size_t bad_row = 0;
    outcome result = probe_create(&check, a);
    if (result == FINE)
        result = outcome_of(factor_prepare(ops));
    double start = seconds_now();
    if (result == FINE)
        result = outcome_of(factor_in_tiles(runtime, ops, a, found->tile, &bad_row));
    found->seconds = seconds_now() - start;
    if (result == FINE && bad_row)
        result = bad_input(source_of(job),
                           "the matrix is not positive definite: the pivot of row %zu is not "
                           "positive",
                           bad_row);
    if (result == FINE) {
        found->residual = probe_residual(&check, a);
        if (!residual_is_small(found->residual, a->order))
            result = job_failed("the factor is wrong: its residual is %g", found->residual);
    }
    probe_free(&check);
    return result;
}

static outcome create_operators(hd_runtime *runtime, const request *job, hd_ops **ops)
{
    hd_status status = hd_ops_create(runtime, ops);
    if (status == HD_NO_MEMORY)
        return bad_input(source_of(job), "the matrix is too large for memory: %s",
                         hd_last_error()->message);
    return outcome_of(status);
}

static outcome use_runtime(const request *job, const matrix *a, results *found)
{
    hd_runtime *runtime = NULL;
    if (hd_open(NULL, &runtime) != HD_OK)
        return runtime_failed();
    found->workers = hd_worker_count(runtime);
    size_t tile = job->tile ? job->tile : factor_choose_tile(runtime, a->order);
    found->tile = tile < a->order ? tile : a->order;
    hd_ops *ops = NULL;
    outcome result = create_operators(runtime, job, &ops);
    if (result == FINE)
        result = factor_and_check(runtime, ops, job, a, found);
    hd_ops_free(ops);
    if (hd_close(runtime) != HD_OK && result == FINE)
        found->closing = runtime_failed();
    return result;
}

static void print_results(const request *job, const matrix *factor, const results *found)
{
    double logdet = 0;
    for (size_t i = 0; i < factor->order; i++)
        logdet += 2 * log(*matrix_at(factor, i, i));
    double gflops = pow((double)factor->order, 3) / 3e9 / fmax(found->seconds, 1e-9);
    printf(job->json ? "{\"n\": %zu, \"tile\": %zu, \"workers\": %zu, \"seconds\": %.6g, "
                       "\"gflops\": %.6g, \"residual\": %.3g, \"logdet\": %.17g}\n"
                     : "order            %zu\n"
                       "tile             %zu\n"
                       "workers          %zu\n"
                       "time             %.3g s\n"
                       "GFLOP/s          %.4g\n"
                       "residual         %.3g\n"
                       "log-determinant  %.12g\n",
           factor->order, found->tile, found->workers, found->seconds, gflops, found->residual,
           logdet);
}

static outcome run(const request *job)
{
    matrix a = {0};
    results found = {0};
    outcome result = load(job, &a);
    if (result == FINE)
        result = use_runtime(job, &a, &found);
    if (result == FINE)
        print_results(job, &a, &found);
    matrix_free(&a);
    return result == FINE ? found.closing : result;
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
        return exit_status(run(&job));
    (void)fputs(usage, stdout);
    options_describe(settings);
    return exit_status(FINE);
}
