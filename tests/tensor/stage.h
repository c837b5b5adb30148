/* A runtime with operators, and tensors whose elements a test can reach. */
#ifndef HEDDLE_TESTS_TENSOR_STAGE_H
#define HEDDLE_TESTS_TENSOR_STAGE_H

#include "support/harness.h"

#include <heddle/tensor.h>

extern hd_runtime *runtime;
extern hd_via via;

/* The state is the configuration, or NULL for two cpu workers. */
int stage_open(void **state);
int stage_close(void **state);
#define ON_STAGE(test) cmocka_unit_test_setup_teardown(test, stage_open, stage_close)

/* The larger results would not fit this device as one task. */
#define SMALL_DEVICE "devices = ({ plugin = \"ascend-sim\"; memory_limit = \"16 KiB\"; });"
#define BOTH_WAYS(test)                                                 \
    ON_STAGE(test),                                                     \
    {                                                                   \
#test " in 16 KiB", test, stage_open, stage_close, SMALL_DEVICE \
    }

/* From 0 to `bound` - 1. */
size_t draw(size_t bound);
void draw_from(uint32_t seed);

typedef struct dims {
    uint32_t rank;
    size_t shape[HD_MAX_RANK];
} dims;

/* Now and then an axis is empty, or long enough to need cutting on the small device. */
dims draw_dims(uint32_t least_rank);
/* Without some of the first `count` axes, and with others of those at 1. */
dims narrowed(dims full, uint32_t count);

#define ZEROS(type, ...) zeros(type, HD_SHAPE(__VA_ARGS__))
hd_tensor zeros(hd_type type, uint32_t rank, const size_t *shape);
/* f32, of small whole numbers, with gaps between its elements and its axes in any order. Those
 * from `first_dense` on lie innermost, and the one that is last in memory has no gaps. */
hd_tensor scattered(uint32_t rank, const size_t *shape, uint32_t first_dense);
#define DENSE(...) dense_noise(HD_SHAPE(__VA_ARGS__))
hd_tensor dense_noise(uint32_t rank, const size_t *shape);

size_t count_of(const hd_tensor *tensor);
/* Of the element with this number, counted by rows. */
size_t offset_of(const hd_tensor *tensor, size_t number);
/* Its f32 or i32 elements, by rows, once its tasks are done. Free them with g_free. */
double *values_of(hd_tensor tensor);
void set_indices(hd_tensor tensor, const int32_t *values);
/* Submits a task, to count those before it. */
uint64_t next_task_number(void);
/* Not counting those that numbering them takes. */
uint64_t tasks_since(uint64_t number);

#endif
