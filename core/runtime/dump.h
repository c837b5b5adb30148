/* The unfinished tasks, and who waits for whom. */
#ifndef HEDDLE_RUNTIME_DUMP_H
#define HEDDLE_RUNTIME_DUMP_H

#include "wait.h"

/* These two are called with no lock. `also` is a waiter that is no longer listed, or NULL. The
 * caller frees the text with words_free. */
char *dump_compose(hd_runtime *runtime, hd_dump_format format, const waiter *also);

typedef enum dump_length {
    DUMP_BRIEFLY,
    DUMP_FULLY
} dump_length;

/* Warns with the headline and the text, and writes the picture to `runtime.stall_graph`. */
void dump_report(hd_runtime *runtime, const char *headline, dump_length length);

/* A picture of the caller waiting for one task, as words. */
char *dump_picture_of_blocker(uint64_t id, const char *description);

/* backtrace.c. Under the domain's lock. */
void task_keep_backtrace(task *added);
/* One indented line for each caller, or NULL. The caller frees it with words_free. */
char *task_backtrace(const task *live);

/* dump_signal.c */
hd_status dump_signal_start(hd_runtime *runtime);
void dump_signal_stop(hd_runtime *runtime);
/* In the child, which lacks any thread that held the lock or was in the handler. */
void dump_signal_forked(void);

#endif
