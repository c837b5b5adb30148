/* Devices get the tokens that were checked, and not the program's text. So their preprocessors
 * cannot disagree, and the source's own names, which gain a `_`, cannot clash with theirs. */
#include "dialect.h"

#include "error.h"
#include "parse.h"

#define LONGEST_SOURCE (4 << 20)
#define LONGEST_RESULT (16 << 20)

typedef struct printer {
    GString *text;
    const char *file;
    uint32_t line;
    unsigned brackets;
} printer;

/* A directive may not stand among a macro's arguments, so within brackets it only moves forward. */
static void move_to(printer *self, const token *next)
{
    bool is_near = next->file == self->file && next->line >= self->line &&
                   (self->brackets || next->line - self->line < 8);
    if (is_near) {
        for (unsigned most = 64; self->line < next->line && most--; self->line++)
            g_string_append_c(self->text, '\n');
    } else if (!self->brackets) {
        g_autofree char *file = g_strescape(next->file, NULL);
        g_string_append_printf(self->text, "\n#line %u \"%s\"\n", next->line, file);
        self->file = next->file;
        self->line = next->line;
    }
}

static const char *suffix_of(const word *spelled)
{
    return spelled->kind == WORD_NAME ? "_" : "";
}

static void print_token(printer *self, const token *next)
{
    if (!next->instead || *next->instead)
        move_to(self, next);
    self->brackets += token_is(next, "(") - token_is(next, ")");
    const char *parts[] = {next->before, next->instead ? next->instead : next->word->text,
                           next->after};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i] && *parts[i])
            g_string_append_printf(self->text, " %s%s", parts[i],
                                   parts[i] == next->word->text ? suffix_of(next->word) : "");
}

/* What the preludes need to write the kernel's parameters. */
static void print_signature(GString *text, const kernel_facts *kernel)
{
    unsigned buffers = 0;
    g_string_append(text, "#define HD_BUFFERS_");
    for (; buffers < kernel->operand_count; buffers++)
        g_string_append_printf(text, " HD_BUFFER_(%u, %u)", buffers, buffers + 1);
    if (kernel->scratch_element_size)
        g_string_append_printf(text, " HD_BUFFER_(scratch, %u)", ++buffers);
    unsigned failure = buffers;
    if (kernel->failures->len)
        g_string_append_printf(text, " HD_BUFFER_(failure, %u)", ++buffers);
    g_string_append_printf(text, "\n#define HD_SCRATCH_ %u\n#define HD_FAILURE_ %u\n",
                           kernel->operand_count, failure);
    g_string_append(text, "#define HD_LAYOUTS_");
    if (buffers)
        g_string_append_printf(text, " hd_layout layouts[%u];", buffers);
    g_string_append(text, "\n#define HD_ARGS_");
    if (kernel->args_type)
        g_string_append_printf(text, " %s%s args;", kernel->args_type->word->text,
                               suffix_of(kernel->args_type->word));
    /* If group code reads memory, no phase may start to overwrite it until every thread has. */
    g_string_append_printf(text, "\n#define HD_MEET_%s",
                           kernel->symbol->reads ? " HD_BARRIER_" : "");
}

static char *print_source(unit *self, const token *tokens)
{
    printer out = {.text = g_string_new(NULL)};
    print_signature(out.text, &self->chosen);
    for (; tokens->next; tokens = tokens->next) {
        print_token(&out, tokens);
        if (out.text->len > LONGEST_RESULT) {
            g_string_free(out.text, true);
            unit_refuse(self, tokens,
                        "the source is too long, once its macros are expanded: the limit is %d MiB",
                        LONGEST_RESULT >> 20);
        }
    }
    return g_string_free(g_string_append_c(out.text, '\n'), false);
}

static hd_portable *gather_facts(unit *self, const token *tokens)
{
    const kernel_facts *kernel = &self->chosen;
    char *source = print_source(self, tokens);
    char **failures = g_new0(char *, kernel->failures->len + 1);
    for (guint i = 0; i < kernel->failures->len; i++)
        failures[i] = g_strdup(kernel->failures->pdata[i]);
    hd_portable facts = {
        .size = sizeof facts,
        .needs = self->f64 ? HD_CAN_F64 : 0,
        .threads = kernel->threads,
        .operand_count = kernel->operand_count,
        .args_size = kernel->args_may_grow ? 0 : kernel->args_size,
        .args_read = kernel->args_size,
        .source = source,
        .entry = g_strconcat(kernel->symbol->name->text, suffix_of(kernel->symbol->name), NULL),
        .elements = g_memdup2(kernel->elements, sizeof kernel->elements),
        .scratch_element_size = kernel->scratch_element_size,
        .shared_size = (uint32_t)kernel->shared_size + (kernel->fails_in_phase ? 4 : 0),
        .failures = (const char *const *)failures,
        .failure_count = kernel->failures->len,
        .outputs = kernel->outputs,
    };
    return g_memdup2(&facts, sizeof facts);
}

static hd_portable *check(unit *self, const hd_code *code)
{
    if (setjmp(self->escape))
        return NULL;
    if (code->data_size > LONGEST_SOURCE)
        unit_refuse(self, NULL, "the source is longer than %d bytes", LONGEST_SOURCE);
    token *tokens = directives_apply(self);
    /* The size of a string may count its terminator. */
    if (self->text + 1 < (const char *)code->data + code->data_size)
        unit_refuse(self, NULL, "there is a NUL byte here: portable source is text");
    self->at = self->last = tokens;
    parse_source(self);
    if (!self->chosen.symbol && self->entry)
        unit_refuse(self, tokens, "the source has no HD_KERNEL called '%s'", self->entry);
    if (!self->chosen.symbol)
        unit_refuse(self, tokens, "the source has no HD_KERNEL");
    return gather_facts(self, tokens);
}

hd_status dialect_check(const hd_code *code, hd_portable **facts)
{
    unit self = {.text = code->data,
                 .file = code->file ? code->file : "portable source",
                 .line = code->line ? code->line : 1,
                 .entry = code->entry};
    unit_open(&self);
    *facts = check(&self, code);
    unit_close(&self);
    return *facts ? HD_OK : HD_INVALID;
}

void dialect_free(hd_portable *facts)
{
    if (!facts)
        return;
    g_free((char *)facts->source);
    g_free((char *)facts->entry);
    g_free((hd_portable_element *)facts->elements);
    g_strfreev((char **)facts->failures);
    g_free(facts);
}
