#include "numbers.h"

#include <math.h>

static size_t lanes_of(const hd_tensor *tensor)
{
    return tensor->type == HD_C64 ? 2 : 1;
}

size_t float_count(const hd_tensor *tensor)
{
    return count_of(tensor) * lanes_of(tensor);
}

static float *element(const hd_access *whole, const hd_tensor *tensor, size_t number)
{
    char *start = (char *)whole->operand.data + offset_of(tensor, number / lanes_of(tensor));
    return (float *)start + number % lanes_of(tensor);
}

float *floats_of(hd_tensor tensor)
{
    if (tensor.flaw)
        fail_msg("%s", tensor.flaw);
    size_t count = float_count(&tensor);
    float *floats = g_new0(float, count + 1);
    if (!count)
        return floats;
    hd_access access = acquire(runtime, hd_read(tensor.buffer));
    for (size_t i = 0; i < count; i++)
        floats[i] = *element(&access, &tensor, i);
    assert_ok(hd_release(runtime, &access));
    return floats;
}

void set_floats(hd_tensor tensor, const float *floats)
{
    hd_access access = acquire(runtime, hd_readwrite(tensor.buffer));
    for (size_t i = 0, count = float_count(&tensor); i < count; i++)
        *element(&access, &tensor, i) = floats[i];
    assert_ok(hd_release(runtime, &access));
}

void set_all(hd_tensor tensor, float value)
{
    size_t count = float_count(&tensor);
    float *floats = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        floats[i] = value;
    set_floats(tensor, floats);
    g_free(floats);
}

void set_noise(hd_tensor tensor, bool is_positive, float shift)
{
    size_t count = float_count(&tensor);
    float *floats = g_new(float, count);
    for (size_t i = 0; i < count; i++) {
        floats[i] = (float)(3 + draw(10)) / 8 + shift;
        floats[i] = draw(2) || is_positive ? floats[i] : -floats[i];
    }
    set_floats(tensor, floats);
    g_free(floats);
}

hd_tensor zeros_like(hd_tensor like)
{
    return zeros(like.type, like.rank, like.shape);
}

hd_tensor noise(hd_type type, uint32_t rank, const size_t *shape)
{
    hd_tensor tensor = zeros(type, rank, shape);
    set_noise(tensor, false, 0);
    return tensor;
}

hd_tensor from_floats(hd_type type, size_t count, const float *floats)
{
    hd_tensor tensor = ZEROS(type, count);
    set_floats(tensor, floats);
    return tensor;
}

hd_tensor from_indices(size_t count, const int32_t *indices)
{
    hd_tensor tensor = ZEROS(HD_I32, count);
    set_indices(tensor, indices);
    return tensor;
}

double dot(hd_tensor a, hd_tensor b)
{
    float *first = floats_of(a);
    float *second = floats_of(b);
    double sum = 0;
    for (size_t i = 0, count = float_count(&a); i < count; i++)
        sum += (double)first[i] * second[i];
    g_free(first);
    g_free(second);
    return sum;
}

void check_floats(hd_tensor tensor, size_t count, const float *wanted, int line)
{
    g_autofree float *found = floats_of(tensor);
    assert_int_equal(float_count(&tensor), count);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - wanted[i]) <= 1e-5F * fabsf(wanted[i])))
            fail_msg("line %d: float %zu is %g, not %g", line, i, found[i], wanted[i]);
}

void assert_same_bits(hd_tensor a, hd_tensor b)
{
    float *first = floats_of(a);
    float *second = floats_of(b);
    assert_int_equal(float_count(&a), float_count(&b));
    assert_true(dot(a, a) > 0);
    assert_true(memcmp((void *)first, (void *)second, float_count(&a) * sizeof(float)) == 0);
    g_free(first);
    g_free(second);
}

hd_status status_of(hd_tensor tensor)
{
    hd_access access;
    hd_status status = hd_acquire(runtime, hd_read(tensor.buffer), NULL, &access);
    return status ? status : hd_release(runtime, &access);
}

hd_tape *new_tape(void)
{
    hd_tape *tape = NULL;
    assert_ok(hd_tape_create(&via, &tape));
    return tape;
}
