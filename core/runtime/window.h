/* The window holds back top-level submitters. All of this is called with the domain's lock. */
#ifndef HEDDLE_RUNTIME_WINDOW_H
#define HEDDLE_RUNTIME_WINDOW_H

#include "wait.h"

/* Recycles finished tasks when that is worth it, and says whether the window is full. */
bool window_check(hd_runtime *runtime);
/* Lets go of the lock while it waits. */
void window_hold(hd_runtime *runtime);

static inline void window_admit(hd_runtime *runtime)
{
    while (unlikely(load_relaxed(&runtime->domain.submitted) >= runtime->domain.check_at) &&
           window_check(runtime))
        window_hold(runtime);
}

static inline void domain_admit(domain *home)
{
    if (home->kind == DOMAIN_TOP)
        window_admit(home->runtime);
    else
        domain_look_after(home);
}

#endif
