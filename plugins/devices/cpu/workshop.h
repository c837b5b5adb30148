/* A private temporary folder, in which a C compiler makes one library. */
#ifndef HEDDLE_CPU_WORKSHOP_H
#define HEDDLE_CPU_WORKSHOP_H

#include <glib.h>
#include <stdbool.h>

typedef struct workshop {
    char *folder;
    char *source, *library, *log; /* paths within it */
} workshop;

/* Returns 0 or an errno value. On failure there is nothing to close. */
int workshop_open(workshop *self);
/* Removes the folder. A library that was loaded from it stays usable. */
void workshop_close(workshop *self);

/* On failure, errno has the cause. */
bool workshop_write(const char *path, const char *bytes, size_t size);
/* Runs `program`, with no shell, with `command` as its first arguments. Returns NULL, or what went
 * wrong, for g_free. */
char *workshop_compile(const workshop *self, const char *program, char *const *command,
                       const char *source);

#endif
