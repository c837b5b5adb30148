/* New headers, against the tests' own writer. */
#include "support/gguf_writer.h"
#include "support/harness.h"

#include <heddle/gguf.h>

static void a_file_equals_that_of_another_writer(void **state)
{
    (void)state;
    static const float values[64] = {1, 2, 3, 4, 5, 6};
    static const int32_t numbers[] = {-1, 7};
    static const hd_gguf_string words[] = {{"warp", 4}, {NULL, 0}, {"weft", 4}};
    const hd_gguf_new_key keys[] = {
        {"count", HD_GGUF_AS_U32, .values = &(uint32_t){9}},
        {"large", HD_GGUF_AS_F64, .values = &(double){1e300}},
        {"flag", HD_GGUF_AS_BOOL, .values = &(uint8_t){1}},
        {"name", HD_GGUF_AS_STRING, .values = words},
        {"words", HD_GGUF_AS_STRING, words, true, 3},
        {"none", HD_GGUF_AS_STRING, NULL, true, 0},
        {"numbers", HD_GGUF_AS_I32, numbers, true, 2},
    };
    const hd_gguf_new_tensor tensors[] = {
        {"matrix", HD_F32, 2, {2, 3}}, {"blocks", HD_Q8_0, 2, {1, 64}}, {"last", HD_F16, 1, {16}}};
    gguf_writer *other = gguf_writer_new();
    gguf_put_u32(other, "count", 9);
    gguf_put_raw(other, "large", GGUF_F64, &(double){1e300}, sizeof(double));
    gguf_put_bool(other, "flag", true);
    gguf_put_string(other, "name", "warp");
    gguf_put_strings(other, "words", (const char *[]){"warp", "", "weft"}, 3);
    gguf_put_strings(other, "none", NULL, 0);
    gguf_put_numbers(other, "numbers", GGUF_I32, numbers, 2);
    for (const hd_gguf_new_tensor *one = tensors; one < tensors + G_N_ELEMENTS(tensors); one++)
        gguf_put_tensor(other, one->name, one->type, one->rank, one->shape, values);
    g_autoptr(GByteArray) wanted = gguf_writer_finish(other);

    void *header = NULL;
    size_t size = 0;
    assert_ok(hd_gguf_make_header(keys, G_N_ELEMENTS(keys), tensors, G_N_ELEMENTS(tensors), &header,
                                  &size));
    assert_int_equal(size + 32 + 96 + 32, wanted->len);
    assert_memory_equal(header, wanted->data, size);
    free(header);
}

static hd_status try_keys(hd_gguf_new_key key)
{
    void *header = NULL;
    const hd_gguf_new_key keys[] = {{"first", HD_GGUF_AS_U8, .values = "1"}, key};
    hd_status status = hd_gguf_make_header(keys, 2, NULL, 0, &header, &(size_t){0});
    free(header);
    return status;
}

static hd_status try_tensors(hd_gguf_new_tensor tensor)
{
    void *header = NULL;
    const hd_gguf_new_tensor tensors[] = {{"first", HD_F32, 1, {1}}, tensor};
    hd_status status = hd_gguf_make_header(NULL, 0, tensors, 2, &header, &(size_t){0});
    free(header);
    return status;
}

#define KEY(...) try_keys((hd_gguf_new_key){__VA_ARGS__})
#define TENSOR(...) try_tensors((hd_gguf_new_tensor){__VA_ARGS__})

static void what_could_not_be_read_is_refused(void **state)
{
    (void)state;
    assert_ok(KEY("second", HD_GGUF_AS_U8, .values = "1"));
    assert_refused(KEY("first", HD_GGUF_AS_U8, .values = "1"), "'first'", "the same name");
    assert_refused(KEY("", HD_GGUF_AS_U8, .values = "1"), "its name has 0 bytes");
    assert_refused(KEY(.values = "1"), "no name");
    assert_refused(KEY("k", 9, .values = "1"), "'k'", "unknown coding 9");
    assert_refused(KEY("k", 13, .values = "1"), "'k'", "unknown coding 13");
    assert_refused(KEY("k", .values = NULL), "'k' has no value");
    assert_refused(KEY("k", HD_GGUF_AS_STRING, .values = &(hd_gguf_string){NULL, 1}), "NULL");
    assert_refused(KEY("general.alignment", HD_GGUF_AS_U8, .values = "@"), "cannot be set");
    assert_error(KEY("k", HD_GGUF_AS_U64, "1", true, SIZE_MAX / 8 + 2), HD_NO_MEMORY, "header");

    assert_ok(TENSOR("second", HD_Q4_0, 4, {1, 2, 3, 32}));
    assert_refused(TENSOR("first", HD_F32, 1, {1}), "'first'", "the same name");
    assert_refused(TENSOR(NULL, HD_F32, 1, {1}), "no name");
    assert_refused(TENSOR("t", 0, 1, {1}), "'t'", "type 0");
    assert_refused(TENSOR("t", HD_F32, 5, {1}), "'t' has 5 dimensions");
    assert_refused(TENSOR("t", HD_Q4_0, 1, {33}), "'t'", "not whole");
    assert_refused(TENSOR("t", HD_F32, 2, {SIZE_MAX / 2 + 1, 2}), "'t' is too large");
    assert_refused(hd_gguf_make_header(NULL, 1, NULL, 0, &(void *){0}, &(size_t){0}), "NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_equals_that_of_another_writer),
        cmocka_unit_test(what_could_not_be_read_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
