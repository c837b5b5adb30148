/* HD_KERNEL, and the forms that give its facts. */
#include "parse.h"

#define MOST_THREADS 1024
/* OpenCL and Metal promise 32 KiB. The rest is for padding, and for what compilers add. */
#define MOST_SHARED 32000
#define MOST_PRIVATE (256 * 1024)
#define LONGEST_FAILURE 200

/* Devices need some constants as one plain number. */
static uint32_t parse_count(unit *self, const char *what, int64_t least, int64_t most)
{
    token *first = self->at;
    uint32_t count = (uint32_t)parse_constant(self, what, least, most);
    parse_replace(self, first, unit_print(self, "%u", count));
    return count;
}

static void declare_args(unit *self, const token *form, const token *type_name, symbol *args)
{
    if (self->kernel.args_type)
        unit_refuse(self, form, "the kernel's arguments are declared twice");
    if (args->type->size > HD_PORTABLE_MAX_ARGS)
        unit_refuse(self, form, "the arguments take %u bytes, and the most is %d", args->type->size,
                    HD_PORTABLE_MAX_ARGS);
    args->readonly = true;
    self->kernel.args_type = type_name;
    self->kernel.args_size = args->type->size;
    self->kernel.args_may_grow = token_is(form, "HD_LEADING_ARGS");
}

static void declare_operand(unit *self, const token *form, symbol *operand)
{
    kernel_facts *kernel = &self->kernel;
    const type *element = operand->type;
    operand->kind = SYMBOL_OPERAND;
    operand->type = type_pointer(self, element, SPACE_GLOBAL, token_is(form, "HD_IN"));
    operand->readonly = true;
    if (token_is(form, "HD_SCRATCH")) {
        if (kernel->scratch_element_size)
            unit_refuse(self, form, "the kernel's scratch is declared twice");
        kernel->scratch_element_size = element->size;
        return;
    }
    parse_expect(self, ",");
    uint32_t index = parse_count(self, "an operand's index", 0, HD_PORTABLE_MAX_OPERANDS - 1);
    if (kernel->elements[index].size)
        unit_refuse(self, form, "operand %u is declared twice", index);
    kernel->elements[index] = (hd_portable_element){element->size, element->alignment};
    kernel->operand_count = MAX(kernel->operand_count, index + 1);
    if (token_is(form, "HD_OUT"))
        kernel->outputs |= UINT64_C(1) << index;
}

static void declare_storage(unit *self, const token *form, symbol *stored)
{
    kernel_facts *kernel = &self->kernel;
    stored->type = parse_extents(self, stored->type, false);
    if (token_is(self->at, "="))
        unit_refuse(self, form, "%s has no initial value: set it in a phase", form->word->text);
    bool is_shared = token_is(form, "HD_SHARED");
    if (is_shared) {
        stored->space = SPACE_LOCAL;
        kernel->shared_size += stored->type->size;
    } else {
        stored->kind = SYMBOL_PRIVATE;
        kernel->private_size += (uint64_t)stored->type->size * kernel->threads;
    }
    if (kernel->shared_size > MOST_SHARED || kernel->private_size > MOST_PRIVATE)
        unit_refuse(self, form, "%s takes %llu bytes for a group, and the most is %d",
                    form->word->text,
                    (unsigned long long)(is_shared ? kernel->shared_size : kernel->private_size),
                    is_shared ? MOST_SHARED : MOST_PRIVATE);
}

bool parse_kernel_declaration(unit *self)
{
    const token *form = self->at;
    bool is_storage = token_among(form, " HD_SHARED HD_PRIVATE ");
    bool is_args = token_among(form, " HD_EXACT_ARGS HD_LEADING_ARGS ");
    if (!is_storage && !is_args && !token_among(form, " HD_IN HD_OUT HD_SCRATCH "))
        return false;
    if (!in_kernel(self) || self->level != 1)
        unit_refuse(self, form, "%s belongs in a kernel's outermost braces", form->word->text);
    parse_take(self);
    parse_expect(self, "(");
    const token *type_name = self->at;
    const type *element = parse_plain_type(self);
    if (!element->size || (element->has_bool && !is_storage))
        unit_refuse(self, form, "%s cannot hold void, or a bool from the host", form->word->text);
    parse_expect(self, ",");
    symbol *declared = scope_declare(self, parse_name(self), SYMBOL_VARIABLE, element);
    if (is_args)
        declare_args(self, form, type_name, declared);
    else if (!is_storage)
        declare_operand(self, form, declared);
    parse_expect(self, ")");
    if (is_storage)
        declare_storage(self, form, declared);
    parse_expect(self, ";");
    return true;
}

static const char *parse_words(unit *self)
{
    const token *first = self->at;
    if (first->word->kind != WORD_STRING)
        token_unexpected(self, first, "the words of the failure, in quotes");
    char *words = unit_allocate(self, LONGEST_FAILURE + 1);
    while (self->at->word->kind == WORD_STRING)
        if (g_strlcat(words, scan_string(self, parse_take(self)), LONGEST_FAILURE + 1) >
            LONGEST_FAILURE)
            unit_refuse(self, first, "HD_FAIL takes at most %d bytes of words", LONGEST_FAILURE);
    return words;
}

/* Becomes HD_FAIL_(which, words, HOW, number, HOW, number, the way out). */
void parse_failure(unit *self)
{
    token *first = parse_take(self);
    if (!in_kernel(self))
        unit_refuse(self, first, "HD_FAIL is for a kernel's own body");
    parse_expect(self, "(");
    const char *words = parse_words(self);
    complaint *added = unit_allocate(self, sizeof *added);
    *added = (complaint){self->kernel.last_failure, words};
    self->kernel.last_failure = added;
    prose start = {0};
    prose_add(&start, "HD_FAIL_(%u, \"", ++self->kernel.failure_count);
    prose_add_escaped(&start, words, SIZE_MAX);
    prose_add(&start, "\"");
    parse_replace(self, first, unit_keep_words(self, prose_finish(&start)));

    unsigned count = 0;
    bool matches = true;
    for (const char *mark = words; matches && (mark = strchr(mark, '%')); mark += 2) {
        if (mark[1] == '%')
            continue;
        matches = mark[1] && strchr("udg", mark[1]) && ++count <= 2 && parse_accept(self, ",");
        if (!matches)
            break;
        self->last->after = mark[1] == 'g' ? "HD_REAL_," : "HD_WHOLE_,";
        value number = value_number(self, first, parse_assignment(self));
        matches = mark[1] == 'g' || number.type->kind == TYPE_WHOLE;
    }
    if (!matches || token_is(self->at, ","))
        unit_refuse(self, first,
                    "HD_FAIL takes up to two numbers: a whole one for each %%u or %%d, and any for "
                    "each %%g");
    parse_expect(self, ")")->before = unit_print(
        self, "%s%s, %s", count < 1 ? ", HD_WHOLE_, 0" : "", count < 2 ? ", HD_WHOLE_, 0" : "",
        self->in_phase ? "HD_LEAVE_PHASE_" : "return");
    parse_expect(self, ";")->instead = "";
}

static void choose_or_drop(unit *self, token *first, const token *name)
{
    if (self->entry && !token_is(name, self->entry)) {
        parse_replace(self, first, "");
        return;
    }
    if (self->chosen.symbol)
        unit_refuse(self, name,
                    "'%s' is a second kernel after '%s', so hd_code.entry must name one",
                    name->word->text, self->chosen.symbol->name->text);
    self->chosen = self->kernel;
}

void parse_kernel(unit *self)
{
    token *first = parse_take(self);
    parse_expect(self, "(");
    const token *name = parse_name(self);
    self->function = scope_declare(self, name, SYMBOL_KERNEL, type_named("void"));
    self->function->is_group_code = true;
    self->kernel = (kernel_facts){.symbol = self->function};
    parse_expect(self, ",");
    self->kernel.threads = parse_count(self, "the count of threads", 1, MOST_THREADS);
    parse_expect(self, ")");

    token *open = self->at;
    self->level++;
    parse_block(self);
    scope_leave(self);
    self->function = NULL;
    open->after = self->kernel.fails_in_phase ? "HD_BEGIN_ HD_WATCH_" : "HD_BEGIN_";
    for (uint32_t i = 0; i < self->kernel.operand_count; i++)
        if (!self->kernel.elements[i].size)
            unit_refuse(self, name, "'%s' declares operand %u, but not operand %u",
                        name->word->text, self->kernel.operand_count - 1, i);
    choose_or_drop(self, first, name);
}
