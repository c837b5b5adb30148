/* A transport's cases need several ranks, each a process that runs `heddle check` again. */
#ifndef HEDDLE_CLI_CHECK_TRANSPORT_LAUNCH_H
#define HEDDLE_CLI_CHECK_TRANSPORT_LAUNCH_H

#include "../verdict.h"

#define OWN_RANK_COUNT 3
#define ONLY_ONE_RANK "it is the only rank"

/* Whether a launcher such as mpirun started this process, and if so as which rank. */
bool was_launched(unsigned long *rank);

/* Starts ranks for the case, and ends as the first that fails does. */
const char *run_on_new_ranks(const subject *tested);
/* The same for one process, as if nothing had launched it. */
const char *run_on_lone_process(const subject *tested);

/* For such a rank. What the plugin prints then goes to standard error. */
void rank_begin(const subject *tested);
/* The transport may end the ranks from now on. */
void rank_expect_end(void);
G_GNUC_NORETURN void rank_conclude(json_t *verdict);

#endif
