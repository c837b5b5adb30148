#include "parse.h"

typedef struct conditional {
    struct conditional *outer;
    const token *start;
    bool active;
    bool settled; /* no later branch may be taken */
    bool has_else;
} conditional;

static token *end_token(unit *self, const token *where)
{
    token *end = unit_copy(self, where);
    end->word = unit_word(self, "", 0, WORD_END);
    return end;
}

/* The compilers' own macros are among those refused: every device must see the same source. */
static token *macro_name(unit *self, token *before)
{
    token *name = before->next ? before->next : end_token(self, before);
    token_require_name(self, name);
    return name;
}

static void make_number(unit *self, token *changed, bool truth)
{
    changed->word = unit_word(self, truth ? "1" : "0", 1, WORD_NUMBER);
}

static bool evaluate(unit *self, token *directive)
{
    if (token_among(directive, " ifdef ifndef "))
        return (macro_name(self, directive)->word->macro != NULL) == token_is(directive, "ifdef");
    for (token *each = directive->next; each; each = each->next) {
        if (!token_is(each, "defined"))
            continue;
        bool bracketed = token_is(each->next, "(");
        const token *name = macro_name(self, bracketed ? each->next : each);
        if (bracketed && !token_is(name->next, ")"))
            unit_refuse(self, name, "expected ')' after the macro's name");
        make_number(self, each, name->word->macro);
        each->next = bracketed ? name->next->next : name->next;
    }
    self->at = macro_expand(self, directive->next);
    token **link = &self->at;
    for (; *link; link = &(*link)->next)
        if ((*link)->word->kind >= WORD_NAME) {
            token_require_name(self, *link);
            make_number(self, *link, false);
        }
    *link = end_token(self, directive);
    bool truth = parse_constant(self, "a condition", INT64_MIN, INT64_MAX);
    if (self->at->word->kind != WORD_END)
        token_unexpected(self, self->at, "the end of the line");
    return truth;
}

/* Returns the innermost conditional that is open afterwards. */
static conditional *branch(unit *self, conditional *open, token *directive)
{
    if (token_among(directive, " if ifdef ifndef ")) {
        conditional *outer = open;
        open = unit_allocate(self, sizeof *open);
        *open = (conditional){outer, directive, .settled = outer && !outer->active};
    } else if (!open) {
        unit_refuse(self, directive, "this #%s has no #if", directive->word->text);
    } else if (token_is(directive, "endif")) {
        return open->outer;
    } else if (open->has_else) {
        unit_refuse(self, directive, "this #%s follows an #else", directive->word->text);
    }
    open->has_else = token_is(directive, "else");
    open->active = !open->settled && (open->has_else || evaluate(self, directive));
    open->settled |= open->active;
    return open;
}

static void set_line(unit *self, const token *directive)
{
    const token *number = directive->next;
    const token *file = number ? number->next : NULL;
    char *end = NULL;
    guint64 line = number ? g_ascii_strtoull(number->word->text, &end, 10) : 0;
    if (line < 1 || line > 1 << 30 || *end ||
        (file && (file->word->kind != WORD_STRING || file->next)))
        unit_refuse(self, directive, "#line takes a number, and perhaps a file's name in quotes");
    self->line = (uint32_t)line;
    if (file)
        self->file = scan_string(self, file);
}

static _Noreturn void raise_error(unit *self, const token *directive)
{
    char words[256] = "#error";
    for (const token *each = directive->next; each; each = each->next) {
        g_strlcat(words, each->spaced ? " " : "", sizeof words);
        g_strlcat(words, each->word->text, sizeof words);
    }
    unit_refuse(self, directive, "%s", words);
}

static void obey(unit *self, token *directive)
{
    if (token_is(directive, "define"))
        macro_define(self, macro_name(self, directive));
    else if (token_is(directive, "undef"))
        macro_name(self, directive)->word->macro = NULL;
    else if (token_is(directive, "line"))
        set_line(self, directive);
    else if (token_is(directive, "error"))
        raise_error(self, directive);
    else if (directive->word->kind < WORD_NAME)
        token_unexpected(self, directive, "a directive");
    else
        unit_refuse(self, directive, "#%s is not in the portable dialect", directive->word->text);
}

static token **end_of(token **link)
{
    while (*link)
        link = &(*link)->next;
    return link;
}

token *directives_apply(unit *self)
{
    token *first = NULL;
    token **unexpanded = &first; /* the lines since the last directive */
    token **end = &first;
    token latest = {0};
    conditional *open = NULL;
    while (*self->text) {
        token *line = scan_line(self);
        bool active = !open || open->active;
        if (!line)
            continue;
        latest = *line;
        if (!token_is(line, "#")) {
            *end = active ? line : NULL;
            end = end_of(end);
            continue;
        }
        *unexpanded = macro_expand(self, *unexpanded);
        end = unexpanded = end_of(unexpanded);
        if (line->next && token_among(line->next, " if ifdef ifndef elif else endif "))
            open = branch(self, open, line->next);
        else if (line->next && active)
            obey(self, line->next);
    }
    if (open)
        unit_refuse(self, open->start, "this #%s has no #endif", open->start->word->text);
    *unexpanded = macro_expand(self, *unexpanded);
    if (!first)
        latest = (token){.file = self->file, .line = self->line};
    *end_of(unexpanded) = end_token(self, &latest);
    return first;
}
