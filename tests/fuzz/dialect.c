/* Portable source. After a first line of ---- it is the body of a kernel, as in refusals.txt. */
#include "dialect/dialect.h"

#include "dialect/kernel_head.h"
#include "target.h"

#include <heddle/heddle.h>

#define BODY_MARK "----\n"
#define KERNEL_MARK "HD_KERNEL("

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hd_portable, dialect_free)

/* The last kernel's name, if there seem to be several. */
static char *choose_entry(const char *source)
{
    const char *last = g_strrstr(source, KERNEL_MARK);
    if (last == strstr(source, KERNEL_MARK))
        return NULL;
    last += strlen(KERNEL_MARK);
    return g_strndup(last, strcspn(last, ","));
}

static hd_portable *check(const GString *source, const char *entry)
{
    hd_code code =
        HD_CODE(.data = source->str, .data_size = source->len, .entry = entry, .file = "source");
    hd_portable *facts = NULL;
    hd_status status = dialect_check(&code, &facts);
    promise(status == (facts ? HD_OK : HD_INVALID), "a refusal is HD_INVALID");
    return facts;
}

/* The closing quote, or NULL if the string is not plain text that closes on its line. */
static const char *end_of_string(const char *opening)
{
    for (const char *at = opening + 1; g_ascii_isprint(*at); at++) {
        if (*at == '"')
            return at;
        at += *at == '\\' && g_ascii_isprint(at[1]);
    }
    return NULL;
}

static bool is_balanced(const char *printed)
{
    int round = 0, square = 0, curly = 0;
    for (const char *at = printed; *at && round >= 0 && square >= 0 && curly >= 0; at++) {
        if (*at == '"')
            at = end_of_string(at);
        if (!at || (*at != '\n' && !g_ascii_isprint(*at)))
            return false;
        round += (*at == '(') - (*at == ')');
        square += (*at == '[') - (*at == ']');
        curly += (*at == '{') - (*at == '}');
    }
    return !round && !square && !curly;
}

static void check_facts(const hd_portable *facts)
{
    promise(facts->threads > 0 && facts->operand_count <= HD_PORTABLE_MAX_OPERANDS,
            "a kernel has threads, and operands within the limit");
    for (uint32_t i = 0; i < facts->operand_count; i++)
        promise(facts->elements[i].alignment && facts->elements[i].size &&
                    facts->elements[i].size % facts->elements[i].alignment == 0,
                "every operand has a type");
    promise(strstr(facts->source, facts->entry), "devices get the kernel");
    promise(is_balanced(facts->source), "devices get plain text whose brackets match");
}

void fuzz_dialect(char *bytes, size_t size)
{
    g_autoptr(GString) source = g_string_new_len(bytes, (gssize)size);
    if (g_str_has_prefix(bytes, BODY_MARK))
        g_string_append(g_string_prepend(g_string_erase(source, 0, strlen(BODY_MARK)), KERNEL_HEAD),
                        "}\n");
    g_autofree char *entry = choose_entry(source->str);
    g_autoptr(hd_portable) facts = check(source, entry);
    if (!facts) {
        /* #line may be spelt with blanks, comments and splices. */
        promise(names_a_line(hd_last_error()->message, "source", source->str, source->len) ||
                    strstr(source->str, "line"),
                "a refusal names the line");
        return;
    }
    check_facts(facts);
    if (strchr(source->str, '\r'))
        return;
    g_string_replace(source, "\n", "\r\n", 0);
    g_autoptr(hd_portable) again = check(source, entry);
    promise(again && g_str_equal(again->source, facts->source), "line endings change nothing");
}
