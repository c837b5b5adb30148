/* Some compilers ignore #line in their logs, and count the lines of the whole text. */
#ifndef HEDDLE_OPENCL_LOG_H
#define HEDDLE_OPENCL_LOG_H

/* Gives the log with each such "NAME:LINE:" as the source's #line directives would have it. Free it
 * with g_free. */
char *log_relocate(const char *log, const char *source);

#endif
