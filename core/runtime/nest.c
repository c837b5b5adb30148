#include "nest.h"

#include "error.h"
#include "flow.h"
#include "group.h"
#include "scope.h"
#include "spoil.h"
#include "submit.h"

/* A worker that ends more nests than it opens passes the rest to the others. */
#define SPARE_NESTS_PER_WORKER 64

static domain *pop_spare(domain **list)
{
    domain *spare = *list;
    if (spare)
        *list = spare->next_spare;
    return spare;
}

static domain *take_nest(agent *opener)
{
    hd_runtime *runtime = opener->runtime;
    domain *self = pop_spare(&opener->spare_nests);
    if (self) {
        opener->spare_nest_count--;
        return self;
    }
    pthread_mutex_lock(&runtime->registry_lock);
    self = pop_spare(&runtime->spare_nests);
    if (!self && (self = allocate_apart(sizeof *self))) {
        domain_init(self, runtime, DOMAIN_NEST, opener);
        self->next_nest = load_relaxed(&runtime->nests);
        store_release(&runtime->nests, self);
    }
    pthread_mutex_unlock(&runtime->registry_lock);
    return self;
}

static void put_nest(agent *finisher, domain *self)
{
    hd_runtime *runtime = finisher->runtime;
    if (finisher->index != HD_NO_WORKER && finisher->spare_nest_count < SPARE_NESTS_PER_WORKER) {
        self->next_spare = finisher->spare_nests;
        finisher->spare_nests = self;
        finisher->spare_nest_count++;
        return;
    }
    pthread_mutex_lock(&runtime->registry_lock);
    self->next_spare = runtime->spare_nests;
    runtime->spare_nests = self;
    pthread_mutex_unlock(&runtime->registry_lock);
}

static hd_status open_nest(frame *parent)
{
    agent *opener = &parent->seat->worker->agent;
    domain *self = take_nest(opener);
    if (!self)
        return error_no_memory("a task's children");
    spin_lock(&self->lock);
    self->agent = opener;
    self->parent = parent->task;
    self->parent_id = parent->call.task;
    self->parent_block = parent->call.block;
    store_relaxed(&self->outstanding, 1);
    spin_unlock(&self->lock);
    frame_hold_task(parent);
    parent->nest = self;
    return HD_OK;
}

hd_status domain_of_caller(hd_runtime *runtime, domain **found)
{
    *found = &runtime->domain;
    if (likely(!seat_of_caller(runtime)))
        return HD_OK;
    frame *caller = frame_of_caller(runtime);
    if (!caller || caller->is_reducer)
        return error_set(HD_INVALID, "a reducer's kernels may not make tasks or buffers, or wait");
    if (caller->on_device)
        return frame_refuse_on_device(caller, "make tasks or buffers, or wait");
    hd_status status = caller->nest ? HD_OK : open_nest(caller);
    if (!status)
        *found = caller->nest;
    return status;
}

bool domain_is_callers(const domain *candidate)
{
    const frame *caller = frame_of_caller(candidate->runtime);
    return caller ? caller->nest == candidate : candidate->kind == DOMAIN_TOP;
}

/* The parent's copy of a reduction is private to its kernel, so it grants nothing. */
static bool grants(const use *declared, hd_mode wanted)
{
    if (load_relaxed(&declared->released))
        return false;
    if (wanted == HD_UNTRACKED)
        return true;
    return mode_writes(declared->mode) || declared->mode == HD_COMMUTE ||
           (declared->mode == HD_READ && wanted == HD_READ);
}

/* A quick test that may miss. */
static bool plainly_contains(const box *outer, const box *inner)
{
    if (box_is_empty(outer) || inner->offset < outer->offset || box_end(inner) > box_end(outer))
        return false;
    if (box_bytes(outer) == box_end(outer) - outer->offset)
        return true;
    return outer->planes == 1 && inner->planes == 1 &&
           (inner->rows == 1 || inner->pitch == outer->pitch) &&
           (inner->offset - outer->offset) % outer->pitch + inner->width <= outer->width;
}

static bool mark_granted(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    found->written = true;
    return true;
}

static bool find_ungranted(history *found, const box *piece, void *result)
{
    if (!found->written)
        *(box *)result = *piece;
    return found->written;
}

/* `*missing` is left empty if the parent's uses together cover the shape. False if memory is short.
 */
static bool find_missing(const task *parent, const hd_use *wanted, const box *shape, box *missing)
{
    const hd_buffer *real = wanted->region.buffer;
    tracker canvas;
    tracker_init(&canvas, real->size, false);
    bool whole = true;
    for (uint32_t i = 0; whole && i < parent->use_count; i++) {
        const use *declared = &task_uses(parent)[i];
        if (!grants(declared, wanted->mode) || declared->buffer->real != real)
            continue;
        box granted = use_box(parent, declared);
        whole = tracker_visit(&canvas, &granted, mark_granted, NULL);
    }
    whole =
        whole && (tracker_visit(&canvas, shape, find_ungranted, missing) || !box_is_empty(missing));
    tracker_free(&canvas);
    return whole;
}

static const char *why_not_granted(const task *parent, const hd_buffer *real, const box *missing)
{
    for (uint32_t i = 0; i < parent->use_count; i++) {
        const use *declared = &task_uses(parent)[i];
        if (load_relaxed(&declared->released) || declared->buffer->real != real)
            continue;
        box shape = use_box(parent, declared);
        if (!boxes_overlap(&shape, missing))
            continue;
        return declared->mode == HD_READ     ? "declared only for reading"
               : declared->mode == HD_REDUCE ? "only reduces into, through a private copy"
                                             : "declared only as untracked";
    }
    return task_signals(parent) & SIGNAL_RELEASED_EARLY ? "did not declare, or has released"
                                                        : "did not declare";
}

static COLD hd_status refuse_hazard(const domain *self, const hd_use *wanted, size_t index,
                                    const box *missing)
{
    AUTO_WORDS char *parent = task_describe(self->parent);
    AUTO_WORDS char *bytes = buffer_describe(wanted->region.buffer, missing);
    const char *verb = wanted->mode == HD_READ        ? "reads"
                       : wanted->mode == HD_UNTRACKED ? "names"
                                                      : "writes";
    return error_set(HD_INVALID, "hazard: use %zu %s %s, which its parent, %s, %s", index, verb,
                     bytes, parent, why_not_granted(self->parent, wanted->region.buffer, missing));
}

hd_buffer *nest_find_view(const domain *self, const hd_buffer *real)
{
    for (uint32_t i = 0; i < self->views_in_use; i++) {
        if (self->views.items[i]->real == real)
            return self->views.items[i];
    }
    return NULL;
}

static hd_buffer *add_view(domain *self, hd_buffer *outer)
{
    if (self->views_in_use == self->views.count) {
        hd_buffer *added = array_reserve(&self->views, 1)
                               ? buffer_new(self->runtime, BUFFER_VIEW, outer->size, self)
                               : NULL;
        if (!added)
            return NULL;
        self->views.items[self->views.count++] = added;
    }
    hd_buffer *view = self->views.items[self->views_in_use++];
    view->size = outer->size;
    tracker_init(&view->tracker, view->size, true);
    view_bind(view, outer);
    return view;
}

hd_status nest_admit_use(domain *self, hd_use *wanted, size_t index)
{
    hd_buffer *real = wanted->region.buffer;
    if (!real || real->runtime != self->runtime || load_acquire(&real->home) == self)
        return HD_OK; /* for inference to judge */
    box shape = box_of_region(&wanted->region, real->size);
    const char *fault = box_fault(&shape, real->size);
    if (fault)
        return refuse_region(index, real, &shape, fault);

    const task *parent = self->parent;
    hd_buffer *outer = NULL;
    bool covered = box_is_empty(&shape) || wanted->mode == HD_UNTRACKED;
    for (uint32_t i = 0; i < parent->use_count && !(outer && covered); i++) {
        const use *declared = &task_uses(parent)[i];
        if (!grants(declared, box_is_empty(&shape) ? HD_UNTRACKED : wanted->mode) ||
            declared->buffer->real != real)
            continue;
        outer = declared->buffer;
        box granted = use_box(parent, declared);
        covered = covered || plainly_contains(&granted, &shape);
    }
    box missing = {0};
    if (outer && !covered && !find_missing(parent, wanted, &shape, &missing))
        return error_no_memory("a child's regions");
    if (!outer || !box_is_empty(&missing))
        return refuse_hazard(self, wanted, index, outer ? &missing : &shape);

    hd_buffer *view = nest_find_view(self, real);
    if (!view && !(view = add_view(self, outer)))
        return error_no_memory("a child's regions");
    wanted->region.buffer = view;
    return HD_OK;
}

/* What the children spoiled, the parent spoiled. */
static void hand_outcome_to_parent(domain *self)
{
    spoil *spoils = NULL;
    for (uint32_t i = 0; i < self->views_in_use; i++) {
        hd_buffer *view = self->views.items[i];
        box all = box_of_range(0, view->size);
        if (self->had_trouble && !canvas_collect(&view->tracker, &all, view->outer, &spoils))
            task_fail_for_memory(self->parent);
        tracker_free(&view->tracker);
        view->untracked.count = 0;
    }
    self->views_in_use = 0;
    self->had_trouble = false;
    task_adopt(self->parent, self->unreported, spoils);
    failure_clear(&self->unreported);
}

void nest_let_go(domain *self, agent *finisher, task **over)
{
    if (atomic_fetch_sub(&self->outstanding, 1) != 1)
        return;
    spin_lock(&self->lock);
    task *parent = self->parent;
    domain_sweep(self);
    hand_outcome_to_parent(self);
    if (self->buffers) {
        domain *around = parent->ledger.domain;
        while (around->kind == DOMAIN_INSTANCE)
            around = around->parent->ledger.domain;
        buffers_move(self, around);
    }
    groups_free(self);
    self->parent = NULL;
    spin_unlock(&self->lock);
    put_nest(finisher, self);
    task_let_go_onto(finisher, parent, over);
}

void nest_close(domain *self, agent *closer)
{
    spin_lock(&self->lock);
    if (groups_close_all(self, (task_filter){0}))
        task_fail_for_memory(self->parent);
    scopes_close(self);
    spin_unlock(&self->lock);
    task *over = NULL;
    nest_let_go(self, closer, &over); /* the kernel's own hold keeps the parent off this list */
}

void nests_free(hd_runtime *runtime)
{
    for (domain *one = load_relaxed(&runtime->nests), *next; one; one = next) {
        next = one->next_nest;
        domain_free(one);
        free(one);
    }
}
