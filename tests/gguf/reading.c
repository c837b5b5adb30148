/* What a sound file gives. */
#include "samples.h"
#include "support/harness.h"

#include <glib/gstdio.h>
#include <heddle/gguf.h>
#include <unistd.h>

static GByteArray *bytes;

static hd_gguf *parse(gguf_writer *writer)
{
    if (bytes)
        g_byte_array_unref(bytes);
    bytes = gguf_writer_finish(writer);
    hd_gguf *file = NULL;
    assert_ok(hd_gguf_parse(bytes->data, bytes->len, &file));
    return file;
}

static int64_t integer_of(const hd_gguf *file, const char *key)
{
    int64_t value = 0;
    assert_ok(hd_gguf_get_integer(file, key, INT64_MIN, INT64_MAX, &value));
    return value;
}

static double real_of(const hd_gguf *file, const char *key)
{
    double value = 0;
    assert_ok(hd_gguf_get_real(file, key, &value));
    return value;
}

static hd_gguf_value next_of(hd_gguf_array *array)
{
    hd_gguf_value element = {0};
    assert_true(hd_gguf_next(array, &element));
    return element;
}

static void values_of_every_coding_are_read(void **state)
{
    (void)state;
    hd_gguf *file = parse(sample_model());
    assert_int_equal(integer_of(file, "u8"), 200);
    assert_int_equal(integer_of(file, "i8"), -100);
    assert_int_equal(integer_of(file, "u16"), 60000);
    assert_int_equal(integer_of(file, "i16"), -30000);
    assert_int_equal(integer_of(file, "u32"), 4000000000);
    assert_int_equal(integer_of(file, "i32"), -2000000000);
    assert_int_equal(integer_of(file, "i64"), INT64_MIN);
    assert_true(real_of(file, "f32") == 1.5 && real_of(file, "f64") == 0.1);
    assert_true(real_of(file, "i8") == -100 && real_of(file, "u64") == 0x1p64);
    bool flag = false;
    assert_ok(hd_gguf_get_bool(file, "flag", &flag));
    assert_true(flag);
    hd_gguf_string name;
    assert_ok(hd_gguf_get_string(file, "name", &name));
    assert_true(hd_gguf_string_is(name, "tiny") && !hd_gguf_string_is(name, "tin"));
    assert_int_equal(hd_gguf_key_count(file), 15);
    assert_string_equal(hd_gguf_key(file, 1), "i8");
    assert_null(hd_gguf_key(file, 15));
    hd_gguf_close(file);
}

static void arrays_are_walked(void **state)
{
    (void)state;
    hd_gguf *file = parse(sample_model());
    hd_gguf_array array;
    assert_ok(hd_gguf_get_array(file, "words", HD_GGUF_STRING, &array));
    hd_gguf_array copy = array;
    next_of(&copy);
    next_of(&copy);
    assert_true(hd_gguf_string_is(next_of(&copy).as.string, "three"));
    assert_false(hd_gguf_next(&copy, &(hd_gguf_value){0}));
    assert_true(hd_gguf_string_is(next_of(&array).as.string, "one"));
    assert_true(hd_gguf_string_is(next_of(&array).as.string, ""));

    assert_ok(hd_gguf_get_array(file, "numbers", HD_GGUF_INTEGER, &array));
    next_of(&array);
    assert_int_equal(next_of(&array).as.integer, -6);

    assert_ok(hd_gguf_get_array(file, "nested", HD_GGUF_ARRAY, &array));
    assert_int_equal(next_of(&array).as.array.count, 2);
    hd_gguf_array second = next_of(&array).as.array;
    assert_int_equal(next_of(&second).as.integer, 3);
    hd_gguf_close(file);
}

static void a_wrong_lookup_says_what_is_there(void **state)
{
    (void)state;
    hd_gguf *file = parse(sample_model());
    int64_t integer = 42;
    hd_gguf_array array;
    assert_refused(hd_gguf_get_integer(file, "u9", 0, 9, &integer), "'u9' is missing");
    assert_refused(hd_gguf_get_integer(file, "f32", 0, 9, &integer),
                   "a real number, not an integer");
    assert_refused(hd_gguf_get_integer(file, "u8", 0, 199, &integer), "is 200, not from 0 to 199");
    assert_refused(hd_gguf_get_integer(file, "i8", -99, 9, &integer), "is -100, not from -99");
    assert_refused(hd_gguf_get_integer(file, "u64", -1, 9, &integer), "is 18446744073709551615");
    assert_int_equal(integer, 42);
    assert_refused(hd_gguf_get_array(file, "words", HD_GGUF_REAL, &array), "strings, not of real");
    assert_refused(hd_gguf_get_bool(file, "flag", NULL), "NULL");
    assert_null(hd_gguf_find_tensor(file, "bias"));
    assert_contains(hd_last_error()->message, "the tensor 'bias' is missing");
    hd_gguf_close(file);
}

static void tensors_of_every_type_lie_where_they_were_put(void **state)
{
    (void)state;
    static const size_t sizes[] = {12288, 6144, 3072, 3072, 1536, 6144, 864,
                                   960,   1056, 1152, 1632, 864,  1056, 1260};
    static unsigned char data[12288 + HD_Q6_K];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)(i % 251);
    for (uint32_t alignment = 8; alignment <= 512; alignment *= 8) {
        gguf_writer *writer = gguf_writer_new();
        gguf_put_alignment(writer, alignment);
        for (uint32_t type = HD_F64; type <= HD_Q6_K; type++)
            gguf_put_tensor(writer, hd_type_describe(type).name, type, 3, (size_t[]){3, 2, 256},
                            data + type);
        hd_gguf *file = parse(writer);
        for (uint32_t type = HD_F64; type <= HD_Q6_K; type++) {
            const hd_gguf_tensor *tensor = hd_gguf_tensor_at(file, type - HD_F64);
            assert_ptr_equal(tensor, hd_gguf_find_tensor(file, hd_type_describe(type).name));
            assert_int_equal(tensor->type, type);
            assert_int_equal(tensor->rank, 3);
            assert_memory_equal(tensor->shape, ((size_t[]){3, 2, 256}), 3 * sizeof(size_t));
            assert_int_equal(tensor->size, sizes[type - HD_F64]);
            assert_memory_equal(tensor->data, data + type, tensor->size);
            assert_ptr_equal(tensor->data, bytes->data + tensor->offset);
        }
        assert_null(hd_gguf_tensor_at(file, hd_gguf_tensor_count(file)));
        hd_gguf_close(file);
    }
}

static void scalars_and_empty_tensors_are_read(void **state)
{
    (void)state;
    gguf_writer *writer = gguf_writer_new();
    gguf_put_tensor(writer, "empty", HD_F32, 2, (size_t[]){0, 5}, NULL);
    gguf_put_tensor(writer, "scalar", HD_F32, 0, NULL, &(float){7});
    hd_gguf *file = parse(writer);
    assert_int_equal(hd_gguf_find_tensor(file, "empty")->size, 0);
    const hd_gguf_tensor *scalar = hd_gguf_find_tensor(file, "scalar");
    assert_true(scalar->rank == 1 && scalar->shape[0] == 1 && *(const float *)scalar->data == 7);
    hd_gguf_close(file);
}

static void a_file_of_version_2_is_mapped(void **state)
{
    (void)state;
    g_autoptr(GByteArray) content = gguf_writer_finish(sample_model());
    content->data[4] = 2;
    g_autofree char *path = NULL;
    int descriptor = g_file_open_tmp(NULL, &path, NULL);
    assert_int_equal(write(descriptor, content->data, content->len), content->len);
    close(descriptor);
    hd_gguf *file = NULL;
    assert_ok(hd_gguf_open(path, &file));
    g_unlink(path);
    size_t size;
    assert_memory_equal(hd_gguf_bytes(file, &size), content->data, content->len);
    assert_int_equal(size, content->len);
    assert_true(((const float *)hd_gguf_find_tensor(file, "norm")->data)[3] == 4);
    hd_gguf_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_every_coding_are_read),
        cmocka_unit_test(arrays_are_walked),
        cmocka_unit_test(a_wrong_lookup_says_what_is_there),
        cmocka_unit_test(tensors_of_every_type_lie_where_they_were_put),
        cmocka_unit_test(scalars_and_empty_tensors_are_read),
        cmocka_unit_test(a_file_of_version_2_is_mapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
