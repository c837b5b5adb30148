/* One source on its way through the checker: scanned, expanded, parsed, then printed for devices.
 * The parser builds no tree. It marks the tokens with what a device needs around them. */
#ifndef HEDDLE_RUNTIME_DIALECT_UNIT_H
#define HEDDLE_RUNTIME_DIALECT_UNIT_H

#include "hashtable.h"
#include "words.h"

#include <heddle-plugin/portable.h>

#include <glib.h>
#include <setjmp.h>

typedef enum word_kind {
    WORD_END,
    WORD_MARK, /* punctuation */
    WORD_NUMBER,
    WORD_STRING,
    WORD_STRAY,
    WORD_NAME, /* the source's own; this and those below are identifiers */
    WORD_KEYWORD,
    WORD_MATH, /* `detail` is the count of arguments */
    WORD_REFUSED
} word_kind;

/* There is one for each spelling. */
typedef struct word {
    hash_link by_text;
    word_kind kind;
    const char *detail; /* for WORD_REFUSED, why */
    struct macro *macro;
    struct symbol *symbol; /* its innermost meaning */
    char text[];
} word;

typedef struct token {
    struct token *next;
    word *word;
    const char *file;
    uint32_t line;
    bool spaced;  /* from the one before */
    bool painted; /* it named a macro within that macro, and so never expands */
    const char *before, *instead, *after; /* for printing; each may be NULL */
} token;

typedef enum type_kind {
    TYPE_VOID,
    TYPE_WHOLE,
    TYPE_REAL,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT
} type_kind;

/* Where a value is stored. */
typedef enum space {
    SPACE_NONE,
    SPACE_GLOBAL,
    SPACE_LOCAL,
    SPACE_OWN,
    SPACE_CONSTANT,
    SPACE_GROUP /* a variable of group code: HD_OWN, but the same in every thread */
} space;

typedef struct type {
    type_kind kind;
    uint32_t size, alignment;
    bool is_unsigned;
    bool has_bool;
    bool readonly; /* what a pointer points to is, */
    space space;   /* and lies here */
    const struct type *of;
    struct symbol *members;
} type;

typedef enum symbol_kind {
    SYMBOL_VARIABLE,
    SYMBOL_OPERAND,
    SYMBOL_PRIVATE,
    SYMBOL_ENUMERATOR,
    SYMBOL_TYPE,
    SYMBOL_FUNCTION,
    SYMBOL_KERNEL
} symbol_kind;

/* A declared name, a member or a parameter. */
typedef struct symbol {
    struct symbol *next;   /* the one declared before it; among members, the one after */
    struct symbol *hidden; /* the outer meaning of its name */
    word *name;
    symbol_kind kind;
    unsigned level;
    const type *type; /* a function's result */
    space space;
    bool readonly;
    int64_t number;
    struct symbol *parameters;
    bool is_group_code;
    bool reads, writes; /* memory that threads share, outside any phase of its own */
} symbol;

typedef struct value {
    const type *type;
    space space; /* SPACE_NONE if it is not stored */
    bool readonly;
    bool fixed; /* a constant expression; if it is whole, `number` has it */
    int64_t number;
} value;

/* The words of one HD_FAIL. */
typedef struct complaint {
    const struct complaint *earlier;
    const char *words;
} complaint;

/* What one kernel declares. */
typedef struct kernel_facts {
    const symbol *symbol;
    uint32_t threads;
    hd_portable_element elements[HD_PORTABLE_MAX_OPERANDS];
    uint32_t operand_count;
    uint64_t outputs;
    const token *args_type;
    uint32_t args_size;
    bool args_may_grow;
    uint32_t scratch_element_size;
    uint64_t shared_size, private_size;
    const complaint *last_failure;
    uint32_t failure_count;
    bool fails_in_phase;
} kernel_facts;

typedef struct unit {
    jmp_buf escape;
    struct block *blocks; /* all its memory */
    hashtable words;
    size_t work;
    unsigned depth;

    const char *text; /* what is left to scan */
    const char *file;
    uint32_t line;

    token *at, *last; /* the next token to parse, and the one before */
    symbol *symbols;
    unsigned level; /* of scopes; 0 is the file's */
    bool f64;
    symbol *function; /* the subroutine or kernel being parsed */
    bool in_phase;
    unsigned loops, switches; /* around this statement, within its phase */
    const char *entry;
    kernel_facts kernel, chosen;
} unit;

/* unit.c */

void unit_open(unit *self); /* once `escape` is set */
void unit_close(unit *self);
/* Sets the thread's error, and jumps to `escape`. `where` may be NULL for the scanner's place. */
_Noreturn void unit_refuse(unit *self, const token *where, const char *format, ...) HD_PRINTF(3, 4);
_Noreturn void unit_run_short(unit *self);
/* Zeroed memory, and text, that last until unit_close. They escape if memory is short. */
void *unit_allocate(unit *self, size_t size);
char *unit_print(unit *self, const char *format, ...) HD_PRINTF(2, 3);
char *unit_keep_words(unit *self, char *words); /* it frees them */
/* NULL if the spelling is new. */
word *unit_find_word(const unit *self, const char *text, size_t length);
/* `kind` is for a spelling that is new. */
word *unit_word(unit *self, const char *text, size_t length, word_kind kind);
/* These bound the time and the stack that a source can take. Undo the second with depth--. */
void unit_work(unit *self, const token *where);
void unit_descend(unit *self, const token *where);
token *unit_copy(unit *self, const token *model);

static inline bool token_is(const token *self, const char *text)
{
    return self && strcmp(self->word->text, text) == 0;
}

/* Whether it is one of `texts`, each of which has a space on either side. */
bool token_among(const token *self, const char *texts);
/* Refuses it unless it can name something of the source's own. */
void token_require_name(unit *self, const token *name);
/* Refuses it as something other than `wanted`, or for what it is. */
_Noreturn void token_unexpected(unit *self, const token *found, const char *wanted);

/* scan.c */

/* The tokens of the next line, which may be none. */
token *scan_line(unit *self);
/* The word that `text` starts with. */
word *scan_word(unit *self, const char *text);
/* What a string token stands for. */
char *scan_string(unit *self, const token *string);

/* macro.c and directive.c */

/* `name` and the rest of a #define. */
void macro_define(unit *self, token *name);
token *macro_expand(unit *self, token *tokens);
/* All the source's tokens, and then a WORD_END. */
token *directives_apply(unit *self);

#endif
