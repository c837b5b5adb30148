#include "problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void complain(place where, const char *format, ...)
{
    (void)fprintf(stderr, "%s: ", program_name);
    if (where.line)
        (void)fprintf(stderr, "%s:%zu: ", where.name, where.line);
    else if (where.name)
        (void)fprintf(stderr, "%s: ", where.name);
    va_list values;
    va_start(values, format);
    (void)vfprintf(stderr, format, values);
    va_end(values);
    (void)fputc('\n', stderr);
}

outcome runtime_failed(void)
{
    const hd_error *error = hd_last_error();
    complain((place){0}, "%s", error->message);
    return error->code == HD_BAD_CONFIG || error->code == HD_BAD_PLUGIN ? BAD_INPUT : JOB_FAILED;
}

outcome flush_results(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return FINE;
    outcome result = job_failed("cannot write the results: %s", strerror(errno));
    clearerr(stdout);
    return result;
}

int exit_status(outcome result)
{
    return (int)(flush_results() == FINE ? result : JOB_FAILED);
}
