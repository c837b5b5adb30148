/* Where a task was submitted from, for `runtime.backtraces`. */
#include "dump.h"

#ifdef HAVE_EXECINFO_H
#include <dlfcn.h>
#include <execinfo.h>

#define DEEPEST 24

typedef struct backtrace {
    int count;
    void *callers[DEEPEST];
} submission;

void task_keep_backtrace(task *added)
{
    submission *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    kept->count = backtrace(kept->callers, DEEPEST);
    added->ledger.backtrace = kept;
    added->ledger.chores |= CHORE_BACKTRACE;
}

char *task_backtrace(const task *live)
{
    const submission *kept = live->ledger.backtrace;
    Dl_info library;
    if (!kept || !dladdr(&fork_generation, &library))
        return NULL;
    prose text = {0};
    for (int i = 0; i < kept->count; i++) {
        Dl_info place;
        if (!dladdr(kept->callers[i], &place) || place.dli_fbase == library.dli_fbase)
            continue;
        /* The offset is within the call itself, in the form that addr2line takes. */
        prose_add(&text, "      from %s%s%s+0x%tx\n", place.dli_sname ? place.dli_sname : "",
                  place.dli_sname ? " in " : "", place.dli_fname,
                  (char *)kept->callers[i] - 1 - (char *)place.dli_fbase);
    }
    return prose_finish(&text);
}

#else

void task_keep_backtrace(task *added)
{
    (void)added;
}

char *task_backtrace(const task *live)
{
    return live->kernel->runtime->options.backtraces
               ? words_copy("      this system gives no backtraces\n")
               : NULL;
}

#endif
