/* Holds results to a formula in double, and gradients to finite differences of it. */
#ifndef HEDDLE_TESTS_TENSOR_MODEL_H
#define HEDDLE_TESTS_TENSOR_MODEL_H

#include "stage.h"

#include <heddle/training.h>

#define F(...) ZEROS(HD_F32, __VA_ARGS__)
#define CALL(name, ...) hd_##name(&via, &(hd_##name##_desc){__VA_ARGS__})
#define RUN(name, args, ...) \
    hd_ops_submit(via.ops, name, &(hd_task_desc){HD_USES(__VA_ARGS__), HD_ARGS(&(args))}, NULL)

/* An operator of up to three inputs, some of which may be one tensor. */
typedef struct model {
    hd_tensor inputs[3], dy;
    hd_gradient gradients[3];
    double *values[3], *before[3];
    /* An element of the result, which has dy's shape. */
    double (*formula)(const struct model *self, const size_t index[4]);
    float factor;
    uint32_t flags;
    hd_conv2d_geometry geometry;
} model;

/* It broadcasts. */
double input_at(const model *self, size_t which, size_t a, size_t b, size_t c, size_t d);
/* Notes the numbers, before the operators run. */
void begin(model *self);
void assert_close(const char *what, size_t number, double got, double due);
void assert_result(const model *self, hd_tensor y);
/* Of a large gradient it tries only some elements. */
void assert_gradients_and_end(model *self);

/* Mostly that place, added to or not; or else absent. */
hd_gradient some_gradient(hd_tensor place);
/* Now and then 0. */
size_t some_extent(size_t most);

#endif
