#include "parse.h"

token *parse_take(unit *self)
{
    self->last = self->at;
    if (self->at->next)
        self->at = self->at->next;
    return self->last;
}

bool parse_accept(unit *self, const char *text)
{
    return token_is(self->at, text) && parse_take(self);
}

token *parse_expect(unit *self, const char *text)
{
    if (token_is(self->at, text))
        return parse_take(self);
    /* A forgotten semicolon belongs to the line before. */
    if (*text == ';' && self->at->line != self->last->line)
        unit_refuse(self, self->last, "expected ';' at the end of this line");
    token_unexpected(self, self->at, unit_print(self, "'%s'", text));
}

token *parse_name(unit *self)
{
    token_require_name(self, self->at);
    return parse_take(self);
}

void parse_replace(unit *self, token *first, const char *text)
{
    for (token *each = first; each != self->at; each = each->next) {
        each->instead = each == first ? text : "";
        each->before = each->after = NULL;
    }
}

void parse_wrap(unit *self, token *first, const char *before, const char *after)
{
    token *last = self->last;
    first->before = first->before ? unit_print(self, "%s %s", before, first->before) : before;
    last->after = last->after ? unit_print(self, "%s %s", last->after, after) : after;
}

symbol *scope_declare(unit *self, const token *name, symbol_kind kind, const type *declared)
{
    symbol *outer = name->word->symbol;
    if (outer && outer->level == self->level)
        unit_refuse(self, name, "'%s' is declared twice", name->word->text);
    symbol *added = unit_allocate(self, sizeof *added);
    *added = (symbol){.next = self->symbols,
                      .hidden = outer,
                      .name = name->word,
                      .kind = kind,
                      .level = self->level,
                      .type = declared,
                      .space = in_group_code(self) ? SPACE_GROUP : SPACE_OWN};
    self->symbols = name->word->symbol = added;
    return added;
}

void scope_leave(unit *self)
{
    for (; self->symbols && self->symbols->level == self->level;
         self->symbols = self->symbols->next)
        self->symbols->name->symbol = self->symbols->hidden;
    self->level--;
}
