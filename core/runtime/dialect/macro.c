/* C's macros, without # and without variable arguments. */
#include "unit.h"

#define MOST_PARAMETERS 32

typedef struct macro {
    token *body;
    bool takes_arguments;
    bool expanding;
    unsigned parameter_count;
    const word *parameters[MOST_PARAMETERS];
} macro;

/* Returns the token after the list. */
static token *read_parameters(unit *self, macro *defined, token *open)
{
    defined->takes_arguments = true;
    if (token_is(open->next, ")"))
        return open->next->next;
    token *mark = open;
    do {
        const token *name = mark->next;
        if (token_is(name, "..."))
            unit_refuse(self, name, "macros with variable arguments are not portable");
        if (!name || name->word->kind < WORD_NAME || defined->parameter_count == MOST_PARAMETERS)
            unit_refuse(self, open, "expected the names of up to %d parameters", MOST_PARAMETERS);
        defined->parameters[defined->parameter_count++] = name->word;
        mark = name->next;
    } while (token_is(mark, ","));
    if (!mark || !token_is(mark, ")"))
        unit_refuse(self, open, "expected ')' after the macro's parameters");
    return mark->next;
}

void macro_define(unit *self, token *name)
{
    macro *defined = unit_allocate(self, sizeof *defined);
    token *body = name->next;
    if (body && token_is(body, "(") && !body->spaced)
        body = read_parameters(self, defined, body);
    for (const token *each = body; each; each = each->next) {
        if (token_is(each, "#"))
            unit_refuse(self, each, "the # operator is not in the portable dialect");
        if (token_is(each, "##") && (each == body || !each->next))
            unit_refuse(self, each, "## needs something on either side");
    }
    defined->body = body;
    name->word->macro = defined;
}

/* A token with no file marks the end of its macro's expansion. */
static token *skip_ends(token *next)
{
    for (; next && !next->file; next = next->next)
        next->word->macro->expanding = false;
    return next;
}

/* Cuts the arguments out of the list, and returns what follows them. */
static token *read_arguments(unit *self, const token *name, token *open, token **arguments)
{
    unsigned wanted = name->word->macro->parameter_count;
    unsigned commas = 0;
    unsigned depth = 0;
    token **link = &arguments[0];
    for (token *next = open->next;;) {
        token *each = skip_ends(next);
        if (!each)
            unit_refuse(self, name, "the arguments of '%s' are not closed", name->word->text);
        unit_work(self, name);
        next = g_steal_pointer(&each->next);
        if (depth || !token_among(each, " , ) ")) {
            depth += token_is(each, "(") - token_is(each, ")");
            *link = each;
            link = &each->next;
        } else if (token_is(each, ",") && commas + 1 < wanted) {
            link = &arguments[++commas];
        } else if (token_is(each, ")") && (wanted ? commas + 1 == wanted : !arguments[0])) {
            return next;
        } else {
            unit_refuse(self, name, "the macro '%s' takes %u arguments", name->word->text, wanted);
        }
    }
}

static token *copy_all(unit *self, const token *list)
{
    token *first = NULL;
    for (token **link = &first; list; list = list->next, link = &(*link)->next)
        *link = unit_copy(self, list);
    return first;
}

static void paste(unit *self, token *left, const token *right)
{
    char text[128];
    int length = snprintf(text, sizeof text, "%s%s", left->word->text, right->word->text);
    left->word = scan_word(self, text);
    left->painted = false;
    if (length >= (int)sizeof text || !token_is(left, text))
        unit_refuse(self, left, "## does not make one token of up to 127 bytes");
}

/* What one token of a macro's body stands for. */
static token *replacement(unit *self, const token *name, const token *part, token **arguments,
                          bool is_pasted)
{
    const macro *used = name->word->macro;
    for (unsigned i = 0; i < used->parameter_count; i++) {
        if (part->word != used->parameters[i])
            continue;
        token *copy = copy_all(self, arguments[i]);
        return is_pasted ? copy : macro_expand(self, copy);
    }
    token *copy = unit_copy(self, name);
    copy->word = part->word;
    return copy;
}

static token *substitute(unit *self, const token *name, token **arguments, token *rest)
{
    token head = {0};
    token *last = &head;
    bool pasting = false;
    bool has_left = false;
    for (const token *part = name->word->macro->body; part; part = part->next) {
        unit_work(self, name);
        if (token_is(part, "##")) {
            pasting = true;
            continue;
        }
        token *added =
            replacement(self, name, part, arguments, pasting || token_is(part->next, "##"));
        bool joins = pasting && has_left;
        has_left = added || joins;
        pasting = false;
        if (added && joins) {
            paste(self, last, added);
            added = added->next;
        }
        for (last->next = added; last->next;)
            last = last->next;
    }
    last->next = unit_copy(self, name);
    last->next->file = NULL;
    last->next->next = rest;
    name->word->macro->expanding = true;
    return head.next;
}

token *macro_expand(unit *self, token *tokens)
{
    unit_descend(self, tokens);
    token *first = NULL;
    token **link = &first;
    for (token *each; (each = skip_ends(tokens));) {
        const macro *used = each->word->macro;
        each->painted |= used && used->expanding;
        tokens = each->next;
        bool expands = used && !each->painted;
        token *arguments[MOST_PARAMETERS] = {NULL};
        if (expands && used->takes_arguments) {
            tokens = skip_ends(tokens);
            expands = tokens && token_is(tokens, "(");
            if (expands)
                tokens = read_arguments(self, each, tokens, arguments);
        }
        if (expands) {
            tokens = substitute(self, each, arguments, tokens);
        } else {
            *link = each;
            link = &each->next;
        }
    }
    *link = NULL;
    self->depth--;
    return first;
}
