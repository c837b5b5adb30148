#include "scope.h"

#include "cancel.h"
#include "device/host_side.h"
#include "device/tenure.h"
#include "error.h"
#include "group.h"
#include "nest.h"
#include "ranks/estate.h"
#include "submit.h"
#include "wait.h"

struct hd_scope {
    domain *home;
    char *name;
    ref_list members;
    failure *failure; /* the earliest among swept members */
    bool cancelled, sealed, closed, swept;

    arena_chunk *arena;
    arena_chunk *handles; /* the scratch buffers themselves, which outlast their data */
    ARRAY(hd_buffer *) scratch;
    hashtable spare; /* dropped scratch, by size */
    hd_scope *next, **link;
};

hd_status hd_scope_create(hd_runtime *runtime, const char *name, hd_scope **scope)
{
    domain *home;
    hd_status status = runtime_check(runtime);
    if (status || (status = domain_of_caller(runtime, &home)))
        return status;
    if (!scope)
        return error_set(HD_INVALID, "the place for the scope is NULL");
    hd_scope *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("a scope");
    self->home = home;
    self->name = name ? words_format("scope \"%s\"", name) : words_copy("the scope");
    spin_lock(&home->lock);
    self->next = home->scopes;
    self->link = &home->scopes;
    if (self->next)
        self->next->link = &self->next;
    home->scopes = self;
    spin_unlock(&home->lock);
    *scope = self;
    return HD_OK;
}

static void destroy(hd_scope *self)
{
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    for (uint32_t i = 0; i < self->scratch.count; i++)
        buffer_clear(self->scratch.items[i]);
    arena_release(&self->handles, &self->home->runtime->chunks);
    arena_release(&self->arena, &self->home->runtime->chunks);
    hashtable_clear(&self->spare);
    failure_drop(self->failure);
    free(self->scratch.items);
    free(self->members.items);
    words_free(self->name);
    free(self);
}

void scopes_free(domain *home)
{
    for (hd_scope *one = home->scopes, *next; one; one = next) {
        next = one->next;
        destroy(one);
    }
}

static hd_status refuse_sealed(const hd_scope *self)
{
    return error_set(HD_INVALID, "%s is sealed", self->name);
}

static hd_status refuse_stranger(const hd_scope *self)
{
    return error_set(HD_INVALID,
                     "%s is of another runtime or level of nesting; children are in their parent's "
                     "scope already",
                     self->name);
}

hd_status scope_admit(hd_scope *self, const domain *home, bool internal)
{
    if (self->home != home)
        return refuse_stranger(self);
    if (self->sealed && !internal)
        return refuse_sealed(self);
    return ref_list_reserve(&self->members) ? HD_OK : error_no_memory("a scope's tasks");
}

void scope_add(hd_scope *self, task *member)
{
    ref_list_add(&self->members, (task_ref){member, member->sched.id});
    member->ledger.scope = self;
    member->ledger.chores |= CHORE_SCOPE;
    if (self->cancelled)
        task_cancel_with_others(member);
}

void scope_note_failure(hd_scope *self, failure *cause)
{
    failure_keep_earliest(&self->failure, cause);
}

void scope_take_back(hd_buffer *scratch)
{
    hd_scope *self = scratch->scope;
    tracker_free(&scratch->tracker);
    estate_free(g_steal_pointer(&scratch->estate));
    scratch->untracked.count = 0;
    hashtable_add(&self->spare, &scratch->listed, scratch->size);
}

static hd_buffer *take_scratch(hd_scope *self, size_t size)
{
    hd_buffer *scratch = holder_of(hashtable_find(&self->spare, size), hd_buffer, listed);
    if (scratch) {
        hashtable_remove(&self->spare, &scratch->listed);
        return scratch;
    }
    hd_runtime *runtime = self->home->runtime;
    unsigned char *data =
        array_reserve(&self->scratch, 1) ? arena_carve(&self->arena, &runtime->chunks, size) : NULL;
    scratch =
        data ? (hd_buffer *)arena_carve(&self->handles, &runtime->chunks, sizeof *scratch) : NULL;
    if (scratch) {
        buffer_init(scratch, runtime, BUFFER_SCOPE_SCRATCH, size, self->home);
        atomic_init(&scratch->data, data);
        scratch->scope = self;
        buffer_christen(scratch, NULL);
        self->scratch.items[self->scratch.count++] = scratch;
    }
    return scratch;
}

static hd_status check_scope(const hd_scope *self)
{
    return self ? runtime_check(self->home->runtime) : error_set(HD_INVALID, "the scope is NULL");
}

/* Any thread may act on a top-level scope, but only its kernel can submit to a nest. */
static hd_status lock_scope(const hd_scope *self)
{
    hd_status status = check_scope(self);
    if (status)
        return status;
    if (self->home->kind != DOMAIN_TOP && !domain_is_callers(self->home))
        return refuse_stranger(self);
    spin_lock(&self->home->lock);
    return HD_OK;
}

hd_status hd_scope_scratch(hd_scope *scope, size_t size, hd_buffer **buffer)
{
    if (!buffer)
        return error_set(HD_INVALID, "the place for the scratch buffer is NULL");
    hd_status status = buffer_check_size(size);
    if (status || (status = lock_scope(scope)))
        return status;
    hd_buffer *scratch = scope->sealed ? NULL : take_scratch(scope, size);
    if (scratch) {
        store_relaxed(&scratch->open_to, scope);
        *buffer = scratch;
    } else if (scope->sealed) {
        status = refuse_sealed(scope);
    } else {
        status = error_set(HD_NO_MEMORY, "cannot allocate %zu bytes of scratch for %s", size,
                           scope->name);
    }
    spin_unlock(&scope->home->lock);
    return status;
}

hd_status hd_scope_wait(hd_scope *scope, uint64_t timeout)
{
    domain *home;
    hd_status status = check_scope(scope);
    if (status || (status = domain_for_waiting(scope->home->runtime, timeout, &home)))
        return status;
    if (home != scope->home)
        return error_set(HD_INVALID,
                         "%s is of another level of nesting; a kernel may wait only for its "
                         "descendants and for events",
                         scope->name);
    spin_lock(&home->lock);
    status = wait_for_earlier(home, (task_filter){.scope = scope}, deadline_after(timeout));
    if (!status)
        status = failure_report(scope->failure);
    spin_unlock(&home->lock);
    return host_side_regain(frame_of_caller(home->runtime), status);
}

hd_status hd_scope_cancel(hd_scope *scope)
{
    hd_status status = check_scope(scope);
    if (status)
        return status;
    domain *home = scope->home;
    spin_lock(&home->lock);
    scope->cancelled = true;
    for (uint32_t i = scope->members.count; i-- > 0;) {
        if (ref_is_live(scope->members.items[i]))
            task_cancel_with_others(scope->members.items[i].task);
    }
    spin_unlock(&home->lock);
    cancellation_spread(home->runtime);
    return HD_OK;
}

static hd_status seal(hd_scope *self)
{
    if (self->sealed)
        return HD_OK;
    domain *home = self->home;
    hd_task_desc desc = {.kernel = home->runtime->builtin[BUILTIN_RELEASE],
                         .args = &self,
                         .args_size = sizeof(hd_scope *),
                         .scope = self};
    request extra = {.traits = TRAIT_RELEASES_SCOPE | TRAIT_BARE, .follows = &self->members};
    task *release;
    hd_status status = groups_close_all(home, (task_filter){.scope = self});
    if (status || (status = domain_prepare(home, &desc, &extra, &release)))
        return status;
    self->sealed = true;
    release->ledger.chores |= CHORE_AFTERWARDS;
    domain_launch(home, release);
    return HD_OK;
}

hd_status hd_scope_seal(hd_scope *scope)
{
    hd_status status = lock_scope(scope);
    if (status)
        return status;
    status = seal(scope);
    spin_unlock(&scope->home->lock);
    return status;
}

void scope_release_arena(hd_scope *self, agent *releaser)
{
    /* A nested scope may end within its kernel's run, and a lane's events must not overlap. */
    bool in_kernel = releaser->index != HD_NO_WORKER &&
                     load_relaxed(&releaser->runtime->workers[releaser->index].running_id);
    frame *paused = in_kernel ? frame_of_caller(releaser->runtime) : NULL;
    if (paused)
        frame_stop_clock(paused);
    uint64_t begin = profile_begin(releaser, HD_PROFILE_PHASE);
    for (uint32_t i = 0; releaser->runtime->queued_count && i < self->scratch.count; i++)
        tenure_end_or_warn(self->scratch.items[i]);
    arena_release(&self->arena, &self->home->runtime->chunks);
    profile_phase(releaser, HD_PHASE_BULK_RELEASE, begin, self->scratch.count);
    if (paused)
        frame_start_clock(paused);
}

void scope_swept(hd_scope *self)
{
    self->swept = true;
    if (self->closed)
        destroy(self);
}

/* Without memory to seal it, the scope lasts as long as its runtime. */
static void close_locked(hd_scope *self)
{
    (void)seal(self);
    self->closed = true;
    if (self->swept)
        destroy(self);
}

void hd_scope_close(hd_scope *scope)
{
    if (!scope || lock_scope(scope))
        return;
    domain *home = scope->home;
    close_locked(scope);
    domain_look_after(home);
    spin_unlock(&home->lock);
}

void scopes_close(domain *home)
{
    for (hd_scope *one = home->scopes, *next; one; one = next) {
        next = one->next;
        if (!one->closed)
            close_locked(one);
    }
}
