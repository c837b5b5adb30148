#include "problem.h"

#include <stdarg.h>
#include <stdio.h>

void complain(place where, const char *format, ...)
{
    (void)fputs("cholesky: ", stderr);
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
