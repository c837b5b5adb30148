/* What the checker refuses, what it finds out, and what it survives. */
#include "checking.h"
#include "kernel_head.h"
#include "samples.h"

static void assert_refusal(const char *source, size_t size, const char *place, const char *words)
{
    g_autoptr(hd_portable) facts = try_check(source, size, NULL);
    const char *message = facts ? "it was accepted" : hd_last_error()->message;
    if (!g_str_has_prefix(message, place) || !strstr(message, words))
        fail_msg("wanted \"%s...%s\", but: %s\n%.500s", place, words, message, source);
}

static char *replaced(const char *text, const char *old, const char *fresh)
{
    GString *result = g_string_new(text);
    g_string_replace(result, old, fresh, 0);
    return g_string_free(result, false);
}

static void each_refusal_names_its_file_and_line(void **state)
{
    (void)state;
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(SOURCE_DIR "/tests/dialect/refusals.txt", &text, NULL, NULL));
    g_auto(GStrv) parts = g_regex_split_simple("^(====|----)\n", text, G_REGEX_MULTILINE, 0);
    assert_true(g_strv_length(parts) > 200);
    for (char **part = parts + 1; *part; part += 2) {
        bool is_body = **part == '-';
        g_autofree char *source =
            g_strconcat(is_body ? KERNEL_HEAD : "", part[1], is_body ? "}\n" : "", NULL);
        const char *mark = strstr(source, "//! ");
        assert_non_null(mark);
        unsigned line = 10;
        for (const char *each = source; each < mark; each++)
            line += *each == '\n';
        g_autofree char *place = g_strdup_printf("k.hdk:%u: ", line);
        g_autofree char *words = g_strndup(mark + 4, strcspn(mark + 4, "\n"));
        assert_refusal(source, strlen(source), place, words);
        g_autofree char *windows = replaced(source, "\n", "\r\n");
        assert_refusal(windows, strlen(windows), place, words);
    }
}

static void facts_are_those_of_the_chosen_kernel(void **state)
{
    (void)state;
    g_autoptr(hd_portable) product = check(samples[PRODUCT].text, "product");
    assert_int_equal(product->threads, 16);
    assert_int_equal(product->operand_count, 3);
    assert_int_equal(product->args_size, 24);
    assert_int_equal(product->shared_size, 2 * 8 * 8 * 4);
    assert_int_equal(product->needs | product->failure_count | product->scratch_element_size, 0);
    assert_null(strstr(product->source, "gather"));

    g_autoptr(hd_portable) number = check(samples[NUMBER].text, "number");
    assert_int_equal(number->args_size, 0);
    assert_int_equal(number->args_read, 4);
    assert_int_equal(number->scratch_element_size, 4);

    g_autoptr(hd_portable) functions = check(samples[FUNCTIONS].text, "functions");
    assert_int_equal(functions->elements[1].size, 16);
    assert_int_equal(functions->elements[1].alignment, 4);

    g_autoptr(hd_portable) roots = check(samples[ROOTS].text, NULL);
    assert_int_equal(roots->needs, HD_CAN_F64);

    assert_null(try_check(samples[ROOTS].text, 0, "root"));
    assert_string_equal(hd_last_error()->message,
                        "dialect/wide.hdk:1: the source has no HD_KERNEL called 'root'");
}

static void assert_threads(const char *head, const char *expression, unsigned wanted)
{
    g_autofree char *source = g_strdup_printf("%s\nHD_KERNEL(k, %s) {}", head, expression);
    g_autoptr(hd_portable) facts = check(source, NULL);
    if (facts->threads != wanted)
        fail_msg("%s is %u, not %u", expression, facts->threads, wanted);
}

/* The C compiler gives the value that is wanted. */
#define AS_IN_C(expression) assert_threads("", #expression, (expression))

static void constants_and_macros_are_as_in_c(void **state)
{
    (void)state;
    AS_IN_C(2 + 3 * 4 - 10 / 3 % 2);
    AS_IN_C((1 << 5 | 6) ^ (0x1f & 010));
    AS_IN_C(-7 / 2 + -7 % 2 + (-16 >> 2) + 20);
    AS_IN_C(~0U >> 24);
    AS_IN_C((0U - 1) / 0x8000000);
    AS_IN_C((uint8_t)300 + (int8_t)200 + 100);
    AS_IN_C((4294967296 >> 30) + (3 > 2) + (2 >= 3) + !0 + (0 || 5) + (1 && 0));
    AS_IN_C(sizeof(uint16_t) == 2 ? 7 : 9);
    assert_threads("", "-1 < 1u ? 1 : 2", 2);
    assert_threads("enum { A = 3, B, C = B * 2, };", "hd_min(C, 100) + hd_max(A, B)", 12);
    assert_threads("typedef struct { uint8_t a; int64_t b; uint16_t c[3]; } s;", "sizeof(s)", 24);
    assert_threads("#define N 1 + 2\n#define TWICE(x) x * 2", "TWICE(N) + TWICE(TWICE((N)))", 17);
    assert_threads("#define F(x) x + 1\n#define G F", "G(G(4))", 6);
    assert_threads("enum { N = 5 };\n#define N (N + M)\n#define M 2 * N", "N", 15);
    assert_threads("#define J(a, b, c) a##b##c\n#define X 9", "J(1, , 2) + J(, , X) + J(,,) 1", 22);
    assert_threads("#define N 1\n#undef N\n#ifndef N\n#define N \\\n 2 /* a\n b */ + 1\n#endif",
                   "N", 3);
    assert_threads(
        "#if 0\ndon't \"\n#if ?\n#endif\n#elif defined N || U\n#error\n#else\n#define N 4\n#endif",
        "N", 4);
}

static void assert_in_source(const char *body, const char *fragment)
{
    g_autofree char *source = g_strconcat(KERNEL_HEAD, body, "}", NULL);
    g_autoptr(hd_portable) facts = check(source, NULL);
    if (!strstr(facts->source, fragment))
        fail_msg("\"%s\" is not in: %s", fragment, facts->source);
}

static void only_kernels_that_need_them_get_more_barriers(void **state)
{
    (void)state;
    assert_in_source("HD_THREADS(t) { out[t] = in[t]; }", "#define HD_MEET_\n");
    assert_in_source("if (tile[0] > 0) return;", "#define HD_MEET_ HD_BARRIER_\n");
    assert_in_source("HD_SHARED(int, flag); group = flag;", "#define HD_MEET_ HD_BARRIER_\n");
    assert_in_source("HD_FAIL(\"a\"); HD_THREADS(t) {}", "} HD_END_ ");
    assert_in_source("HD_THREADS(t) { HD_FAIL(\"a\"); }", "} HD_END_WATCHED_ ");
}

static void text_may_come_from_any_editor(void **state)
{
    (void)state;
    const char *text = samples[PRODUCT].text;
    g_autoptr(hd_portable) plain = check(text, "product");
    g_autofree char *windows = replaced(text, "\n", "\r\n");
    g_autofree char *mac = replaced(text, "\n", "\r");
    g_autofree char *tabs = replaced(text, "    ", "\t");
    g_autofree char *marked = g_strconcat("\xef\xbb\xbf", text, "// no line end \xff", NULL);
    const char *variants[] = {windows, mac, tabs, marked};
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        g_autoptr(hd_portable) facts = check(variants[i], "product");
        assert_string_equal(facts->source, plain->source);
    }
    static const char cut[] = "HD_KERNEL(k, 1) {}\n\0garbage";
    assert_refusal(cut, sizeof cut - 1, "k.hdk:11: ", "NUL");
    static const char utf16[] = "\xff\xfeH\0D\0_\0";
    assert_refusal(utf16, sizeof utf16 - 1, "k.hdk:10: ", "NUL");
    assert_refusal("#line 1 \"empty.hdk\"\n", 0, "empty.hdk:1: ", "no HD_KERNEL");
    assert_refusal("", 0, "k.hdk:10: ", "no HD_KERNEL");
    assert_refusal("#line 70 \"a\\\\b.c\"\n\nx", 0, "a\\b.c:71: ", "not 'x'");
}

static void assert_repetition_refused(const char *head, const char *part, size_t count,
                                      const char *words)
{
    g_autoptr(GString) source = g_string_new(head);
    while (count--)
        g_string_append(source, part);
    assert_refusal(source->str, source->len, "k.hdk:", words);
}

static void huge_sources_are_refused(void **state)
{
    (void)state;
    const char *nested[] = {
        "(", "{", "-", "if (1) ", "group = ", "1 ? 1 : ", "(int)", "in[", "twice("};
    for (size_t i = 0; i < G_N_ELEMENTS(nested); i++)
        assert_repetition_refused(KERNEL_HEAD, nested[i], 20000, "nested too deeply");
    assert_repetition_refused(KERNEL_HEAD "int x", "[1]", 20000, "the limit is 200 levels");
    assert_repetition_refused(KERNEL_HEAD "HD_FAIL(", "\"a\" ", 201, "at most 200 bytes");
    assert_repetition_refused("", "x", 2000, "longer than 1024 bytes");
    assert_repetition_refused("", "        ", 600000, "longer than 4194304 bytes");
    assert_repetition_refused(
        "#define A(x) x x x x x x x x x x\n#define B A(A(A(A(A(A(A(A(A(A(;))))))))))\n", "B", 1,
        "the limit is 1000000 tokens");
}

/* Whatever is cut, moved or garbled, it answers, and a refusal has a place. */
static void damaged_sources_are_survived(void **state)
{
    (void)state;
    const char *text = samples[PRODUCT].text;
    const int length = (int)strlen(text);
    const char *rounds = g_getenv("DIALECT_ROUNDS");
    const guint32 round_count = rounds ? (guint32)g_ascii_strtoull(rounds, NULL, 10) : 200;
    unsigned refused = 0;
    for (guint32 round = 0; round < round_count; round++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(round);
        g_autoptr(GString) source = g_string_new(text);
        int at = g_rand_int_range(dice, 32, length - 20);
        if (round % 4 == 0)
            g_string_truncate(source, (gsize)at);
        else if (round % 4 == 1)
            source->str[at] = (char)g_rand_int(dice);
        else
            g_string_erase(source, at, g_rand_int_range(dice, 0, 12));
        if (round % 4 == 3)
            g_string_insert_len(source, at, text + g_rand_int_range(dice, 32, length - 20),
                                g_rand_int_range(dice, 1, 20));
        g_autoptr(hd_portable) facts = try_check(source->str, source->len, "product");
        refused += !facts;
        assert_true(facts || g_str_has_prefix(hd_last_error()->message, "dialect/samples.hdk:"));
    }
    assert_in_range(refused, round_count / 2, round_count - 1);
}

static void operands_that_32_bits_cannot_index_are_refused(void **state)
{
    (void)state;
    const hd_portable_element element = {4, 4};
    hd_portable_layout layout;
    hd_operand far = {NULL, 4, 2, (size_t)4 * (INT32_MAX - 1), 1, 0};
    assert_null(hd_portable_lay_out(&far, UINT64_C(1) << 40, element, &layout));
    assert_int_equal(layout.pitch, INT32_MAX - 1);
    assert_int_equal(layout.offset, UINT64_C(1) << 40);
    assert_non_null(strstr(hd_portable_lay_out(&far, 2, element, &layout), "aligned"));
    far.pitch += 4;
    assert_non_null(strstr(hd_portable_lay_out(&far, 0, element, &layout), "2^31"));
    far.pitch = 6;
    assert_non_null(strstr(hd_portable_lay_out(&far, 0, element, &layout), "whole number"));
}

static void too_many_groups_are_cut_down(void **state)
{
    (void)state;
    const hd_portable facts = {.size = sizeof facts, .threads = 256};
    hd_launch launch = {.code = &(hd_code){.portable = &facts},
                        .call = &(hd_call){.block_count = 4},
                        .groups = UINT32_MAX};
    hd_portable_launch packed = {0};
    assert_int_equal(hd_portable_pack(&(hd_host){0}, &launch, (hd_place){0}, &packed), HD_OK);
    assert_int_equal(packed.groups, (1 << 23) - 4);
    assert_int_equal(packed.frame_size, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_refusal_names_its_file_and_line),
        cmocka_unit_test(facts_are_those_of_the_chosen_kernel),
        cmocka_unit_test(constants_and_macros_are_as_in_c),
        cmocka_unit_test(only_kernels_that_need_them_get_more_barriers),
        cmocka_unit_test(text_may_come_from_any_editor),
        cmocka_unit_test(huge_sources_are_refused),
        cmocka_unit_test(damaged_sources_are_survived),
        cmocka_unit_test(operands_that_32_bits_cannot_index_are_refused),
        cmocka_unit_test(too_many_groups_are_cut_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
