/* What the parts of the generator share. */
#ifndef HEDDLE_TESTS_GENERATOR_H
#define HEDDLE_TESTS_GENERATOR_H

#include "program.h"

#define MAX_LIVE_BUFFERS 4
#define MAX_SOURCES 24
#define MAX_HELD 3
#define MAX_SCOPES 2
#define REMEMBERED_USES 8
#define ONE_OF(self, ...) \
    ((const int[]){__VA_ARGS__}[below(self, sizeof((const int[]){__VA_ARGS__}) / sizeof(int))])

/* Percentages, drawn once for each program, so that programs differ in kind and not only in luck.
 */
typedef struct habits {
    int failing, cancelling, gating, waiting, acquiring, repeating, grouping, restricting;
    int nesting, replaying, scoping, pausing, small_regions;
} habits;

/* Bytes that a level's steps can use. */
typedef struct source {
    use_plan area; /* with the strongest mode that is allowed */
    bool is_owned; /* the level made the buffer, and may end it */
    int scope;     /* of scratch */
} source;

/* The program's top, one block of a kernel, or a recording. */
typedef struct level {
    int parent, first, depth;
    int host;       /* the nearest task above, whose uses bound the level's */
    unsigned block; /* of the host */
    bool is_recording, is_within_graph, may_block;
    source sources[MAX_SOURCES];
    int source_count, owned_count;
    int held[MAX_HELD], held_count;
    int scopes[MAX_SCOPES], scope_count;
    uint32_t released; /* a bit for each of the host's operands */
    use_plan remembered[REMEMBERED_USES];
    size_t uses_made;
} level;

typedef struct generator {
    GRand *random;
    program *program;
    habits habits;
    size_t common_size; /* of most buffers, so that graphs can be bound anew */
    GArray *graphs;     /* the first replay of each */
    level *level;
} generator;

static inline size_t below(generator *self, size_t limit)
{
    return (size_t)g_rand_int_range(self->random, 0, (gint32)limit);
}

static inline size_t between(generator *self, size_t least, size_t most)
{
    return least + below(self, most - least + 1);
}

static inline bool chance(generator *self, int percent)
{
    return (int)below(self, 100) < percent;
}

/* Valid until the next step is emitted. */
static inline step *editable_step(generator *self, int index)
{
    return &g_array_index(self->program->steps, step, index);
}

/* uses.c */
void add_source(level *self, source added);
const source *random_source(generator *self);
use_plan random_use(generator *self);
use_plan random_gate(generator *self);
/* Whether Heddle would accept the use, though the result would then depend on timing. */
bool is_racy(const generator *self, const use_plan *use, bool in_order);

/* tasks.c */
step blank_step(const generator *self, step_kind kind, int target);
int emit(generator *self, step added);
int earlier_sibling(generator *self, bool acquires_too);
void choose_company(generator *self, step *submission);
void add_task(generator *self);
void add_cancel(generator *self, int victim);
void add_scope_cancel(generator *self, int scope);

/* replays.c */
void add_replay(generator *self);

/* generate.c */
void add_steps(generator *self, int count);
void add_body(generator *self, int task);

#endif
