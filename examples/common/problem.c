#include "problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    FILE *stream;
    char *text;
    size_t length;
} held;

void complain(place where, const char *format, ...)
{
    FILE *to = held.stream ? held.stream : stderr;
    (void)fprintf(to, "%s: ", program_name);
    if (where.line)
        (void)fprintf(to, "%s:%zu: ", where.name, where.line);
    else if (where.name)
        (void)fprintf(to, "%s: ", where.name);
    va_list values;
    va_start(values, format);
    (void)vfprintf(to, format, values);
    va_end(values);
    (void)fputc('\n', to);
}

void complaints_hold(void)
{
    held.stream = open_memstream(&held.text, &held.length);
}

void complaints_release(bool print)
{
    if (!held.stream)
        return;
    if (fclose(held.stream) == 0 && print)
        (void)fputs(held.text, stderr);
    free(held.text);
    held.stream = NULL;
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
