#include "step.h"

hd_region box_in(hd_buffer *grid, size_t row, size_t column, size_t rows, size_t columns)
{
    return hd_box(grid, (row * SIDE + column) * CELL, columns * CELL, rows, SIDE * CELL);
}

static hd_region target_in(hd_buffer *const *grids, const step *self)
{
    return box_in(grids[self->grid], self->row, self->column, self->rows, self->columns);
}

static hd_region source_in(hd_buffer *const *grids, const step *self)
{
    return box_in(grids[!self->grid], self->source_row, self->source_column, self->rows,
                  self->columns);
}

#define TARGET target_in(by->grids, self)
#define SOURCE source_in(by->grids, self)
#define NUMBER(number) HD_ARGS(&(uint64_t){number})
#define submit(handle, ...) must(hd_submit(by->at->runtime, &(hd_task_desc){__VA_ARGS__}, handle))
#define PLACED HD_ON_FAMILY(self->family)

static void maybe_cancel(const client *by, const step *self, hd_task task)
{
    if (self->is_cancelled)
        must(hd_cancel(by->at->runtime, task));
}

/* For a step of several tasks, which may each spoil a part. */
static void conclude(const client *by, step *self)
{
    submit(&self->last, by->at->add, HD_USES(hd_readwrite(TARGET)), NUMBER(0));
}

void step_submit_set(client *by, step *self)
{
    self->effect = SETS;
    submit(&self->last, by->at->set, HD_USES(hd_write(TARGET)), NUMBER(self->number), PLACED);
    maybe_cancel(by, self, self->last);
}

static void plainly(client *by, step *self)
{
    submit(&self->last, by->at->mix, HD_USES(hd_readwrite(TARGET), hd_read(SOURCE)),
           NUMBER(self->number), .priority = self->number % 64 == 0, PLACED);
    maybe_cancel(by, self, self->last);
}

static void by_failing(client *by, step *self)
{
    self->effect = FAILS;
    submit(&self->last, by->at->failing, HD_USES(hd_readwrite(TARGET)), PLACED);
}

static void in_a_group(client *by, step *self)
{
    self->effect = ADDS;
    hd_use use = self->number % 2 ? hd_commute(TARGET) : hd_reduce(TARGET, by->at->sum);
    hd_task member;
    submit(NULL, by->at->add, HD_USES(use), NUMBER(self->number - 3), PLACED);
    submit(&member, by->at->add, HD_USES(use), NUMBER(1));
    submit(NULL, by->at->add, HD_USES(use), NUMBER(2));
    maybe_cancel(by, self, member);
    conclude(by, self);
}

static void by_children(client *by, step *self)
{
    bool waits = self->number % 3 == 0;
    hd_use uses[] = {hd_readwrite(TARGET), hd_read(SOURCE), hd_write(by->turn)};
    hd_task parent;
    submit(&parent, waits ? by->at->waiting_parent : by->at->parent, uses, 2 + waits,
           HD_ARGS(&(errand){self->number, .at = by->at}));
    maybe_cancel(by, self, parent);
    conclude(by, self);
}

void step_signal(client *by)
{
    if (by->pending.event.id)
        must(hd_signal(by->at->runtime, &by->pending, HD_OK, NULL));
}

static void after_an_event(client *by, step *self)
{
    step_signal(by);
    errand job = {self->number, .at = by->at};
    must(hd_event_create(by->at->runtime, "go on", &job.event, &by->pending));
    submit(&self->last, by->at->suspending, HD_USES(hd_readwrite(TARGET), hd_read(SOURCE)),
           HD_ARGS(&job));
    maybe_cancel(by, self, self->last);
}

static void through_a_copy(const client *by, const step *self, hd_buffer *copy, hd_scope *scope)
{
    hd_region packed = hd_box(copy, 0, self->columns * CELL, self->rows, self->columns * CELL);
    submit(NULL, by->at->set, HD_USES(hd_write(packed), hd_read(SOURCE)), NUMBER(0),
           .scope = scope);
    submit(NULL, by->at->mix, HD_USES(hd_readwrite(TARGET), hd_read(copy)), NUMBER(self->number),
           .scope = scope, PLACED);
}

static void through_a_buffer(client *by, step *self)
{
    hd_buffer *copy;
    hd_buffer_desc desc = {self->rows * self->columns * CELL, .name = "copy"};
    must(hd_buffer_create(by->at->runtime, &desc, &copy));
    through_a_copy(by, self, copy, NULL);
    hd_buffer_drop(copy);
    conclude(by, self);
}

static void in_a_scope(client *by, step *self)
{
    hd_scope *scope;
    hd_buffer *copy;
    must(hd_scope_create(by->at->runtime, "step", &scope));
    must(hd_scope_scratch(scope, self->rows * self->columns * CELL, &copy));
    through_a_copy(by, self, copy, scope);
    if (self->is_cancelled)
        must(hd_scope_cancel(scope));
    hd_scope_close(scope);
    conclude(by, self);
}

typedef struct graph_key {
    const shop *at;
    size_t grid, rows;
} graph_key;

#define REPLAYED_COLUMNS 4

static hd_status record(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *grids,
                        const void *key)
{
    const graph_key *shape = key;
    step corner = {shape->grid, .rows = shape->rows, .columns = REPLAYED_COLUMNS};
    hd_buffer *copy;
    must(hd_graph_scratch(graph, corner.rows * corner.columns * CELL, &copy));
    hd_task_desc tasks[] = {
        {shape->at->set, HD_USES(hd_write(copy), hd_read(source_in(grids, &corner))), NUMBER(0),
         .record = graph},
        {shape->at->mix, HD_USES(hd_readwrite(target_in(grids, &corner)), hd_read(copy)), NUMBER(0),
         HD_BINDINGS({0, 0, CELL}), .record = graph}};
    must(hd_submit(runtime, &tasks[0], NULL));
    return hd_submit(runtime, &tasks[1], NULL);
}

/* There are more shapes than the cache holds, so graphs come and go. */
static void by_replay(client *by, step *self)
{
    self->row = self->column = self->source_row = self->source_column = 0;
    self->columns = REPLAYED_COLUMNS;
    graph_key key = {by->at, self->grid, self->rows};
    hd_graph_desc desc = {"mix", by->grids, 2, CELL};
    hd_graph *graph;
    hd_task replay;
    must(hd_graph_cache_get(by->at->graphs, record, &key, sizeof key, &desc, &graph));
    must(hd_replay(by->at->runtime,
                   &(hd_replay_desc){graph, by->grids, 2, HD_SCALARS(&self->number)}, &replay));
    hd_graph_drop(graph);
    maybe_cancel(by, self, replay);
    conclude(by, self);
}

static void by_acquiring(client *by, step *self)
{
    self->effect = ADDS;
    step_signal(by);
    hd_access access;
    const char *space = self->number % 2 ? "board0" : NULL;
    if (hd_acquire(by->at->runtime, hd_readwrite(TARGET), space, &access)) {
        /* Not every such failure spoils the target. */
        submit(&self->last, by->at->failing, HD_USES(hd_readwrite(TARGET)));
        return;
    }
    for (size_t row = 0; row < self->rows; row++) {
        uint64_t *cells = (uint64_t *)((char *)access.operand.data + row * access.operand.pitch);
        for (size_t column = 0; column < self->columns; column++)
            cells[column] += self->number;
    }
    must(hd_release(by->at->runtime, &access));
    conclude(by, self);
}

void step_submit_any(client *by, step *self, GRand *dice)
{
    static void (*const means[])(client *, step *) = {
        step_submit_set, step_submit_set, step_submit_set, plainly,        plainly,
        plainly,         in_a_group,      by_children,     after_an_event, through_a_buffer,
        in_a_scope,      by_replay,       by_acquiring};
    self->effect = MIXES;
    if (g_rand_int_range(dice, 0, 40) == 0)
        by_failing(by, self);
    else
        means[g_rand_int_range(dice, 0, G_N_ELEMENTS(means))](by, self);
    submit(NULL, by->at->add, HD_USES(hd_commute(by->at->tally)), NUMBER(1), HD_ON_FAMILY("cpu"));
    by->at->tallied++;
}
