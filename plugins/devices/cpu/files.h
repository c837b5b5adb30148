/* The kernel's small text files. */
#ifndef HEDDLE_CPU_FILES_H
#define HEDDLE_CPU_FILES_H

#include <glib.h>
#include <stdio.h>

static inline void close_input(FILE *file)
{
    (void)fclose(file);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, close_input)

/* NULL if the file cannot be opened. */
FILE *open_in(const char *folder, const char *name);
/* The next line without its ending, for free(); NULL at the end, or if `file` is NULL. */
char *next_line(FILE *file);
char *first_line(const char *folder, const char *name);

#endif
