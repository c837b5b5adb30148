/* The floats of f32 and c64 tensors, counted by rows, with the two parts of a number side by side.
 */
#ifndef HEDDLE_TESTS_AUTODIFF_NUMBERS_H
#define HEDDLE_TESTS_AUTODIFF_NUMBERS_H

#include "tensor/stage.h"

#include <heddle/autodiff.h>

#define ON_STAGE_WITH(test, config)                                  \
    {                                                                \
#test " with " config, test, stage_open, stage_close, config \
    }

size_t float_count(const hd_tensor *tensor);
/* Once its tasks are done. Free them with g_free. */
float *floats_of(hd_tensor tensor);
void set_floats(hd_tensor tensor, const float *floats);
void set_all(hd_tensor tensor, float value);
/* Magnitudes from 3/8 to 3/2 in steps of 1/8, plus `shift`: clear of every kink and pole. */
void set_noise(hd_tensor tensor, bool is_positive, float shift);

hd_tensor zeros_like(hd_tensor like);
#define NOISE(type, ...) noise(type, HD_SHAPE(__VA_ARGS__))
hd_tensor noise(hd_type type, uint32_t rank, const size_t *shape);
#define FLOATS(...) from_floats(HD_F32, HD_COUNT_(float, __VA_ARGS__), (const float[]){__VA_ARGS__})
hd_tensor from_floats(hd_type type, size_t count, const float *floats);
#define INDICES(...) from_indices(HD_COUNT_(int32_t, __VA_ARGS__), (const int32_t[]){__VA_ARGS__})
hd_tensor from_indices(size_t count, const int32_t *indices);

double dot(hd_tensor a, hd_tensor b);
#define assert_floats(tensor, ...) \
    check_floats(tensor, HD_COUNT_(float, __VA_ARGS__), (const float[]){__VA_ARGS__}, __LINE__)
void check_floats(hd_tensor tensor, size_t count, const float *wanted, int line);
void assert_same_bits(hd_tensor a, hd_tensor b);
/* What an acquire that reads it returns. */
hd_status status_of(hd_tensor tensor);

/* With the stage's hd_via. */
hd_tape *new_tape(void);
#define NO_SEED ((hd_tensor){0})
#define INTO(tensor) ((hd_gradient){tensor, false})
#define ONTO(tensor) ((hd_gradient){tensor, true})
#define PLUS(a, b) hd_ad_binary(HD_ADD, a, b)
#define TIMES(a, b) hd_ad_binary(HD_MULTIPLY, a, b)

#endif
