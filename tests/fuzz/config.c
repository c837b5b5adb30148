/* A configuration file, and overrides after a line of %%. No plugin is looked for: the options are
 * checked against one table with a row of each type. */
#include "config/instance.h"
#include "config/prescan.h"
#include "config/syntax.h"
#include "target.h"

#include <math.h>
#include <stdlib.h>

#define DIVIDER "\n%%\n"

static const hd_option rows[] = {
    HD_OPTION("window", HD_OPTION_INT, "1", .min = 1, .max = 1 << 24),
    HD_OPTION("seed", HD_OPTION_INT, "1", .help = "any"),
    HD_OPTION("share", HD_OPTION_REAL, "1", .min = -1, .max = 1e6),
    HD_OPTION("size", HD_OPTION_BYTES, "0", .help = "any"),
    HD_OPTION("spin", HD_OPTION_DURATION, "1 ms", .min = 1, .max = 1e15),
    HD_OPTION("pin", HD_OPTION_BOOL, "false", .help = "any"),
    HD_OPTION("order", HD_OPTION_CHOICE, "fifo", .choices = "fifo|reverse"),
    HD_OPTION("output", HD_OPTION_TEXT, "", .help = "any"),
};

/* A second reading of the syntax. Group 1 is a value, and the rest are comments and names. */
static GMatchInfo *find_words(const char *text)
{
    static GRegex *words;
    if (!words)
        words = g_regex_new("#[^\r\n]*|//[^\r\n]*|/\\*.*?\\*/|"
                            "(\"(?:\\\\.|[^\"\\\\]++)*+\"|[-+.0-9][-+.0-9a-z_]*|"
                            "(?:true|false)(?![-0-9a-z_]))|[a-z][-0-9a-z_]*",
                            G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_CASELESS, 0, NULL);
    GMatchInfo *found = NULL;
    g_regex_match(words, text, 0, &found);
    return found;
}

static const char *next_value(GMatchInfo *words, const char *text)
{
    int start = -1;
    for (; start < 0 && g_match_info_matches(words); g_match_info_next(words, NULL))
        g_match_info_fetch_pos(words, 1, &start, NULL);
    return start < 0 ? NULL : text + start;
}

static bool is_as_written(const config_setting_t *node, const char *word)
{
    switch (config_setting_type(node)) {
    case CONFIG_TYPE_INT64:
        return (long double)config_setting_get_int64(node) == strtold(word, NULL);
    case CONFIG_TYPE_FLOAT:
        return config_setting_get_float(node) == strtod(word, NULL) && isfinite(strtod(word, NULL));
    case CONFIG_TYPE_BOOL:
        return g_ascii_tolower(*word) == (config_setting_get_bool(node) ? 't' : 'f');
    case CONFIG_TYPE_STRING: {
        size_t plain = strcspn(word + 1, "\"\\");
        return *word == '"' && strncmp(config_setting_get_string(node), word + 1, plain) == 0;
    }
    default:
        return false;
    }
}

static void compare_values(const config_setting_t *node, GMatchInfo *words, const char *text)
{
    if (config_setting_is_scalar(node)) {
        const char *word = next_value(words, text);
        promise(word && is_as_written(node, word), "libconfig reads each value as it is written");
    }
    const config_setting_t *child;
    for (unsigned i = 0; (child = config_setting_get_elem(node, i)); i++)
        compare_values(child, words, text);
}

static void try_syntax(const char *text)
{
    g_autofree char *safe_text = NULL;
    if (prescan(text, "text", &safe_text) != HD_OK) {
        promise(names_a_line(hd_last_error()->message, "text", text, strlen(text)),
                "the pre-scan names the line");
        return;
    }
    config_t tree;
    config_init(&tree);
    promise(config_read_string(&tree, safe_text), "libconfig takes what the pre-scan does");
    g_autoptr(GMatchInfo) words = find_words(text);
    compare_values(config_root_setting(&tree), words, text);
    promise(!next_value(words, text), "libconfig drops no value");
    config_destroy(&tree);
}

static void check_value(const hd_option *row, const hd_setting *value)
{
    bool is_amount = row->type == HD_OPTION_BYTES || row->type == HD_OPTION_DURATION;
    promise(value->type == row->type && isfinite(value->real), "a value has its option's type");
    promise(!row->max || (value->real >= row->min && value->real <= row->max),
            "a value is in its option's range");
    promise(!is_amount ||
                (value->integer >= 0 && (double)value->integer >= floor(strtod(value->text, NULL))),
            "a unit does not wrap a number");
}

static void try_options(const config_entry *entry)
{
    static const size_t empty_table = sizeof(size_t);
    static const hd_plugin descriptor = {HD_OPTIONS(rows), .table = &empty_table};
    instance *bound = instance_new(entry);
    if (instance_bind(bound, entry, &descriptor) == HD_OK)
        for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
            check_value(&rows[i], bound->section.settings[i]);
    else
        promise(strstr(hd_last_error()->message, entry->name), "a refusal names the plugin");
    instance_free(bound);
    instance *absent = instance_new(entry);
    instance_keep_unchecked(absent, entry);
    instance_free(absent);
}

static void try_entries(const hd_config *config)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        for (guint i = 0; i < config->entries[kind]->len; i++) {
            const config_entry *entry = config->entries[kind]->pdata[i];
            promise(*entry->name && !strpbrk(entry->name, "/."), "a plugin's name is not a path");
            try_options(entry);
        }
    try_options(config->runtime);
}

void fuzz_config(char *bytes, size_t size)
{
    char *divider = strstr(bytes, DIVIDER);
    if (divider) {
        *divider = '\0';
        size = (size_t)(divider - bytes);
    }
    try_syntax(bytes);
    const char *path = as_file(bytes, size);
    hd_config *config = NULL;
    if (hd_config_load(path, &config) != HD_OK)
        promise(names_a_line(hd_last_error()->message, path, bytes, size),
                "a refusal names the line");
    else if (divider && hd_config_override(config, divider + strlen(DIVIDER)) != HD_OK)
        promise(g_str_has_prefix(hd_last_error()->message, "override: ") ||
                    g_str_has_prefix(hd_last_error()->message, "HEDDLE_OVERRIDES: "),
                "a refusal says that an override is at fault");
    else
        try_entries(config);
    hd_config_free(config);
}
