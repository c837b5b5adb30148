/* The children of one run of a kernel. A nest is a domain of its own, in which the parent's buffers
 * appear as views, so children are ordered among themselves like top-level tasks. The parent ends
 * only after them, which orders them against everything else. */
#ifndef HEDDLE_RUNTIME_NEST_H
#define HEDDLE_RUNTIME_NEST_H

#include "frame.h"

/* Where the calling thread submits: its kernel's nest, made if need be, or else the top domain. */
hd_status domain_of_caller(hd_runtime *runtime, domain **found);
bool domain_is_callers(const domain *candidate);

/* Under the nest's lock: checks a child's use against what the parent declared, and swaps in a
 * view. */
hd_status nest_admit_use(domain *self, hd_use *wanted, size_t index);

/* The nest's view of a real buffer, or NULL if no child has used it. */
hd_buffer *nest_find_view(const domain *self, const hd_buffer *real);

/* Its kernel has returned for the last time. */
void nest_close(domain *self, agent *closer);

/* A child is done. If it was the last, the parent may end too, and is added to `over`. */
void nest_let_go(domain *self, agent *finisher, task **over);

void nests_free(hd_runtime *runtime);

#endif
