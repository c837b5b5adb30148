/* Files in the configuration's syntax, for tools that give them their own meaning. */
#include "config.h"
#include "error.h"
#include "source.h"
#include "spelling.h"
#include "syntax.h"
#include "value.h"

static hd_node *copy_node(const config_setting_t *original, const char *path)
{
    g_autofree char *origin = syntax_origin(original, path);
    hd_setting value = {.name = config_setting_name(original), .origin = origin};
    hd_node *node = g_new0(hd_node, 1);
    if (!syntax_read_scalar(original, &value)) {
        node->kind = config_setting_is_group(original) ? HD_NODE_GROUP : HD_NODE_LIST;
        node->child_count = (size_t)config_setting_length(original);
    }
    node->setting = setting_copy(&value);
    g_free((char *)value.text);
    const hd_node **children = g_new(const hd_node *, node->child_count);
    for (unsigned i = 0; i < node->child_count; i++)
        children[i] = copy_node(config_setting_get_elem(original, i), path);
    node->children = children;
    return node;
}

hd_status hd_tree_load(const char *path, hd_node **root)
{
    if (!path || !root)
        return error_set(HD_INVALID, "hd_tree_load: an argument is NULL");
    *root = NULL;
    g_autofree char *text = NULL;
    hd_status status = headroom_check(0);
    if (status != HD_OK || (status = source_read(path, &text)) != HD_OK)
        return status;
    config_t tree;
    config_init(&tree);
    status = syntax_parse(&tree, text, path);
    if (status == HD_OK)
        *root = copy_node(config_root_setting(&tree), path);
    config_destroy(&tree);
    return status;
}

void hd_tree_free(hd_node *root)
{
    if (!root)
        return;
    for (size_t i = 0; i < root->child_count; i++)
        hd_tree_free((hd_node *)root->children[i]);
    g_free((void *)root->children);
    setting_free((hd_setting *)root->setting);
    g_free(root);
}

hd_status hd_setting_convert(hd_setting *value, const hd_option *row)
{
    if (!value || !value->text || !row || (row->type == HD_OPTION_CHOICE && !row->choices))
        return error_set(HD_INVALID, "hd_setting_convert: there is no value, or no row for it");
    return headroom_check(strlen(value->text)) ? HD_NO_MEMORY : value_convert(row, value);
}

char *hd_spelling_advice(const char *word, const char *const *choices, size_t count)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(known, (char *)choices[i]);
    return spelling_advice(word ? word : "", known);
}
