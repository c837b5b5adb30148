/* Runs a function of the test as a task's kernel. cmocka's assertions are for the test's own
 * thread, so a kernel uses those here, which fail its task. */
#ifndef HEDDLE_TESTS_SCRIPT_H
#define HEDDLE_TESTS_SCRIPT_H

#include "rig.h"

#include <heddle/event.h>

typedef struct script_args {
    hd_cpu_function body;
    const rig *on;
    void *context;
} script_args;

/* Each gives a task its kernel and arguments. */
#define SCRIPT(on, body, context) .kernel = (on)->script, HD_ARGS(&(script_args){body, on, context})
#define WAITING_SCRIPT(on, body, context) \
    .kernel = (on)->waiting_script, HD_ARGS(&(script_args){body, on, context})

hd_status script_run(const hd_call *call);
const rig *rig_of(const hd_call *call);
void *context_of(const hd_call *call);
/* The uint64_t at the start of an operand. */
uint64_t *number_at(const hd_call *call, size_t operand);

#define require(condition)                                                        \
    do {                                                                          \
        if (!(condition))                                                         \
            return hd_fail("%s:%d: %s is false", __FILE__, __LINE__, #condition); \
    } while (0)
#define require_status_(call, ...)                                  \
    do {                                                            \
        if (!status_matches(call, __VA_ARGS__, __FILE__, __LINE__)) \
            return HD_FAILED;                                       \
    } while (0)
#define require_ok(call) require_status_(call, HD_OK, (const char *[]){NULL})
#define require_error(call, code, ...) \
    require_status_(call, code, (const char *[]){__VA_ARGS__, NULL})
#define require_refused(call, ...) require_error(call, HD_INVALID, __VA_ARGS__)
/* On a mismatch it leaves an account of it as this thread's error. */
bool status_matches(hd_status got, hd_status wanted, const char *const *fragments, const char *file,
                    int line);

/* Submits a child, which must be accepted; `handle` may be NULL. */
#define require_child(call, handle, ...) \
    require_ok(hd_submit(hd_call_runtime(call), &(hd_task_desc){__VA_ARGS__}, handle))

/* An event with its first signaller. */
typedef struct beacon {
    hd_task event;
    hd_signaller signaller;
} beacon;
beacon make_beacon(const rig *on, const char *name);
void beacon_signal(beacon *self, const rig *on);

/* Scripts whose context is a beacon. Once it has ended well, the last two add one to the number in
 * each operand. */
hd_status signal_beacon(const hd_call *call);
hd_status wait_for_beacon(const hd_call *call);
hd_status suspend_until_beacon(const hd_call *call);

/* Returns once hd_dump's text has the words. */
void await_dump(const rig *on, const char *words);

#endif
