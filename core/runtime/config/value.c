#include "value.h"

#include "error.h"
#include "spelling.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

#define HEX_DIGITS G_CSET_DIGITS "abcdefABCDEF"

typedef struct unit {
    const char *name;
    int64_t scale;
} unit;

static const unit byte_units[] = {
    {"B", 1},           {"KiB", 1LL << 10},    {"MiB", 1LL << 20}, {"GiB", 1LL << 30},
    {"TiB", 1LL << 40}, {"kB", 1000},          {"KB", 1000},       {"MB", 1000000},
    {"GB", 1000000000}, {"TB", 1000000000000}, {NULL, 0},
};

static const unit time_units[] = {
    {"ns", 1},         {"us", 1000},         {"\u00B5s", 1000},    {"ms", 1000000},
    {"s", 1000000000}, {"min", 60000000000}, {"h", 3600000000000}, {NULL, 0},
};

static hd_status not_a_number(const char *text)
{
    return error_set(HD_BAD_CONFIG, "\"%s\" is not a number", text);
}

static hd_status read_real(const char *text, hd_setting *value)
{
    char *end;
    errno = 0;
    value->real = g_ascii_strtod(text, &end);
    if (end == text || *end || text[strspn(text, G_CSET_DIGITS "+-.eE")])
        return not_a_number(text);
    if (errno == ERANGE)
        return error_set(HD_BAD_CONFIG, "%s is beyond the range of a real number", text);
    value->type = HD_OPTION_REAL;
    return HD_OK;
}

hd_status value_read_number(const char *text, hd_setting *value)
{
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    bool hex = g_ascii_strncasecmp(digits, "0x", 2) == 0;
    digits += hex ? 2 : 0;
    size_t count = strspn(digits, hex ? HEX_DIGITS : G_CSET_DIGITS);
    const char *suffix = digits + count;
    if (count == 0 || (*suffix && !g_str_equal(suffix, "L") && !g_str_equal(suffix, "LL")))
        return read_real(text, value);
    if (!hex && count > 1 && digits[0] == '0')
        return error_set(HD_BAD_CONFIG, "%s could be octal or decimal; drop the leading zero",
                         text);
    errno = 0;
    value->integer = g_ascii_strtoll(text, NULL, hex ? 16 : 10);
    if (errno == ERANGE)
        return error_set(HD_BAD_CONFIG, "%s does not fit in a signed 64-bit integer", text);
    value->real = (double)value->integer;
    value->type = HD_OPTION_INT;
    return HD_OK;
}

static hd_status mismatch(const char *wanted, const hd_setting *value)
{
    const char *found = value->type == HD_OPTION_TEXT ? "the string " : "";
    const char *quote = value->type == HD_OPTION_TEXT || value->type == VALUE_UNTYPED ? "\"" : "";
    return error_set(HD_BAD_CONFIG, "expected %s, not %s%s%s%s", wanted, found, quote, value->text,
                     quote);
}

static bool may_be(const hd_setting *value, hd_option_type type)
{
    return value->type == VALUE_UNTYPED || value->type == type;
}

static bool read_bool(hd_setting *value)
{
    value->integer = g_ascii_strcasecmp(value->text, "true") == 0;
    return value->integer || g_ascii_strcasecmp(value->text, "false") == 0;
}

static hd_status convert_number(hd_option_type type, hd_setting *value)
{
    const char *wanted = type == HD_OPTION_INT ? "a whole number" : "a number";
    if (!may_be(value, HD_OPTION_INT) && !may_be(value, type))
        return mismatch(wanted, value);
    hd_setting number = {0};
    hd_status status = value_read_number(value->text, &number);
    if (status != HD_OK)
        return status;
    if (type == HD_OPTION_INT && number.type != HD_OPTION_INT)
        return mismatch(wanted, value);
    value->integer = number.integer;
    value->real = number.real;
    return HD_OK;
}

static hd_status convert_choice(const char *choices, hd_setting *value)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (int64_t i = 0; words[i]; i++) {
        if (g_str_equal(words[i], value->text)) {
            value->integer = i;
            return HD_OK;
        }
        g_ptr_array_add(known, words[i]);
    }
    g_autofree char *advice = spelling_advice(value->text, known);
    return error_set(HD_BAD_CONFIG, "unknown value \"%s\"; %s", value->text, advice);
}

static hd_status unknown_unit(const char *text, const char *name, const unit *units)
{
    g_autoptr(GString) known = g_string_new("");
    for (const unit *each = units; each->name; each++)
        g_string_append_printf(known, "%s%s", each == units ? "" : ", ", each->name);
    return error_set(HD_BAD_CONFIG, "\"%s\" %s; write a number and one of %s", text,
                     name[0] ? "has no known unit" : "needs a unit", known->str);
}

static hd_status scale_amount(const hd_setting *amount, int64_t scale, hd_setting *value)
{
    double scaled = amount->real * (double)scale;
    bool too_large = amount->type == HD_OPTION_INT
                         ? __builtin_mul_overflow(amount->integer, scale, &value->integer)
                         : scaled >= 0x1p63;
    if (too_large)
        return error_set(HD_BAD_CONFIG, "\"%s\" is too large", value->text);
    if (scaled > 0 && scaled < 1)
        return error_set(HD_BAD_CONFIG, "\"%s\" is too small to tell from zero", value->text);
    if (amount->type == HD_OPTION_REAL)
        value->integer = llround(scaled);
    value->real = (double)value->integer;
    return HD_OK;
}

static hd_status convert_quantity(const unit *units, const char *wanted, hd_setting *value)
{
    size_t length = strspn(value->text, G_CSET_DIGITS ".");
    if (length == 0)
        return mismatch(wanted, value);
    g_autofree char *digits = g_strndup(value->text, length);
    hd_setting amount = {0};
    hd_status status = value_read_number(digits, &amount);
    if (status != HD_OK)
        return status;

    const char *name = value->text + length;
    while (*name == ' ' || g_str_has_prefix(name, "\u00A0"))
        name = g_utf8_next_char(name);
    if (!name[0] && (amount.real == 0 || (units == byte_units && amount.type == HD_OPTION_INT)))
        return scale_amount(&amount, 1, value);
    for (const unit *each = units; each->name; each++)
        if (g_str_equal(each->name, name))
            return scale_amount(&amount, each->scale, value);
    return unknown_unit(value->text, name, units);
}

static hd_status check_range(const hd_option *row, const hd_setting *value)
{
    if ((row->min == 0 && row->max == 0) || (value->real >= row->min && value->real <= row->max))
        return HD_OK;
    char min[G_ASCII_DTOSTR_BUF_SIZE];
    char max[G_ASCII_DTOSTR_BUF_SIZE];
    const char *suffix = row->type == HD_OPTION_BYTES      ? " bytes"
                         : row->type == HD_OPTION_DURATION ? " ns"
                                                           : "";
    return error_set(HD_BAD_CONFIG, "%s is out of range: it must be from %s to %s%s", value->text,
                     g_ascii_formatd(min, sizeof min, "%.15g", row->min),
                     g_ascii_formatd(max, sizeof max, "%.15g", row->max), suffix);
}

static hd_status convert_as(hd_option_type type, const hd_option *row, hd_setting *value)
{
    hd_status status;
    switch (type) {
    case HD_OPTION_BOOL:
        return may_be(value, type) && read_bool(value) ? HD_OK : mismatch("true or false", value);
    case HD_OPTION_CHOICE:
        return convert_choice(row->choices, value);
    case HD_OPTION_INT:
    case HD_OPTION_REAL:
        status = convert_number(type, value);
        break;
    case HD_OPTION_BYTES:
        status = convert_quantity(byte_units, "a size such as \"8 GiB\"", value);
        break;
    case HD_OPTION_DURATION:
        status = convert_quantity(time_units, "a duration such as \"30 s\"", value);
        break;
    default:
        return may_be(value, type) ? HD_OK : mismatch("a string in double quotes", value);
    }
    return status == HD_OK ? check_range(row, value) : status;
}

hd_status value_convert(const hd_option *row, hd_setting *value)
{
    /* A type that a newer minor version added reaches its plugin as text. */
    hd_option_type type = row->type > HD_OPTION_DURATION ? HD_OPTION_TEXT : row->type;
    value->integer = 0;
    value->real = 0;
    hd_status status = convert_as(type, row, value);
    value->type = type;
    return status;
}

void value_guess_type(hd_setting *value)
{
    if (read_bool(value))
        value->type = HD_OPTION_BOOL;
    else if (value_read_number(value->text, value) != HD_OK)
        value->type = HD_OPTION_TEXT;
}
