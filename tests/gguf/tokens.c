/* The tokenizer, on vocabularies made here, and on published vectors if they are at hand. */
#include "llm/tokenizer/tokenizer.h"
#include "samples.h"
#include "support/harness.h"

#include <math.h>
#include <stdlib.h>

#define assert_ids(self, text, flags, ...)                       \
    check_ids(self, text, flags, (const int32_t[]){__VA_ARGS__}, \
              sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))
#define PIECE_BYTE(byte) (PIECE_BYTES + (byte))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(tokenizer, tokenizer_free)

static hd_status try_load(gguf_writer *writer, tokenizer **loaded)
{
    g_autoptr(GByteArray) bytes = gguf_writer_finish(writer);
    hd_gguf *file = NULL;
    assert_ok(hd_gguf_parse(bytes->data, bytes->len, &file));
    hd_status status = tokenizer_load(file, loaded);
    hd_gguf_close(file);
    return status;
}

static tokenizer *load(gguf_writer *writer)
{
    tokenizer *self = NULL;
    assert_ok(try_load(writer, &self));
    return self;
}

static void check_ids(const tokenizer *self, const char *text, unsigned flags,
                      const int32_t *wanted, size_t wanted_count)
{
    int32_t *ids = NULL;
    size_t count = 0;
    assert_ok(tokenizer_encode(self, text, strlen(text), flags, &ids, &count));
    if (count != wanted_count || (count && memcmp(ids, wanted, count * sizeof *ids) != 0))
        fail_msg("'%s' has other tokens: %zu, where %zu were expected", text, count, wanted_count);
    free(ids);
}

/* Returns the number of tokens. */
static size_t check_round_trip(const tokenizer *self, const char *text, size_t size)
{
    int32_t *ids = NULL;
    size_t count = 0;
    assert_ok(tokenizer_encode(self, text, size, 0, &ids, &count));
    g_autoptr(GString) decoded = g_string_new("");
    for (size_t i = 0; i < count; i++) {
        hd_gguf_string piece = tokenizer_decode(self, ids[i], i ? 0 : DECODE_FIRST);
        g_string_append_len(decoded, piece.data, (gssize)piece.size);
    }
    free(ids);
    assert_int_equal(decoded->len, size);
    assert_memory_equal(decoded->str, text, size);
    return count;
}

static void merges_go_by_rank_then_from_the_left_within_words(void **state)
{
    (void)state;
    enum {
        BC = BPE_MERGED,
        AB,
        AA,
        ABC,
        AAAA,
        SPACE_A
    };
    g_autoptr(tokenizer) self = load(sample_bpe(
        "gpt-2", TEXTS("b", "c", "a", "b", "a", "a", "ab", "c", "aa", "aa", " ", "a", "c", " ")));
    assert_ids(self, "abc", 0, 'a', BC); /* "abc" is a token, but not of these two */
    assert_ids(self, "aab", 0, 'a', AB);
    assert_ids(self, "aaa", 0, AA, 'a');
    assert_ids(self, "aaaaaaa", 0, AAAA, AA, 'a');
    assert_ids(self, "c a", 0, 'c', SPACE_A);
    assert_ids(self, "c c", 0, 'c', ' ', 'c');
    assert_ids(self, "whole", 0, 'w', 'h', 'o', 'l', 'e');
    check_ids(self, "", ENCODE_BOS, NULL, 0);
}

static void llama3_takes_a_whole_word_and_starts_with_bos(void **state)
{
    (void)state;
    g_autoptr(tokenizer) self = load(sample_bpe("llama-bpe", TEXTS("w", "h")));
    assert_ids(self, "whole", ENCODE_BOS, BPE_START, BPE_WHOLE);
    assert_ids(self, "who", 0, BPE_MERGED, 'o');
    assert_ids(self, "<|im_start|>a", ENCODE_BOS | ENCODE_SPECIALS, BPE_START, 'a');
    assert_ids(self, "", ENCODE_BOS, BPE_START);

    gguf_writer *writer = sample_bpe("llama-bpe", TEXTS("w", "h"));
    gguf_put_bool(writer, "tokenizer.ggml.add_bos_token", false);
    g_autoptr(tokenizer) without = load(writer);
    assert_ids(without, "a", ENCODE_BOS, 'a');
}

static void control_tokens_are_parsed_and_spelt_on_request(void **state)
{
    (void)state;
    gguf_writer *writer = sample_bpe("qwen2", TEXTS("a", "b"));
    gguf_put_u32(writer, "tokenizer.ggml.eot_token_id", 'z');
    gguf_put_u32(writer, "tokenizer.ggml.eom_token_id", UINT32_MAX);
    g_autoptr(tokenizer) self = load(writer);
    assert_ids(self, "a<stop>b<|im_end|>", ENCODE_SPECIALS, 'a', BPE_STOP, 'b', BPE_END);
    assert_ids(self, "<<stop", ENCODE_SPECIALS, '<', '<', 's', 't', 'o', 'p');
    assert_ids(self, "<stop>", 0, '<', 's', 't', 'o', 'p', '>');
    assert_ids(self, "<think><think><think><", 0, BPE_THINK_TWICE, BPE_THINK, '<');

    assert_int_equal(tokenizer_decode(self, BPE_STOP, 0).size, 0);
    assert_true(hd_gguf_string_is(tokenizer_decode(self, BPE_STOP, DECODE_SPECIALS), "<stop>"));
    assert_true(hd_gguf_string_is(tokenizer_decode(self, BPE_THINK, 0), "<think>"));
    assert_int_equal(tokenizer_size(self), BPE_MERGED + 1);
    assert_int_equal(tokenizer_decode(self, BPE_MERGED + 1, 0).size, 0);
    assert_int_equal(tokenizer_bos(self), BPE_START);
    assert_int_equal(tokenizer_eos(self), BPE_STOP);
    for (int32_t id = NO_TOKEN; id <= BPE_MERGED + 1; id++)
        assert_int_equal(tokenizer_ends_generation(self, id),
                         id == BPE_END || id == BPE_STOP || id == 'z');
}

static void sentencepiece_goes_by_score_and_falls_back_to_bytes(void **state)
{
    (void)state;
    enum {
        BC = PIECE_FIRST,
        AB,
        SPACE_A,
        SPACE,
        A,
        ACCENT,
        OPEN
    };
    const char *const *pieces = TEXTS("bc", "ab", "▁a", "▁", "a", "é", "<s");
    g_autoptr(tokenizer) self = load(sample_sentencepiece(pieces));
    assert_ids(self, "abc", ENCODE_BOS, 1, SPACE_A, BC);
    assert_ids(self, "ab▁a", 0, SPACE, AB, SPACE_A);
    assert_ids(self, "éè", 0, SPACE, ACCENT, PIECE_BYTE(0xc3), PIECE_BYTE(0xa8));
    assert_ids(self, "<s>", 0, SPACE, OPEN, PIECE_BYTE('>'));
    assert_ids(self, "a</s>a", ENCODE_SPECIALS, SPACE_A, 2, SPACE_A);
    check_ids(self, "", 0, NULL, 0);
    assert_true(tokenizer_eos(self) == 2 && tokenizer_ends_generation(self, 2));
    assert_true(hd_gguf_string_is(tokenizer_decode(self, SPACE_A, 0), " a"));
    assert_true(hd_gguf_string_is(tokenizer_decode(self, SPACE_A, DECODE_FIRST), "a"));

    gguf_writer *writer = sample_sentencepiece(pieces);
    gguf_put_bool(writer, "tokenizer.ggml.add_space_prefix", false);
    gguf_put_u32(writer, "tokenizer.ggml.bos_token_id", UINT32_MAX);
    g_autoptr(tokenizer) bare = load(writer);
    assert_ids(bare, "a a", ENCODE_BOS, A, SPACE_A);
    check_round_trip(bare, " a", 2);

    g_autoptr(tokenizer) phrases = load(sample_sentencepiece(TEXTS("▁a", "▁a▁a")));
    assert_ids(phrases, "a a a", 0, PIECE_FIRST + 1, PIECE_FIRST);
}

static void any_bytes_come_back_and_long_runs_end(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    const char *const *merges = TEXTS("a", "a", " ", " ", "aa", "aa", "  ", "  ");
    gguf_writer *writers[] = {sample_bpe("smollm", merges), sample_bpe("llama3", merges),
                              sample_sentencepiece(TEXTS("aa", "▁▁", "aaaa", "▁▁▁▁"))};
    enum {
        SIZE = 200000
    };
    g_autofree char *text = g_malloc(SIZE);
    guard_against_hang("encoding a long run");
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        g_autoptr(tokenizer) self = load(writers[i]);
        for (size_t at = 0; at < SIZE; at++)
            text[at] = (char)g_rand_int(random);
        for (size_t size = 1; size < 600; size++)
            check_round_trip(self, text + size * size / 2, size);
        for (const char *byte = "a "; *byte; byte++)
            assert_in_range(check_round_trip(self, memset(text, *byte, SIZE), SIZE), SIZE / 4,
                            SIZE / 4 + 1);
    }
}

/* The tokens "a", "b" and "ab", and no others. */
static gguf_writer *tiny(const char *model, const char *merge)
{
    gguf_writer *writer = gguf_writer_new();
    if (model)
        gguf_put_string(writer, "tokenizer.ggml.model", model);
    gguf_put_string(writer, "tokenizer.ggml.pre", "gpt-2");
    gguf_put_strings(writer, "tokenizer.ggml.tokens", TEXTS("a", "b", "ab"), 3);
    if (merge)
        gguf_put_strings(writer, "tokenizer.ggml.merges", &merge, 1);
    return writer;
}

static gguf_writer *tiny_with(const char *model, const char *key, gguf_coding coding,
                              const void *numbers, size_t count)
{
    gguf_writer *writer = tiny(model, "a b");
    g_autofree char *name = g_strconcat("tokenizer.ggml.", key, NULL);
    if (count)
        gguf_put_numbers(writer, name, coding, numbers, count);
    else
        gguf_put_raw(writer, name, coding, numbers, coding == GGUF_BOOL ? 1 : 4);
    return writer;
}

#define assert_not_loaded(writer, ...) assert_refused(try_load(writer, &none), __VA_ARGS__)

static void unknown_and_damaged_tokenizers_are_refused(void **state)
{
    (void)state;
    tokenizer *none = NULL;
    assert_not_loaded(sample_bpe("tekken", TEXTS("a", "b")), "pre-tokenizer 'tekken'", "qwen2");
    assert_not_loaded(sample_bpe("default", TEXTS("a", "b")), "pre-tokenizer 'default'");
    assert_not_loaded(sample_bpe("\033\xff", TEXTS("a", "b")), "'?\?'");
    assert_not_loaded(sample_bpe(NULL, TEXTS("a", "b")), "names no pre-tokenizer");
    assert_not_loaded(tiny("bert", "a b"), "tokenizer 'bert'");
    assert_not_loaded(tiny(NULL, "a b"), "'tokenizer.ggml.model' is missing");
    assert_not_loaded(tiny("gpt2", NULL), "'tokenizer.ggml.merges' is missing");
    assert_not_loaded(tiny("gpt2", "ab"), "merge 0, 'ab', is not two tokens");
    assert_not_loaded(tiny("gpt2", "b a"), "merge 0, 'b a', needs a token");
    assert_not_loaded(tiny("gpt2", "a b c"), "stands for no byte");
    assert_not_loaded(tiny("llama", NULL), "'tokenizer.ggml.scores' is missing");
    assert_not_loaded(tiny_with("llama", "scores", GGUF_F32, (float[]){0, NAN, 0}, 3), "token 1");
    assert_not_loaded(tiny_with("llama", "scores", GGUF_F32, (float[]){0}, 1), "1 elements for 3");
    assert_not_loaded(tiny_with("gpt2", "token_type", GGUF_I32, (int32_t[]){1, 1, 7}, 3), "type 7");
    assert_not_loaded(tiny_with("gpt2", "eos_token_id", GGUF_U32, &(uint32_t){3}, 0), "is 3, not");
    assert_not_loaded(tiny_with("gpt2", "add_bos_token", GGUF_BOOL, "\1", 0), "start with BOS");
    g_autofree char *endless = g_strnfill(8193, 'a');
    assert_not_loaded(sample_sentencepiece(TEXTS(endless)), "token 259", "the limit is 8192");
    tokenizer_free(load(sample_sentencepiece(TEXTS(endless + 1))));
    assert_null(none);
}

static void a_misspelt_token_does_not_hide_the_one_with_its_bytes(void **state)
{
    (void)state;
    g_autoptr(tokenizer) self =
        load(sample_bpe("gpt-2", TEXTS("\xe2", "\x80", "\xe2\x80", "\x8d")));
    assert_ids(self, "\u200d", 0, BPE_MERGED + 1);
    assert_true(hd_gguf_string_is(tokenizer_decode(self, BPE_MISSPELT, 0), "\u200d"));
}

static void a_byte_without_a_token_is_refused_rather_than_dropped(void **state)
{
    (void)state;
    g_autoptr(tokenizer) self = load(tiny("gpt2", "a b"));
    assert_ids(self, "bab", 0, 1, 2);
    int32_t *ids;
    size_t count;
    assert_refused(tokenizer_encode(self, "abac", 4, 0, &ids, &count), "0x63, at byte 3");
}

static GStrv split_file(const char *model, const char *suffix, const char *separator)
{
    g_autofree char *path = g_strconcat(model, suffix, NULL);
    g_autofree char *content = NULL;
    if (!g_file_get_contents(path, &content, NULL, NULL))
        fail_msg("cannot read %s", path);
    return g_strsplit(content, separator, -1);
}

static void published_vectors_match(void **state)
{
    const char *folder = getenv("HEDDLE_TEST_TOKENIZERS");
    if (!folder || !*folder) {
        print_message("set HEDDLE_TEST_TOKENIZERS to a folder with %s and its vectors\n",
                      (const char *)*state);
        skip();
    }
    g_autofree char *path = g_build_filename(folder, *state, NULL);
    hd_gguf *file = NULL;
    g_autoptr(tokenizer) self = NULL;
    assert_ok(hd_gguf_open(path, &file));
    assert_ok(tokenizer_load(file, &self));
    hd_gguf_close(file);
    g_auto(GStrv) texts = split_file(path, ".inp", "\n__ggml_vocab_test__\n");
    g_auto(GStrv) lines = split_file(path, ".out", "\n");
    assert_true(g_strv_length(texts) > 1);
    assert_int_equal(g_strv_length(texts), g_strv_length(lines));
    for (size_t i = 0; texts[i]; i++) {
        g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
        for (char *at = lines[i]; *at == ' ';) {
            int32_t id = (int32_t)strtol(at + 1, &at, 10);
            g_array_append_val(ids, id);
        }
        check_ids(self, texts[i], 0, (const int32_t *)ids->data, ids->len);
        check_round_trip(self, texts[i], strlen(texts[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges_go_by_rank_then_from_the_left_within_words),
        cmocka_unit_test(llama3_takes_a_whole_word_and_starts_with_bos),
        cmocka_unit_test(control_tokens_are_parsed_and_spelt_on_request),
        cmocka_unit_test(a_misspelt_token_does_not_hide_the_one_with_its_bytes),
        cmocka_unit_test(sentencepiece_goes_by_score_and_falls_back_to_bytes),
        cmocka_unit_test(any_bytes_come_back_and_long_runs_end),
        cmocka_unit_test(unknown_and_damaged_tokenizers_are_refused),
        cmocka_unit_test(a_byte_without_a_token_is_refused_rather_than_dropped),
        cmocka_unit_test_prestate(published_vectors_match, "gpt-2.gguf"),
        cmocka_unit_test_prestate(published_vectors_match, "llama-spm.gguf"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
