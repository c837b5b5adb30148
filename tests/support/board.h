/* What tests see of "board", a double of a queued device: hd_device_native(..., "board"). */
#ifndef HEDDLE_TESTS_BOARD_H
#define HEDDLE_TESTS_BOARD_H

#include <stdatomic.h>
#include <stdint.h>

typedef struct board_view {
    _Atomic uint64_t allocations, launches, polls;
    _Atomic uint64_t copies[2], bytes[2]; /* by HD_QUEUE_IN and HD_QUEUE_OUT */
    _Atomic uint64_t in_use, most_in_use;
    _Atomic uint64_t deepest; /* the most launches that one queue has held */
    _Atomic uint64_t faults;  /* that the options `fail` and `die` have caused */
    atomic_bool dying;        /* a test sets it, and the board dies at its next call */
} board_view;

/* An operator that it has: it fills operand 0, a range, with this byte. It asks for workspace, and
 * declines a range of odd length. */
#define BOARD_OPERATOR "board.fill"
#define BOARD_OPERATOR_BYTE 0x42

#endif
