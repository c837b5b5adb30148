/* Scopes. All of a scope's state is under its domain's lock, but for the arena's release. */
#ifndef HEDDLE_RUNTIME_SCOPE_H
#define HEDDLE_RUNTIME_SCOPE_H

#include "runtime.h"

#include <heddle/scope.h>

/* Whether a task may join it now; it then has room for that. `internal` tasks may once it is
 * sealed. */
hd_status scope_admit(hd_scope *self, const domain *home, bool internal);
void scope_add(hd_scope *self, task *member);
void scope_note_failure(hd_scope *self, failure *cause);

/* A dropped scratch buffer has been swept. */
void scope_take_back(hd_buffer *scratch);

/* Sealing submits one task that follows all the others. It releases the arena, on any thread, and
 * its sweep ends the scope's need for its domain. */
static inline hd_scope *task_released_scope(const task *release)
{
    return *(hd_scope **)release->payload;
}
void scope_release_arena(hd_scope *self, agent *releaser);
void scope_swept(hd_scope *self);

/* Closes those that a kernel left open. */
void scopes_close(domain *home);
void scopes_free(domain *home);

#endif
