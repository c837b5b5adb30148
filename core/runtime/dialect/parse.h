/* Recursive descent over the dialect's grammar. Each function starts at unit.at, and moves on. */
#ifndef HEDDLE_RUNTIME_DIALECT_PARSE_H
#define HEDDLE_RUNTIME_DIALECT_PARSE_H

#include "unit.h"

/* parse.c: tokens and scopes */

token *parse_take(unit *self);
bool parse_accept(unit *self, const char *text);
token *parse_expect(unit *self, const char *text);
token *parse_name(unit *self);
/* Prints `text` in place of the tokens from `first` to the last one taken. */
void parse_replace(unit *self, token *first, const char *text);
/* Prints `before` and `after` around them. */
void parse_wrap(unit *self, token *first, const char *before, const char *after);

symbol *scope_declare(unit *self, const token *name, symbol_kind kind, const type *declared);
/* Ends the scope that level++ began. */
void scope_leave(unit *self);

static inline bool in_group_code(const unit *self)
{
    return self->function && self->function->is_group_code && !self->in_phase;
}

static inline bool in_kernel(const unit *self)
{
    return self->function && self->function->kind == SYMBOL_KERNEL;
}

/* type.c */

/* What comes before the names of a declaration. */
typedef struct specifier {
    const type *type;
    space space;
    bool readonly;
} specifier;

/* By the name of a built-in type. */
const type *type_named(const char *name);
const type *type_pointer(unit *self, const type *target, space where, bool readonly);
/* The type of arithmetic on two numbers. */
const type *type_common(const type *left, const type *right);
bool type_starts(const token *first);

static inline bool type_is_number(const type *self)
{
    return self->kind == TYPE_WHOLE || self->kind == TYPE_REAL;
}

/* One name of a type, without qualifiers. */
const type *parse_plain_type(unit *self);
specifier parse_specifier(unit *self);
/* Applies a `*`, if one follows. */
specifier parse_pointer(unit *self, specifier base);
/* Applies any [n]. If `may_be_open`, the first may be empty, which gives a size of 0. */
const type *parse_extents(unit *self, const type *element, bool may_be_open);
void parse_typedef(unit *self);
void parse_enum(unit *self);

/* value.c: what may be done with a value */

value value_of(const type *kind);
value value_whole(int64_t number, const type *kind);
/* An array becomes a pointer. */
value value_load(unit *self, value loaded);
value value_number(unit *self, const token *where, value used);
void value_test(unit *self, const token *where, value tested);
/* Refuses `given` unless it converts to `wanted` without a cast. */
void value_pass(unit *self, const token *where, value given, const type *wanted);
value value_cast(unit *self, const token *where, value given, const type *wanted);
value value_follow(unit *self, const token *where, value pointer);
void value_store(unit *self, const token *where, value target);
value value_combine(unit *self, const token *mark, value left, value right);

/* primary.c and expression.c */

value parse_primary(unit *self);
value parse_assignment(unit *self);
value parse_expression(unit *self);
/* `what` starts a refusal, such as "the size of an array". */
int64_t parse_constant(unit *self, const char *what, int64_t least, int64_t most);

/* declaration.c, statement.c and kernel.c */

void parse_variables(unit *self);
void parse_source(unit *self);
/* Braces, whose names go in the current scope. */
void parse_block(unit *self);
void parse_kernel(unit *self);
/* Returns false if the next token starts none. */
bool parse_kernel_declaration(unit *self);
void parse_failure(unit *self);

#endif
