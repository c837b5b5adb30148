#include "parse.h"

#define LARGEST_TYPE (1 << 20)
#define MOST_MEMBERS 256

#define SCALAR(kind_, size_, is_unsigned_)                                                    \
    {                                                                                         \
        .kind = (kind_), .size = (size_), .alignment = (size_), .is_unsigned = (is_unsigned_) \
    }

static const struct {
    char name[12];
    type type;
} built_in[] = {
    {"void", SCALAR(TYPE_VOID, 0, false)},
    {"bool", {.kind = TYPE_WHOLE, .size = 1, .alignment = 1, .has_bool = true}},
    {"float", SCALAR(TYPE_REAL, 4, false)},
    {"double", SCALAR(TYPE_REAL, 8, false)},
    {"int", SCALAR(TYPE_WHOLE, 4, false)},
    {"uint", SCALAR(TYPE_WHOLE, 4, true)},
    {"int8_t", SCALAR(TYPE_WHOLE, 1, false)},
    {"uint8_t", SCALAR(TYPE_WHOLE, 1, true)},
    {"int16_t", SCALAR(TYPE_WHOLE, 2, false)},
    {"uint16_t", SCALAR(TYPE_WHOLE, 2, true)},
    {"int64_t", SCALAR(TYPE_WHOLE, 8, false)},
    {"uint64_t", SCALAR(TYPE_WHOLE, 8, true)},
};

const type *type_named(const char *name)
{
    if (strcmp(name, "int32_t") == 0)
        name = "int";
    else if (strcmp(name, "uint32_t") == 0 || strcmp(name, "unsigned") == 0)
        name = "uint";
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (strcmp(name, built_in[i].name) == 0)
            return &built_in[i].type;
    return NULL;
}

static type *type_new(unit *self, type model)
{
    type *made = unit_allocate(self, sizeof *made);
    *made = model;
    return made;
}

const type *type_pointer(unit *self, const type *target, space where, bool readonly)
{
    return type_new(
        self, (type){.kind = TYPE_POINTER, .of = target, .space = where, .readonly = readonly});
}

const type *type_common(const type *left, const type *right)
{
    if (left->kind != right->kind)
        return left->kind == TYPE_REAL ? left : right;
    const type *wider = left->size > right->size ? left : right;
    if (left->size == right->size && left->is_unsigned)
        wider = left;
    return wider->size < 4 ? type_named("int") : wider;
}

static const type *type_of_word(const word *name)
{
    if (name->symbol)
        return name->symbol->kind == SYMBOL_TYPE ? name->symbol->type : NULL;
    return name->kind == WORD_KEYWORD ? type_named(name->text) : NULL;
}

bool type_starts(const token *first)
{
    return type_of_word(first->word) ||
           token_among(first, " const struct HD_GLOBAL HD_LOCAL HD_OWN ");
}

const type *parse_plain_type(unit *self)
{
    const token *name = parse_take(self);
    const type *found = type_of_word(name->word);
    if (token_is(name, "struct"))
        unit_refuse(self, name,
                    "declare a struct as typedef struct { ... } name; and use the name");
    if (!found)
        token_unexpected(self, name, "a type");
    if (token_is(name, "double") && !self->f64)
        unit_refuse(self, name, "some devices have no double: put HD_NEEDS_F64 before it");
    if (token_is(name, "unsigned"))
        parse_accept(self, "int");
    return found;
}

static void parse_qualifiers(unit *self, specifier *result)
{
    for (;;) {
        if (!result->readonly && parse_accept(self, "const"))
            result->readonly = true;
        else if (!result->space && parse_accept(self, "HD_GLOBAL"))
            result->space = SPACE_GLOBAL;
        else if (!result->space && parse_accept(self, "HD_LOCAL"))
            result->space = SPACE_LOCAL;
        else if (!result->space && parse_accept(self, "HD_OWN"))
            result->space = SPACE_OWN;
        else
            return;
    }
}

specifier parse_specifier(unit *self)
{
    specifier result = {0};
    parse_qualifiers(self, &result);
    result.type = parse_plain_type(self);
    parse_qualifiers(self, &result);
    return result;
}

specifier parse_pointer(unit *self, specifier base)
{
    if (token_is(self->at, "(") && token_is(self->at->next, "*"))
        unit_refuse(self, self->at, "pointers to functions or to arrays are not portable");
    if (!parse_accept(self, "*"))
        return base;
    if (!base.space)
        unit_refuse(self, self->last, "a pointer needs HD_GLOBAL, HD_LOCAL or HD_OWN");
    bool readonly = parse_accept(self, "const");
    if (base.type->kind == TYPE_VOID || token_is(self->at, "*"))
        unit_refuse(self, self->last, "pointers to void or to pointers are not portable");
    return (specifier){type_pointer(self, base.type, base.space, base.readonly),
                       .readonly = readonly};
}

static void limit_size(unit *self, uint64_t size)
{
    if (size > LARGEST_TYPE)
        unit_refuse(self, self->last, "this type is larger than %d bytes", LARGEST_TYPE);
}

const type *parse_extents(unit *self, const type *element, bool may_be_open)
{
    if (element->kind == TYPE_VOID)
        unit_refuse(self, self->last, "only a subroutine can be void");
    if (!parse_accept(self, "["))
        return element;
    if (element->kind == TYPE_POINTER)
        unit_refuse(self, self->last, "arrays of pointers are not portable");
    int64_t count = 0;
    if (!may_be_open || !token_is(self->at, "]"))
        count = parse_constant(self, "the size of an array", 1, LARGEST_TYPE);
    parse_expect(self, "]");
    unit_descend(self, self->last);
    element = parse_extents(self, element, false);
    self->depth--;
    limit_size(self, (uint64_t)count * element->size);
    return type_new(self, (type){.kind = TYPE_ARRAY,
                                 .size = (uint32_t)count * element->size,
                                 .alignment = element->alignment,
                                 .has_bool = element->has_bool,
                                 .of = element});
}

static void parse_member(unit *self, type *whole, const type *base)
{
    if (token_among(self->at, " * ( "))
        unit_refuse(self, self->at, "a struct cannot hold a pointer");
    const token *name = parse_name(self);
    symbol **link = &whole->members;
    for (unsigned count = 1; *link; link = &(*link)->next) {
        if ((*link)->name == name->word)
            unit_refuse(self, name, "'%s' is declared twice", name->word->text);
        if (++count > MOST_MEMBERS)
            unit_refuse(self, name, "a struct has at most %d members", MOST_MEMBERS);
    }
    const type *member = parse_extents(self, base, false);
    *link = unit_allocate(self, sizeof **link);
    **link = (symbol){.name = name->word, .type = member};
    whole->size = round_up(whole->size, member->alignment) + member->size;
    whole->alignment = MAX(whole->alignment, member->alignment);
    whole->has_bool |= member->has_bool;
    limit_size(self, whole->size);
}

static const type *parse_struct(unit *self)
{
    type *whole = type_new(self, (type){.kind = TYPE_STRUCT, .alignment = 1});
    if (self->at->word->kind == WORD_NAME) /* a tag, which nothing can refer to */
        parse_take(self)->instead = "";
    parse_expect(self, "{");
    do {
        if (token_among(self->at, " HD_GLOBAL HD_LOCAL HD_OWN "))
            unit_refuse(self, self->at, "a struct cannot hold a pointer");
        const type *base = parse_plain_type(self);
        do
            parse_member(self, whole, base);
        while (parse_accept(self, ","));
        parse_expect(self, ";");
    } while (!parse_accept(self, "}"));
    whole->size = round_up(whole->size, whole->alignment);
    return whole;
}

void parse_typedef(unit *self)
{
    parse_expect(self, "typedef");
    const type *named = parse_accept(self, "struct") ? parse_struct(self) : parse_plain_type(self);
    parse_pointer(self, (specifier){.type = named}); /* which it refuses */
    scope_declare(self, parse_name(self), SYMBOL_TYPE, named);
    parse_expect(self, ";");
}

void parse_enum(unit *self)
{
    parse_expect(self, "enum");
    parse_expect(self, "{");
    int64_t next = 0;
    do {
        const token *name = parse_name(self);
        if (parse_accept(self, "="))
            next = parse_constant(self, "an enumerator", INT32_MIN, INT32_MAX);
        scope_declare(self, name, SYMBOL_ENUMERATOR, type_named("int"))->number = next++;
    } while (parse_accept(self, ",") && !token_is(self->at, "}"));
    parse_expect(self, "}");
    parse_expect(self, ";");
}
