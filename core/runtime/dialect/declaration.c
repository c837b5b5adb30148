/* Variables, constants and subroutines, and the file that holds them. */
#include "parse.h"

#define LARGEST_VARIABLE 16384
#define LARGEST_CONSTANT 65536
#define MOST_PARAMETERS 64

static void parse_element(unit *self, const type *wanted, bool must_be_fixed, bool in_braces)
{
    const token *start = self->at;
    value given = parse_assignment(self);
    if (must_be_fixed && !given.fixed)
        unit_refuse(self, start, "HD_CONSTANT needs constant values");
    if (in_braces && given.fixed && !type_is_number(wanted) && token_is(self->at, "}"))
        return; /* as in {0} */
    value_pass(self, start, given, wanted);
    if (!in_braces || !type_is_number(wanted) || given.type == wanted)
        return;
    /* C++ refuses what may lose a value here. */
    bool keeps = given.fixed && (wanted->kind == TYPE_REAL ||
                                 (given.type->kind == TYPE_WHOLE &&
                                  value_whole(given.number, wanted).number == given.number));
    if (!keeps)
        unit_refuse(self, start, "within braces, a value of another type needs a cast");
}

/* Returns how many values were in its braces. */
static uint32_t parse_initialiser(unit *self, const type *wanted, bool must_be_fixed,
                                  bool in_braces)
{
    if ((wanted->kind != TYPE_ARRAY && wanted->kind != TYPE_STRUCT) || !parse_accept(self, "{")) {
        parse_element(self, wanted, must_be_fixed, in_braces);
        return 0;
    }
    unit_descend(self, self->last);
    const symbol *member = wanted->members;
    uint32_t count = 0;
    do {
        if (wanted->of ? wanted->size && count == wanted->size / wanted->of->size : !member)
            unit_refuse(self, self->at, "there are too many values in these braces");
        parse_initialiser(self, member ? member->type : wanted->of, must_be_fixed, true);
        member = member ? member->next : NULL;
        count++;
    } while (parse_accept(self, ",") && !token_is(self->at, "}"));
    parse_expect(self, "}");
    self->depth--;
    return count;
}

static symbol *declare_variable(unit *self, const token *name, specifier declared)
{
    const type *kind = declared.type;
    if (declared.space)
        unit_refuse(self, name,
                    "HD_GLOBAL, HD_LOCAL and HD_OWN are for pointers; HD_SHARED declares shared "
                    "memory");
    /* Through it, a phase could write the group's variables. */
    if (in_group_code(self) && kind->space == SPACE_OWN && !kind->readonly)
        unit_refuse(self, name, "in group code, an HD_OWN pointer must be to const");
    symbol *added = scope_declare(self, name, SYMBOL_VARIABLE, kind);
    added->readonly = declared.readonly;
    return added;
}

static void parse_variable(unit *self, specifier base, bool is_constant)
{
    specifier declared = parse_pointer(self, base);
    const token *name = parse_name(self);
    declared.type = parse_extents(self, declared.type, true);
    symbol *added = declare_variable(self, name, declared);
    if (is_constant)
        added->space = SPACE_CONSTANT;
    bool is_open = declared.type->kind == TYPE_ARRAY && !declared.type->size;
    uint64_t size = declared.type->size;
    if (declared.readonly || is_open || token_is(self->at, "=")) {
        parse_expect(self, "=");
        uint64_t count = parse_initialiser(self, declared.type, is_constant, false);
        size = is_open ? count * declared.type->of->size : size;
    }
    unsigned most = is_constant ? LARGEST_CONSTANT : LARGEST_VARIABLE;
    if (size > most)
        unit_refuse(self, name, "'%s' is larger than %u bytes", name->word->text, most);
    if (is_open) {
        type *closed = unit_allocate(self, sizeof *closed);
        *closed = *declared.type;
        closed->size = (uint32_t)size;
        added->type = closed;
    }
}

static void parse_variable_list(unit *self, specifier base, bool is_constant)
{
    do
        parse_variable(self, base, is_constant);
    while (parse_accept(self, ","));
    parse_expect(self, ";");
}

void parse_variables(unit *self)
{
    parse_variable_list(self, parse_specifier(self), false);
}

static symbol *parse_parameter(unit *self)
{
    specifier declared = parse_pointer(self, parse_specifier(self));
    const token *name = parse_name(self);
    const type *kind = parse_extents(self, declared.type, true);
    if (kind->kind == TYPE_ARRAY) {
        if (!declared.space)
            unit_refuse(self, name, "an array parameter needs HD_GLOBAL, HD_LOCAL or HD_OWN");
        declared =
            (specifier){.type = type_pointer(self, kind->of, declared.space, declared.readonly)};
    }
    declare_variable(self, name, declared);
    symbol *parameter = unit_allocate(self, sizeof *parameter);
    parameter->type = declared.type;
    return parameter;
}

/* Counts them in function->number. */
static void parse_parameters(unit *self, symbol *function)
{
    parse_expect(self, "(");
    if (token_is(self->at, "void") && token_is(self->at->next, ")"))
        parse_take(self);
    for (symbol **link = &function->parameters; !parse_accept(self, ")"); function->number++) {
        if (function->number == MOST_PARAMETERS)
            unit_refuse(self, self->at, "a subroutine has at most %d parameters", MOST_PARAMETERS);
        if (function->number) {
            parse_expect(self, ",");
        } else if (parse_accept(self, "HD_GROUP_PARAMETER")) {
            function->is_group_code = true;
            continue;
        }
        *link = parse_parameter(self);
        link = &(*link)->next;
    }
}

static void parse_function(unit *self)
{
    specifier result = parse_pointer(self, parse_specifier(self));
    const token *name = parse_name(self);
    if (result.space)
        unit_refuse(self, name, "HD_GLOBAL, HD_LOCAL and HD_OWN are for pointers");
    self->function = scope_declare(self, name, SYMBOL_FUNCTION, result.type);
    self->level++;
    parse_parameters(self, self->function);
    if (token_is(self->at, ";"))
        unit_refuse(self, name,
                    "define '%s' here: a prototype would allow recursion, which is not portable",
                    name->word->text);
    parse_block(self);
    scope_leave(self);
    self->function = NULL;
}

void parse_source(unit *self)
{
    while (self->at->word->kind != WORD_END) {
        const token *first = self->at;
        if (token_is(first, "HD_KERNEL")) {
            parse_kernel(self);
        } else if (token_is(first, "typedef")) {
            parse_typedef(self);
        } else if (token_is(first, "enum")) {
            parse_enum(self);
        } else if (parse_accept(self, "HD_FUNCTION")) {
            parse_function(self);
        } else if (parse_accept(self, "HD_CONSTANT")) {
            parse_variable_list(self, (specifier){parse_plain_type(self), .readonly = true}, true);
        } else if (token_among(first, " HD_NEEDS_F64 ; ")) {
            self->f64 |= token_is(first, "HD_NEEDS_F64");
            parse_take(self)->instead = "";
        } else if (!parse_kernel_declaration(self)) {
            token_unexpected(self, first, "HD_KERNEL, HD_FUNCTION, HD_CONSTANT, typedef or enum");
        }
    }
}
