#include "prescan.h"

#include "error.h"
#include "value.h"

#include <glib.h>
#include <inttypes.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
#define LONGEST_QUOTE 40

typedef struct scanner {
    const char *name;
    const char *at;
    unsigned line;
    GString *out;
    unsigned out_line;
    unsigned depth;
    unsigned values;
} scanner;

static hd_status scan_value(scanner *self);

static hd_status locate(const scanner *self)
{
    return error_prefix("%s:%u", self->name, self->line);
}

HD_PRINTF(2, 3) static hd_status refuse(const scanner *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_va(HD_BAD_CONFIG, format, arguments);
    va_end(arguments);
    return locate(self);
}

static bool is_valid_character(gunichar character)
{
    return character != (gunichar)-1 && character != (gunichar)-2;
}

static hd_status refuse_encoding(const scanner *self)
{
    return refuse(self, "byte 0x%02X is not UTF-8; save the file as UTF-8", (guchar)*self->at);
}

static size_t word_length(const scanner *self)
{
    return strspn(self->at, NAME_CHARACTERS ".+");
}

static hd_status unexpected(const scanner *self, const char *wanted)
{
    gunichar found = g_utf8_get_char_validated(self->at, -1);
    if (!*self->at)
        return refuse(self, "expected %s, but the file ends", wanted);
    if (!is_valid_character(found))
        return refuse_encoding(self);
    if (g_str_has_prefix(self->at, "@include"))
        return refuse(self, "@include is not supported; put the settings in this file");
    if (found == '\'' || (found >= 0x2018 && found <= 0x201F))
        return refuse(self, "a %s quote; write strings in straight double quotes (\")",
                      found == '\'' ? "single" : "curly");
    if (found == '"')
        return refuse(self, "expected %s, but found a quote (\")", wanted);
    if (found > 0x7E || found < ' ')
        return refuse(self, "expected %s, but found the character U+%04X", wanted, found);
    int length = (int)CLAMP(word_length(self), 1, LONGEST_QUOTE);
    return refuse(self, "expected %s, but found \"%.*s\"", wanted, length, self->at);
}

/* Lines end with LF, CRLF or CR. */
static void advance(scanner *self)
{
    self->line += self->at[0] == '\n' || (self->at[0] == '\r' && self->at[1] != '\n');
    self->at++;
}

static size_t space_length(const char *text)
{
    gunichar character = g_utf8_get_char_validated(text, -1);
    const gunichar byte_order_mark = 0xFEFF;
    if (!is_valid_character(character) ||
        !(g_unichar_isspace(character) || character == byte_order_mark))
        return 0;
    return (size_t)(g_utf8_next_char(text) - text);
}

static hd_status skip_blanks(scanner *self)
{
    for (;;) {
        size_t length = space_length(self->at);
        if (self->at[0] == '#' || strncmp(self->at, "//", 2) == 0) {
            length = strcspn(self->at, "\r\n");
        } else if (strncmp(self->at, "/*", 2) == 0) {
            const char *end = strstr(self->at + 2, "*/");
            if (!end)
                return refuse(self, "the comment that starts here is never closed with */");
            length = (size_t)(end + 2 - self->at);
        }
        if (length == 0)
            return HD_OK;
        while (length--)
            advance(self);
    }
}

/* libconfig gives a string the line of the token after it, so lines break only before a name or a
 * value. */
static void catch_up_lines(scanner *self)
{
    for (; self->out_line < self->line; self->out_line++)
        g_string_append_c(self->out, '\n');
}

static hd_status skip_escape(scanner *self)
{
    const char *code = self->at + 1;
    if (code[0] == '\\' || code[0] == '"')
        self->at += 2;
    else if (code[0] == 'x' && g_ascii_isxdigit(code[1]) && g_ascii_isxdigit(code[2]) &&
             strncmp(code, "x00", 3) != 0)
        self->at += 4;
    else
        return refuse(self, "a backslash in a string must be doubled (\\\\), unless it starts \\\" "
                            "or one of \\x01 to \\xFF");
    return HD_OK;
}

static hd_status scan_string(scanner *self)
{
    const char *start = self->at++;
    while (*self->at != '"') {
        if (!*self->at || *self->at == '\n' || *self->at == '\r')
            return refuse(self, "the string is not closed with \" on this line");
        if (!is_valid_character(g_utf8_get_char_validated(self->at, -1)))
            return refuse_encoding(self);
        if (*self->at != '\\')
            self->at = g_utf8_next_char(self->at);
        else if (skip_escape(self) != HD_OK)
            return HD_BAD_CONFIG;
    }
    self->at++;
    g_string_append_len(self->out, start, self->at - start);
    return HD_OK;
}

static hd_status scan_number(scanner *self, const char *word)
{
    hd_setting number = {0};
    if (value_read_number(word, &number) != HD_OK) {
        if (g_ascii_isalpha(word[strlen(word) - 1]) && !g_str_has_prefix(word, "0x") &&
            !g_str_has_suffix(word, "L"))
            return refuse(self,
                          "%s is not a number; write a size or a duration in quotes, such as "
                          "\"4 GiB\" or \"30 s\"",
                          word);
        return locate(self);
    }
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    if (number.type == HD_OPTION_INT)
        g_string_append_printf(self->out, "%" PRId64 "L", number.integer);
    else
        g_string_append(self->out, g_ascii_formatd(real, sizeof real, "%.17e", number.real));
    return HD_OK;
}

static bool is_boolean(const char *word)
{
    return g_ascii_strcasecmp(word, "true") == 0 || g_ascii_strcasecmp(word, "false") == 0;
}

static hd_status scan_word(scanner *self)
{
    g_autofree char *word = g_strndup(self->at, word_length(self));
    if (!word[0])
        return unexpected(self, "a value");
    self->at += strlen(word);
    if (!g_ascii_isalpha(word[0]))
        return scan_number(self, word);
    if (!is_boolean(word))
        return refuse(self,
                      "%.*s is not a value; write true, false, a number, or a string in "
                      "double quotes",
                      LONGEST_QUOTE, word);
    g_string_append(self->out, word);
    return HD_OK;
}

static hd_status scan_name(scanner *self, GHashTable *seen)
{
    if (!g_ascii_isalpha(*self->at))
        return unexpected(self, "the name of a setting");
    char *name = g_strndup(self->at, strspn(self->at, NAME_CHARACTERS));
    if (!g_hash_table_add(seen, name))
        return refuse(self, "\"%s\" is set twice", name);
    if (is_boolean(name))
        return refuse(self, "\"%s\" cannot name a setting", name);
    catch_up_lines(self);
    g_string_append_printf(self->out, "%s=", name);
    self->at += strlen(name);
    if (*self->at == '.')
        return refuse(self, "a name cannot have a dot; write a group: %s = { ... };", name);

    const scanner after_name = *self;
    hd_status status = skip_blanks(self);
    if (status != HD_OK)
        return status;
    if (*self->at != '=' && *self->at != ':')
        return refuse(&after_name,
                      "expected = after \"%s\"; if it is a unit or part of a value, "
                      "put the whole value in double quotes",
                      name);
    self->at++;
    return HD_OK;
}

static hd_status scan_setting(scanner *self, GHashTable *seen)
{
    hd_status status = scan_name(self, seen);
    if (status == HD_OK)
        status = scan_value(self);
    if (status != HD_OK)
        return status;
    if (*self->at == ',' && g_ascii_isdigit(self->at[1]))
        return refuse(self, "a comma in a number; write 1024 or 1.5, with no separators");
    self->at += *self->at == ';' || *self->at == ',';
    g_string_append_c(self->out, ';');
    return HD_OK;
}

static hd_status scan_element(scanner *self, char closer, bool first)
{
    if (!first)
        g_string_append_c(self->out, ',');
    hd_status status = scan_value(self);
    if (status != HD_OK || *self->at == closer || !*self->at)
        return status;
    if (*self->at != ',')
        return unexpected(self, closer == ']' ? "a comma or ]" : "a comma or )");
    self->at++;
    return HD_OK;
}

/* Stops at `closer`, or at the end of the text. */
static hd_status scan_members(scanner *self, char closer)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool is_list = closer == ']' || closer == ')';
    for (bool first = true;; first = false) {
        hd_status status = skip_blanks(self);
        if (status != HD_OK || *self->at == closer || !*self->at)
            return status;
        status = is_list ? scan_element(self, closer, first) : scan_setting(self, seen);
        if (status != HD_OK)
            return status;
    }
}

static hd_status scan_brackets(scanner *self, char closer)
{
    const scanner start = *self;
    if (++self->depth > CONFIG_MAX_DEPTH)
        return refuse(self, "brackets are nested more than %d deep", CONFIG_MAX_DEPTH);
    self->at++;
    g_string_append_c(self->out, closer == '}' ? '{' : '(');
    hd_status status = scan_members(self, closer);
    if (status != HD_OK)
        return status;
    if (!*self->at)
        return refuse(&start, "the %c here is never closed with %c", *start.at, closer);
    self->at++;
    self->depth--;
    g_string_append_c(self->out, closer == '}' ? '}' : ')');
    return HD_OK;
}

static hd_status scan_bare_value(scanner *self)
{
    switch (*self->at) {
    case '{':
        return scan_brackets(self, '}');
    case '[':
        return scan_brackets(self, ']');
    case '(':
        return scan_brackets(self, ')');
    case '"':
        return scan_string(self);
    default:
        return scan_word(self);
    }
}

/* Takes the blanks on both sides too. */
static hd_status scan_value(scanner *self)
{
    hd_status status = skip_blanks(self);
    if (status != HD_OK)
        return status;
    if (++self->values > CONFIG_MAX_VALUES)
        return refuse(self, "a configuration may not have more than %d values", CONFIG_MAX_VALUES);
    catch_up_lines(self);
    status = scan_bare_value(self);
    return status == HD_OK ? skip_blanks(self) : status;
}

hd_status prescan(const char *text, const char *name, char **safe_text)
{
    scanner self = {.name = name, .at = text, .line = 1, .out = g_string_new(""), .out_line = 1};
    hd_status status = scan_members(&self, '\0');
    *safe_text = g_string_free(self.out, status != HD_OK);
    return status;
}
