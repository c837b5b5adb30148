#include "report.h"

#include <stdio.h>

#define DETAIL_INDENT 15

report report_begin(const hd_plugin_file *file, bool as_json)
{
    return (report){json_pack("{ss ss so s[]}", "kind", file->kind, "name", file->name, "path",
                              text_to_json(file->path), "cases"),
                    as_json};
}

static void print_entry(const json_t *entry)
{
    const char *result = text_at(entry, "result");
    bool failed = g_str_equal(result, RESULT_FAIL);
    const char *name = text_at(entry, "name");
    printf("%-*s%s", DETAIL_INDENT, failed ? "FAIL" : result, name);
    if (failed) {
        printf("\n%*srule: %s.\n", DETAIL_INDENT, "", text_at(entry, "rule"));
        g_autofree char *seen = g_strconcat("seen: ", text_at(entry, "detail"), NULL);
        print_indented(DETAIL_INDENT, seen);
        if (text_at(entry, "output")[0])
            print_indented(DETAIL_INDENT, "it printed:");
        print_indented(DETAIL_INDENT + 2, text_at(entry, "output"));
    } else {
        printf("%s%s\n", text_at(entry, "detail")[0] ? ": " : "", text_at(entry, "detail"));
    }
    (void)fflush(stdout);
}

void report_add(report *self, const check_case *one, const json_t *verdict, const char *output)
{
    json_t *cases = json_object_get(self->root, "cases");
    const char *detail = json_string_value(json_object_get(verdict, "detail"));
    json_t *entry = json_pack("{ss ss ss so so}", "name", one->name, "result",
                              text_at(verdict, "result"), "rule", one->rule, "detail",
                              text_to_json(detail), "output", text_to_json(output));
    json_array_append_new(cases, entry);
    if (self->as_json)
        return;
    if (json_array_size(cases) == 1)
        printf("%s %s: %s\n", text_at(self->root, "kind"), text_at(self->root, "name"),
               text_at(self->root, "path"));
    print_entry(entry);
}

static int count(const json_t *cases, const char *result)
{
    int found = 0;
    for (size_t i = 0; i < json_array_size(cases); i++)
        found += g_str_equal(text_at(json_array_get(cases, i), "result"), result);
    return found;
}

int report_end(report *self, size_t planned)
{
    const json_t *cases = json_object_get(self->root, "cases");
    int passed = count(cases, RESULT_PASS);
    int failed = count(cases, RESULT_FAIL);
    int not_supported = count(cases, RESULT_NOT_SUPPORTED);
    int not_run = (int)(planned - json_array_size(cases));
    if (self->as_json) {
        g_autoptr(json_t) totals = json_pack("{si si si si}", "passed", passed, "failed", failed,
                                             "not_supported", not_supported, "not_run", not_run);
        json_object_update(self->root, totals);
        print_json(self->root);
    } else {
        printf("%d passed, %d failed, %d not supported", passed, failed, not_supported);
        if (not_run)
            printf(", %d not run", not_run);
        putchar('\n');
    }
    json_decref(self->root);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

void print_cases(const GPtrArray *cases, bool as_json)
{
    int width = 0;
    for (guint i = 0; i < cases->len; i++)
        width = MAX(width, (int)strlen(((const check_case *)cases->pdata[i])->name));
    g_autoptr(json_t) list = json_array();
    for (guint i = 0; i < cases->len; i++) {
        const check_case *one = cases->pdata[i];
        json_array_append_new(list, json_pack("{ss ss}", "name", one->name, "rule", one->rule));
        if (!as_json)
            printf("%-*s  %s.\n", width, one->name, one->rule);
    }
    g_autoptr(json_t) root = json_pack("{sO}", "cases", list);
    if (as_json)
        print_json(root);
}
