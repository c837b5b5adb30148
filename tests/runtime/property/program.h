/* A random program, as data. The generator makes one, the runner executes it on Heddle, and the
 * model judges what the runner saw. */
#ifndef HEDDLE_TESTS_PROGRAM_H
#define HEDDLE_TESTS_PROGRAM_H

#include <heddle/heddle.h>

#include <glib.h>

#define MAX_BUFFERS 12
#define MAX_BUFFER_SIZE 400
#define MAX_USES 12
#define MAX_AFTER 3
#define NO_STEP (-1)

typedef enum buffer_kind {
    BUFFER_WRAPPED,
    BUFFER_ZEROED,
    BUFFER_UNWRITTEN
} buffer_kind;

typedef struct buffer_plan {
    buffer_kind kind;
    size_t size;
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
    STEP_CANCEL,
    STEP_ACQUIRE,
    STEP_TRY_ACQUIRE,
    STEP_ACQUIRE_ASYNC, /* its callback releases it */
    STEP_RELEASE,
    STEP_WAIT,
    STEP_WAIT_ALL,
    STEP_CLOSE
} step_kind;

typedef struct step {
    step_kind kind;
    int target;    /* the buffer, or the earlier step, that it acts on */
    bool only_try; /* a wait */
    bool is_held;  /* an acquire that a later step releases */
    bool is_gated; /* the last use is the gate */
    bool clears;   /* it writes zeros, which close gates */
    bool dawdles;  /* its kernel yields the processor between reading and writing */
    int fails_in;  /* a block, or -1 */
    int on_worker; /* or -1 */
    int on_device; /* or -1 */
    int priority;
    unsigned blocks;
    size_t scratch_size;
    size_t padding; /* bytes added to its arguments */
    int use_count, after_count;
    use_plan uses[MAX_USES];
    int after[MAX_AFTER];
} step;

typedef struct program {
    const char *scheduler;
    int devices, workers_per_device, window;
    bool spins, deterministic;
    uint32_t seed;
    int buffer_count;
    buffer_plan buffers[MAX_BUFFERS];
    GArray *steps;
} program;

static inline const step *step_at(const program *self, int index)
{
    return &g_array_index(self->steps, step, index);
}

static inline int step_count(const program *self)
{
    return (int)self->steps->len;
}

static inline int operand_count(const step *self)
{
    return self->use_count - self->is_gated;
}

static inline unsigned block_count(const step *self)
{
    return MAX(self->blocks, 1);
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

/* False if they are not distinct bytes of the buffer. */
bool list_bytes(const program *self, const use_plan *use, byte_list *bytes);
bool uses_overlap(const program *self, const use_plan *a, const use_plan *b);

/* The caller frees both with g_free. */
char *program_configuration(const program *self);
char *step_describe(const program *self, int index);

void program_free(program *self);

#endif
