/* What the package cannot do in Python, or not quickly. The build gives cffi these declarations
 * along with those of the headers. */
#ifndef HEDDLE_PYTHON_GLUE_H
#define HEDDLE_PYTHON_GLUE_H

#include <heddle-plugin/portable.h>
#include <heddle/autodiff.h>
#include <heddle/event.h>
#include <heddle/graph.h>
#include <heddle/scope.h>
#include <heddle/tools.h>

/* hd_submit in one call. `rest` has the other fields of the descriptor, and may be NULL. */
hd_status glue_submit(hd_runtime *runtime, hd_kernel *kernel, const void *uses, size_t use_count,
                      const void *args, size_t args_size, const hd_task_desc *rest,
                      const char *file, int line, hd_task *task);

/* hd_set_error with no format. */
hd_status glue_fail(hd_status code, const char *message);

/* Memory that a buffer wraps. A runtime gives it back with locks held, where Python cannot run, so
 * it goes on a list. */
typedef struct glue_loan {
    struct glue_loan *next;
    /* Bytes whose pages then go back to the system, unless Python has been shown them. */
    char *spare;
    size_t spare_size;
    bool is_shown;
} glue_loan;
void glue_return_loan(void *loan);
glue_loan *glue_take_returned(void);

/* A copy of a cause, other than a cancellation. Like a loan it goes on a list, whose head is the
 * listener's context. Release each with glue_free. */
typedef struct glue_failure {
    struct glue_failure *next;
    uint64_t task; /* of the program */
    hd_error cause;
} glue_failure;
void glue_note_failure(void *list, uint64_t task, const hd_error *cause);
glue_failure *glue_take_failures(glue_failure **list);

/* A function that asks for at most this many groups. */
hd_groups_function glue_groups(uint32_t most);

void glue_free(void *memory);

#endif
