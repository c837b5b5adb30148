#include "generate.h"

#define MAX_LIVE_BUFFERS 4
#define MAX_HELD 3
#define REMEMBERED_USES 8
#define ONE_OF(self, ...) \
    ((const int[]){__VA_ARGS__}[below(self, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))])

/* Percentages, drawn once for each program, so that programs differ in kind and not only in luck.
 */
typedef struct habits {
    int failing, cancelling, gating, waiting, acquiring, repeating, grouping, restricting;
    int small_regions;
} habits;

typedef struct generator {
    GRand *random;
    program *program;
    habits habits;
    size_t pitches[MAX_BUFFERS];
    int live[MAX_LIVE_BUFFERS], live_count;
    int held[MAX_HELD], held_count;
    use_plan remembered[REMEMBERED_USES];
    size_t uses_made;
} generator;

static size_t below(generator *self, size_t limit)
{
    return (size_t)g_rand_int_range(self->random, 0, (gint32)limit);
}

static size_t between(generator *self, size_t least, size_t most)
{
    return least + below(self, most - least + 1);
}

static bool chance(generator *self, int percent)
{
    return (int)below(self, 100) < percent;
}

static step blank_step(step_kind kind, int target)
{
    return (step){.kind = kind, .target = target, .fails_in = -1, .on_worker = -1, .on_device = -1};
}

static void emit(generator *self, step added)
{
    g_array_append_val(self->program->steps, added);
}

/* Regions */

static hd_region random_range(generator *self, size_t size)
{
    size_t length =
        between(self, 1, chance(self, self->habits.small_regions) ? MIN(size, 6) : size);
    return hd_range(NULL, below(self, size - length + 1), length);
}

/* Its offset is free, so its rows may wrap round the end of the buffer's. */
static hd_region random_box(generator *self, size_t size, size_t pitch, bool has_planes)
{
    size_t room = has_planes ? MAX(size / between(self, 2, 4), 1) : size;
    size_t width = between(self, 1, MIN(pitch, room));
    size_t most_rows = (room - width) / pitch + 1;
    size_t rows =
        between(self, 1, chance(self, self->habits.small_regions) ? MIN(most_rows, 3) : most_rows);
    size_t extent = (rows - 1) * pitch + width;
    size_t plane_pitch =
        chance(self, 60) ? (rows + below(self, 3)) * pitch : extent + below(self, 9);
    size_t planes = has_planes ? between(self, 1, MIN((size - extent) / plane_pitch + 1, 4)) : 1;
    extent += (planes - 1) * plane_pitch;
    return hd_box3(NULL, below(self, size - extent + 1), width, rows, pitch, planes, plane_pitch);
}

static hd_region random_tile(generator *self, size_t size, size_t pitch)
{
    size_t width = MAX(pitch / 4, 1);
    if (size < 2 * pitch)
        return hd_whole(NULL);
    size_t top = below(self, size / pitch / 2) * 2;
    return hd_box(NULL, top * pitch + below(self, pitch / width) * width, width, 2, pitch);
}

static hd_region empty_region(generator *self, size_t size, size_t pitch)
{
    hd_region region = hd_box3(NULL, below(self, size + 1), 2, 2, pitch, 2, 4 * pitch);
    size_t *extents[] = {&region.width, &region.rows, &region.planes};
    *extents[below(self, 3)] = 0;
    return region;
}

static hd_region faulty_region(generator *self, size_t size)
{
    size_t offset = below(self, size);
    const hd_region faulty[] = {hd_range(NULL, offset, size - offset + 1),
                                hd_range(NULL, size + 1, 0),
                                hd_box(NULL, offset, 1, 2, size - offset), hd_box(NULL, 0, 3, 2, 2),
                                hd_box3(NULL, 0, 2, 2, 3, 2, 4)};
    return faulty[below(self, G_N_ELEMENTS(faulty))];
}

static hd_region random_region(generator *self, int buffer)
{
    size_t size = self->program->buffers[buffer].size;
    size_t pitch = chance(self, 85) ? self->pitches[buffer] : between(self, 2, 40);
    size_t roll = below(self, 200);
    if (roll < 1)
        return faulty_region(self, size);
    if (roll < 7)
        return empty_region(self, size, pitch);
    if (roll < 32 && !chance(self, self->habits.small_regions))
        return hd_whole(NULL);
    if (roll < 80)
        return random_range(self, size);
    return roll < 120 ? random_tile(self, size, pitch) : random_box(self, size, pitch, roll >= 175);
}

/* Uses */

static bool is_live(const generator *self, int buffer)
{
    for (int i = 0; i < self->live_count; i++) {
        if (self->live[i] == buffer)
            return true;
    }
    return false;
}

static hd_mode random_mode(generator *self)
{
    if (chance(self, self->habits.grouping))
        return ONE_OF(self, HD_COMMUTE, HD_REDUCE);
    return chance(self, 4) ? HD_UNTRACKED
                           : ONE_OF(self, HD_READ, HD_READ, HD_WRITE, HD_WRITE, HD_READWRITE);
}

static int random_buffer(generator *self)
{
    return self->live[below(self, (size_t)self->live_count)];
}

/* Repeats make runs of commute and reduce tasks, crowds of readers, and bytes named twice. */
static use_plan random_use(generator *self)
{
    if (self->uses_made && chance(self, self->habits.repeating)) {
        use_plan again = self->remembered[below(self, MIN(self->uses_made, REMEMBERED_USES))];
        if (chance(self, 25))
            again.mode = random_mode(self);
        if (chance(self, 5))
            again.reduction = (reduction)below(self, REDUCTIONS);
        if (is_live(self, again.buffer))
            return again;
    }
    use_plan use = {.buffer = random_buffer(self)};
    use.region = random_region(self, use.buffer);
    use.mode = random_mode(self);
    use.reduction = (reduction)below(self, REDUCTIONS);
    self->remembered[self->uses_made++ % REMEMBERED_USES] = use;
    return use;
}

static use_plan random_gate(generator *self)
{
    use_plan gate = {.buffer = random_buffer(self), .mode = HD_READ};
    size_t size = self->program->buffers[gate.buffer].size;
    size_t length = (size_t)ONE_OF(self, 0, 1, 1, 1, 1, 1, 2, 3);
    length = MIN(length, size);
    gate.region =
        chance(self, 5) ? hd_whole(NULL) : hd_range(NULL, below(self, size - length + 1), length);
    return gate;
}

/* Steps */

/* Usually a recent one. NO_STEP if the search finds none. */
static int earlier_step(generator *self, bool acquires_too)
{
    size_t count = (size_t)step_count(self->program);
    for (int tries = 0; tries < 8; tries++) {
        int index = (int)(count - 1 - below(self, chance(self, 75) ? MIN(count, 6) : count));
        step_kind kind = step_at(self->program, index)->kind;
        if (kind == STEP_TASK ||
            (acquires_too && (kind == STEP_ACQUIRE || kind == STEP_TRY_ACQUIRE)))
            return index;
    }
    return NO_STEP;
}

static bool writes_in_place(hd_mode mode)
{
    return mode == HD_WRITE || mode == HD_READWRITE || mode == HD_COMMUTE;
}

static bool blocks_would_race(const program *whole, const step *task)
{
    for (int i = 0; i < task->use_count; i++) {
        for (int j = 0; writes_in_place(task->uses[i].mode) && j < task->use_count; j++) {
            if (i != j && uses_overlap(whole, &task->uses[i], &task->uses[j]))
                return true;
        }
    }
    return false;
}

static void choose_how_it_runs(generator *self, step *task)
{
    const program *whole = self->program;
    if (chance(self, 15))
        task->blocks = blocks_would_race(whole, task) ? 1 : (unsigned)between(self, 1, 7);
    if (chance(self, self->habits.failing))
        task->fails_in = (int)below(self, block_count(task));
    if (chance(self, self->habits.restricting))
        task->on_worker = (int)below(self, (size_t)whole->devices * whole->workers_per_device);
    if (chance(self, self->habits.restricting))
        task->on_device = (int)below(self, (size_t)whole->devices);
    if (chance(self, self->habits.restricting))
        task->priority = (int)below(self, 7) - 3;
    if (chance(self, 10))
        task->scratch_size = between(self, 1, 3000);
    if (chance(self, 10))
        task->padding = between(self, 1, chance(self, 80) ? 400 : 3000);
    task->clears = chance(self, 20);
    task->dawdles = chance(self, 3);
}

static step random_task(generator *self)
{
    step task = blank_step(STEP_TASK, NO_STEP);
    int uses = chance(self, 2) ? MAX_USES - 1 : ONE_OF(self, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4);
    while (task.use_count < uses)
        task.uses[task.use_count++] = random_use(self);
    task.is_gated = chance(self, self->habits.gating);
    if (task.is_gated)
        task.uses[task.use_count++] = random_gate(self);
    for (int earlier; task.after_count < MAX_AFTER && chance(self, 12) &&
                      (earlier = earlier_step(self, true)) != NO_STEP;)
        task.after[task.after_count++] = earlier;
    choose_how_it_runs(self, &task);
    return task;
}

static void add_task(generator *self)
{
    step task = random_task(self);
    bool cancel = chance(self, self->habits.cancelling);
    /* Behind a held acquire, the cancellation is sure to be in time. */
    bool surely = cancel && self->held_count && task.after_count < MAX_AFTER;
    if (surely)
        task.after[task.after_count++] = self->held[0];
    emit(self, task);
    int victim = surely ? step_count(self->program) - 1 : earlier_step(self, false);
    if (cancel && victim != NO_STEP)
        emit(self, blank_step(STEP_CANCEL, victim));
}

static void add_acquire(generator *self)
{
    step_kind kind = ONE_OF(self, STEP_ACQUIRE, STEP_ACQUIRE, STEP_TRY_ACQUIRE, STEP_ACQUIRE_ASYNC);
    step added = blank_step(kind, NO_STEP);
    added.uses[added.use_count++] = random_use(self);
    added.uses[0].mode = ONE_OF(self, HD_READ, HD_WRITE, HD_READWRITE);
    added.is_held = kind != STEP_ACQUIRE_ASYNC && self->held_count < MAX_HELD && chance(self, 50);
    if (added.is_held)
        self->held[self->held_count++] = step_count(self->program);
    emit(self, added);
}

static int take_any(generator *self, int *items, int *count)
{
    size_t place = below(self, (size_t)*count);
    int taken = items[place];
    items[place] = items[--*count];
    return taken;
}

static void add_release(generator *self)
{
    emit(self, blank_step(STEP_RELEASE, take_any(self, self->held, &self->held_count)));
}

static void add_wait(generator *self)
{
    int target = chance(self, 60) ? earlier_step(self, true) : NO_STEP;
    step wait = blank_step(target == NO_STEP ? STEP_WAIT_ALL : STEP_WAIT, target);
    wait.only_try = self->held_count || chance(self, 20);
    emit(self, wait);
}

static void add_buffer(generator *self)
{
    int index = self->program->buffer_count++;
    buffer_plan *plan = &self->program->buffers[index];
    plan->kind = ONE_OF(self, BUFFER_WRAPPED, BUFFER_ZEROED, BUFFER_UNWRITTEN);
    plan->size = between(self, 1, (size_t)ONE_OF(self, 8, 64, 200, MAX_BUFFER_SIZE));
    self->pitches[index] = (size_t)ONE_OF(self, 4, 8, 13, 16, 20);
    self->live[self->live_count++] = index;
    emit(self, blank_step(STEP_CREATE, index));
    /* Without a start, most steps on such a buffer would be refused. */
    if (plan->kind == BUFFER_UNWRITTEN && chance(self, 80)) {
        step fill = blank_step(STEP_TASK, NO_STEP);
        size_t length = plan->size - below(self, plan->size / 8 + 1);
        fill.uses[fill.use_count++] = (use_plan){index, hd_range(NULL, 0, length), HD_WRITE, 0};
        emit(self, fill);
    }
}

static void end_buffer(generator *self)
{
    step_kind kind = self->held_count ? STEP_DROP : ONE_OF(self, STEP_DROP, STEP_UNWRAP);
    emit(self, blank_step(kind, take_any(self, self->live, &self->live_count)));
}

static void add_step(generator *self)
{
    if (self->held_count && chance(self, 8)) {
        add_release(self);
    } else if (chance(self, self->habits.acquiring)) {
        add_acquire(self);
    } else if (chance(self, self->habits.waiting)) {
        add_wait(self);
    } else if (self->program->buffer_count < MAX_BUFFERS && chance(self, 1)) {
        end_buffer(self);
        add_buffer(self);
    } else {
        add_task(self);
    }
}

static void read_every_byte(generator *self, int buffer)
{
    for (size_t offset = 0; offset < self->program->buffers[buffer].size; offset++) {
        step read = blank_step(STEP_ACQUIRE, NO_STEP);
        read.uses[read.use_count++] = (use_plan){buffer, hd_range(NULL, offset, 1), HD_READ, 0};
        emit(self, read);
    }
}

static void add_ending(generator *self)
{
    while (self->held_count)
        add_release(self);
    if (chance(self, 30))
        emit(self, blank_step(STEP_WAIT_ALL, NO_STEP));
    for (int i = 0; i < self->live_count; i++)
        read_every_byte(self, self->live[i]);
    while (self->live_count && chance(self, 60))
        end_buffer(self);
    emit(self, blank_step(STEP_CLOSE, NO_STEP));
}

static void choose_configuration(generator *self)
{
    static const char *const schedulers[] = {"\"ws\"",
                                             "\"fifo\"",
                                             "\"debug\"",
                                             "\"ws\"",
                                             "{ plugin = \"debug\"; order = \"reverse\"; }",
                                             "{ plugin = \"debug\"; order = \"random\"; }"};
    program *whole = self->program;
    int workers = ONE_OF(self, 1, 2, 4);
    whole->scheduler = schedulers[whole->seed % G_N_ELEMENTS(schedulers)];
    whole->devices = workers > 1 && chance(self, 40) ? 2 : 1;
    whole->workers_per_device = workers / whole->devices;
    whole->window = ONE_OF(self, 1, 2, 3, 8, 33, 0, 0, 0);
    whole->spins = chance(self, 50);
    whole->deterministic = chance(self, 30);
}

static void choose_habits(generator *self)
{
    habits *chosen = &self->habits;
    chosen->failing = ONE_OF(self, 0, 0, 1, 4);
    chosen->cancelling = ONE_OF(self, 0, 0, 0, 3);
    chosen->gating = ONE_OF(self, 0, 3, 20);
    chosen->waiting = ONE_OF(self, 0, 2, 10);
    chosen->acquiring = ONE_OF(self, 0, 3, 15);
    chosen->repeating = ONE_OF(self, 10, 50, 90);
    chosen->grouping = ONE_OF(self, 0, 20, 70);
    chosen->restricting = ONE_OF(self, 0, 15);
    chosen->small_regions = ONE_OF(self, 20, 70, 97);
}

program *program_generate(uint32_t seed)
{
    generator self = {.random = g_rand_new_with_seed(seed), .program = g_new0(program, 1)};
    self.program->seed = seed;
    self.program->steps = g_array_new(FALSE, FALSE, sizeof(step));
    choose_configuration(&self);
    choose_habits(&self);
    for (size_t buffers = between(&self, 1, MAX_LIVE_BUFFERS); buffers; buffers--)
        add_buffer(&self);
    for (int steps = ONE_OF(&self, 10, 40, 150, 400); steps; steps--)
        add_step(&self);
    add_ending(&self);
    g_rand_free(self.random);
    return self.program;
}
