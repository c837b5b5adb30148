#include "group.h"

#include "error.h"
#include "runtime.h"
#include "spoil.h"
#include "submit.h"

static void list_insert(group **head, group *added)
{
    added->next = *head;
    added->link = head;
    if (*head)
        (*head)->link = &added->next;
    *head = added;
}

static void list_remove(group *removed)
{
    *removed->link = removed->next;
    if (removed->next)
        removed->next->link = removed->link;
}

void group_reset(group *self)
{
    while (self->copies) {
        private_copy *next = self->copies->next;
        free(self->copies);
        self->copies = next;
    }
    failure_clear(&self->failure);
}

void group_free(group *self)
{
    group_reset(self);
    free(self->members.items);
    free(self);
}

static void free_list(group *list)
{
    while (list) {
        group *next = list->next;
        group_free(list);
        list = next;
    }
}

void groups_free(domain *self)
{
    free_list(self->open_groups);
    free_list(self->lone_groups);
    self->open_groups = self->lone_groups = NULL;
    for (uint32_t i = 0; i < self->live.count; i++) {
        const task *one = self->live.items[i];
        if ((one->traits & TRAIT_CLOSES) && !task_is_done(one))
            group_free(task_closed_group(one));
    }
}

static bool any_is_on(const group *list, const hd_buffer *buffer)
{
    while (list && list->buffer != buffer)
        list = list->next;
    return list != NULL;
}

bool groups_are_open_on(const domain *self, const hd_buffer *buffer)
{
    return any_is_on(self->open_groups, buffer) || any_is_on(self->lone_groups, buffer);
}

static hd_status close_group(domain *self, group *closed)
{
    if (!closed->joined) { /* planned for a task that was then refused */
        list_remove(closed);
        group_free(closed);
        return HD_OK;
    }
    hd_region region = region_of_box(closed->buffer, &closed->shape);
    hd_task_desc desc = {
        .kernel = closed->reducer ? closed->reducer->combine : self->runtime->builtin[BUILTIN_JOIN],
        HD_USES(hd_readwrite(region)),
        .args = &closed,
        .args_size = sizeof(group *),
        .scope = closed->scope,
    };
    request extra = {.file = closed->file,
                     .line = closed->line,
                     .traits = TRAIT_CLOSES | (closed->reducer ? 0 : TRAIT_BARE),
                     .follows = &closed->members};
    task *closer;
    hd_status status = domain_prepare(self, &desc, &extra, &closer);
    if (status)
        return status;
    list_remove(closed);
    domain_launch(self, closer);
    return HD_OK;
}

hd_status groups_close_lone(domain *self)
{
    hd_status status = HD_OK;
    for (group *one = self->lone_groups, *next; one && !status; one = next) {
        next = one->next;
        status = close_group(self, one);
    }
    return status;
}

hd_status groups_close_all(domain *self, task_filter filter)
{
    hd_status status = groups_close_lone(self);
    for (group *one = self->open_groups, *next; one && !status; one = next) {
        next = one->next;
        if ((!filter.buffer || one->buffer == filter.buffer) &&
            (!filter.scope || one->scope == filter.scope))
            status = close_group(self, one);
    }
    return status;
}

/* A use that shares bytes with another of the same task cannot trade places with other tasks. */
static void find_self_overlaps(domain *self)
{
    touch *touches = self->touches.items;
    for (uint32_t i = 0; i < self->touches.count; i++)
        touches[i].history->marks = 0;
    for (uint32_t i = 0; i < self->touches.count; i++)
        touches[i].history->marks += touches[i].history->marks < 2;
    for (uint32_t i = 0; i < self->touches.count; i++)
        self->groupings.items[touches[i].use].alone |= touches[i].history->marks > 1;
}

static bool may_join(const group *open, const hd_use *wanted, const grouping *plan)
{
    box shape = box_of_region(&wanted->region, open->buffer->size);
    return !plan->alone && open->mode == plan->mode &&
           memcmp(&open->shape, &shape, sizeof shape) == 0 &&
           (open->mode == HD_COMMUTE || open->reducer == wanted->reducer);
}

static hd_status close_those_in_the_way(domain *self, const hd_task_desc *desc, bool *again)
{
    ARRAY(group *) blocking = {0};
    hd_status status = HD_OK;
    for (uint32_t i = 0; i < self->touches.count && !status; i++) {
        const touch *one = &self->touches.items[i];
        grouping *plan = &self->groupings.items[one->use];
        group *open = one->history->group;
        if (!open || open->closing)
            continue;
        if (open->scope == desc->scope && may_join(open, &desc->uses[one->use], plan))
            plan->group = open;
        else if (array_push(&blocking, open))
            open->closing = true;
        else
            status = error_no_memory("a task's dependencies");
    }
    for (uint32_t i = 0; i < blocking.count; i++) {
        blocking.items[i]->closing = false;
        if (!status)
            status = close_group(self, blocking.items[i]);
    }
    *again = blocking.count > 0;
    free(blocking.items);
    return status;
}

static group *open_group(domain *self, const hd_use *first, bool alone, const char *file, int line)
{
    group *opened = allocate_apart(sizeof *opened);
    if (!opened)
        return NULL;
    opened->domain = self;
    opened->buffer = first->region.buffer;
    opened->shape = box_of_region(&first->region, opened->buffer->size);
    opened->mode = first->mode;
    opened->reducer = first->mode == HD_REDUCE ? first->reducer : NULL;
    opened->file = file;
    opened->line = line;
    list_insert(alone ? &self->lone_groups : &self->open_groups, opened);
    return opened;
}

hd_status groups_plan(domain *self, const hd_task_desc *desc, const char *file, int line,
                      bool *again)
{
    self->groupings.count = 0;
    if (!array_reserve(&self->groupings, desc->use_count))
        return error_no_memory("a task's dependencies");
    grouping *plans = self->groupings.items;
    for (size_t i = 0; i < desc->use_count; i++) {
        box shape = box_of_region(&desc->uses[i].region, desc->uses[i].region.buffer->size);
        plans[i] = (grouping){.mode = desc->uses[i].mode,
                              .alone = self->runtime->options.deterministic ||
                                       self->kind == DOMAIN_RECORDING};
        if (mode_is_grouped(plans[i].mode) && box_is_empty(&shape))
            plans[i].mode = HD_READWRITE;
    }
    find_self_overlaps(self);
    for (size_t i = 0; i < desc->use_count; i++) {
        if (plans[i].mode == HD_COMMUTE && plans[i].alone)
            plans[i].mode = HD_READWRITE;
    }

    hd_status status = close_those_in_the_way(self, desc, again);
    if (status || *again)
        return status;
    /* Backwards, so that lone groups are closed in the order of the uses. */
    for (size_t i = desc->use_count; i-- > 0;) {
        if (!mode_is_grouped(plans[i].mode))
            continue;
        if (!plans[i].group)
            plans[i].group = open_group(self, &desc->uses[i], plans[i].alone, file, line);
        if (!plans[i].group || !ref_list_reserve(&plans[i].group->members))
            return error_no_memory("a task's dependencies");
        plans[i].group->scope = desc->scope;
    }
    for (uint32_t i = 0; i < self->touches.count; i++)
        self->touches.items[i].mode = plans[self->touches.items[i].use].mode;
    return HD_OK;
}

void groups_join(domain *self, task *member)
{
    const grouping *plans = self->groupings.items;
    for (uint32_t i = 0; i < member->use_count; i++) {
        use *one = &task_uses(member)[i];
        one->mode = (uint16_t)plans[i].mode;
        if (!plans[i].group)
            continue;
        task_detail(member, one)->group = plans[i].group;
        plans[i].group->joined = true;
        ref_list *members = &plans[i].group->members;
        members->items[members->count++] = (task_ref){member, member->sched.id};
    }
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        if (mode_is_grouped(one->mode) && !plans[one->use].alone)
            one->history->group = plans[one->use].group;
    }
}

static group *group_in_mode(const task *member, uint32_t index, uint32_t mode)
{
    const use *one = &task_uses(member)[index];
    return one->mode == mode ? task_detail(member, one)->group : NULL;
}

/* Takes all of them, or else returns one that is held. */
static group *try_to_take(task *member)
{
    for (uint32_t i = 0; i < member->use_count; i++) {
        group *busy = group_in_mode(member, i, HD_COMMUTE);
        if (busy && busy->held)
            return busy;
    }
    for (uint32_t i = 0; i < member->use_count; i++) {
        group *taken = group_in_mode(member, i, HD_COMMUTE);
        if (!taken)
            continue;
        taken->held = true;
        if (taken->failure && !failure_is_elision(taken->failure))
            task_inherit(member, taken->failure);
    }
    task_raise(member, SIGNAL_HAS_GROUPS);
    return NULL;
}

static bool take_or_queue(task *member)
{
    group *busy = try_to_take(member);
    if (!busy)
        return true;
    member->next_parked = NULL;
    *(busy->first_waiting ? &busy->last_waiting->next_parked : &busy->first_waiting) = member;
    busy->last_waiting = member;
    return false;
}

bool groups_take(task *member)
{
    spinlock *lock = &member->ledger.domain->group_lock;
    spin_lock(lock);
    bool taken = take_or_queue(member);
    spin_unlock(lock);
    return taken;
}

task *groups_leave(task *member)
{
    spinlock *lock = &member->ledger.domain->group_lock;
    bool held = task_signals(member) & SIGNAL_HAS_GROUPS;
    task *freed = NULL;
    spin_lock(lock);
    for (uint32_t i = 0; i < member->use_count; i++) {
        const use *one = &task_uses(member)[i];
        if (!mode_is_grouped(one->mode))
            continue;
        group *left = task_detail(member, one)->group;
        failure *cause = member->outcome.elision ? NULL : task_spoils_use(member, one);
        /* What a child elided through another use is no part of the private copy. */
        if (cause && !(one->mode == HD_REDUCE && failure_is_elision(cause)))
            failure_keep_earliest(&left->failure, cause);
        left->held &= !held;
    }
    for (uint32_t i = 0; held && i < member->use_count; i++) {
        group *left = group_in_mode(member, i, HD_COMMUTE);
        while (left && !left->held && left->first_waiting) {
            task *waiting = left->first_waiting;
            left->first_waiting = waiting->next_parked;
            if (take_or_queue(waiting)) {
                waiting->next_parked = freed;
                freed = waiting;
            }
        }
    }
    spin_unlock(lock);
    return freed;
}

private_copy *group_borrow_copy(group *self, uint32_t block, bool *fresh)
{
    private_copy *copy = NULL;
    /* A fixed order needs a copy for each block, whichever worker runs it. */
    if (!self->domain->runtime->options.deterministic) {
        spin_lock(&self->domain->group_lock);
        copy = self->copies;
        if (copy)
            self->copies = copy->next;
        spin_unlock(&self->domain->group_lock);
    }
    *fresh = !copy;
    if (!copy)
        copy =
            allocate_aligned(APART, sizeof *copy + round_up(box_bytes(&self->shape), CACHE_LINE));
    if (copy)
        copy->block = block;
    return copy;
}

void group_return_copy(group *self, private_copy *copy)
{
    spin_lock(&self->domain->group_lock);
    /* Highest block first: blocks end roughly in rising order, so the walk is short. */
    private_copy **link = &self->copies;
    while (*link && (*link)->block > copy->block)
        link = &(*link)->next;
    copy->next = *link;
    *link = copy;
    spin_unlock(&self->domain->group_lock);
}
