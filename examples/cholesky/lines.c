#include "lines.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"
#define SPACES " \t\f\v"

/* Gives '\n' for each of LF, CRLF and CR. */
static int next_character(FILE *file)
{
    int character = getc_unlocked(file);
    if (character != '\r')
        return character;
    int following = getc_unlocked(file);
    if (following != '\n')
        (void)ungetc(following, file);
    return '\n';
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static outcome refuse_binary(const lines *self)
{
    if (self->at.line == 1 && starts_with(self->text, "\x1F\x8B"))
        return bad_input(self->at, "the file is compressed; unpack it with gunzip or tar first");
    if (starts_with(self->text, "\xFF\xFE") || starts_with(self->text, "\xFE\xFF"))
        return bad_input(self->at, "the file is UTF-16 text; save it as UTF-8 or ASCII");
    return bad_input(self->at, "this is not text: it holds a zero byte");
}

static bool is_comment(const char *text)
{
    return text[strspn(text, SPACES)] == '%';
}

static outcome read_line(lines *self)
{
    size_t length = 0;
    bool may_go_on = false;
    int character = next_character(self->file);
    self->at.line += character != EOF;
    self->text[0] = '\0';
    for (; character != EOF && character != '\n'; character = next_character(self->file)) {
        if (character == '\0')
            return refuse_binary(self);
        if (length < MAX_LINE_LENGTH) {
            self->text[length] = (char)character;
            self->text[length + 1] = '\0';
        } else if (length == MAX_COMMENT_LENGTH || !(may_go_on || strchr(SPACES, character))) {
            return bad_input(self->at, "the line is longer than %d characters",
                             length == MAX_COMMENT_LENGTH ? MAX_COMMENT_LENGTH : MAX_LINE_LENGTH);
        }
        if (++length == MAX_LINE_LENGTH)
            may_go_on = is_comment(self->text);
    }
    if (ferror(self->file))
        return bad_input(self->at, "cannot read the file: %s", strerror(errno));
    self->unfinished = character == EOF;
    return FINE;
}

static void blank_out(char *text, const char *unwanted)
{
    for (char *found = strstr(text, unwanted); found; found = strstr(found, unwanted))
        memset(found, ' ', strlen(unwanted));
}

static void split(lines *self)
{
    blank_out(self->text, BYTE_ORDER_MARK);
    blank_out(self->text, NO_BREAK_SPACE);
    self->word_count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(self->text, SPACES, &rest); word;
         word = strtok_r(NULL, SPACES, &rest)) {
        if (self->word_count < MAX_WORDS)
            self->words[self->word_count] = word;
        self->word_count++;
    }
}

static outcome read_words(lines *self, bool skip_comments)
{
    do {
        outcome result = read_line(self);
        if (result != FINE)
            return result;
        if (skip_comments) /* a comment may also follow the data */
            self->text[strcspn(self->text, "%")] = '\0';
        split(self);
    } while (self->word_count == 0 && !self->unfinished);
    return FINE;
}

outcome lines_first(lines *self)
{
    return read_words(self, false);
}

outcome lines_next(lines *self)
{
    return read_words(self, true);
}

outcome parse_real(const char *word, place where, double *value)
{
    char copy[MAX_LINE_LENGTH + 1];
    size_t length = strnlen(word, MAX_LINE_LENGTH);
    memcpy(copy, word, length);
    copy[length] = '\0';
    char *exponent = strpbrk(copy, "dD");
    if (exponent)
        *exponent = 'e';
    char *end = NULL;
    *value = strtod(copy, &end);
    if (*end == ',')
        return bad_input(where, "\"%.40s\" is not a number; write decimals with a point", word);
    if (*end || strpbrk(copy, "xX"))
        return bad_input(where, "\"%.40s\" is not a number", word);
    if (!isfinite(*value))
        return bad_input(where, "\"%.40s\" is not a finite number", word);
    return FINE;
}
