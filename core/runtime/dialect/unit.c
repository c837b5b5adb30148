#include "unit.h"

#include "error.h"

#define MOST_WORK 1000000
#define MOST_DEPTH 200

static const struct {
    word_kind kind;
    const char *detail;
    const char *names;
} vocabulary[] = {
    {WORD_KEYWORD, NULL,
     "void bool int unsigned uint float double int8_t uint8_t int16_t uint16_t int32_t uint32_t "
     "int64_t uint64_t const typedef struct enum sizeof true false if else for while do switch "
     "case default break continue return HD_KERNEL HD_FUNCTION HD_CONSTANT HD_NEEDS_F64 HD_GLOBAL "
     "HD_LOCAL HD_OWN HD_EXACT_ARGS HD_LEADING_ARGS HD_IN HD_OUT HD_SCRATCH HD_SHARED HD_PRIVATE "
     "HD_MINE "
     "HD_WIDTH HD_ROWS HD_PITCH HD_PLANES HD_PLANE_PITCH HD_BLOCK HD_BLOCKS HD_GROUP HD_GROUPS "
     "HD_THREADS HD_THREAD_COUNT HD_GROUP_PARAMETER HD_GROUP_ARGUMENT HD_FAIL HD_UNROLL "
     "HD_FLOAT_MAX"},
    {WORD_MATH, "1",
     "hd_sqrt hd_rsqrt hd_exp hd_exp2 hd_log hd_log2 hd_sin hd_cos hd_tan hd_tanh hd_erf hd_fabs "
     "hd_floor hd_ceil hd_trunc hd_round hd_rint hd_isnan hd_isfinite hd_f16_to_float "
     "hd_float_to_f16 hd_bf16_to_float hd_float_to_bf16 hd_float_to_bits hd_bits_to_float"},
    {WORD_MATH, "2",
     "hd_pow hd_atan2 hd_fmod hd_fmin hd_fmax hd_copysign hd_min hd_max hd_atomic_add"},
    {WORD_MATH, "3", "hd_fma"},
    {WORD_REFUSED, "differs between devices: use a type such as int8_t or uint64_t",
     "char short long signed size_t ptrdiff_t intptr_t uintptr_t uchar ushort ulong"},
    {WORD_REFUSED, "is not portable: store 16-bit floats as uint16_t", "half bfloat _Float16"},
    {WORD_REFUSED, "is not portable: use HD_FUNCTION, HD_CONSTANT or HD_SHARED",
     "static extern inline"},
    {WORD_REFUSED, "is not portable: the end of an HD_THREADS phase is the only barrier",
     "barrier __syncthreads threadgroup_barrier HD_BARRIER"},
    {WORD_REFUSED, "is not in the portable dialect",
     "goto union volatile register restrict auto asm typeof"},
    {WORD_REFUSED, "is a reserved name",
     "kernel device constant thread threadgroup local global private public protected class new "
     "delete this template typename namespace using operator friend virtual explicit export "
     "mutable try catch throw nullptr constexpr decltype alignas alignof and or not xor NULL"},
};

#define BLOCK_SIZE ((size_t)16 << 10)

typedef struct block {
    struct block *earlier;
    size_t size, used;
    _Alignas(max_align_t) char bytes[];
} block;

void unit_open(unit *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(vocabulary); i++)
        for (const char *name = vocabulary[i].names; *name; name += *name == ' ') {
            size_t length = strcspn(name, " ");
            unit_word(self, name, length, vocabulary[i].kind)->detail = vocabulary[i].detail;
            name += length;
        }
}

void unit_close(unit *self)
{
    hashtable_clear(&self->words);
    for (block *one = self->blocks, *earlier; one; one = earlier) {
        earlier = one->earlier;
        free(one);
    }
}

void unit_refuse(unit *self, const token *where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(HD_INVALID, format, arguments);
    va_end(arguments);
    error_prefix("%s:%u", where ? where->file : self->file, where ? where->line : self->line);
    longjmp(self->escape, 1);
}

void unit_run_short(unit *self)
{
    error_no_memory("checking portable source");
    longjmp(self->escape, 1);
}

/* NULL if memory is short. */
static void *carve(unit *self, size_t size)
{
    size = round_up(size, _Alignof(max_align_t));
    block *top = self->blocks;
    if (!top || top->size - top->used < size) {
        if (!(top = calloc(1, sizeof *top + size + BLOCK_SIZE)))
            return NULL;
        top->earlier = self->blocks;
        top->size = size + BLOCK_SIZE;
        self->blocks = top;
    }
    top->used += size;
    return top->bytes + top->used - size;
}

void *unit_allocate(unit *self, size_t size)
{
    void *memory = carve(self, size);
    if (!memory)
        unit_run_short(self);
    return memory;
}

char *unit_keep_words(unit *self, char *words)
{
    size_t size = strlen(words) + 1;
    char *kept = words_are_lost(words) ? NULL : carve(self, size);
    if (kept)
        memcpy(kept, words, size);
    words_free(words);
    if (!kept)
        unit_run_short(self);
    return kept;
}

char *unit_print(unit *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *words = words_format_va(format, arguments);
    va_end(arguments);
    return unit_keep_words(self, words);
}

static bool is_vector_type(const char *text)
{
    static const char *const scalars[] = {"char", "short", "int",   "long",
                                          "half", "float", "double"};
    text += *text == 'u';
    for (size_t i = 0; i < G_N_ELEMENTS(scalars); i++) {
        if (!g_str_has_prefix(text, scalars[i]))
            continue;
        const char *count = text + strlen(scalars[i]);
        return strcmp(count, "16") == 0 || (*count && !count[1] && strchr("2348", *count));
    }
    return false;
}

word *unit_find_word(const unit *self, const char *text, size_t length)
{
    word *found = hashtable_find(&self->words, hash_bytes(text, length));
    while (found && (strncmp(found->text, text, length) != 0 || found->text[length]))
        found = hashtable_find_another(&found->by_text);
    return found;
}

word *unit_word(unit *self, const char *text, size_t length, word_kind kind)
{
    word *known = unit_find_word(self, text, length);
    if (known)
        return known;
    word *fresh = unit_allocate(self, sizeof *fresh + length + 1);
    memcpy(fresh->text, text, length);
    hashtable_add(&self->words, &fresh->by_text, hash_bytes(text, length));
    if (kind == WORD_NAME && is_vector_type(fresh->text))
        fresh->detail = "is a vector type, and those are not portable";
    else if (kind == WORD_NAME && (*text == '_' || !g_ascii_strncasecmp(fresh->text, "hd_", 3)))
        fresh->detail = "is not in the portable dialect, which reserves names that start with _ "
                        "or hd_";
    fresh->kind = fresh->detail ? WORD_REFUSED : kind;
    return fresh;
}

void unit_work(unit *self, const token *where)
{
    if (++self->work > MOST_WORK)
        unit_refuse(self, where,
                    "the source is too long, once its macros are expanded: the limit is %d tokens",
                    MOST_WORK);
}

void unit_descend(unit *self, const token *where)
{
    if (++self->depth > MOST_DEPTH)
        unit_refuse(self, where, "this is nested too deeply: the limit is %d levels", MOST_DEPTH);
}

token *unit_copy(unit *self, const token *model)
{
    unit_work(self, model);
    token *copy = unit_allocate(self, sizeof *copy);
    *copy = *model;
    copy->next = NULL;
    return copy;
}

bool token_among(const token *self, const char *texts)
{
    const char *text = self->word->text;
    if (!*text || self->word->kind == WORD_STRING)
        return false;
    for (const char *found = texts; (found = strstr(found + 1, text));)
        if (found[-1] == ' ' && found[strlen(text)] == ' ')
            return true;
    return false;
}

void token_require_name(unit *self, const token *name)
{
    if (name->word->kind == WORD_KEYWORD || name->word->kind == WORD_MATH)
        unit_refuse(self, name, "'%s' is a reserved name", name->word->text);
    if (name->word->kind != WORD_NAME)
        token_unexpected(self, name, "a name");
}

void token_unexpected(unit *self, const token *found, const char *wanted)
{
    const word *what = found->word;
    if (what->kind == WORD_REFUSED)
        unit_refuse(self, found, "'%s' %s", what->text, what->detail);
    if (what->kind == WORD_END)
        unit_refuse(self, found, "expected %s, but nothing follows", wanted);
    if (what->kind == WORD_STRING)
        unit_refuse(self, found, "expected %s; only HD_FAIL takes a string", wanted);
    if (what->text[0] == '"')
        unit_refuse(self, found, "this string is not closed");
    if (!g_ascii_isprint(what->text[0]))
        unit_refuse(self, found, "stray byte 0x%02x", (unsigned char)what->text[0]);
    unit_refuse(self, found, "expected %s, not '%s'", wanted, what->text);
}
