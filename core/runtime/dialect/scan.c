/* Text into tokens. What is no token becomes a stray one, since a conditional may yet skip it. */
#include "unit.h"

#define LONGEST_WORD 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool skip(unit *self, const char *text)
{
    size_t length = strlen(text);
    bool found = strncmp(self->text, text, length) == 0;
    self->text += found ? length : 0;
    return found;
}

static bool skip_line_end(unit *self)
{
    bool found = skip(self, "\r\n") || skip(self, "\n") || skip(self, "\r");
    self->line += found;
    return found;
}

static bool skip_splice(unit *self)
{
    if (self->text[0] != '\\' || (self->text[1] != '\n' && self->text[1] != '\r'))
        return false;
    self->text++;
    return skip_line_end(self);
}

static bool skip_comment(unit *self)
{
    token start = {.file = self->file, .line = self->line};
    if (skip(self, "//")) {
        while (*self->text && *self->text != '\n' && *self->text != '\r')
            if (!skip_splice(self))
                self->text++;
        return true;
    }
    if (!skip(self, "/*"))
        return false;
    while (!skip(self, "*/")) {
        if (!*self->text)
            unit_refuse(self, &start, "this comment is not closed");
        if (!skip_line_end(self))
            self->text++;
    }
    return true;
}

static bool skip_blanks(unit *self)
{
    const char *start = self->text;
    do
        self->text += strspn(self->text, " \t\f\v");
    while (skip_splice(self) || skip_comment(self));
    return self->text != start;
}

static size_t string_length(const char *text)
{
    for (size_t i = 1; text[i] && text[i] != '\n' && text[i] != '\r'; i++) {
        if (text[i] == '"')
            return i + 1;
        i += text[i] == '\\' && g_ascii_isprint(text[i + 1]);
    }
    return 0;
}

static size_t mark_length(const char *text)
{
    static const char pairs[] = "<<>>++--&&||##-><=>===!=+=-=*=/=%=&=|=^=";
    if (!strncmp(text, "<<=", 3) || !strncmp(text, ">>=", 3) || !strncmp(text, "...", 3))
        return 3;
    for (const char *pair = pairs; *pair; pair += 2)
        if (text[0] == pair[0] && text[1] == pair[1])
            return 2;
    return 1;
}

word *scan_word(unit *self, const char *text)
{
    size_t length = 1;
    word_kind kind = WORD_STRAY;
    if (g_ascii_isalpha(*text) || *text == '_') {
        kind = WORD_NAME;
        while (g_ascii_isalnum(text[length]) || text[length] == '_')
            length++;
    } else if (g_ascii_isdigit(text[*text == '.'])) {
        kind = WORD_NUMBER;
        while (g_ascii_isalnum(text[length]) || text[length] == '.' || text[length] == '_' ||
               ((text[length] == '+' || text[length] == '-') && strchr("eEpP", text[length - 1])))
            length++;
    } else if (*text == '"') {
        size_t whole = string_length(text);
        kind = whole ? WORD_STRING : WORD_STRAY;
        length = whole ? whole : strcspn(text, "\r\n");
    } else if (g_ascii_ispunct(*text)) {
        kind = WORD_MARK;
        length = mark_length(text);
    }
    if (length > LONGEST_WORD)
        unit_refuse(self, NULL, "a name, number or string is longer than %d bytes", LONGEST_WORD);
    return unit_word(self, text, length, kind);
}

token *scan_line(unit *self)
{
    token *first = NULL;
    skip(self, BYTE_ORDER_MARK); /* not only on line 1, as files may have been joined */
    for (token **link = &first;; link = &(*link)->next) {
        bool spaced = skip_blanks(self);
        if (!*self->text || skip_line_end(self))
            return first;
        word *found = scan_word(self, self->text);
        self->text += strlen(found->text);
        *link = unit_copy(
            self,
            &(token){.word = found, .file = self->file, .line = self->line, .spaced = spaced});
    }
}

char *scan_string(unit *self, const token *string)
{
    char *text = unit_allocate(self, strlen(string->word->text));
    char *end = text;
    for (const char *next = string->word->text + 1; next[1]; next++) {
        if (*next == '\\' && !strchr("\\\"'?", *++next))
            unit_refuse(self, string, "a string may escape only quotes and backslashes");
        *end++ = *next;
    }
    return text;
}
