/* The steps of each level, and of the program as a whole. */
#include "generate.h"

#include "generator.h"

/* Beyond this, nesting and replays could make a program too long to be worth its time. */
#define ENOUGH_STEPS 700

static int take_any(generator *self, int *items, int *count)
{
    size_t place = below(self, (size_t)*count);
    int taken = items[place];
    items[place] = items[--*count];
    return taken;
}

/* Acquires and waits */

static int scope_of_buffer(const level *here, int buffer)
{
    for (int i = 0; i < here->source_count; i++) {
        if (here->sources[i].area.buffer == buffer)
            return here->sources[i].scope;
    }
    return NO_STEP;
}

/* A kernel that may not block tries it now and then, to be refused. */
static bool dares_to_block(generator *self)
{
    return self->level->may_block || chance(self, 5);
}

static void add_acquire(generator *self)
{
    level *here = self->level;
    step added = blank_step(self, STEP_TRY_ACQUIRE, NO_STEP);
    use_plan *use = &added.uses[added.use_count++];
    *use = random_use(self);
    if (here->host == NO_STEP || use->mode != HD_READ)
        use->mode = ONE_OF(self, HD_READ, HD_WRITE, HD_READWRITE);
    if (is_racy(self, use, true))
        return;
    added.scope = scope_of_buffer(here, use->buffer);
    if (chance(self, 25) && added.scope == NO_STEP)
        added.kind = STEP_ACQUIRE_ASYNC;
    else if (chance(self, 66) && dares_to_block(self))
        added.kind = STEP_ACQUIRE;
    added.is_held =
        added.kind != STEP_ACQUIRE_ASYNC && here->held_count < MAX_HELD && chance(self, 50);
    if (added.is_held)
        here->held[here->held_count++] = added.index;
    emit(self, added);
}

static void add_release(generator *self)
{
    level *here = self->level;
    emit(self, blank_step(self, STEP_RELEASE, take_any(self, here->held, &here->held_count)));
}

static void emit_wait(generator *self, step_kind kind, int target)
{
    step wait = blank_step(self, kind, target);
    wait.only_try = self->level->held_count || chance(self, 20) || !dares_to_block(self);
    emit(self, wait);
}

static void add_wait(generator *self)
{
    int target = chance(self, 60) ? earlier_sibling(self, true) : NO_STEP;
    emit_wait(self, target == NO_STEP ? STEP_WAIT_ALL : STEP_WAIT, target);
}

/* Buffers */

static size_t random_size(generator *self)
{
    return between(self, 1, (size_t)ONE_OF(self, 8, 64, 200, MAX_BUFFER_SIZE));
}

static int emit_create(generator *self, buffer_kind kind, size_t size, int scope)
{
    step create = blank_step(self, STEP_CREATE, buffer_count(self->program));
    create.scope = scope;
    buffer_plan plan = {kind, size, (size_t)ONE_OF(self, 4, 8, 13, 16, 20), emit(self, create)};
    g_array_append_val(self->program->buffers, plan);
    return create.target;
}

/* Without a start, most steps on such a buffer would be refused. In a recording none may be. */
static void add_fill(generator *self, int buffer, size_t size, int scope)
{
    step fill = blank_step(self, STEP_TASK, NO_STEP);
    size_t length = is_recorded(&fill) ? size : size - below(self, size / 8 + 1);
    fill.uses[fill.use_count++] = (use_plan){buffer, hd_range(NULL, 0, length), HD_WRITE, 0};
    fill.scope = scope;
    if (is_recorded(&fill) || chance(self, 85))
        emit(self, fill);
}

static void add_buffer(generator *self, int scope)
{
    buffer_kind kind = self->level->is_recording || scope != NO_STEP
                           ? BUFFER_SCRATCH
                           : ONE_OF(self, BUFFER_WRAPPED, BUFFER_ZEROED, BUFFER_UNWRITTEN);
    size_t size = chance(self, 70) ? self->common_size : random_size(self);
    int buffer = emit_create(self, kind, size, scope);
    add_source(self->level, (source){{buffer, hd_whole(NULL), HD_READWRITE, 0}, true, scope});
    if (kind >= BUFFER_UNWRITTEN)
        add_fill(self, buffer, size, scope);
}

static int remove_owned(level *here, int place)
{
    int buffer = here->sources[place].area.buffer;
    here->sources[place] = here->sources[--here->source_count];
    here->owned_count--;
    return buffer;
}

static void end_buffer(generator *self)
{
    level *here = self->level;
    const source *chosen = random_source(self);
    while (!chosen->is_owned)
        chosen = random_source(self);
    int buffer = remove_owned(here, (int)(chosen - here->sources));
    bool unwraps = here->may_block && !here->held_count && chance(self, 50) &&
                   buffer_at(self->program, buffer)->kind != BUFFER_SCRATCH;
    emit(self, blank_step(self, unwraps ? STEP_UNWRAP : STEP_DROP, buffer));
}

static void change_buffers(generator *self, int scope)
{
    int owned = self->level->owned_count;
    if (owned >= MAX_LIVE_BUFFERS || (owned && chance(self, 60)))
        end_buffer(self);
    add_buffer(self, scope);
}

/* Scopes */

/* A scope that is only sealed may take one more task, to refuse it. */
static void end_scope(generator *self)
{
    level *here = self->level;
    int scope = take_any(self, here->scopes, &here->scope_count);
    for (int i = here->source_count; i-- > 0;) {
        if (here->sources[i].scope == scope)
            remove_owned(here, i);
    }
    if (chance(self, 60)) {
        emit(self, blank_step(self, STEP_SCOPE_SEAL, scope));
        step late = blank_step(self, STEP_TASK, NO_STEP);
        late.scope = scope;
        if (chance(self, 20))
            emit(self, late);
        if (chance(self, self->habits.cancelling * 5))
            add_scope_cancel(self, scope);
        if (chance(self, 50))
            emit_wait(self, STEP_SCOPE_WAIT, scope);
    }
    if (chance(self, 85))
        emit(self, blank_step(self, STEP_SCOPE_CLOSE, scope));
}

static void add_scope_step(generator *self)
{
    level *here = self->level;
    if (!here->scope_count || (here->scope_count < MAX_SCOPES && chance(self, 15))) {
        int made = emit(self, blank_step(self, STEP_SCOPE, NO_STEP));
        here->scopes[here->scope_count++] = made;
    }
    int scope = here->scopes[below(self, (size_t)here->scope_count)];
    if (chance(self, self->habits.cancelling * 4))
        add_scope_cancel(self, scope);
    else if (chance(self, 55))
        change_buffers(self, scope);
    else if (chance(self, 50))
        emit_wait(self, STEP_SCOPE_WAIT, scope);
    else
        end_scope(self);
}

/* What only a kernel does */

static const step *host_of(const generator *self)
{
    return step_at(self->program, self->level->host);
}

/* Each run of a kernel has its own copy to reduce into, and the fold that shows order counts them.
 */
static void add_suspension(generator *self)
{
    const step *host = host_of(self);
    for (int u = 0; self->program->deterministic && u < host->use_count; u++) {
        if (host->uses[u].mode == HD_REDUCE)
            return;
    }
    step suspension = blank_step(self, STEP_SUSPEND, NO_STEP);
    suspension.ending = ONE_OF(self, ENDS_WELL, ENDS_WELL, ENDS_BADLY, ENDS_DROPPED);
    suspension.dawdles = chance(self, 70);
    emit(self, suspension);
}

static void add_early_release(generator *self)
{
    const step *host = host_of(self);
    step release = blank_step(self, STEP_RELEASE_EARLY, NO_STEP);
    release.operand = (int)below(self, (size_t)MAX(operand_count(host), 1));
    release.dawdles = chance(self, 50);
    hd_mode mode = host->uses[release.operand].mode;
    if (mode == HD_COMMUTE || mode == HD_REDUCE)
        return;
    self->level->released |= 1U << release.operand;
    emit(self, release);
}

/* It only reads or only writes, since what it reads may be spoiled. */
static void emit_touch(generator *self, hd_mode mode)
{
    const step *host = host_of(self);
    step touch = blank_step(self, STEP_TOUCH, NO_STEP);
    for (int u = 0; u < operand_count(host); u++) {
        use_plan use = host->uses[u];
        bool allowed = use.mode == mode || use.mode == HD_WRITE || use.mode == HD_READWRITE;
        use.mode = allowed && !((self->level->released >> u) & 1U) ? mode : HD_UNTRACKED;
        touch.uses[touch.use_count++] = use;
    }
    emit(self, touch);
}

static void add_touches(generator *self)
{
    if (!self->level->may_block || self->level->held_count || host_of(self)->blocks > 1)
        return;
    emit(self, blank_step(self, STEP_WAIT_ALL, NO_STEP));
    emit_touch(self, HD_READ);
    if (chance(self, 50))
        emit_touch(self, HD_WRITE);
}

/* While it is suspended, a successor that was let past too soon has time to do harm. */
static void add_lingering(generator *self)
{
    add_early_release(self);
    add_suspension(self);
    emit_touch(self, HD_READ);
}

static void add_kernel_step(generator *self)
{
    if (!chance(self, self->habits.pausing * 8))
        add_touches(self);
    else if (chance(self, 45))
        add_suspension(self);
    else
        add_early_release(self);
}

/* Levels */

static void add_submission(generator *self)
{
    if (!self->level->source_count)
        add_buffer(self, NO_STEP);
    if (self->level->depth < MAX_DEPTH && chance(self, self->habits.replaying))
        add_replay(self);
    else
        add_task(self);
}

static void add_step(generator *self)
{
    const level *here = self->level;
    if (here->held_count && chance(self, here->depth ? 30 : 8))
        add_release(self);
    else if (here->depth && chance(self, 25))
        add_kernel_step(self);
    else if (here->source_count && chance(self, self->habits.acquiring))
        add_acquire(self);
    else if (chance(self, self->habits.waiting))
        add_wait(self);
    else if (chance(self, self->habits.scoping))
        add_scope_step(self);
    else
        add_submission(self);
}

void add_steps(generator *self, int count)
{
    while (count-- && step_count(self->program) < ENOUGH_STEPS) {
        if (chance(self, self->level->depth ? 10 : 1))
            change_buffers(self, NO_STEP);
        else if (self->level->is_recording)
            add_submission(self);
        else
            add_step(self);
    }
}

static void inherit_sources(generator *self)
{
    const step *host = host_of(self);
    for (int u = 0; u < operand_count(host); u++) {
        const use_plan *use = &host->uses[u];
        byte_list bytes;
        if (list_bytes(self->program, use, &bytes) && bytes.count &&
            (!writes_in_place(use->mode) || (unsigned)u % block_count(host) == self->level->block))
            add_source(self->level, (source){*use, false, NO_STEP});
    }
}

void add_body(generator *self, int task)
{
    level *outer = self->level;
    unsigned blocks = block_count(step_at(self->program, task));
    for (unsigned block = 0; block < blocks; block++) {
        level inner = {.parent = task,
                       .first = step_count(self->program),
                       .depth = outer->depth + 1,
                       .host = task,
                       .block = block,
                       .is_within_graph = outer->is_within_graph,
                       .may_block = step_at(self->program, task)->may_block};
        self->level = &inner;
        inherit_sources(self);
        if (blocks == 1 && chance(self, self->habits.pausing * 5))
            add_lingering(self);
        add_steps(self, blocks > 1 ? ONE_OF(self, 0, 1, 2) : ONE_OF(self, 1, 2, 3, 5, 9));
        while (inner.held_count)
            add_release(self);
        while (inner.owned_count && chance(self, 70))
            end_buffer(self);
    }
    self->level = outer;
    editable_step(self, task)->end = step_count(self->program);
}

static void read_every_byte(generator *self, const source *live)
{
    int buffer = live->area.buffer;
    for (size_t offset = 0; offset < buffer_at(self->program, buffer)->size; offset++) {
        step read = blank_step(self, STEP_ACQUIRE, NO_STEP);
        read.uses[read.use_count++] = (use_plan){buffer, hd_range(NULL, offset, 1), HD_READ, 0};
        read.scope = live->scope;
        emit(self, read);
    }
}

static void add_ending(generator *self)
{
    const level *top = self->level;
    while (top->held_count)
        add_release(self);
    if (chance(self, 30))
        emit(self, blank_step(self, STEP_WAIT_ALL, NO_STEP));
    for (int i = 0; i < top->source_count; i++)
        read_every_byte(self, &top->sources[i]);
    while (top->owned_count && chance(self, 60))
        end_buffer(self);
    emit(self, blank_step(self, STEP_CLOSE, NO_STEP));
}

static void choose_configuration(generator *self)
{
    static const char *const schedulers[] = {"\"ws\"",
                                             "\"fifo\"",
                                             "\"debug\"",
                                             "\"ws\"",
                                             "{ plugin = \"debug\"; order = \"reverse\"; }",
                                             "{ plugin = \"debug\"; order = \"random\"; }",
                                             "\"prio\"",
                                             "\"heft\"",
                                             "\"scout\""};
    program *whole = self->program;
    int workers = ONE_OF(self, 1, 2, 4);
    whole->scheduler = schedulers[whole->seed % G_N_ELEMENTS(schedulers)];
    whole->devices = workers > 1 && chance(self, 40) ? 2 : 1;
    whole->workers_per_device = workers / whole->devices;
    whole->window = ONE_OF(self, 1, 2, 3, 8, 33, 0, 0, 0);
    whole->spins = chance(self, 50);
    whole->deterministic = chance(self, 30);
    whole->checks_access = chance(self, 10);
    whole->cached_graphs = (size_t)ONE_OF(self, 1, 64, 64);
}

static void choose_habits(generator *self)
{
    habits *chosen = &self->habits;
    chosen->failing = ONE_OF(self, 0, 0, 1, 4);
    chosen->cancelling = ONE_OF(self, 0, 0, 3);
    chosen->gating = ONE_OF(self, 0, 3, 20);
    chosen->waiting = ONE_OF(self, 0, 2, 10);
    chosen->acquiring = ONE_OF(self, 0, 3, 15);
    chosen->repeating = ONE_OF(self, 10, 50, 90);
    chosen->grouping = ONE_OF(self, 0, 20, 70);
    chosen->restricting = ONE_OF(self, 0, 15);
    chosen->nesting = ONE_OF(self, 0, 5, 15, 25);
    chosen->replaying = ONE_OF(self, 0, 5, 20);
    chosen->scoping = ONE_OF(self, 0, 0, 4, 12);
    chosen->pausing = ONE_OF(self, 0, 3, 10);
    chosen->small_regions = ONE_OF(self, 20, 70, 97);
}

program *program_generate(uint32_t seed)
{
    level top = {.parent = NO_STEP, .host = NO_STEP, .may_block = true};
    g_autoptr(GArray) graphs = g_array_new(FALSE, FALSE, sizeof(int));
    generator self = {.random = g_rand_new_with_seed(seed),
                      .program = g_new0(program, 1),
                      .graphs = graphs,
                      .level = &top};
    self.program->seed = seed;
    self.program->buffers = g_array_new(FALSE, FALSE, sizeof(buffer_plan));
    self.program->steps = g_array_new(FALSE, FALSE, sizeof(step));
    choose_configuration(&self);
    choose_habits(&self);
    self.common_size = random_size(&self);
    emit_create(&self, BUFFER_ZEROED, self.common_size, NO_STEP); /* the stranger */
    for (size_t buffers = between(&self, 1, MAX_LIVE_BUFFERS); buffers; buffers--)
        add_buffer(&self, NO_STEP);
    add_steps(&self, ONE_OF(&self, 10, 40, 150, 400));
    add_ending(&self);
    g_rand_free(self.random);
    return self.program;
}
