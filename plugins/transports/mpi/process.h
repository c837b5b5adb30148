/* MPI starts and ends once in a process, so this much is shared by all its runtimes. */
#ifndef HEDDLE_MPI_PROCESS_H
#define HEDDLE_MPI_PROCESS_H

#include <heddle-plugin/plugin.h>
#include <mpi.h>

/* One runtime's use of MPI. */
typedef struct member {
    MPI_Comm ranks; /* its own, on which errors are returned */
    /* Under the lock, if MPI ends while the runtime is open; perhaps twice. */
    void (*abandon)(struct member *self);
    bool is_abandoned; /* so messages on `ranks` may never be received */
    struct member *next;
} member;

/* Starts MPI if need be, and waits for every rank to do the same. */
hd_status process_join(const hd_host *host, member *joining);
/* Under the lock. */
void process_leave(member *leaving);

/* Takes the lock that is held for every call into MPI. False, still with it, if MPI has ended. */
bool process_lock(void);
void process_unlock(void);

/* Fails with these words, then MPI's for the code. */
hd_status fail_in_mpi(const hd_host *host, int code, const char *format, ...) HD_PRINTF(3, 4);

#endif
