/* C's statements, and phases. */
#include "parse.h"

static void parse_statement(unit *self);

static bool starts_declaration(const token *first)
{
    return type_starts(first) || token_is(first, "enum");
}

void parse_block(unit *self)
{
    const token *open = parse_expect(self, "{");
    while (!parse_accept(self, "}")) {
        if (self->at->word->kind == WORD_END)
            unit_refuse(self, open, "this '{' is not closed");
        if (token_is(self->at, "enum"))
            parse_enum(self);
        else if (type_starts(self->at))
            parse_variables(self);
        else if (!parse_kernel_declaration(self))
            parse_statement(self);
    }
}

static value parse_condition(unit *self, const token *keyword)
{
    parse_expect(self, "(");
    value condition = parse_expression(self);
    value_test(self, keyword, condition);
    parse_expect(self, ")");
    return condition;
}

static void parse_if(unit *self)
{
    do {
        parse_condition(self, self->last);
        parse_statement(self);
        if (!parse_accept(self, "else"))
            return;
    } while (parse_accept(self, "if"));
    parse_statement(self);
}

static void parse_for_head(unit *self, const token *keyword)
{
    parse_expect(self, "(");
    if (type_starts(self->at)) {
        parse_variables(self);
    } else if (!parse_accept(self, ";")) {
        parse_expression(self);
        parse_expect(self, ";");
    }
    if (!token_is(self->at, ";"))
        value_test(self, keyword, parse_expression(self));
    parse_expect(self, ";");
    if (!token_is(self->at, ")"))
        parse_expression(self);
    parse_expect(self, ")");
}

static void parse_loop(unit *self)
{
    parse_accept(self, "HD_UNROLL");
    const token *keyword = parse_take(self);
    self->level++;
    if (token_is(keyword, "for"))
        parse_for_head(self, keyword);
    else if (token_is(keyword, "while"))
        parse_condition(self, keyword);
    else if (!token_is(keyword, "do"))
        token_unexpected(self, keyword, "a loop after HD_UNROLL");
    self->loops++;
    if (token_is(self->at, "{")) /* C++ gives the head and the braces one scope. */
        parse_block(self);
    else
        parse_statement(self);
    self->loops--;
    scope_leave(self);
    if (token_is(keyword, "do")) {
        parse_condition(self, parse_expect(self, "while"));
        parse_expect(self, ";");
    }
}

static void parse_switch(unit *self)
{
    const token *keyword = parse_take(self);
    if (parse_condition(self, keyword).type->kind != TYPE_WHOLE)
        unit_refuse(self, keyword, "'switch' needs a whole number");
    parse_expect(self, "{");
    self->switches++;
    while (!parse_accept(self, "}")) {
        while (token_among(self->at, " case default ")) {
            if (token_is(parse_take(self), "case"))
                parse_constant(self, "a case", INT64_MIN, INT64_MAX);
            parse_expect(self, ":");
        }
        parse_statement(self);
    }
    self->switches--;
}

static void parse_phase(unit *self)
{
    token *first = parse_take(self);
    if (self->in_phase)
        unit_refuse(self, first, "a phase cannot be within another: not every thread may reach it");
    if (!in_group_code(self))
        unit_refuse(self, first, "a subroutine with a phase needs HD_GROUP_PARAMETER");
    unsigned loops = self->loops;
    unsigned switches = self->switches;
    unsigned failures = self->kernel.failure_count;
    self->loops = self->switches = 0;
    self->in_phase = true;
    self->level++;
    parse_expect(self, "(");
    scope_declare(self, parse_name(self), SYMBOL_VARIABLE, type_named("uint"))->readonly = true;
    parse_expect(self, ")");
    parse_block(self);
    scope_leave(self);
    self->in_phase = false;
    self->loops = loops;
    self->switches = switches;
    bool can_fail = self->kernel.failure_count > failures;
    self->kernel.fails_in_phase |= can_fail;
    parse_wrap(self, first, "", can_fail ? "HD_END_WATCHED_" : "HD_END_");
}

static void parse_jump(unit *self)
{
    const token *keyword = parse_take(self);
    bool returns = token_is(keyword, "return");
    bool stays = token_is(keyword, "break") ? self->loops || self->switches
                                            : !returns && (self->loops || self->in_phase);
    if (!stays && self->in_phase)
        unit_refuse(self, keyword,
                    "'%s' would skip the barrier at the end of this phase: use 'continue'",
                    keyword->word->text);
    if (!stays && !returns)
        unit_refuse(self, keyword, "this '%s' is in no loop", keyword->word->text);
    if (returns) {
        bool gives = !token_is(self->at, ";");
        if (gives == (self->function->type->kind == TYPE_VOID))
            unit_refuse(self, keyword, "this 'return' %s a value", gives ? "cannot give" : "needs");
        if (gives)
            value_pass(self, keyword, parse_expression(self), self->function->type);
    }
    parse_expect(self, ";");
}

static void parse_statement(unit *self)
{
    token *first = self->at;
    unit_descend(self, first);
    if (token_is(first, "{")) {
        self->level++;
        parse_block(self);
        scope_leave(self);
    } else if (parse_accept(self, "if")) {
        parse_if(self);
    } else if (token_among(first, " for while do HD_UNROLL switch ")) {
        unsigned failures = self->kernel.failure_count;
        (token_is(first, "switch") ? parse_switch : parse_loop)(self);
        /* Metal has no goto, so a thread that fails breaks out of its phase one level at a time. */
        if (self->in_phase && self->kernel.failure_count > failures)
            parse_wrap(self, first, "{", "HD_LEAVE_ }");
    } else if (token_among(first, " break continue return ")) {
        parse_jump(self);
    } else if (token_is(first, "HD_THREADS")) {
        parse_phase(self);
    } else if (token_is(first, "HD_FAIL")) {
        parse_failure(self);
    } else if (starts_declaration(first) || token_is(first, "typedef")) {
        unit_refuse(self, first,
                    token_is(first, "typedef") ? "a typedef belongs outside any braces"
                                               : "this declaration needs braces around it");
    } else if (!parse_accept(self, ";")) {
        parse_expression(self);
        parse_expect(self, ";");
    }
    self->depth--;
}
