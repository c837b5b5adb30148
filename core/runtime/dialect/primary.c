/* Numbers, names, calls, and the dialect's own values. */
#include "parse.h"

#include <errno.h>

static value real_literal(unit *self, const token *number)
{
    const char *text = number->word->text;
    char *suffix;
    double amount = g_ascii_strtod(text, &suffix);
    bool is_float = g_ascii_strcasecmp(suffix, "f") == 0;
    if (*suffix && !is_float)
        unit_refuse(self, number, "'%s' is not a portable number", text);
    if (!is_float && !self->f64)
        unit_refuse(self, number,
                    "%s is a double, which some devices lack: write %sf, or put HD_NEEDS_F64 "
                    "before it",
                    text, text);
    if (amount > (is_float ? 3.4028235677973362e38 : G_MAXDOUBLE))
        unit_refuse(self, number, "%s is too large", text);
    return (value){.type = type_named(is_float ? "float" : "double"), .fixed = true};
}

static value literal(unit *self, const token *number)
{
    const char *text = number->word->text;
    if (g_ascii_strncasecmp(text, "0x", 2) != 0 && strpbrk(text, ".eE"))
        return real_literal(self, number);
    char *suffix;
    errno = 0;
    uint64_t amount = g_ascii_strtoull(text, &suffix, 0);
    bool is_unsigned = g_ascii_strcasecmp(suffix, "u") == 0;
    bool may_be_unsigned = is_unsigned || *text == '0';
    if (errno || (amount > INT64_MAX && !may_be_unsigned))
        unit_refuse(self, number, "%s is too large", text);
    if ((*suffix && !is_unsigned) || g_ascii_tolower(text[1]) == 'b')
        unit_refuse(self, number, "'%s' is not a portable number; for 64 bits, cast it", text);
    const char *kind = amount <= INT32_MAX && !is_unsigned       ? "int"
                       : amount <= UINT32_MAX && may_be_unsigned ? "uint"
                       : amount <= INT64_MAX && !is_unsigned     ? "int64_t"
                                                                 : "uint64_t";
    return value_whole((int64_t)amount, type_named(kind));
}

/* Moves to argument `index` of `count`, or past the last. */
static void next_argument(unit *self, const token *name, unsigned index, unsigned count)
{
    if (index == 0)
        parse_expect(self, "(");
    bool ends = token_is(self->at, ")");
    if (index < count ? ends : !ends && (!count || token_is(self->at, ",")))
        unit_refuse(self, name, "'%s' takes %u argument%s", name->word->text, count,
                    count == 1 ? "" : "s");
    if (index == count)
        parse_expect(self, ")");
    else if (index)
        parse_expect(self, ",");
}

static value extreme(unit *self, const token *name, const value *given)
{
    const type *kind = type_common(value_number(self, name, given[0]).type,
                                   value_number(self, name, given[1]).type);
    if (!given[0].fixed || !given[1].fixed || kind->kind == TYPE_REAL)
        return value_of(kind);
    bool first = (given[0].number < given[1].number) == token_is(name, "hd_min");
    return value_whole(given[!first].number, kind);
}

static value parse_math(unit *self, const token *name)
{
    unsigned count = (unsigned)(name->word->detail[0] - '0');
    value given[3];
    next_argument(self, name, 0, count);
    given[0] = given[1] = given[2] = parse_assignment(self);
    for (unsigned i = 1; i < count; i++) {
        next_argument(self, name, i, count);
        given[i] = parse_assignment(self);
    }
    next_argument(self, name, count, count);

    if (token_among(name, " hd_min hd_max "))
        return extreme(self, name, given);
    if (token_is(name, "hd_atomic_add")) {
        const type *counter = type_named("uint");
        value_pass(self, name, given[0], type_pointer(self, counter, SPACE_GLOBAL, false));
        value_pass(self, name, given[1], counter);
        value_store(self, name, value_follow(self, name, given[0]));
        return value_of(counter);
    }
    const char *target = strstr(name->word->text, "_to_");
    if (target) {
        value_number(self, name, given[0]);
        return value_of(type_named(strcmp(target, "_to_float") == 0  ? "float"
                                   : strcmp(target, "_to_bits") == 0 ? "uint"
                                                                     : "uint16_t"));
    }
    for (unsigned i = 0; i < count; i++)
        if (given[i].type->kind != TYPE_REAL || given[i].type != given[0].type)
            unit_refuse(self, name, "the arguments of '%s' must be all float or all double",
                        name->word->text);
    return value_of(token_among(name, " hd_isnan hd_isfinite ") ? type_named("int")
                                                                : given[0].type);
}

static void check_call(unit *self, const token *name, const symbol *called)
{
    if (!self->function)
        unit_refuse(self, name, "a constant cannot call '%s'", name->word->text);
    if (called == self->function)
        unit_refuse(self, name, "'%s' calls itself, and recursion is not portable",
                    name->word->text);
    if (!token_is(self->at, "("))
        unit_refuse(self, name, "'%s' must be called: pointers to functions are not portable",
                    name->word->text);
    if (called->is_group_code && !in_group_code(self))
        unit_refuse(self, name, "'%s' is group code, so only group code can call it",
                    name->word->text);
    if (called->writes && in_group_code(self))
        unit_refuse(self, name, "every thread would write what '%s' does: call it in a phase",
                    name->word->text);
    if (!self->in_phase) {
        self->function->reads |= called->reads;
        self->function->writes |= called->writes;
    }
}

static value parse_call(unit *self, const token *name, const symbol *called)
{
    check_call(self, name, called);
    unsigned count = (unsigned)called->number;
    unsigned index = 0;
    if (called->is_group_code) {
        next_argument(self, name, index++, count);
        parse_expect(self, "HD_GROUP_ARGUMENT");
    }
    for (const symbol *parameter = called->parameters; parameter; parameter = parameter->next) {
        next_argument(self, name, index++, count);
        const token *start = self->at;
        value_pass(self, start, parse_assignment(self), parameter->type);
    }
    next_argument(self, name, count, count);
    return value_of(called->type);
}

static _Noreturn void refuse_unknown(unit *self, const token *name)
{
    const char *text = name->word->text;
    char *prefixed = unit_print(self, "hd_%s", text);
    const word *meant = unit_find_word(self, prefixed, strlen(prefixed));
    if (!meant && g_str_has_suffix(prefixed, "f"))
        meant = unit_find_word(self, prefixed, strlen(prefixed) - 1);
    if (meant && meant->kind == WORD_MATH)
        unit_refuse(self, name, "'%s' is not declared: use %s", text, meant->text);
    unit_refuse(self, name, "'%s' is not declared before this", text);
}

static value parse_named(unit *self, const token *name)
{
    const symbol *found = name->word->symbol;
    if (!found)
        refuse_unknown(self, name);
    switch (found->kind) {
    case SYMBOL_FUNCTION:
        return parse_call(self, name, found);
    case SYMBOL_ENUMERATOR:
        return value_whole(found->number, found->type);
    case SYMBOL_PRIVATE:
        unit_refuse(self, name, "each thread has its own '%s': write HD_MINE(%s), in a phase",
                    name->word->text, name->word->text);
    case SYMBOL_KERNEL:
        unit_refuse(self, name, "a kernel cannot be called");
    case SYMBOL_TYPE:
        token_unexpected(self, name, "a value");
    default:
        if (found->space == SPACE_LOCAL && found->type->kind != TYPE_ARRAY && !self->in_phase)
            self->function->reads = true;
        return (value){.type = found->type, .space = found->space, .readonly = found->readonly};
    }
}

static const symbol *parse_subject(unit *self, const token *form, symbol_kind kind,
                                   const char *described)
{
    parse_expect(self, "(");
    const symbol *found = parse_name(self)->word->symbol;
    if (!found || found->kind != kind)
        unit_refuse(self, form, "%s takes a name from %s", form->word->text, described);
    parse_expect(self, ")");
    return found;
}

static value parse_built_in(unit *self, const token *form)
{
    if (token_among(form, " true false "))
        return value_whole(token_is(form, "true"), type_named("bool"));
    if (token_is(form, "HD_FLOAT_MAX"))
        return (value){.type = type_named("float"), .fixed = true};
    if (token_is(form, "HD_MINE")) {
        const symbol *mine = parse_subject(self, form, SYMBOL_PRIVATE, "HD_PRIVATE");
        if (!self->in_phase)
            unit_refuse(self, form, "HD_MINE belongs in an HD_THREADS phase");
        return (value){.type = mine->type, .space = SPACE_OWN};
    }
    if (token_among(form, " HD_WIDTH HD_ROWS HD_PITCH HD_PLANES HD_PLANE_PITCH ")) {
        parse_subject(self, form, SYMBOL_OPERAND, "HD_IN, HD_OUT or HD_SCRATCH");
    } else if (token_among(form, " HD_BLOCK HD_BLOCKS HD_GROUP HD_GROUPS ")) {
        if (!in_kernel(self))
            unit_refuse(self, form, "%s is for a kernel's own body", form->word->text);
    } else if (!token_is(form, "HD_THREAD_COUNT")) {
        token_unexpected(self, form, "a value");
    } else if (!self->function || !self->function->is_group_code) {
        unit_refuse(self, form, "HD_THREAD_COUNT needs a kernel, or HD_GROUP_PARAMETER");
    }
    return value_of(type_named("uint"));
}

value parse_primary(unit *self)
{
    const token *first = parse_take(self);
    if (token_is(first, "(")) {
        value inner = parse_expression(self);
        parse_expect(self, ")");
        return inner;
    }
    switch (first->word->kind) {
    case WORD_NUMBER:
        return literal(self, first);
    case WORD_NAME:
        return parse_named(self, first);
    case WORD_MATH:
        return parse_math(self, first);
    default:
        return parse_built_in(self, first);
    }
}
