/* Files that the reader must refuse, and its words for them. */
#include "fuzz/exercise.h"
#include "samples.h"
#include "support/harness.h"

#include <glib/gstdio.h>
#include <heddle/gguf.h>

#define VAST (UINT64_C(1) << 62)

/* Fields of "weights", counted from the end of its name. */
enum {
    RANK = 0,
    ROW = 4,
    ROWS = 12,
    TYPE = 20,
    OFFSET = 24
};

static hd_status parse(const void *bytes, size_t size)
{
    /* An exact copy, so that a sanitizer sees any read past the end. */
    g_autofree void *copy = g_memdup2(bytes, size);
    hd_gguf *file = NULL;
    hd_status status = hd_gguf_parse(copy, size, &file);
    assert_true((status == HD_OK) == (file != NULL));
    hd_gguf_close(file);
    return status;
}

static hd_status parse_written(gguf_writer *writer)
{
    g_autoptr(GByteArray) file = gguf_writer_finish(writer);
    return parse(file->data, file->len);
}

/* The sample model, with a number written so many bytes after the first `mark`. */
static hd_status patched(const char *mark, int distance, size_t size, uint64_t number)
{
    g_autoptr(GByteArray) file = gguf_writer_finish(sample_model());
    char *found = memmem(file->data, file->len, mark, strlen(mark));
    assert_non_null(found);
    memcpy(found + strlen(mark) + distance, &number, size);
    return parse(file->data, file->len);
}

static hd_status with_key(const char *key, uint32_t value)
{
    gguf_writer *writer = sample_model();
    gguf_put_u32(writer, key, value);
    return parse_written(writer);
}

static void other_files_are_named(void **state)
{
    (void)state;
#define PARSE(text) parse(text, sizeof(text) - 1)
    assert_refused(PARSE(""), "empty");
    assert_refused(PARSE("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer");
    assert_refused(PARSE("\x1f\x8b\0\0\0\0\0\0{\"__metadata__\""), "safetensors");
    assert_refused(PARSE("\x1f\x8b\x08"), "gzip");
    assert_refused(PARSE("PK\3\4"), "PyTorch");
    assert_refused(PARSE("<!DOCTYPE html>"), "web page");
    assert_refused(PARSE("tjgg\3\0\0\0"), "GGML");
    assert_refused(PARSE("hello"), "does not start with 'GGUF'");
}

static void paths_that_are_not_files_are_refused(void **state)
{
    (void)state;
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "model.gguf", NULL);
    hd_gguf *file;
    assert_error(hd_gguf_open(folder, &file), HD_IO, "a directory");
    assert_error(hd_gguf_open(path, &file), HD_IO, "No such file");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_error(hd_gguf_open(path, &file), HD_IO, "a pipe");
    assert_true(g_file_set_contents(path, "", 0, NULL));
    assert_refused(hd_gguf_open(path, &file), "empty");
    g_unlink(path);
    g_rmdir(folder);
    assert_refused(hd_gguf_open(NULL, &file), "path is NULL");
    assert_refused(hd_gguf_parse((char *)(uint64_t[2]){0} + 1, 8, &file), "aligned");
}

static void bad_headers_are_refused(void **state)
{
    (void)state;
    assert_refused(patched("GGUF", 0, 4, 1), "byte 4", "version 1");
    assert_refused(patched("GGUF", 0, 4, 4), "version 4");
    assert_refused(patched("GGUF", 0, 4, 3U << 24), "big-endian");
    assert_refused(patched("GGUF", 4, 8, VAST), "byte 8", "4611686018427387904 tensors");
    assert_refused(patched("GGUF", 12, 8, UINT64_MAX), "byte 16", "keys cannot fit");

    size_t size = 8 << 20;
    uint64_t *large = g_malloc0(size);
    memcpy(large, "GGUF\3", 6);
    large[2] = 300000;
    assert_refused(parse(large, size), "300000 keys", "limit");
    g_free(large);
}

static void bad_metadata_is_refused(void **state)
{
    (void)state;
    assert_refused(patched("GGUF", 20, 8, VAST), "byte 24, key 1:", "bytes of a name");
    assert_refused(with_key("", 1), "key 16", "0 bytes");
    assert_refused(with_key("\033[2J", 1), "control character 0x1b");
    assert_refused(with_key("name", 1), "key 'name'", "same name");
    assert_refused(patched("name", 0, 4, 13), "key 'name'", "13 is not a type");
    assert_refused(patched("name", 4, 8, UINT64_MAX), "key 'name'", "bytes of a string");
    assert_refused(patched("numbers", 4, 4, 99), "key 'numbers'", "99 is not a type");
    assert_refused(patched("numbers", 8, 8, VAST), "key 'numbers'", "elements cannot fit");
    assert_refused(patched("words", 8, 8, VAST), "key 'words'", "elements cannot fit");
    assert_refused(with_key("general.alignment", 0), "'general.alignment' is 0");
    assert_refused(with_key("general.alignment", 12), "not a multiple of 8");
    assert_refused(with_key("split.count", 3), "3 files of a split model");
    assert_ok(with_key("split.count", 1));

    uint32_t levels[1000][3];
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        memcpy(levels[i], (uint32_t[]){GGUF_ARRAY, 1, 0}, sizeof levels[i]);
    gguf_writer *writer = gguf_writer_new();
    gguf_put_raw(writer, "deep", GGUF_ARRAY, levels, sizeof levels);
    assert_refused(parse_written(writer), "key 'deep'", "nested");
}

static void bad_tensors_are_refused(void **state)
{
    (void)state;
    assert_refused(patched("weights", TYPE, 4, 20), "tensor 'weights'", "IQ4_NL, is not supported");
    assert_refused(patched("weights", TYPE, 4, 11), "Q3_K, is not supported");
    assert_refused(patched("weights", TYPE, 4, 39), "MXFP4, is not supported");
    assert_refused(patched("weights", TYPE, 4, 1000), "number 1000, is unknown");
    assert_refused(patched("weights", RANK, 4, 5), "5 dimensions");
    assert_refused(patched("weights", ROW, 8, 48), "rows of 48", "q8_0 blocks of 32");
    assert_refused(patched("weights", ROW, 8, UINT64_MAX - 31), "overflows");
    assert_refused(patched("weights", ROWS, 8, UINT64_C(1) << 59), "overflows");
    assert_refused(patched("weights", ROWS, 8, 3), "tensor 'weights'", "102 bytes go past the end");
    assert_refused(patched("weights", OFFSET, 8, 16), "not a multiple of the alignment, 32");
    assert_refused(patched("weights", OFFSET, 8, 64), "past the end");
    assert_refused(patched("weights", OFFSET, 8, UINT64_MAX - 31), "past the end");
    assert_refused(patched("weights", OFFSET, 8, 0), "overlaps", "'norm'", "'weights'");

    gguf_writer *writer = sample_model();
    gguf_put_tensor(writer, "norm", HD_I8, 1, (size_t[]){1}, "");
    assert_refused(parse_written(writer), "tensor 'norm'", "same name");
}

static void a_file_cut_anywhere_is_called_truncated(void **state)
{
    (void)state;
    for (size_t sample = 0; sample < SAMPLE_COUNT; sample++) {
        g_autoptr(GByteArray) file = sample_file(sample);
        assert_ok(parse(file->data, file->len));
        for (size_t size = 1; size < file->len; size++)
            assert_refused(parse(file->data, size), "byte ", "truncated");
    }
}

static void a_file_with_a_byte_changed_is_refused_or_sound(void **state)
{
    (void)state;
    static const uint8_t changes[] = {0x01, 0x80, 0xff, 0x02, 0x08};
    for (size_t sample = 0; sample < SAMPLE_COUNT; sample++) {
        g_autoptr(GByteArray) file = sample_file(sample);
        assert_null(exercise(file->data, file->len));
        size_t rounds = sample == 0 ? sizeof changes : 1;
        for (size_t i = 0; i < rounds * file->len; i++) {
            size_t at = i / rounds;
            file->data[at] ^= changes[i % sizeof changes];
            const char *fault = exercise(file->data, file->len);
            if (fault)
                fail_msg("sample %zu, byte %zu set to %u: %s", sample, at, file->data[at], fault);
            file->data[at] ^= changes[i % sizeof changes];
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_files_are_named),
        cmocka_unit_test(paths_that_are_not_files_are_refused),
        cmocka_unit_test(bad_headers_are_refused),
        cmocka_unit_test(bad_metadata_is_refused),
        cmocka_unit_test(bad_tensors_are_refused),
        cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
        cmocka_unit_test(a_file_with_a_byte_changed_is_refused_or_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
