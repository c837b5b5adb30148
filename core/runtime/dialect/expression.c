/* C's operators. */
#include "parse.h"

static value parse_member_of(unit *self, value whole)
{
    const token *name = parse_name(self);
    for (const symbol *member = whole.type->members; member; member = member->next)
        if (member->name == name->word)
            return (value){.type = member->type, .space = whole.space, .readonly = whole.readonly};
    unit_refuse(self, name, "there is no member '%s' here", name->word->text);
}

static value step(unit *self, const token *mark, value target)
{
    value_store(self, mark, target);
    value_test(self, mark, target);
    if (target.type->has_bool)
        unit_refuse(self, mark, "'%s' on a bool is not portable", mark->word->text);
    return value_of(target.type);
}

static value parse_postfix(unit *self)
{
    value result = parse_primary(self);
    while (token_among(self->at, " [ . -> ++ -- ")) {
        const token *mark = parse_take(self);
        if (token_among(mark, " [ -> "))
            result = value_follow(self, mark, result);
        if (token_among(mark, " . -> ")) {
            result = parse_member_of(self, result);
        } else if (!token_is(mark, "[")) {
            result = step(self, mark, result);
        } else {
            if (parse_expression(self).type->kind != TYPE_WHOLE)
                unit_refuse(self, mark, "an index must be a whole number");
            parse_expect(self, "]");
        }
    }
    return result;
}

static bool starts_cast(const unit *self)
{
    return token_is(self->at, "(") && type_starts(self->at->next);
}

static const type *parse_cast_type(unit *self)
{
    parse_expect(self, "(");
    specifier named = parse_pointer(self, parse_specifier(self));
    if (named.space)
        unit_refuse(self, self->last, "HD_GLOBAL, HD_LOCAL and HD_OWN are for pointers");
    parse_expect(self, ")");
    return named.type;
}

static value address_of(unit *self, const token *mark, value target)
{
    if (!target.space || target.type->kind == TYPE_POINTER)
        unit_refuse(self, mark, "'&' needs something stored, other than a pointer");
    target.type = &(type){.kind = TYPE_ARRAY, .of = target.type};
    return value_load(self, target);
}

static value apply_prefix(unit *self, const token *mark, value operand)
{
    if (token_among(mark, " ++ -- "))
        return step(self, mark, operand);
    if (token_is(mark, "*"))
        return value_follow(self, mark, operand);
    if (token_is(mark, "&"))
        return address_of(self, mark, operand);
    if (token_is(mark, "!")) {
        value_test(self, mark, operand);
        bool known = operand.fixed && operand.type->kind == TYPE_WHOLE;
        return known ? value_whole(!operand.number, type_named("int"))
                     : value_of(type_named("int"));
    }
    value_number(self, mark, operand);
    if (!token_is(mark, "~"))
        return value_combine(self, mark, value_whole(0, type_named("int")), operand);
    if (operand.type->kind != TYPE_WHOLE)
        unit_refuse(self, mark, "'~' needs a whole number");
    const type *kind = type_common(operand.type, operand.type);
    return operand.fixed ? value_whole(~operand.number, kind) : value_of(kind);
}

static value parse_unary(unit *self)
{
    const token *first = self->at;
    unit_descend(self, first);
    value result;
    if (starts_cast(self)) {
        const type *wanted = parse_cast_type(self);
        result = value_cast(self, first, parse_unary(self), wanted);
    } else if (parse_accept(self, "sizeof")) {
        const type *measured = starts_cast(self) ? parse_cast_type(self) : parse_unary(self).type;
        if (!measured->size)
            unit_refuse(self, first, "the size of this differs between devices");
        result = value_whole(measured->size, type_named("uint64_t"));
    } else if (token_among(first, " ++ -- * & ! ~ + - ")) {
        parse_take(self);
        result = apply_prefix(self, first, parse_unary(self));
    } else {
        result = parse_postfix(self);
    }
    self->depth--;
    return result;
}

/* 0 for what is no binary operator. */
static unsigned precedence(const token *mark)
{
    static const char levels[][12] = {" || ",    " && ",        " | ",     " ^ ",   " & ",
                                      " == != ", " < <= > >= ", " << >> ", " + - ", " * / % "};
    for (unsigned i = 0; i < G_N_ELEMENTS(levels); i++)
        if (token_among(mark, levels[i]))
            return i + 1;
    return 0;
}

static value parse_binary(unit *self, unsigned above)
{
    value left = parse_unary(self);
    for (unsigned level; (level = precedence(self->at)) > above;) {
        const token *mark = parse_take(self);
        unit_descend(self, mark);
        left = value_combine(self, mark, left, parse_binary(self, level));
        self->depth--;
    }
    return left;
}

static value parse_conditional(unit *self)
{
    value condition = parse_binary(self, 0);
    const token *mark = self->at;
    if (!parse_accept(self, "?"))
        return condition;
    value_test(self, mark, condition);
    unit_descend(self, mark);
    value first = value_load(self, parse_expression(self));
    parse_expect(self, ":");
    value second = value_load(self, parse_conditional(self));
    self->depth--;
    if (!type_is_number(first.type) || !type_is_number(second.type)) {
        bool swap = second.type->readonly;
        value_pass(self, mark, swap ? first : second, swap ? second.type : first.type);
        return swap ? second : first;
    }
    const type *kind = type_common(first.type, second.type);
    if (!condition.fixed || condition.type->kind != TYPE_WHOLE)
        return value_of(kind);
    return value_cast(self, mark, condition.number ? first : second, kind);
}

value parse_assignment(unit *self)
{
    value target = parse_conditional(self);
    if (!token_among(self->at, " = += -= *= /= %= &= |= ^= <<= >>= "))
        return target;
    const token *mark = parse_take(self);
    value_store(self, mark, target);
    unit_descend(self, mark);
    value given = parse_assignment(self);
    self->depth--;
    if (token_is(mark, "="))
        value_pass(self, mark, given, target.type);
    else
        value_combine(self, mark, target, given);
    return value_of(target.type);
}

value parse_expression(unit *self)
{
    value result = parse_assignment(self);
    while (parse_accept(self, ","))
        result = value_of(value_load(self, parse_assignment(self)).type);
    return result;
}

int64_t parse_constant(unit *self, const char *what, int64_t least, int64_t most)
{
    const token *first = self->at;
    value result = parse_conditional(self);
    if (!result.fixed || result.type->kind != TYPE_WHOLE)
        unit_refuse(self, first, "%s must be a whole constant: of numbers, macros and enumerators",
                    what);
    if (result.number < least || result.number > most)
        unit_refuse(self, first, "%s must be from %lld to %lld, not %lld", what, (long long)least,
                    (long long)most, (long long)result.number);
    return result.number;
}
