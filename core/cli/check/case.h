/* What a case of `heddle check` is, and what it can call. A case has a process to itself. */
#ifndef HEDDLE_CLI_CHECK_CASE_H
#define HEDDLE_CLI_CHECK_CASE_H

#include "../child.h"

#include <pthread.h>

/* The plugin under test. */
typedef struct subject {
    const hd_config *config; /* names it, beside whatever else a runtime needs */
    const char *path;
    const hd_plugin *plugin;
    gint64 patience_us; /* how long to wait for something, well within the time limit */
    const char *case_name;
    bool is_thorough;

    /* For a transport; see transport/launch.h. */
    char **arguments;         /* of `heddle check`... */
    const char *first_folder; /* ...and where they were given */
    const char *launcher;     /* or NULL */
    bool is_rank;             /* this process is one of several that run the case */
    bool is_supervised;       /* by the process that started them */
} subject;

struct rig;

/* A case returns NULL if the rule is kept, or else why it does not apply. It ends in `broken` if
 * the rule is not kept. */
typedef struct check_case {
    const char *name;
    const char *rule;
    const char *(*run)(const subject *tested);
    const char *(*run_on_device)(struct rig *self);     /* in place of `run`, for each device */
    unsigned needs;                                     /* of such a device; see device/rig.h */
    const char *(*run_on_ranks)(const subject *tested); /* in place of `run`, on every rank */
    bool is_needed_by_the_rest;
    bool is_long; /* it gets several times the time limit */
} check_case;

#define TWO_AT_ONCE_RULE \
    "All state is in what \"open\" returns, so several runtimes can use it at once"

/* To add a kind of plugin, define one of these and list it in suites.c. */
typedef struct suite {
    const char *kind;
    /* Tables that end with an empty row, and then NULL. Simple cases come first, so that the first
     * failure is the best guide to the cause. */
    const check_case *const *tables;
} suite;

extern const suite scheduler_suite, device_suite, profiler_suite, transport_suite;

/* Ends the case, from any thread. */
G_GNUC_NORETURN void broken(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define require(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))

/* Ends it too, where it turns out midway not to apply. */
G_GNUC_NORETURN void not_supported(const char *reason);

/* What is said beside a pass. */
void set_remark(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Goes in front of what `broken` says, until the next call. */
void set_circumstance(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Calls a slot, so that a crash or a hang can be put down to it. */
#define IN_SLOT(slot, call) (child_stage("running its \"" slot "\""), (call))

/* The caller joins it. */
pthread_t start_thread(void *(*function)(void *), void *argument);

/* A host whose `fail` and `warn` are watched. Free it with hd_host_free. */
hd_host *watched_host(const subject *tested);
/* What this thread last gave to `fail`, which is then forgotten; or NULL. */
const char *take_cause(void);
/* The name of a status and that cause, for a message. */
const char *explain(hd_status status);
bool has_warned(void);
/* For what the subject's `open` returned. */
void require_opened(hd_status status);

#endif
