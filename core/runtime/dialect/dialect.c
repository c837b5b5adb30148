/* Devices get the tokens that were checked, and not the program's text. So their preprocessors
 * cannot disagree, and the source's own names, which gain a `_`, cannot clash with theirs. */
#include "dialect.h"

#include "error.h"
#include "parse.h"

#define LONGEST_SOURCE (4 << 20)
#define LONGEST_RESULT (16 << 20)

typedef struct printer {
    prose *text;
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
            prose_add_bytes(self->text, "\n", 1);
    } else if (!self->brackets) {
        prose_add(self->text, "\n#line %u \"", next->line);
        prose_add_escaped(self->text, next->file, SIZE_MAX);
        prose_add(self->text, "\"\n");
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
            prose_add(self->text, " %s%s", parts[i],
                      parts[i] == next->word->text ? suffix_of(next->word) : "");
}

/* What the preludes need to write the kernel's parameters. */
static void print_signature(prose *text, const kernel_facts *kernel)
{
    unsigned buffers = 0;
    prose_add(text, "#define HD_BUFFERS_");
    for (; buffers < kernel->operand_count; buffers++)
        prose_add(text, " HD_BUFFER_(%u, %u)", buffers, buffers + 1);
    if (kernel->scratch_element_size)
        prose_add(text, " HD_BUFFER_(scratch, %u)", ++buffers);
    unsigned failure = buffers;
    if (kernel->failure_count)
        prose_add(text, " HD_BUFFER_(failure, %u)", ++buffers);
    prose_add(text, "\n#define HD_SCRATCH_ %u\n#define HD_FAILURE_ %u\n", kernel->operand_count,
              failure);
    prose_add(text, "#define HD_LAYOUTS_");
    if (buffers)
        prose_add(text, " hd_layout layouts[%u];", buffers);
    prose_add(text, "\n#define HD_ARGS_");
    if (kernel->args_type)
        prose_add(text, " %s%s args;", kernel->args_type->word->text,
                  suffix_of(kernel->args_type->word));
    /* If group code reads memory, no phase may start to overwrite it until every thread has. */
    prose_add(text, "\n#define HD_MEET_%s", kernel->symbol->reads ? " HD_BARRIER_" : "");
}

static char *print_source(unit *self, const token *tokens)
{
    prose text = {0};
    printer out = {.text = &text};
    print_signature(&text, &self->chosen);
    for (; tokens->next; tokens = tokens->next) {
        print_token(&out, tokens);
        if (text.length > LONGEST_RESULT) {
            words_free(prose_finish(&text));
            unit_refuse(self, tokens,
                        "the source is too long, once its macros are expanded: the limit is %d MiB",
                        LONGEST_RESULT >> 20);
        }
    }
    prose_add(&text, "\n");
    return unit_keep_words(self, prose_finish(&text));
}

/* The facts, and all that they point to. */
typedef struct dossier {
    hd_portable facts;
    hd_portable_element elements[HD_PORTABLE_MAX_OPERANDS];
    const char *failures[]; /* then the texts */
} dossier;

static const char *copy_to(char **room, const char *text)
{
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

static hd_portable *gather_facts(unit *self, const token *tokens)
{
    const kernel_facts *kernel = &self->chosen;
    const char *source = print_source(self, tokens);
    const char *entry =
        unit_print(self, "%s%s", kernel->symbol->name->text, suffix_of(kernel->symbol->name));
    size_t texts_at = sizeof(dossier) + (kernel->failure_count + 1) * sizeof(char *);
    size_t size = texts_at + strlen(source) + 1 + strlen(entry) + 1;
    for (const complaint *one = kernel->last_failure; one; one = one->earlier)
        size += strlen(one->words) + 1;
    dossier *all = calloc(1, size);
    if (!all)
        unit_run_short(self);
    char *room = (char *)all + texts_at;
    source = copy_to(&room, source);
    entry = copy_to(&room, entry);
    uint32_t index = kernel->failure_count;
    for (const complaint *one = kernel->last_failure; one; one = one->earlier)
        all->failures[--index] = copy_to(&room, one->words);
    memcpy(all->elements, kernel->elements, sizeof all->elements);
    all->facts = (hd_portable){
        .size = sizeof all->facts,
        .needs = self->f64 ? HD_CAN_F64 : 0,
        .threads = kernel->threads,
        .operand_count = kernel->operand_count,
        .args_size = kernel->args_may_grow ? 0 : kernel->args_size,
        .args_read = kernel->args_size,
        .source = source,
        .entry = entry,
        .elements = all->elements,
        .scratch_element_size = kernel->scratch_element_size,
        .shared_size = (uint32_t)kernel->shared_size + (kernel->fails_in_phase ? 4 : 0),
        .failures = all->failures,
        .failure_count = kernel->failure_count,
        .outputs = kernel->outputs,
    };
    return &all->facts;
}

static hd_portable *check(unit *self, const hd_code *code)
{
    if (setjmp(self->escape))
        return NULL;
    unit_open(self);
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
    *facts = check(&self, code);
    unit_close(&self);
    return *facts ? HD_OK : hd_last_error()->code;
}

void dialect_free(hd_portable *facts)
{
    free(facts);
}
