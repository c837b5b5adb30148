/* heddle report */
#include "../paths.h"
#include "../read/read.h"
#include "page.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct output_file {
    const char *name;
    char *target; /* where a link leads, so that the link stays */
    int mode;
} output_file;

static int cannot_write(const char *name, const char *cause)
{
    return bad_input("cannot write the report to %s: %s", name, cause);
}

static bool is_record(const char *path)
{
    char start[sizeof RECORD_MAGIC] = "";
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    (void)fclose(file);
    return size > 0 && g_str_equal(start, RECORD_MAGIC);
}

static int check_old_output(const char *name, const struct stat *old, char **records)
{
    if (!S_ISREG(old->st_mode))
        return cannot_write(name, S_ISDIR(old->st_mode) ? "it is a folder" : "it is no plain file");
    for (char **record = records; *record; record++)
        if (paths_collide(name, *record))
            return bad_input("cannot write the report to %s: it is the input %s", name, *record);
    /* As in `heddle report -o *.record`, with the page's name forgotten. */
    return is_record(name) ? cannot_write(name, "it is a record") : EXIT_SUCCESS;
}

/* Comes before the records are read, which may take a while. Returns an exit status. */
static int prepare_output(output_file *self, char **records)
{
    struct stat old;
    bool exists = stat(self->name, &old) == 0;
    if (!exists && errno != ENOENT)
        return cannot_write(self->name, g_strerror(errno));
    int status = exists ? check_old_output(self->name, &old, records) : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS)
        return status;
    self->mode = exists ? (int)(old.st_mode & 0777) : 0666;
    self->target = final_path(self->name);
    g_autofree char *folder = self->target ? g_path_get_dirname(self->target) : NULL;
    if (!folder || access(folder, W_OK) != 0 || (exists && access(self->target, W_OK) != 0))
        return cannot_write(self->name, g_strerror(errno));
    return EXIT_SUCCESS;
}

static int write_output(const output_file *self, const GString *page)
{
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(self->target, page->str, (gssize)page->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 self->mode, &error))
        return EXIT_SUCCESS;
    cannot_write(self->name, error->message);
    return EXIT_FAILURE;
}

/* `page` may be NULL. Returns an exit status. */
static int add_record(const char *path, json_t *runs, GString *page)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(dag) graph = dag_read(path, &error);
    if (!graph)
        return bad_input("%s", error->message);
    if (!graph->run) {
        g_autofree char *quoted = g_shell_quote(path);
        return bad_input("%s is a workflow, not the record of a run. To make one:\n"
                         "  heddle sim %s --workers 8 --scheduler ws --record run.record",
                         path, quoted);
    }
    g_autoptr(analysis) run = analyse(graph);
    json_t *figures = run_figures(run, path);
    json_array_append_new(runs, figures);
    if (page)
        page_add_run(page, run, figures);
    return EXIT_SUCCESS;
}

static int report(char **records, const char *output_name, bool json)
{
    output_file output = {.name = output_name};
    int status = output_name ? prepare_output(&output, records) : EXIT_SUCCESS;
    g_autoptr(GString) page = output_name ? page_begin() : NULL;
    g_autoptr(json_t) figures = json_pack("{s[]}", "runs");
    for (char **record = records; *record && status == EXIT_SUCCESS; record++)
        status = add_record(*record, json_object_get(figures, "runs"), page);
    if (page && status == EXIT_SUCCESS) {
        page_end(page);
        status = write_output(&output, page);
    }
    if (json && status == EXIT_SUCCESS)
        print_json(figures);
    g_free(output.target);
    return status;
}

static int run_report(const command *self, char **arguments)
{
    g_autofree char *output = NULL;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the page to this file",
         "FILE.html"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the figures as JSON", NULL},
        {0}};
    g_auto(GStrv) records = parse_arguments(self, options, arguments);
    if (!records)
        return EXIT_BAD_INPUT;
    if (!records[0])
        return bad_usage(self, "name at least one record");
    if (output ? !*output : !json)
        return bad_usage(self, "name the page with -o FILE.html, or ask for --json");
    return report(records, output, json);
}

const command report_command = {
    .name = "report",
    .summary = "Draw recorded runs on one HTML page",
    .operands = "RECORD...",
    .details =
        "The page works offline. It has a timeline for each worker, the critical path, why\n"
        "workers were idle, and each kernel's figures. Several runs share one time scale.\n"
        "Records come from the profiler `record` and from `heddle sim --record`.\n\n"
        "Example:\n"
        "  heddle run --profiler record --set record.output=run.record cholesky --size 2048\n"
        "  heddle report run.record -o run.html",
    .most_operands = G_MAXINT,
    .run = run_report,
};
