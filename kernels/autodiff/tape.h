/* A tape is its variables, in the order in which they were made.
 *
 * A variable that needs a gradient is a root or a view of one. A root's value is dense, and its
 * gradient lies exactly as its value does. So a view has no gradient or reverse work of its own:
 * what takes it writes straight into the same view of the root's gradient. */
#ifndef HEDDLE_KERNELS_AUTODIFF_TAPE_H
#define HEDDLE_KERNELS_AUTODIFF_TAPE_H

#include "../tensor/job.h"
#include "pool.h"

#include <heddle/autodiff.h>

/* One call of the program's. */
typedef struct site {
    const char *name;
    const char *file;
    int line;
    hd_tape *tape;
    size_t first; /* the index of the first variable that it makes */
} site;

/* What `backward` reads, besides the gradient. */
enum {
    KEEPS_FIRST_INPUT = 1,
    KEEPS_LATER_INPUTS = 2,
    KEEPS_INPUTS = KEEPS_FIRST_INPUT | KEEPS_LATER_INPUTS,
    KEEPS_RESULT = 4
};

typedef struct operation {
    hd_status (*forward)(hd_variable *self);
    /* `to` has a place for each input. Those that are wanted lie as the values do, or densely. */
    hd_status (*backward)(hd_variable *self, const hd_gradient *to);
    uint32_t keeps;
    uint32_t passes; /* a bit for each input whose gradient is the result's, unchanged */
    bool overwrites; /* the first input's gradient may take the place of the result's */
    bool is_taken;   /* a parameter with a taker */
    union {
        struct {
            uint32_t function;
            float alpha, beta;
        } map;
        struct {
            uint32_t function;
            size_t outer, count, inner; /* the larger tensor, in floats, around the axis */
        } axis;
        struct {
            double epsilon;
            bool centres;
        } norm;
        struct {
            hd_positions at;
            uint64_t flags;
        } rope;
        struct {
            float scale;
            uint32_t flags;
        } attend;
        hd_conv2d_geometry geometry;
        struct {
            hd_model_part part;
            hd_variable *x;
            void *context;
        } recompute;
        struct {
            hd_custom_function forward, backward;
            void *context;
        } custom;
        struct {
            hd_gradient_taker taker;
            void *context;
        } taken;
    };
} operation;

struct hd_variable {
    site at;
    size_t index;
    operation op;
    hd_variable *root;

    share value;
    size_t holds;     /* on the value: the program's, and one for each operation that keeps it */
    bool is_released; /* by the program */
    GPtrArray *kept;  /* the variables that it has a hold on, or NULL */

    bool needs_gradient;
    bool has_gradient;       /* so further ones add */
    bool gathers_in_place;   /* `gradient` is the destination itself */
    share gradient;          /* a root's */
    hd_gradient destination; /* a parameter's, or a watched value's */

    void *extra; /* freed with it */
    size_t input_count;
    hd_variable *inputs[]; /* NULL where one is absent */
};

/* A run of a recomputed part; all zero while there is none. */
typedef struct part_run {
    const site *at;
    GPtrArray *captured; /* the older variables that its first run uses, which it keeps */
} part_run;

struct hd_tape {
    hd_via via;
    hd_where where;
    pool pool;
    GPtrArray *variables;
    hd_status status;
    char *cause;

    bool is_spent;   /* hd_backward was called */
    bool is_in_call; /* of an operation of the program's */
    part_run forgetting, rerunning;
};

/* Errors */

/* Lets the tensor layer's checks speak for a call. */
#define JOB_AT(at)                                               \
    (&(job){.task = {.op = &(operator_desc){.name = (at)->name}, \
                     .file = (at)->file,                         \
                     .line = (at)->line}})
#define refuse(at, ...) job_refuse(JOB_AT(at), __VA_ARGS__)

/* Keeps this thread's error, unless `status` is HD_OK or the tape has one. Returns the tape's. */
hd_status tape_note(hd_tape *self, hd_status status);
/* For an operation that is refused. Returns NULL. */
hd_variable *site_fail(const site *at, hd_status status);

/* Calls */

/* False if the tape takes no operation now, or cannot use one of these variables; it then has the
 * cause. `at->tape` may be NULL, and becomes that of the variables. */
bool site_begin(site *at, hd_variable *const *inputs, size_t count);
#define SITE(name)                \
    {                             \
        name, file, line, NULL, 0 \
    }
#define VARIABLES(...) (hd_variable *const[]){__VA_ARGS__}, HD_COUNT_(void *, __VA_ARGS__)
/* Releases what the call made, except its result. That is returned, unless the tape has failed. */
hd_variable *site_end(const site *at, hd_variable *result);

/* Calls an operator of the tensor layer in the program's name. */
#define SUBMIT(at, name, desc_type, ...)                                      \
    name##_sized(sizeof(desc_type), (at)->file, (at)->line, &(at)->tape->via, \
                 &(desc_type){__VA_ARGS__})

/* Variables. A function that makes one gives NULL if the tape has failed, or now does. */

/* A root with no value yet. It needs a gradient if an input does. */
hd_variable *variable_add(const site *at, const operation *op, hd_variable *const *inputs,
                          size_t count);
/* Gives it a value with the type and shape of `like`, and submits its forward work. */
hd_variable *variable_compute(hd_variable *self, const hd_tensor *like);
/* Both of those. */
hd_variable *operate(const site *at, const operation *op, hd_variable *const *inputs, size_t count,
                     const hd_tensor *like);
/* A constant, of a tensor that the program gave under this name. */
hd_variable *variable_given(const site *at, const char *name, hd_tensor value);

void variable_keep(GPtrArray **list, hd_variable *kept);
/* Ends its holds on other values, and its share in its gradient. */
void variable_let_go(hd_variable *self);

static inline hd_variable *tape_variable(const hd_tape *self, size_t index)
{
    return self->variables->pdata[index];
}

static inline hd_tensor input_of(const hd_variable *self, size_t index)
{
    return self->inputs[index] ? self->inputs[index]->value.tensor : (hd_tensor){0};
}

static inline bool variable_is_complex(const hd_variable *self)
{
    return self->value.tensor.type == HD_C64;
}

/* views.c. Each gives NULL for NULL. */

/* x itself, or a copy in f32 if it has another of the weight types. */
hd_variable *as_computable(const site *at, hd_variable *x);
/* The same, and dense. */
hd_variable *as_dense(const site *at, hd_variable *x);
/* As as_computable, but it refuses what is then neither f32 nor c64. */
hd_variable *as_operand(const site *at, hd_variable *x);
hd_variable *as_shape(const site *at, hd_variable *x, uint32_t rank, const size_t *extents);
/* Ends a call with `operate`, on up to three inputs. It copies any that has gaps within that many
 * of its last axes, or axes out of order. */
hd_variable *operate_on_rows(const site *at, const operation *op, uint32_t packed_axes,
                             hd_variable *const *inputs, size_t count, const hd_tensor *like);

/* overlaps.c */

/* Refuses a destination that overlaps a leaf or, unless both add, another destination; and a taken
 * parameter that overlaps an earlier leaf. */
hd_status tape_check_overlaps(const hd_tape *self);

/* backward.c */

/* Gives a root a gradient that may be written. One that it shares is copied. */
hd_status gradient_own(const site *at, hd_variable *root);
/* Adds to a variable's gradient. It may take a share in `given` instead of copying it. */
hd_status gradient_give(const site *at, hd_variable *to, hd_tensor given);
/* Submits the reverse work of the variables that a call has made. */
hd_status tape_reverse(const site *at);

#endif
