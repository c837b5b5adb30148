/* The pre-tokenizers, against the regular expressions that define them. */
#include "llm/tokenizer/words.h"
#include "support/harness.h"

#define GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define LLAMA3(letters, digits)                                                          \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?[" letters "]+|\\p{N}{1," digits \
    "}| ?[^\\s" letters "\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

typedef struct definition {
    const char *name;
    const char *first, *second; /* the second cuts what the first has cut */
} definition;

static void cut(GRegex *const *patterns, const char *text, GString *words)
{
    if (!*patterns) {
        g_string_append_printf(words, "[%s]", text);
        return;
    }
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(*patterns, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 0);
        cut(patterns + 1, word, words);
    }
}

static void words_are_those_of_the_pattern(void **state)
{
    static const char *const parts[] = {
        " ", " ",  " ", "\n", "\r", "\t", "\v", "\u00a0", "\u3000", "\u2028", "\xc2\x85", "'",
        "'", "'",  "s", "S",  "re", "Ll", "d",  "é",      "語",     "\u02b0", "\u0301",   "1",
        "2", "45", "²", "Ⅳ",  "٣",  ".",  "_",  "😀",      "\u200d", "\x01",   "\x1c"};
    const definition *defined = *state;
    const pretokenizer *rules =
        pretokenizer_find((hd_gguf_string){defined->name, strlen(defined->name)});
    assert_non_null(rules);
    g_autoptr(GRegex) first = g_regex_new(defined->first, 0, 0, NULL);
    g_autoptr(GRegex) second = defined->second ? g_regex_new(defined->second, 0, 0, NULL) : NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = g_string_new("");
        for (int count = 1 + round % 24; count; count--)
            g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
        g_autoptr(GString) wanted = g_string_new("");
        cut((GRegex *[]){first, second, NULL}, text->str, wanted);
        g_autoptr(GString) got = g_string_new("");
        for (size_t at = 0, size; at < text->len; at += size) {
            size = word_size(rules, text->str + at, text->len - at);
            assert_in_range(size, 1, text->len - at);
            g_string_append_printf(got, "[%.*s]", (int)size, text->str + at);
        }
        assert_string_equal(got->str, wanted->str);
    }
}

#define DEFINED(name, ...)                                              \
    {                                                                   \
        name, words_are_those_of_the_pattern, NULL, NULL, &(definition) \
        {                                                               \
            name, __VA_ARGS__                                           \
        }                                                               \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEFINED("gpt-2", GPT2, NULL),
        DEFINED("smollm", "\\p{N}|\\P{N}+", GPT2),
        DEFINED("qwen2", LLAMA3("\\p{L}", "1"), NULL),
        DEFINED("qwen35", LLAMA3("\\p{L}\\p{M}", "1"), NULL),
        DEFINED("llama-bpe", LLAMA3("\\p{L}", "3"), NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
