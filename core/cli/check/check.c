/* heddle check */
#include "report.h"
#include "transport/launch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_SECONDS 30
#define LONG_CASE_FACTOR 10
#define MOST_OUTPUT_BYTES 8192

typedef struct check {
    char **arguments;
    char *first_folder, *config_path, *launcher;
    char *as_rank; /* like a child's job */
    char **settings, **case_names;
    double timeout_seconds;
    gboolean json, list, fail_fast, in_process, thorough;

    hd_config *config;
    hd_catalog *catalog;
    const hd_plugin_file *file;
    GPtrArray *cases;
    report results;

    /* The case in hand. */
    const check_case *current;
    char *folder;
} check;

static void check_clear(check *self)
{
    g_free(self->first_folder);
    g_free(self->config_path);
    g_free(self->launcher);
    g_free(self->as_rank);
    g_strfreev(self->settings);
    g_strfreev(self->case_names);
    hd_config_free(self->config);
    hd_catalog_free(self->catalog);
    if (self->cases)
        g_ptr_array_unref(self->cases);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(check, check_clear)

/* What to check */

static int find_by_name(check *self, const char *name)
{
    if (hd_catalog_create(self->config, &self->catalog) != HD_OK ||
        hd_catalog_find(self->catalog, NULL, name, &self->file) != HD_OK)
        return library_refused();
    const hd_plugin_file *other;
    for (size_t i = 0; (other = hd_catalog_file(self->catalog, i)); i++)
        if (g_str_equal(other->name, name) && !g_str_equal(other->kind, self->file->kind))
            return bad_input("a %s and a %s are both called \"%s\"; give a path: %s or %s",
                             self->file->kind, other->kind, name, self->file->path, other->path);
    return EXIT_SUCCESS;
}

static int find_by_path(check *self, const char *path)
{
    if (access(path, F_OK) != 0)
        return bad_input("%s: %s", path, g_strerror(errno));
    if (hd_config_prefer_plugin(self->config, path) != HD_OK ||
        hd_catalog_create(self->config, &self->catalog) != HD_OK)
        return library_refused();
    self->file = hd_catalog_file(self->catalog, 0);
    return EXIT_SUCCESS;
}

/* The plugin keeps the options that the configuration gives it, and shipped ones do the rest. */
static int configure(const command *about, check *self)
{
    const char *kind = self->file->kind;
    const char *name = self->file->name;
    bool is_called_cpu = g_str_equal(name, "cpu");
    bool is_other_device = g_str_equal(kind, "device") && !is_called_cpu;
    g_autoptr(GString) overrides = g_string_new("");
    g_string_printf(overrides, "scheduler=%s profilers=%s devices=%s%scpu %s",
                    g_str_equal(kind, "scheduler") ? name : "ws",
                    g_str_equal(kind, "profiler") ? name : "", is_other_device ? name : "",
                    is_other_device ? "," : "", is_called_cpu ? "" : "cpu.workers=3");
    g_string_append_printf(overrides, " transport=%s", g_str_equal(kind, "transport") ? name : "");
    int status = add_settings(about, overrides, self->settings);
    if (status == EXIT_SUCCESS && hd_config_override(self->config, overrides->str) != HD_OK)
        return library_refused();
    return status;
}

static int choose_cases(check *self)
{
    g_autoptr(GPtrArray) all = cases_of_kind(self->file->kind);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    self->cases = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const check_case *one = all->pdata[i];
        g_ptr_array_add(names, (char *)one->name);
        if (!self->case_names || g_strv_contains((const char *const *)self->case_names, one->name))
            g_ptr_array_add(self->cases, all->pdata[i]);
    }
    g_ptr_array_add(names, NULL);
    for (char **name = self->case_names; name && *name; name++) {
        if (g_strv_contains((const char *const *)names->pdata, *name))
            continue;
        g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
        return bad_input("a %s has no case \"%s\"; the cases are %s", self->file->kind, *name,
                         list);
    }
    return EXIT_SUCCESS;
}

static bool is_transport(const check *self)
{
    return g_str_equal(self->file->kind, "transport");
}

static int prepare(const command *about, check *self, const char *plugin)
{
    if (!plugin)
        return bad_usage(about, "name a plugin, or give its path");
    if (!timeout_is_sound(about, self->timeout_seconds))
        return EXIT_BAD_INPUT;
    if (self->in_process && (!self->case_names || self->case_names[1]))
        return bad_usage(about, "--in-process needs exactly one --case");
    if (self->launcher && !g_shell_parse_argv(self->launcher, NULL, NULL, NULL))
        return bad_usage(about, "--launcher needs a command, such as 'mpirun -n 4'");
    if (hd_config_load(self->config_path, &self->config) != HD_OK)
        return library_refused();
    bool is_path = strchr(plugin, '/') || g_str_has_suffix(plugin, ".so");
    int status = (is_path ? find_by_path : find_by_name)(self, plugin);
    if (status == EXIT_SUCCESS && self->launcher && !is_transport(self))
        return bad_usage(about, "--launcher is for a transport, not a %s", self->file->kind);
    if (status == EXIT_SUCCESS)
        status = configure(about, self);
    return status == EXIT_SUCCESS ? choose_cases(self) : status;
}

/* Running cases */

/* Each case has an empty working folder, since a plugin may make files. */
static bool begin_case(check *self, guint index)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *made = g_dir_make_tmp("heddle-check-XXXXXX", &error);
    self->current = self->cases->pdata[index];
    self->folder = made ? g_canonicalize_filename(made, NULL) : NULL;
    if (!made)
        bad_input("cannot make a temporary folder: %s", error->message);
    return made;
}

static void end_case(check *self)
{
    remove_tree(self->folder);
    g_free(self->folder);
}

static subject subject_of(const check *self)
{
    return (subject){.config = self->config,
                     .path = self->file->path,
                     .patience_us = (gint64)(self->timeout_seconds * G_USEC_PER_SEC / 3),
                     .case_name = self->current->name,
                     .is_thorough = self->thorough,
                     .arguments = self->arguments,
                     .first_folder = self->first_folder,
                     .launcher = self->launcher,
                     .is_rank = self->as_rank != NULL,
                     .is_supervised = self->as_rank != NULL};
}

G_GNUC_NORETURN static void run_current(const check *self, verdict_handler handler)
{
    subject tested = subject_of(self);
    if (self->as_rank)
        rank_begin(&tested);
    /* A launcher may have put a rank on a machine that lacks the folder. */
    bool stays = self->as_rank && !g_file_test(self->folder, G_FILE_TEST_IS_DIR);
    run_case(tested, self->current, stays ? "." : self->folder, handler);
}

static bool is(const json_t *verdict, const char *result)
{
    return g_str_equal(text_at(verdict, "result"), result);
}

static int refuse(check *self, const json_t *verdict)
{
    json_decref(self->results.root);
    return bad_input("%s", text_at(verdict, "detail"));
}

static void tell_parent(json_t *verdict)
{
    child_report(verdict);
    child_finish();
}

/* The job is the case's name, a colon, and its folder. */
static int run_as_child(check *self, const char *job)
{
    const char *colon = strchr(job, ':');
    for (guint i = 0; colon && i < self->cases->len; i++) {
        g_autofree char *name = g_strndup(job, (gsize)(colon - job));
        self->current = self->cases->pdata[i];
        if (!g_str_equal(self->current->name, name))
            continue;
        self->folder = g_strdup(colon + 1);
        run_current(self, self->as_rank ? rank_conclude : tell_parent);
    }
    return bad_input("there is no such case: %s", job);
}

static char *read_end(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = g_malloc0(MOST_OUTPUT_BYTES + 1);
    if (pread(file, text, MOST_OUTPUT_BYTES, MAX(size - MOST_OUTPUT_BYTES, 0)) <= 0)
        g_free(g_steal_pointer(&text));
    return text;
}

static json_t *judge_in_child(const check *self, char **output)
{
    json_t *verdict = json_object();
    FILE *capture = tmpfile();
    g_autofree char *job = g_strconcat(self->current->name, ":", self->folder, NULL);
    g_autofree char *mishap =
        child_run(job, capture ? fileno(capture) : STDERR_FILENO,
                  self->timeout_seconds * (self->current->is_long ? LONG_CASE_FACTOR : 1), verdict);
    if (mishap) {
        json_object_set_new(verdict, "result", json_string(RESULT_FAIL));
        json_object_set_new(verdict, "detail", text_to_json(mishap));
    }
    if (capture) {
        *output = is(verdict, RESULT_FAIL) ? read_end(fileno(capture)) : NULL;
        (void)fclose(capture);
    }
    return verdict;
}

static int run_in_children(check *self)
{
    child_catch_interruptions();
    self->results = report_begin(self->file, self->json);
    for (guint i = 0; i < self->cases->len; i++) {
        if (!begin_case(self, i)) {
            json_decref(self->results.root);
            return EXIT_BAD_INPUT;
        }
        g_autofree char *output = NULL;
        g_autoptr(json_t) verdict = judge_in_child(self, &output);
        end_case(self);
        child_obey_interruption();
        if (is(verdict, RESULT_REFUSED))
            return refuse(self, verdict);
        report_add(&self->results, self->current, verdict, output);
        if (is(verdict, RESULT_FAIL) && (self->fail_fast || self->current->is_needed_by_the_rest))
            break;
    }
    return report_end(&self->results, self->cases->len);
}

static struct {
    check *self;
    bool is_silent; /* about what passes, as all ranks are but the first */
    int results;    /* standard output, while the plugin's goes to standard error */
} in_process;

/* The plugin may be in mid-call, with threads of its own, so no exit handler is run. */
static void print_and_exit(json_t *verdict)
{
    check *self = in_process.self;
    if (self->folder)
        end_case(self);
    (void)fflush(stdout);
    dup2(in_process.results, STDOUT_FILENO);
    if (is(verdict, RESULT_REFUSED))
        _exit(refuse(self, verdict));
    report_add(&self->results, self->current, verdict, NULL);
    int status = report_end(&self->results, self->cases->len);
    _exit(fflush(stdout) == 0 ? status : EXIT_FAILURE);
}

static void begin_in_process(check *self)
{
    self->results = report_begin(self->file, self->json);
    in_process.self = self;
    in_process.results = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int run_in_process(check *self)
{
    if (!begin_case(self, 0))
        return EXIT_BAD_INPUT;
    begin_in_process(self);
    run_current(self, print_and_exit);
}

/* A rank that fails prints that and exits, and its launcher ends the others. */
static const char *run_every_case(const subject *tested)
{
    check *self = in_process.self;
    for (guint i = 0; i < self->cases->len; i++) {
        self->current = self->cases->pdata[i];
        const char *excuse = try_case(tested, self->current);
        g_autoptr(json_t) verdict =
            json_pack("{ss so}", "result", excuse ? RESULT_NOT_SUPPORTED : RESULT_PASS, "detail",
                      text_to_json(excuse));
        (void)fflush(stdout);
        dup2(in_process.results, STDOUT_FILENO);
        if (!in_process.is_silent)
            report_add(&self->results, self->current, verdict, NULL);
        if (!in_process.is_silent && i + 1 == self->cases->len)
            report_end(&self->results, self->cases->len);
        (void)fflush(stdout);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    exit(EXIT_SUCCESS);
}

/* A launcher lets each of its processes join the job once, so the cases cannot have their own. */
static int run_under_launcher(check *self, unsigned long rank)
{
    static const check_case all = {.run = run_every_case};
    begin_in_process(self);
    in_process.is_silent = rank > 0;
    self->current = self->cases->pdata[0];
    subject tested = subject_of(self);
    tested.is_rank = true;
    run_case(tested, &all, ".", print_and_exit);
}

static int run(const command *about, char **arguments)
{
    g_auto(GStrv) as_given = g_strdupv(arguments);
    g_auto(check) self = {.arguments = as_given,
                          .first_folder = g_get_current_dir(),
                          .timeout_seconds = DEFAULT_TIMEOUT_SECONDS};
    const GOptionEntry entries[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &self.config_path,
         "Take plugin_path and options from this configuration", "FILE"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self.settings,
         "Set PLUGIN.OPTION; repeat for more", "KEY=VALUE"},
        {"case", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self.case_names,
         "Run only this case; repeat for more", "NAME"},
        {"list", 0, 0, G_OPTION_ARG_NONE, &self.list, "List the cases and their rules", NULL},
        {"fail-fast", 0, 0, G_OPTION_ARG_NONE, &self.fail_fast, "Stop at the first failure", NULL},
        {"thorough", 0, 0, G_OPTION_ARG_NONE, &self.thorough,
         "Try operators on more and larger shapes", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &self.timeout_seconds,
         "Give each case this long (" G_STRINGIFY(DEFAULT_TIMEOUT_SECONDS) ")", "SECONDS"},
        {"in-process", 0, 0, G_OPTION_ARG_NONE, &self.in_process,
         "Run the one case in this process, for a debugger", NULL},
        {"launcher", 0, 0, G_OPTION_ARG_FILENAME, &self.launcher,
         "Start a transport's ranks with this, such as 'mpirun -n 4'", "COMMAND"},
        {"as-rank", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &self.as_rank, NULL, NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &self.json, "Print JSON", NULL},
        {0},
    };
    g_auto(GStrv) operands = parse_arguments(about, entries, arguments);
    int status = operands ? prepare(about, &self, operands[0]) : EXIT_BAD_INPUT;
    if (status != EXIT_SUCCESS)
        return status;
    if (child_job() || self.as_rank)
        return run_as_child(&self, self.as_rank ? self.as_rank : child_job());
    if (self.list) {
        print_cases(self.cases, self.json);
        return EXIT_SUCCESS;
    }
    unsigned long rank;
    if (is_transport(&self) && was_launched(&rank))
        return run_under_launcher(&self, rank);
    return (self.in_process ? run_in_process : run_in_children)(&self);
}

const command check_command = {
    .name = "check",
    .summary = "Test a plugin against the rules for its kind",
    .operands = "PLUGIN",
    .details =
        "PLUGIN is a name or a path. Each case runs in a process of its own, in a temporary\n"
        "folder. The exit status is 1 if any fails.\n\nExamples:\n"
        "  heddle check ./heddle-device-acme.so --set acme.lanes=2\n"
        "  mpirun -n 4 heddle check mpi\n"
        "  gdb -ex 'break broken' --args heddle check acme --case pitches --in-process",
    .most_operands = 1,
    .run = run,
};
