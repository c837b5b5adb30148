/* Events, and the ways in which a task need not hold a thread. Conventions are as in heddle.h. */
#ifndef HEDDLE_EVENT_H
#define HEDDLE_EVENT_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The right to end an event. Use each one up with hd_signal or hd_signaller_drop, which empty it,
 * before the runtime closes. Moving the struct moves the right; only hd_signaller_copy adds one. */
typedef struct hd_signaller {
    hd_task event;
} hd_signaller;

/* Makes an event and its first signaller. Wait for `*event` as for a task; it needs no clean-up.
 * hd_wait_all does not wait for events. `name` is for errors, and may be NULL. */
HD_EXPORT HD_MUST_CHECK hd_status hd_event_create(hd_runtime *runtime, const char *name,
                                                  hd_task *event, hd_signaller *signaller);

HD_EXPORT HD_MUST_CHECK hd_status hd_signaller_copy(hd_runtime *runtime,
                                                    const hd_signaller *original,
                                                    hd_signaller *copy);

/* Ends the event, unless another signaller has. With anything but HD_OK it fails; `reason` may be
 * NULL. */
HD_EXPORT hd_status hd_signal(hd_runtime *runtime, hd_signaller *signaller, hd_status outcome,
                              const char *reason);

/* Dropping the last signaller of an event that has not ended fails it. An empty one is ignored. */
HD_EXPORT void hd_signaller_drop(hd_runtime *runtime, hd_signaller *signaller);

/* The rest are for a kernel to call, on its own thread. */

/* Continues a suspended task, like a kernel, on any worker that may run it. It is called once,
 * unless the task fails first for want of memory or in a reducer's `init`: `outcome` is the
 * event's, with hd_last_error() set, or HD_CANCELLED. */
typedef hd_status (*hd_resume_function)(const hd_call *call, hd_status outcome, void *context);

/* Once the kernel returns HD_OK, the task keeps its regions and children but no thread, until the
 * event ends. If the kernel fails instead, `resume` is not called. Scratch is not kept. Use it as
 * `return hd_suspend(...)`. A task with several blocks cannot suspend. */
HD_EXPORT HD_MUST_CHECK hd_status hd_suspend(const hd_call *call, hd_task event,
                                             hd_resume_function resume, void *context);

/* The task ends, and may fail, only when this signaller's event does. Until then any thread may use
 * its operands' data; `call` itself still ends with the kernel. A task that reduces cannot defer.
 */
HD_EXPORT HD_MUST_CHECK hd_status hd_defer(const hd_call *call, hd_signaller *signaller);

/* Gives up a read, write or readwrite operand, so that tasks that wait only for it can start. Its
 * bytes are final, even if the task then fails. Refused for a task with several blocks, or while a
 * child uses those bytes. Within a replay, whose edges are fixed, successors still wait. */
HD_EXPORT HD_MUST_CHECK hd_status hd_release_early(const hd_call *call, size_t operand);

#ifdef __cplusplus
}
#endif
#endif
