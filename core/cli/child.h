/* Runs a job in a child process, where a plugin's crash or hang does no harm. The child is the same
 * command, started afresh, since Metal does not work after a bare fork. */
#ifndef HEDDLE_CLI_CHILD_H
#define HEDDLE_CLI_CHILD_H

#include "cli.h"

/* Called first, with main's. Returns the command's own arguments. */
char **child_begin(char **argv);
/* In a child, its `job`; otherwise NULL. The command must do that in place of its usual work. */
const char *child_job(void);

/* The path of this command. The caller frees it. */
char *own_executable(void);

/* Merges what the job reports into `record`. Returns NULL if the job finished, and otherwise what
 * became of it, such as "it crashed while opening: Aborted"; the caller frees that. What the job
 * prints goes to the descriptor `output`. Call it while the process has one thread. */
char *child_run(const char *job, int output, double timeout_seconds, json_t *record);

/* The same for a job that needs this process's memory and no device: a bare fork calls it. What it
 * prints goes to standard error. The time-out starts anew whenever the job changes `*progress`,
 * which lies in shared memory. */
char *child_fork(void (*job)(void *data), void *data, const volatile uint64_t *progress,
                 double timeout_seconds, json_t *record);

/* From now on, a signal that would end this process ends the child, and is kept for later. */
void child_catch_interruptions(void);
/* Ends this process by that signal, if one has come. */
void child_obey_interruption(void);

/* The rest are for the job. */

/* Says what comes next, such as "opening". It is cheap, and does nothing but on a child's first
 * thread. */
void child_stage(const char *stage);
/* Takes the object. */
void child_report(json_t *findings);
/* Like returning from the job, from any thread. */
G_GNUC_NORETURN void child_finish(void);

/* False, after a message, for a value that --timeout cannot have. */
bool timeout_is_sound(const command *self, double seconds);

#endif
