/* What the tests of the opencl device share. */
#ifndef HEDDLE_TESTS_OPENCL_FIXTURE_H
#define HEDDLE_TESTS_OPENCL_FIXTURE_H

#include "support/harness.h"

#include <CL/cl.h>

#define ON_OPENCL HD_ON_FAMILY("opencl")
#define INTS(count) ((count) * sizeof(int32_t))
#define OPENCL_C(...) HD_CODE(.format = "opencl-c", .family = "opencl", __VA_ARGS__)
#define FUNCTION(body) HD_CODE(.format = HD_FORMAT_FUNCTION, .family = "opencl", .function = (body))

/* Both set operand 1 to operand 0 plus an int32_t argument. The portable one fails on meeting a
 * negative number. */
extern const hd_code portable_add, native_add;
/* Has the kernels add, ramp, tally and fixed. They share one text, so that it is compiled once. */
extern const char native_source[];
/* Fills the one row of operand 0 with 7. */
hd_status fill_with_sevens(const hd_call *call, hd_queue *queue);

#define make_coded(runtime, name_, ...) \
    make_described(runtime, &(hd_kernel_desc){.name = (name_), HD_CODES(__VA_ARGS__)})
hd_kernel *make_described(hd_runtime *runtime, const hd_kernel_desc *desc);

/* Skips the whole program, in automake's way, unless PoCL or Oclgrind is there. */
void need_a_platform(void);

/* A cpu worker and the devices of PoCL or Oclgrind. */
hd_runtime *open_opencl(const char *options);
/* The same, but gives the status. */
hd_status try_opencl(const char *options, hd_runtime **runtime);

/* Closes the runtime, which must leave no OpenCL object behind on opencl0. */
void close_opencl(hd_runtime *runtime);

/* The test's state is a runtime with no options. */
#define WITH_RUNTIME(test) cmocka_unit_test_setup_teardown(test, runtime_set_up, runtime_tear_down)
int runtime_set_up(void **state);
int runtime_tear_down(void **state);

/* Waits for a task that must fail with these words, and clears the failure. */
#define assert_task_ends(runtime, task, code, ...)                           \
    do {                                                                     \
        assert_error(hd_wait(runtime, task, HD_FOREVER), code, __VA_ARGS__); \
        assert_int_equal(hd_wait_all(runtime, HD_FOREVER), code);            \
    } while (0)
#define assert_task_fails(runtime, task, ...) \
    assert_task_ends(runtime, task, HD_FAILED, __VA_ARGS__)

/* From the `stats` profiler. */
typedef struct usage {
    int64_t launches, bytes_in, bytes_out, busy_ns;
} usage;
/* Opens like open_opencl, for one call of close_counted. */
hd_runtime *open_counted(const char *options);
/* Fills in `count` rows, from opencl0 on. */
void close_counted(hd_runtime *runtime, usage *rows, size_t count);

#define submit_add(runtime, kernel_, from, to, amount)                         \
    submit(runtime, .kernel = (kernel_), HD_USES(hd_read(from), hd_write(to)), \
           HD_ARGS(&(int32_t){amount}), ON_OPENCL)

/* A buffer with first, first + 1, and so on. */
hd_buffer *make_sequence(hd_runtime *runtime, size_t count, int32_t first);
void assert_sequence(hd_runtime *runtime, hd_buffer *buffer, int32_t first, int32_t step);

#endif
