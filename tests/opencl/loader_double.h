/* A double of the OpenCL loader. It passes calls on to the real one, counts some, and adds the
 * faults and features that PoCL cannot be made to show. */
#ifndef HEDDLE_TESTS_LOADER_DOUBLE_H
#define HEDDLE_TESTS_LOADER_DOUBLE_H

#include <CL/cl.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef void(CL_CALLBACK *event_callback)(cl_event event, cl_int status, void *context);

/* The symbol `loader_double`. Each error is returned once. */
typedef struct loader_script {
    atomic_int allocation_error, copy_error, launch_error, binary_error;
    atomic_int kernel_status;     /* what the next kernel ends with */
    atomic_bool dies_with_kernel; /* from then on, nothing can be enqueued */
    atomic_bool dead;
    atomic_bool hides_f64, claims_system_svm;
    atomic_size_t most_kernel_threads; /* 0 for the real limit */
    /* The next callback is not passed on, but left for the test to call. */
    atomic_bool keeps_callback;
    _Atomic event_callback kept_callback;
    void *_Atomic kept_context;

    atomic_int compilations, binaries_loaded, arguments_set;
} loader_script;

#endif
