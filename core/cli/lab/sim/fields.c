#include "fields.h"

#define LONGEST_TEXT 255

bool bad_node(const hd_node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bad_input("%s: %s", node->setting->origin, message);
    return false;
}

const hd_node *list_item(const hd_node *list, size_t index)
{
    if (list && list->kind == HD_NODE_LIST)
        return index < list->child_count ? list->children[index] : NULL;
    return index == 0 ? list : NULL;
}

static bool convert(hd_setting written, hd_option row, field *value)
{
    value->text = written.text;
    g_autofree char *amount = g_strdup(written.text);
    if (row.type == FIELD_RATE) {
        amount[strlen(amount) - strlen("/s")] = '\0';
        written.text = amount;
        row.type = HD_OPTION_BYTES;
    }
    bool is_sound = hd_setting_convert(&written, &row) == HD_OK;
    value->integer = written.integer;
    value->real = written.real;
    return is_sound;
}

bool read_field(const hd_node *node, const hd_option *row, field *value)
{
    value->node = node;
    if (row->type == FIELD_LIST)
        return true;
    if (node->kind != HD_NODE_VALUE)
        return bad_node(node, "%s: expected one value, not a group or a list", row->name);
    const char *text = node->setting->text;
    if (strlen(text) > LONGEST_TEXT)
        return bad_node(node, "%s: this is longer than the limit of %d bytes", row->name,
                        LONGEST_TEXT);
    if (row->type == FIELD_RATE && !(g_ascii_isdigit(text[0]) && g_str_has_suffix(text, "/s")))
        return bad_node(node, "%s: expected a rate such as \"25 GB/s\", not \"%s\"", row->name,
                        text);
    if (!convert(*node->setting, *row, value))
        return bad_node(node, "%s: %s", row->name, hd_last_error()->message);
    if (row->type == HD_OPTION_TEXT && (!text[0] || !g_utf8_validate(text, -1, NULL)))
        return bad_node(node, "%s: %s", row->name,
                        text[0] ? "this is not UTF-8; save the file as that" : "it is empty");
    return true;
}

bool read_fields(const hd_node *group, const char *what, const hd_option *rows, size_t count,
                 field *fields)
{
    if (group->kind != HD_NODE_GROUP)
        return bad_node(group, "expected %s as a group, such as { %s = ...; }", what, rows->name);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < count; i++) {
        g_ptr_array_add(names, (char *)rows[i].name);
        fields[i] = (field){0};
        if (rows[i].default_value)
            convert((hd_setting){.text = rows[i].default_value}, rows[i], &fields[i]);
    }
    for (size_t i = 0; i < group->child_count; i++) {
        const hd_node *node = group->children[i];
        size_t row = 0;
        while (row < count && !g_str_equal(rows[row].name, node->setting->name))
            row++;
        if (row == count) {
            g_autofree char *advice =
                hd_spelling_advice(node->setting->name, (const char *const *)names->pdata, count);
            return bad_node(node, "%s has no setting \"%s\"; %s", what, node->setting->name,
                            advice);
        }
        if (!read_field(node, &rows[row], &fields[row]))
            return false;
    }
    return true;
}
