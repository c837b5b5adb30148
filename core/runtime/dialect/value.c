/* The rules of types, of address spaces, and of who may write what. */
#include "parse.h"

value value_of(const type *kind)
{
    return (value){.type = kind};
}

value value_whole(int64_t number, const type *kind)
{
    unsigned spare = 64 - 8 * kind->size;
    uint64_t high = (uint64_t)number << spare;
    int64_t wrapped = kind->is_unsigned ? (int64_t)(high >> spare) : (int64_t)high >> spare;
    return (value){.type = kind, .fixed = true, .number = kind->has_bool ? number != 0 : wrapped};
}

value value_load(unit *self, value loaded)
{
    if (loaded.type->kind != TYPE_ARRAY)
        return (value){.type = loaded.type, .fixed = loaded.fixed, .number = loaded.number};
    bool is_groups = loaded.space == SPACE_GROUP;
    return value_of(type_pointer(self, loaded.type->of, is_groups ? SPACE_OWN : loaded.space,
                                 loaded.readonly || (is_groups && self->in_phase)));
}

value value_number(unit *self, const token *where, value used)
{
    if (!type_is_number(used.type))
        unit_refuse(self, where, "'%s' needs a number", where->word->text);
    return value_load(self, used);
}

void value_test(unit *self, const token *where, value tested)
{
    if (tested.type->kind != TYPE_POINTER)
        value_number(self, where, tested);
}

static bool is_same(const type *left, const type *right)
{
    while (left->kind == TYPE_ARRAY && right->kind == TYPE_ARRAY && left->size == right->size) {
        left = left->of;
        right = right->of;
    }
    return left == right;
}

static void check_pointers(unit *self, const token *where, const type *given, const type *wanted)
{
    static const char names[][12] = {"temporary", "HD_GLOBAL", "HD_LOCAL", "HD_OWN", "HD_CONSTANT"};
    if (given->space != wanted->space)
        unit_refuse(self, where, "this points to %s memory, where %s is wanted",
                    names[given->space], names[wanted->space]);
    if (given->readonly && !wanted->readonly)
        unit_refuse(self, where, "this points to what may only be read here, so it needs const");
}

void value_pass(unit *self, const token *where, value given, const type *wanted)
{
    const type *from = value_load(self, given).type;
    if (type_is_number(from) && type_is_number(wanted))
        return;
    if (wanted->kind == TYPE_POINTER && from->kind == TYPE_POINTER) {
        check_pointers(self, where, from, wanted);
        from = from->of;
        wanted = wanted->of;
    }
    if (!is_same(from, wanted))
        unit_refuse(self, where, "this is not of the type that is wanted");
}

value value_cast(unit *self, const token *where, value given, const type *wanted)
{
    given = value_load(self, given);
    if (wanted->kind == TYPE_POINTER && given.type->kind == TYPE_POINTER)
        check_pointers(self, where, given.type, wanted);
    else if (wanted->kind != TYPE_VOID && !(type_is_number(wanted) && type_is_number(given.type)))
        unit_refuse(self, where, "a cast is from number to number, or from pointer to pointer");
    if (given.fixed && wanted->kind == TYPE_WHOLE && given.type->kind == TYPE_WHOLE)
        return value_whole(given.number, wanted);
    return (value){.type = wanted, .fixed = given.fixed && wanted->kind == TYPE_REAL};
}

static bool is_shared(space where)
{
    return where == SPACE_GLOBAL || where == SPACE_LOCAL;
}

value value_follow(unit *self, const token *where, value pointer)
{
    const type *kind = value_load(self, pointer).type;
    if (kind->kind != TYPE_POINTER)
        unit_refuse(self, where, "'%s' needs a pointer or an array", where->word->text);
    if (is_shared(kind->space) && !self->in_phase)
        self->function->reads = true;
    if (pointer.type->kind == TYPE_ARRAY)
        return (value){.type = kind->of, .space = pointer.space, .readonly = pointer.readonly};
    return (value){.type = kind->of, .space = kind->space, .readonly = kind->readonly};
}

void value_store(unit *self, const token *where, value target)
{
    if (!target.space || target.readonly || target.type->kind == TYPE_ARRAY)
        unit_refuse(self, where, "'%s' needs something that can be written", where->word->text);
    if (target.space == SPACE_GROUP && self->in_phase)
        unit_refuse(self, where,
                    "a phase cannot write a variable of the group's code: declare it within the "
                    "phase, or with HD_PRIVATE or HD_SHARED");
    if (!is_shared(target.space) || self->in_phase)
        return;
    if (in_group_code(self))
        unit_refuse(self, where, "every thread would write this: put it in an HD_THREADS phase");
    self->function->writes = true;
}

/* Gives no constant for what C leaves undefined. */
static value fold(const token *mark, int64_t left, int64_t right, const type *kind)
{
    uint64_t a = (uint64_t)left;
    uint64_t b = (uint64_t)right;
    char sign = mark->word->text[0];
    if (sign == '/' || sign == '%') {
        if (!right || (left == INT64_MIN && right == -1))
            return value_of(kind);
        if (kind->is_unsigned)
            return value_whole((int64_t)(sign == '/' ? a / b : a % b), kind);
        return value_whole(sign == '/' ? left / right : left % right, kind);
    }
    if (sign == '<' || sign == '>') {
        if (b >= 8 * kind->size)
            return value_of(kind);
        if (sign == '>' && !kind->is_unsigned)
            return value_whole(left >> b, kind);
        return value_whole((int64_t)(sign == '<' ? a << b : a >> b), kind);
    }
    uint64_t result = sign == '+'   ? a + b
                      : sign == '-' ? a - b
                      : sign == '*' ? a * b
                      : sign == '&' ? a & b
                      : sign == '|' ? a | b
                                    : a ^ b;
    return value_whole((int64_t)result, kind);
}

static value compare(const token *mark, int64_t left, int64_t right, bool is_unsigned)
{
    bool less = is_unsigned ? (uint64_t)left < (uint64_t)right : left < right;
    const char *holding = left == right ? " == <= >= " : less ? " != < <= " : " != > >= ";
    return value_whole(token_among(mark, holding), type_named("int"));
}

static value combine_pointers(unit *self, const token *mark, const type *left, const type *right)
{
    if (left->kind == TYPE_POINTER && right->kind == TYPE_WHOLE && token_among(mark, " + - += -= "))
        return value_of(left);
    if (left->kind == TYPE_WHOLE && token_is(mark, "+"))
        return value_of(right);
    if (left->kind != right->kind || left->space != right->space || !is_same(left->of, right->of) ||
        !token_among(mark, " - == != < <= > >= "))
        unit_refuse(self, mark, "'%s' cannot be used on these pointers", mark->word->text);
    return value_of(type_named(token_is(mark, "-") ? "int64_t" : "int"));
}

static value combine_truths(unit *self, const token *mark, value left, value right)
{
    value_test(self, mark, left);
    value_test(self, mark, right);
    bool decided = left.fixed && (left.number != 0) == token_is(mark, "||");
    value result = decided ? left : right;
    if (!left.fixed || !result.fixed || left.type->kind == TYPE_REAL ||
        result.type->kind == TYPE_REAL)
        return value_of(type_named("int"));
    return value_whole(result.number != 0, type_named("int"));
}

value value_combine(unit *self, const token *mark, value left, value right)
{
    left = value_load(self, left);
    right = value_load(self, right);
    if (token_among(mark, " && || "))
        return combine_truths(self, mark, left, right);
    if (left.type->kind == TYPE_POINTER || right.type->kind == TYPE_POINTER)
        return combine_pointers(self, mark, left.type, right.type);
    const type *kind =
        type_common(value_number(self, mark, left).type, value_number(self, mark, right).type);
    bool compares = token_among(mark, " == != < <= > >= ");
    bool fixed = left.fixed && right.fixed;
    if (kind->kind == TYPE_REAL) {
        if (!compares && !strchr("+-*/", mark->word->text[0]))
            unit_refuse(self, mark, "'%s' needs whole numbers", mark->word->text);
        return compares ? value_of(type_named("int")) : (value){.type = kind, .fixed = fixed};
    }
    if (token_among(mark, " << >> "))
        kind = type_common(left.type, left.type);
    if (!fixed)
        return value_of(compares ? type_named("int") : kind);
    int64_t a = value_whole(left.number, kind).number;
    int64_t b = value_whole(right.number, kind).number;
    return compares ? compare(mark, a, b, kind->is_unsigned) : fold(mark, a, b, kind);
}
