#include "syntax.h"

#include "error.h"
#include "headroom.h"
#include "prescan.h"

#include <glib.h>
#include <inttypes.h>
#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

/* The text is copied a few times, and each value is given its origin. */
static size_t most_bytes_needed(const char *text, const char *name)
{
    size_t length = strlen(text);
    return 16 * length + MIN(length, CONFIG_MAX_VALUES) * (512 + 2 * strlen(name));
}

hd_status syntax_parse(config_t *tree, const char *text, const char *name)
{
    if (headroom_check(most_bytes_needed(text, name)))
        return HD_NO_MEMORY;
    g_autofree char *safe_text = NULL;
    hd_status status = prescan(text, name, &safe_text);
    if (status != HD_OK)
        return status;
    /* libconfig leaves the thread in the global locale, whichever it was in. */
    locale_t locale = uselocale((locale_t)0);
    bool parsed = config_read_string(tree, safe_text);
    uselocale(locale);
    if (parsed)
        return HD_OK;
    return error_set(HD_BAD_CONFIG, "%s:%d: %s", name, config_error_line(tree),
                     config_error_text(tree));
}

char *syntax_origin(const config_setting_t *node, const char *name)
{
    return g_strdup_printf("%s:%u", name, MAX(config_setting_source_line(node), 1));
}

/* The shortest text that reads back exactly, and as a real. */
static char *real_text(double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", real), NULL) != real)
        g_ascii_dtostr(text, sizeof text, real);
    return g_strconcat(text, strpbrk(text, ".e") ? "" : ".0", NULL);
}

bool syntax_read_scalar(const config_setting_t *node, hd_setting *value)
{
    switch (config_setting_type(node)) {
    case CONFIG_TYPE_BOOL:
        value->type = HD_OPTION_BOOL;
        value->integer = config_setting_get_bool(node);
        value->text = g_strdup(value->integer ? "true" : "false");
        return true;
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        value->type = HD_OPTION_INT;
        value->integer = config_setting_get_int64(node);
        value->text = g_strdup_printf("%" PRId64, value->integer);
        return true;
    case CONFIG_TYPE_FLOAT:
        value->type = HD_OPTION_REAL;
        value->real = config_setting_get_float(node);
        value->text = real_text(value->real);
        return true;
    case CONFIG_TYPE_STRING:
        value->type = HD_OPTION_TEXT;
        value->text = g_strdup(config_setting_get_string(node));
        return true;
    default:
        return false;
    }
}
