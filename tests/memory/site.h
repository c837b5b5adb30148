/* A runtime with boards, the doubles of a queued device, and one kernel that serves most tests. */
#ifndef HEDDLE_TESTS_SITE_H
#define HEDDLE_TESTS_SITE_H

#include <support/board.h>
#include <support/recorder.h>

#include <heddle-plugin/device.h>

#define KIB ((size_t)1024)

/* Entries for the list of devices. Boards are board0 and board1, of whichever sort. */
#define CPU "{ plugin = \"cpu\"; workers = 2; },"
#define ONE_CPU "{ plugin = \"cpu\"; workers = 1; },"
#define BOARD(options) "{ plugin = \"board\"; " options " },"
#define MUTE_BOARD(options) "{ plugin = \"mute-board\"; " options " },"

#define ON_HOST HD_ON_FAMILY("cpu")
#define ON_BOARD HD_ON_DEVICE("board0")
#define ON_OTHER HD_ON_DEVICE("board1")

typedef struct site {
    rig rig;
    hd_runtime *runtime;
    board_view *board, *other;
    hd_kernel *step;
} site;

/* `options` are those of the `runtime` group. */
site site_open_with(const char *scheduler, const char *options, const char *devices, ...)
    HD_PRINTF(3, 4);
#define site_open(scheduler, ...) site_open_with(scheduler, "", __VA_ARGS__)
#define WS "\"ws\""
/* No failure may be left unreported. */
void site_close(const site *self);
void site_wait(const site *self);
#define site_wait_for_error(self, ...) rig_wait_for_error(&(self)->rig, __VA_ARGS__)

/* Stops a kernel half way. */
typedef struct barrier {
    latch entered, lifted;
} barrier;
#define BARRIER      \
    {                \
        LATCH, LATCH \
    }

typedef struct trace {
    atomic_uint runs;
    _Atomic uint32_t device; /* of the latest */
} trace;

/* Each byte of operand 0 grows by `add`, and by the byte at the same position in each other
 * operand; a shorter one repeats. */
typedef struct step_args {
    uint8_t add;
    bool from_zero; /* for hd_write */
    bool fails;     /* with the words "it tripped" */
    barrier *stops_at;
    trace *trace;
} step_args;
#define STEP(on, ...) .kernel = (on)->step, HD_ARGS(&(step_args){__VA_ARGS__})
#define ADD(on, number) STEP(on, .add = (number))
#define SET(on, number) STEP(on, .add = (number), .from_zero = true)
hd_status step_run(const hd_call *call);

/* Steers tasks that any device may run to the board, by keeping the only host worker busy. A replay
 * needs that worker to start, so the tasks wait behind a first one until it is taken. */
typedef struct detour {
    latch started;
    hd_signaller go;
    barrier host;
} detour;
/* Gives the task that the others must be `after`. `graph` may be NULL. */
hd_task detour_prepare(detour *self, const site *on, hd_graph *graph);
void detour_begin(detour *self, const site *on);
void detour_end(detour *self);

/* An allocated buffer, written on the host. */
hd_buffer *make_filled(const site *on, size_t size, uint8_t value);
hd_access acquire_in(const site *on, const char *space, hd_use use);
void release(const site *on, const hd_access *access);
hd_kernel *make_kernel_as(const site *on, const hd_kernel_desc *desc);
#define kernel_with(on, ...) make_kernel_as(on, &(hd_kernel_desc){__VA_ARGS__})
/* Returns once the counter has come this far. */
void await_count(const _Atomic uint64_t *counter, uint64_t count);

bool operand_is_all(const hd_operand *operand, uint8_t value);
bool memory_is_all(const void *memory, size_t size, uint8_t value);
/* It acquires the bytes on the host. */
#define assert_bytes(on, data, value) check_bytes(on, hd_read(data), value, __FILE__, __LINE__)
void check_bytes(const site *on, hd_use use, uint8_t value, const char *file, int line);
/* Waits for every task, and checks the bytes that were copied since it last did. */
#define assert_moved(on, board, in, out) check_moved(on, board, in, out, __FILE__, __LINE__)
void check_moved(const site *on, board_view *board, uint64_t in, uint64_t out, const char *file,
                 int line);

#endif
