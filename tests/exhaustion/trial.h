/* One run of a stage, in which some request for memory is refused. The stage keeps a model of its
 * grid, leaving out the tasks that were refused. Any thread may call these, and a mismatch aborts.
 */
#ifndef HEDDLE_TESTS_EXHAUSTION_TRIAL_H
#define HEDDLE_TESTS_EXHAUSTION_TRIAL_H

#include <heddle/event.h>
#include <heddle/graph.h>
#include <heddle/scope.h>
#include <heddle/tools.h>

#define SIDE 8
/* The task that ends a group this large has more edges than its slot holds, and so needs memory. */
#define LARGE_GROUP 40
#define CELL sizeof(uint64_t)

typedef struct trial {
    hd_runtime *runtime;
    hd_kernel *add;     /* adds its argument to each cell of operand 0, in block 0 */
    hd_kernel *set;     /* the same, from zero */
    hd_kernel *failing; /* with HD_FAILED */
    hd_kernel *script;  /* calls the function that SCRIPT names; it may wait */
    hd_reducer *sum;
    hd_buffer *grid;
    uint64_t cells[SIDE][SIDE], model[SIDE][SIDE];

    /* Between a stage and its scripts. */
    hd_task event;
    hd_buffer *made;

    bool leaves_loose_ends;   /* for hd_close, so the stage runs only once */
    bool has_lost_write_back; /* which hd_close must then report */
} trial;

typedef struct area {
    size_t row, column, rows, columns;
} area;
#define EVERYWHERE ((area){0, 0, SIDE, SIDE})

typedef hd_status script(const hd_call *call, trial *self);
typedef struct script_args {
    script *body;
    trial *on;
} script_args;
#define SCRIPT(self, body) .kernel = (self)->script, HD_ARGS(&(script_args){body, self})
#define ADD(self, number) .kernel = (self)->add, HD_ARGS(&(uint64_t){number})
#define SET(self, number) .kernel = (self)->set, HD_ARGS(&(uint64_t){number})
#define ON_HOST HD_ON_FAMILY("cpu")
#define ON_BOARD HD_ON_FAMILY("board")

/* Whether the call gave that status. Any other must be a failure that the shortage explains. */
#define gives(call, code) check_outcome(call, code, __FILE__, __LINE__)
#define works(call) gives(call, HD_OK)
bool check_outcome(hd_status got, hd_status wanted, const char *file, int line);
#define insist(condition) ((condition) ? (void)0 : complain(__FILE__, __LINE__, #condition))
_Noreturn void complain(const char *file, int line, const char *words);

#define attempt(self, handle, ...) hd_submit((self)->runtime, &(hd_task_desc){__VA_ARGS__}, handle)

hd_region region_of(hd_buffer *grid, area part);
void model_add(trial *self, area part, uint64_t number);
/* Submits a task that adds to a part of the grid, and if it is accepted, does so in the model. */
void add_to(trial *self, area part, hd_mode mode, uint64_t number, const char *family);
/* Waits for every task, and gives the status. */
hd_status settle(const trial *self);

typedef struct stage {
    const char *name;
    void (*body)(trial *self);
} stage;
#define STAGE(body) \
    {               \
#body, body \
    }

/* Before and after a stage. The first two are for while the shortage is paused. */
void trial_furnish(trial *self);
/* Each cell must be the model's, or else spoiled. It heals them afterwards. */
void trial_check_grid(trial *self);
/* If that succeeds, the grid's memory must be the model. */
void trial_close(trial *self);
/* What complaints begin with, and whether the shortage may explain failures now. */
void trials_name(const char *name);
void trials_demand_success(bool demanded);
/* Among several ranks, one fails with whatever words another's leaving gives. */
void trials_allow_any_failure(bool allowed);

/* Each list ends with a NULL name. */
extern const stage data_stages[], control_stages[];
/* For each rank of a job of one or two. */
void exchange_and_own(trial *self);

#endif
