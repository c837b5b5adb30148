/* Runs of commute or reduce tasks on one and the same region.
 *
 * Members leave the region's history alone, so they are not ordered among themselves. The next task
 * to touch any of those bytes first closes the group: a task that follows every member, folds in
 * the private copies of a reduction, and becomes the region's writer. */
#ifndef HEDDLE_RUNTIME_GROUP_H
#define HEDDLE_RUNTIME_GROUP_H

#include "domain.h"

typedef struct private_copy {
    struct private_copy *next;
    uint32_t block;
    _Alignas(CACHE_LINE) unsigned char data[];
} private_copy;

struct group {
    /* Fixed. */
    domain *domain;
    hd_buffer *buffer;
    box shape;
    uint32_t mode;
    hd_reducer *reducer;
    hd_scope *scope;
    const char *file;
    int line;

    /* Under the domain's lock. */
    ref_list members;
    group *next, **link;
    bool joined, closing;
    uint32_t index_in_graph;

    /* Under the domain's group lock. */
    OWN_LINES bool held; /* a commute member is ready or running */
    task *first_waiting, *last_waiting;
    private_copy *copies; /* those that no kernel is using */
    failure *failure;
};

/* Submitting side. */

/* Fills `groupings` for a task whose touches are gathered, and closes the groups in its way. If it
 * closed any it sets `*again`, and the touches must be gathered anew. */
hd_status groups_plan(domain *self, const hd_task_desc *desc, const char *file, int line,
                      bool *again);
/* Makes the task a member as planned. */
void groups_join(domain *self, task *member);

/* Closes the lone groups, then every group that passes the filter. */
hd_status groups_close_all(domain *self, task_filter filter);
hd_status groups_close_lone(domain *self);
bool groups_are_open_on(const domain *self, const hd_buffer *buffer);
void groups_free(domain *self);

/* Running side. */

/* Takes all the task's commute groups at once; false if it has to queue for one. */
bool groups_take(task *member);
/* For a member that is over. Returns those, linked by `next_parked`, that now have their groups. */
task *groups_leave(task *member);

/* A copy that no other kernel is using; `*fresh` if it needs initialising. NULL if memory is short.
 */
private_copy *group_borrow_copy(group *self, uint32_t block, bool *fresh);
void group_return_copy(group *self, private_copy *copy);

static inline group *task_closed_group(const task *closer)
{
    return *(group **)closer->payload;
}
/* Empties it for another replay. */
void group_reset(group *self);
void group_free(group *self);

#endif
