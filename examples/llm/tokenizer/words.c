/* The models define these by regular expressions. Scanning by hand takes any bytes, in linear time.
 */
#include "words.h"

#include "spelling.h"

#include <glib.h>
#include <string.h>

static const pretokenizer known[] = {
    {.name = "gpt-2"},
    {.name = "phi-2"},
    {.name = "mpt"},
    {.name = "olmo"},
    {"smollm", .isolates_digits = true},
    {"starcoder", .isolates_digits = true},
    {"refact", .isolates_digits = true},
    {"command-r", .isolates_digits = true},
    {"qwen2", .digits = 1},
    {"deepseek-r1-qwen", .digits = 1},
    {"stablelm2", .digits = 1},
    {"qwen35", .digits = 1, .marks_are_letters = true},
    {"llama-bpe", .digits = 3, .ignores_merges = true, .wants_bos = true},
    {"llama3", .digits = 3, .ignores_merges = true, .wants_bos = true},
    {"llama-v3", .digits = 3, .ignores_merges = true, .wants_bos = true},
    {"smaug-bpe", .digits = 3},
    {"dbrx", .digits = 3},
};

const pretokenizer *pretokenizer_find(hd_gguf_string name)
{
    g_autoptr(GString) names = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (hd_gguf_string_is(name, known[i].name))
            return &known[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", known[i].name);
    }
    hd_set_error(HD_INVALID, "the pre-tokenizer '%s' is not supported; these are: %s",
                 PRINTABLE(name), names->str);
    return NULL;
}

typedef enum sort {
    END,
    LETTER,
    NUMBER,
    SPACE,
    OTHER
} sort;

typedef struct character {
    sort sort;
    size_t end;
} character;

typedef struct scanner {
    const pretokenizer *rules;
    const char *text;
    size_t size;
} scanner;

/* U+FFFD and one byte, for what is not UTF-8. */
static size_t read_character(const char *text, size_t size, gunichar *code)
{
    *code = (unsigned char)*text;
    if (*code < 0x80)
        return 1;
    *code = g_utf8_get_char_validated(text, (gssize)MIN(size, 4));
    if (*code <= 0x10ffff)
        return (size_t)g_unichar_to_utf8(*code, NULL);
    *code = 0xfffd;
    return 1;
}

size_t character_size(const char *text, size_t size)
{
    gunichar code;
    return read_character(text, size, &code);
}

static sort sort_of(const pretokenizer *rules, gunichar code)
{
    switch (g_unichar_type(code)) {
    case G_UNICODE_LOWERCASE_LETTER:
    case G_UNICODE_UPPERCASE_LETTER:
    case G_UNICODE_TITLECASE_LETTER:
    case G_UNICODE_MODIFIER_LETTER:
    case G_UNICODE_OTHER_LETTER:
        return LETTER;
    case G_UNICODE_SPACING_MARK:
    case G_UNICODE_ENCLOSING_MARK:
    case G_UNICODE_NON_SPACING_MARK:
        return rules->marks_are_letters ? LETTER : OTHER;
    case G_UNICODE_DECIMAL_NUMBER:
    case G_UNICODE_LETTER_NUMBER:
    case G_UNICODE_OTHER_NUMBER:
        return NUMBER;
    case G_UNICODE_SPACE_SEPARATOR:
    case G_UNICODE_LINE_SEPARATOR:
    case G_UNICODE_PARAGRAPH_SEPARATOR:
        return SPACE;
    default:
        return (code >= '\t' && code <= '\r') || code == 0x85 ? SPACE : OTHER;
    }
}

static character character_at(const scanner *in, size_t at)
{
    if (at == in->size)
        return (character){END, at};
    gunichar code;
    size_t size = read_character(in->text + at, in->size - at, &code);
    return (character){sort_of(in->rules, code), at + size};
}

static bool is_line_end(const scanner *in, size_t at)
{
    return at < in->size && (in->text[at] == '\n' || in->text[at] == '\r');
}

static size_t end_of_run(const scanner *in, size_t at, sort wanted, size_t most)
{
    for (character next; most-- && (next = character_at(in, at)).sort == wanted;)
        at = next.end;
    return at;
}

/* 's|'t|'re|'ve|'m|'ll|'d, or 0. */
static size_t end_of_contraction(const scanner *in, bool in_any_case)
{
    static const char *const endings[] = {"s", "t", "re", "ve", "m", "ll", "d"};
    for (size_t i = 0; in->text[0] == '\'' && i < G_N_ELEMENTS(endings); i++) {
        size_t size = strlen(endings[i]);
        if (size < in->size &&
            (in_any_case ? g_ascii_strncasecmp : strncmp)(in->text + 1, endings[i], size) == 0)
            return size + 1;
    }
    return 0;
}

/* \s+(?!\S)|\s+, which leaves a last space to the next word. With `by_line`, \s*[\r\n]+ is first.
 */
static size_t end_of_spaces(const scanner *in, bool by_line)
{
    size_t last = 0, end = 0, line_end = 0;
    character next;
    while ((next = character_at(in, end)).sort == SPACE) {
        if (is_line_end(in, end))
            line_end = next.end;
        last = end;
        end = next.end;
    }
    if (by_line && line_end)
        return line_end;
    bool ends_text = next.sort == END || (next.sort == NUMBER && in->rules->isolates_digits);
    return ends_text || !last ? end : last;
}

/* A contraction| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|spaces */
static size_t end_of_gpt2_word(const scanner *in)
{
    size_t end = end_of_contraction(in, false);
    if (end)
        return end;
    size_t start = in->text[0] == ' ';
    character first = character_at(in, start);
    if (first.sort == NUMBER && in->rules->isolates_digits)
        return start ? start : first.end;
    if (first.sort == SPACE || first.sort == END)
        return end_of_spaces(in, false);
    return end_of_run(in, start, first.sort, SIZE_MAX);
}

/* A contraction|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|spaces */
static size_t end_of_llama3_word(const scanner *in)
{
    size_t end = end_of_contraction(in, true);
    if (end)
        return end;
    character first = character_at(in, 0);
    sort second = character_at(in, first.end).sort;
    if (first.sort == NUMBER)
        return end_of_run(in, 0, NUMBER, in->rules->digits);
    if (first.sort == LETTER || (second == LETTER && !is_line_end(in, 0)))
        return end_of_run(in, first.end, LETTER, SIZE_MAX);
    if (first.sort == SPACE && !(in->text[0] == ' ' && second == OTHER))
        return end_of_spaces(in, true);
    end = end_of_run(in, first.end, OTHER, SIZE_MAX);
    while (is_line_end(in, end))
        end++;
    return end;
}

size_t word_size(const pretokenizer *self, const char *text, size_t size)
{
    scanner in = {self, text, size};
    return self->digits ? end_of_llama3_word(&in) : end_of_gpt2_word(&in);
}

size_t spaced_word_size(const char *text, size_t size)
{
    size_t end = 0;
    while (end < size && text[end] == ' ')
        end++;
    while (end < size && text[end] != ' ')
        end++;
    return end;
}
