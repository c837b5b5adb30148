/* A random program, as data. The generator makes one, the runner executes it on Heddle, and the
 * model judges what the runner saw.
 *
 * The steps are in serial order. A task is followed by what its kernel does, block by block, and a
 * replay by its own copy of the recorded steps. */
#ifndef HEDDLE_TESTS_PROGRAM_H
#define HEDDLE_TESTS_PROGRAM_H

#include <heddle/heddle.h>

#include <glib.h>

#define MAX_BUFFER_SIZE 400
#define MAX_USES 12
#define MAX_AFTER 3
#define MAX_BLOCKS 7
#define MAX_BOUND 4
#define MAX_DEPTH 6
#define MAX_QUEUED 3
#define NO_STEP (-1)
/* A buffer that lasts, and that no task declares. */
#define STRANGER 0

typedef enum buffer_kind {
    BUFFER_WRAPPED,
    BUFFER_ZEROED,
    BUFFER_UNWRITTEN,
    BUFFER_SCRATCH /* of its step's scope, or else of the graph */
} buffer_kind;

typedef struct buffer_plan {
    buffer_kind kind;
    size_t size;
    size_t pitch; /* of most of its boxes */
    int creator;
} buffer_plan;

typedef enum reduction {
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCTIONS
} reduction;

typedef struct use_plan {
    int buffer;
    hd_region region; /* with a NULL buffer */
    hd_mode mode;
    reduction reduction;
} use_plan;

typedef enum step_kind {
    STEP_CREATE,
    STEP_DROP,
    STEP_UNWRAP,
    STEP_TASK,
    STEP_REPLAY,
    STEP_CANCEL,
    STEP_ACQUIRE,
    STEP_TRY_ACQUIRE,
    STEP_ACQUIRE_ASYNC, /* its callback releases it */
    STEP_RELEASE,
    STEP_WAIT,
    STEP_WAIT_ALL,
    STEP_SCOPE,
    STEP_SCOPE_WAIT,
    STEP_SCOPE_CANCEL,
    STEP_SCOPE_SEAL,
    STEP_SCOPE_CLOSE,
    STEP_SUSPEND, /* the kernel's later steps are taken when it resumes */
    STEP_RELEASE_EARLY,
    STEP_TOUCH, /* the kernel, with no child at work, uses its operands again */
    STEP_CLOSE
} step_kind;

/* What becomes of the event that a kernel suspends on, or defers to. */
typedef enum ending {
    ENDS_WELL,
    ENDS_BADLY,
    ENDS_DROPPED
} ending;

typedef struct step {
    step_kind kind;
    int index, end; /* its descendants lie between the two */
    int parent;
    unsigned block; /* of the parent */
    int origin;     /* of a recorded step: the copy that the recording is made from */
    int target;     /* the buffer, or the earlier step, that it acts on */
    int scope;      /* the step that made it */
    int cancels;    /* the task itself, or an ancestor, as its kernel begins */
    int operand;    /* to release early */
    ending ending;
    bool only_try;         /* a wait */
    bool is_held;          /* an acquire that a later step releases */
    bool is_gated;         /* the last use is the gate */
    bool clears;           /* it writes zeros, which close gates */
    bool dawdles;          /* it lets other threads get ahead */
    bool may_block;        /* its kernel has HD_KERNEL_WAITS */
    bool defers;           /* another thread ends it */
    bool is_exposed;       /* a cancellation may reach it */
    int fails_in;          /* a block, or -1 */
    int on_worker;         /* or -1 */
    int on_device;         /* or -1 */
    const char *on_queued; /* the queued device that a task or an acquire is sent to, or NULL */
    bool needs_host;       /* its kernel has HD_KERNEL_ON_HOST */
    int priority;
    unsigned blocks;
    size_t scratch_size;
    size_t padding; /* bytes added to its arguments */
    int use_count, after_count;
    use_plan uses[MAX_USES];
    int after[MAX_AFTER];

    int graph;        /* the first replay of the same graph */
    bool is_misbound; /* the replay's first and last buffers are not aliased as recorded */
    int bound_count;
    int bound[MAX_BOUND];
} step;

typedef struct program {
    const char *scheduler;
    int devices, workers_per_device, window;
    int queued_count;
    char queued_names[MAX_QUEUED][16];
    char queued_settings[MAX_QUEUED * 128];
    bool spins, deterministic, checks_access;
    size_t cached_graphs;
    uint32_t seed;
    GArray *buffers, *steps;
} program;

static inline const step *step_at(const program *self, int index)
{
    return &g_array_index(self->steps, step, index);
}

static inline int step_count(const program *self)
{
    return (int)self->steps->len;
}

static inline const buffer_plan *buffer_at(const program *self, int index)
{
    return &g_array_index(self->buffers, buffer_plan, index);
}

static inline int buffer_count(const program *self)
{
    return (int)self->buffers->len;
}

static inline bool is_recorded(const step *self)
{
    return self->origin != NO_STEP;
}

static inline bool has_body(const step *self)
{
    return self->end > self->index + 1;
}

static inline bool is_submission(const step *self)
{
    return self->kind == STEP_TASK || self->kind == STEP_REPLAY;
}

/* The line that it is submitted as from, which is how errors name it. */
static inline int line_of(const step *self)
{
    return is_recorded(self) ? self->origin : self->index;
}

static inline bool commutes_in_order(const program *whole, const step *self)
{
    return whole->deterministic || is_recorded(self);
}

static inline bool writes_in_place(hd_mode mode)
{
    return mode == HD_WRITE || mode == HD_READWRITE || mode == HD_COMMUTE;
}

static inline int operand_count(const step *self)
{
    return self->use_count - self->is_gated;
}

static inline unsigned block_count(const step *self)
{
    return MAX(self->blocks, 1);
}

/* Blocks take turns at the bytes of a use or, if they have children to give them to, at the uses.
 */
static inline unsigned block_that_writes(const step *self, int use, size_t index)
{
    return (unsigned)((has_body(self) ? (size_t)use : index) % block_count(self));
}

/* Blocks may overlap in time, so there each reads only the readwrite bytes that it writes. */
static inline bool feeds_digest(const step *self, hd_mode mode)
{
    return mode == HD_READ || (mode == HD_READWRITE && self->blocks <= 1);
}

/* The offsets of a region's bytes, in the order in which a kernel visits them. */
typedef struct byte_list {
    size_t count;
    uint16_t at[MAX_BUFFER_SIZE];
} byte_list;

hd_region box_of(const program *self, const use_plan *use);
/* False if they are not distinct bytes of the buffer. */
bool list_bytes(const program *self, const use_plan *use, byte_list *bytes);
bool uses_overlap(const program *self, const use_plan *a, const use_plan *b);

/* The tasks whose uses a step declares: itself, or those of a replay. Start with NULL. */
const step *next_declared(const program *self, const step *plan, const step *previous);

/* The caller frees both with g_free. */
char *program_configuration(const program *self);
char *step_describe(const program *self, int index);

void program_free(program *self);

#endif
