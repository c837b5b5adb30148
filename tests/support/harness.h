/* What the tests of a running Heddle share. Call these from the test's own thread only. */
#ifndef HEDDLE_TESTS_HARNESS_H
#define HEDDLE_TESTS_HARNESS_H

#include <heddle/tools.h>

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define MILLISECOND UINT64_C(1000000)

/* Both show Heddle's message on a mismatch. The message must contain every fragment. */
#define assert_ok(call) check_status(call, HD_OK, (const char *[]){NULL}, __FILE__, __LINE__)
#define assert_error(call, code, ...) \
    check_status(call, code, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_refused(call, ...) assert_error(call, HD_INVALID, __VA_ARGS__)
#define assert_contains(text, ...) \
    check_contains(text, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void check_status(hd_status got, hd_status wanted, const char *const *fragments, const char *file,
                  int line);
void check_contains(const char *text, const char *const *fragments, const char *file, int line);

/* The test's state is the scheduler, as a configuration would write it. */
#define UNDER(test, scheduler)                                           \
    {                                                                    \
#test " under " scheduler, test, NULL, NULL, "\"" scheduler "\"" \
    }
#define UNDER_PARALLEL_SCHEDULERS(test) UNDER(test, "ws"), UNDER(test, "fifo")
#define UNDER_EVERY_SCHEDULER(test) UNDER_PARALLEL_SCHEDULERS(test), UNDER(test, "debug")

hd_runtime *open_configured(const char *format, ...) HD_PRINTF(1, 2);
/* One cpu device. `scheduler` may be a test double; `options` are those of the `runtime` group. */
hd_runtime *open_runtime(const char *scheduler, unsigned workers, const char *options);

hd_kernel *make_kernel(hd_runtime *runtime, const char *name, hd_cpu_function body);
hd_kernel *make_waiting_kernel(hd_runtime *runtime, const char *name, hd_cpu_function body);
hd_buffer *make_zeroed(hd_runtime *runtime, size_t size);
hd_buffer *make_unwritten(hd_runtime *runtime, const char *name, size_t size);
hd_buffer *make_wrapped(hd_runtime *runtime, void *memory, size_t size);
hd_access acquire(hd_runtime *runtime, hd_use use);
/* The first eight bytes, once earlier tasks are done with them. */
uint64_t read_number(hd_runtime *runtime, hd_buffer *buffer);

/* submit(runtime, .kernel = k, ...) must succeed, and gives the handle. */
#define submit(runtime, ...) submit_at(runtime, &(hd_task_desc){__VA_ARGS__}, __FILE__, __LINE__)
#define try_submit(runtime, ...) hd_submit(runtime, &(hd_task_desc){__VA_ARGS__}, NULL)
hd_task submit_at(hd_runtime *runtime, const hd_task_desc *desc, const char *file, int line);

bool under_sanitizer(void);
/* The count, or a fifth of it under a sanitizer, where each round costs that much more. */
unsigned rounds_of(unsigned count);

/* Aborts with these words unless it is called again, or the program ends, within two minutes.
 * Opening a runtime calls it. */
void guard_against_hang(const char *format, ...) HD_PRINTF(1, 2);

#endif
