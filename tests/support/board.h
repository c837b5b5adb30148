/* What tests see of "board", a double of a queued device: hd_device_native(..., "board"). */
#ifndef HEDDLE_TESTS_BOARD_H
#define HEDDLE_TESTS_BOARD_H

#include <stdatomic.h>
#include <stdint.h>

typedef struct board_view {
    _Atomic uint64_t allocations, launches, polls;
    _Atomic uint64_t copies[2], bytes[2]; /* by HD_QUEUE_IN and HD_QUEUE_OUT */
    _Atomic uint64_t in_use, most_in_use;
    _Atomic uint64_t deepest;  /* the most launches that one queue has held */
    _Atomic uint64_t faults;   /* that the option `fail`, or `fault_every`, has caused */
    _Atomic uint64_t refusals; /* of allocations */
    _Atomic uint64_t imports;
    _Atomic uint32_t way;       /* of the latest launch */
    _Atomic(const void *) code; /* its code's data */

    /* A test sets these. */
    _Atomic uint64_t fault_every;   /* of allocations, copies, launches and ends; 0 for none */
    atomic_bool faults_are_fatal;   /* those */
    atomic_bool dying;              /* the board dies at its next call */
    _Atomic uint32_t declined_ways; /* a bit for each hd_way */
    void (*_Atomic before_copy_in)(void); /* called on that queue's thread */
} board_view;

/* An operator that it has: it fills operand 0, a range, with this byte. It asks for workspace, and
 * declines a range of odd length. */
#define BOARD_OPERATOR "board.fill"
#define BOARD_OPERATOR_BYTE 0x42

/* With the option `builds` it takes this format and portable source, and runs neither. It cannot
 * build a text that starts with "unavailable", and finds fault with one that starts with "wrong".
 */
#define BOARD_FORMAT "board-text"

/* Where the mute board puts imported memory within its handle. */
#define BOARD_IMPORT_OFFSET 16

#endif
