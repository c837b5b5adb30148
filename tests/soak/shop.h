/* A runtime for the soak, with two host workers, two boards and the kernels. Any thread may use
 * one.
 */
#ifndef HEDDLE_TESTS_SOAK_SHOP_H
#define HEDDLE_TESTS_SOAK_SHOP_H

#include <support/board.h>

#include <heddle/event.h>
#include <heddle/graph.h>
#include <heddle/scope.h>

#define CLIENTS 3
/* More than the clients can cause before they have asked for their outcomes. */
#define KEPT_FAILURES 512
#define LARGEST_BOX 5 /* rows, and columns */
#define CELL sizeof(uint64_t)

typedef struct shop {
    const char *scheduler;
    hd_runtime *runtime;
    board_view *boards[2];
    /* Each takes a number k, and works on the cells t of operand 0 and s of operand 1. */
    hd_kernel *set;     /* t = k + s, or k alone */
    hd_kernel *add;     /* t += k */
    hd_kernel *mix;     /* t = mixed(t, s, k) */
    hd_kernel *failing; /* with HD_FAILED */
    /* These take an errand, and come to the same as `mix`. */
    hd_kernel *parent, *waiting_parent, *suspending;
    hd_reducer *sum;
    hd_graph_cache *graphs;
    hd_buffer *tally; /* one cell, which all clients add to on the host */

    bool is_stormy; /* devices may fail now; it changes only while the clients rest */
    _Atomic uint64_t tallied;
} shop;

typedef struct errand {
    uint64_t number;
    const shop *at;
    hd_task event;
} errand;

/* The order of two of these shows in the result. */
static inline uint64_t mixed(uint64_t target, uint64_t source, uint64_t number)
{
    return target * 3 + source + number;
}

void shop_open(shop *self, const char *scheduler, uint64_t seed);
/* A runtime keeps its latest failures, and as many threads, nests and arenas as its busiest moment
 * needed. This fills them beyond what the clients can, so that what grows afterwards is a leak. */
void shop_reach_peak(const shop *self);
/* Once the clients rest: waits for every task, and checks the tally. */
void shop_settle(shop *self);
void shop_close(shop *self);

/* Each aborts, with the place and this thread's error. */
#define insist(condition) ((condition) ? (void)0 : complain(__FILE__, __LINE__, #condition))
#define must(call) insist((call) == HD_OK)
_Noreturn void complain(const char *file, int line, const char *words);

#endif
