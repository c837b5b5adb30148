#include "contest.h"

#include "../../child.h"
#include "../paths.h"
#include "output.h"
#include "simulation.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const usual_schedulers[] = {"ws", "fifo", "prio", "numa", "heft"};

typedef struct entrant {
    char *name;
    char *label; /* the name, numbered if another has it too */
    char *path;  /* of its plugin */
    hd_config *config;
} entrant;

struct contest {
    const contest_rules *rules;
    GArray *entrants;
    GPtrArray *profilers; /* names, then NULL */
};

static void entrant_clear(void *one)
{
    entrant *self = one;
    g_free(self->name);
    g_free(self->label);
    g_free(self->path);
    hd_config_free(self->config);
}

void contest_free(contest *self)
{
    if (!self)
        return;
    g_array_unref(self->entrants);
    g_ptr_array_unref(self->profilers);
    g_free(self);
}

/* Entering */

static GPtrArray *split_lists(char **lists)
{
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    for (; lists && *lists; lists++) {
        bool is_one = !**lists || (strchr(*lists, '/') && access(*lists, F_OK) == 0);
        g_auto(GStrv) parts =
            is_one ? g_strdupv((char *[]){*lists, NULL}) : g_strsplit(*lists, ",", -1);
        for (char **part = parts; *part; part++)
            g_ptr_array_add(items, g_strdup(*part));
    }
    return items;
}

static guint count_called(const contest *self, const char *name)
{
    guint count = 0;
    for (guint i = 0; i < self->entrants->len; i++)
        count += g_str_equal(g_array_index(self->entrants, entrant, i).name, name);
    return count;
}

static int enter(contest *self, const char *wanted, bool may_be_absent)
{
    bool is_path = strchr(wanted, '/') || g_str_has_suffix(wanted, ".so");
    if (is_path && access(wanted, F_OK) != 0)
        return bad_input("%s: %s", wanted, g_strerror(errno));
    g_autoptr(hd_config) config = NULL;
    g_autoptr(hd_catalog) catalog = NULL;
    if (hd_config_load(self->rules->config_path, &config) != HD_OK ||
        (is_path && hd_config_prefer_plugin(config, wanted) != HD_OK) ||
        hd_catalog_create(config, &catalog) != HD_OK)
        return library_refused();
    const hd_plugin_file *file = hd_catalog_file(catalog, 0);
    if (!is_path && hd_catalog_find(catalog, "scheduler", wanted, &file) != HD_OK)
        return may_be_absent ? EXIT_SUCCESS : library_refused();
    if (!g_str_equal(file->kind, "scheduler"))
        return bad_input("%s is a %s, not a scheduler", wanted, file->kind);
    guint namesakes = count_called(self, file->name);
    entrant added = {g_strdup(file->name),
                     namesakes ? g_strdup_printf("%s.%u", file->name, namesakes + 1)
                               : g_strdup(file->name),
                     g_strdup(file->path), g_steal_pointer(&config)};
    g_array_append_val(self->entrants, added);
    return EXIT_SUCCESS;
}

static bool is_profiler(const contest *self, const char *name)
{
    return g_strv_contains((const char *const *)self->profilers->pdata, name);
}

/* It gets every --set but those of the other schedulers. */
static int configure(const contest *self, const entrant *one)
{
    g_autoptr(GString) overrides = g_string_new("devices=cpu");
    g_autofree char *scheduler = g_strconcat("scheduler=", one->name, NULL);
    g_autofree char *list = g_strjoinv(",", (char **)self->profilers->pdata);
    g_autofree char *profilers = g_strconcat("profilers=", list, NULL);
    add_override(overrides, scheduler);
    add_override(overrides, profilers);
    for (char **setting = self->rules->settings; setting && *setting; setting++) {
        g_autofree char *owner = g_strndup(*setting, strcspn(*setting, "."));
        if (g_str_equal(owner, one->name) || is_profiler(self, owner) ||
            g_str_has_prefix(*setting, "runtime.seed="))
            add_override(overrides, *setting);
        else if (!count_called(self, owner))
            return bad_input(
                "--set %s: a simulation takes only runtime.seed and the options of its "
                "schedulers and profilers; see also --window and --machine",
                *setting);
    }
    if (self->rules->record_path) {
        g_autofree char *output = g_strconcat("record.output=", self->rules->record_path, NULL);
        add_override(overrides, output);
    }
    return hd_config_override(one->config, overrides->str) == HD_OK ? EXIT_SUCCESS
                                                                    : library_refused();
}

contest *contest_new(const command *about, const contest_rules *rules)
{
    contest *self = g_new(contest, 1);
    *self =
        (contest){rules, g_array_new(FALSE, FALSE, sizeof(entrant)), split_lists(rules->profilers)};
    g_array_set_clear_func(self->entrants, entrant_clear);
    if (rules->record_path &&
        !g_ptr_array_find_with_equal_func(self->profilers, "record", g_str_equal, NULL))
        g_ptr_array_add(self->profilers, g_strdup("record"));
    g_ptr_array_add(self->profilers, NULL);

    g_autoptr(GString) checked = g_string_new("");
    g_autoptr(GPtrArray) named = split_lists(rules->schedulers);
    int status = add_settings(about, checked, rules->settings);
    for (guint i = 0; !status && i < named->len; i++)
        status = enter(self, named->pdata[i], false);
    for (size_t i = 0; !status && !named->len && i < G_N_ELEMENTS(usual_schedulers); i++)
        status = enter(self, usual_schedulers[i], i > 0);
    for (guint i = 0; !status && i < self->entrants->len; i++)
        status = configure(self, &g_array_index(self->entrants, entrant, i));
    if (status)
        contest_free(g_steal_pointer(&self));
    return self;
}

/* In the child */

typedef struct heat {
    const contest *contest;
    const entrant *entrant;
    simulation plan;
} heat;

G_GNUC_NORETURN static void refuse(const char *message)
{
    child_report(json_pack("{so}", "refused", text_to_json(message)));
    child_finish();
}

static void insist(hd_status status)
{
    if (status != HD_OK)
        refuse(hd_last_error()->message);
}

static const hd_setting *setting_of(const hd_section *section, const char *name)
{
    for (size_t i = 0; i < section->setting_count; i++)
        if (g_str_equal(section->settings[i]->name, name))
            return section->settings[i];
    return NULL;
}

/* With several schedulers, run.json becomes run.ws.json. */
static char *own_output(const heat *self, const char *path)
{
    if (self->contest->entrants->len == 1 || g_str_has_prefix(path, "/dev/"))
        return g_strdup(path);
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = strrchr(name, '.');
    size_t stem = dot && dot > name ? (size_t)(dot - path) : strlen(path);
    return g_strdup_printf("%.*s.%s%s", (int)stem, path, self->entrant->label, path + stem);
}

static void protect(const char *output, const char *input, const char *role)
{
    if (input && paths_collide(output, input))
        refuse(g_strdup_printf("%s is %s, and would be overwritten", output, role));
}

static void protect_inputs(const heat *self, const hd_setup *setup, const char *output)
{
    const GArray *entrants = self->contest->entrants;
    protect(output, self->contest->rules->graph_path, "the graph");
    protect(output, self->plan.problem->machine->path, "the machine");
    protect(output, hd_config_file(self->entrant->config), "the configuration");
    for (guint i = 0; i < entrants->len; i++)
        protect(output, g_array_index(entrants, entrant, i).path, "a scheduler");
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++)
        protect(output, section->path, "a plugin");
}

static void redirect(const heat *self, const char *profiler, const char *path)
{
    g_autofree char *word = g_strconcat(profiler, ".output=", path, NULL);
    g_autoptr(GString) overrides = g_string_new("");
    add_override(overrides, word);
    insist(hd_config_override(self->entrant->config, overrides->str));
    if (g_str_equal(profiler, "record"))
        child_report(json_pack("{so}", "record", text_to_json(path)));
}

static bool is_loaded_profiler(const hd_section *section)
{
    return g_str_equal(section->kind, "profiler") && section->path;
}

/* All are checked before any is opened. */
static void redirect_outputs(const heat *self, const hd_setup *setup)
{
    g_autoptr(GPtrArray) taken = g_ptr_array_new_with_free_func(g_free);
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++) {
        const hd_setting *output =
            is_loaded_profiler(section) ? setting_of(section, "output") : NULL;
        if (!output || output->type != HD_OPTION_TEXT || !output->text[0])
            continue;
        if (g_str_has_suffix(output->text, "/") || g_file_test(output->text, G_FILE_TEST_IS_DIR))
            refuse(g_strdup_printf("profiler %s: %s is a folder; name a file in it", section->name,
                                   output->text));
        char *path = own_output(self, output->text);
        protect_inputs(self, setup, path);
        for (guint j = 0; j < taken->len; j++)
            protect(path, taken->pdata[j], "the output of two profilers");
        g_ptr_array_add(taken, path);
        redirect(self, section->name, path);
    }
}

static hd_host *load(const heat *self, const hd_section *section, const hd_plugin **plugin)
{
    hd_host *host = NULL;
    insist(hd_plugin_load(section->path, plugin));
    insist(hd_host_create(self->entrant->config, *plugin, &host));
    return host;
}

static void add_profiler(heat *self, const hd_section *section)
{
    const hd_plugin *profiler = NULL;
    hd_host *host = load(self, section, &profiler);
    if (!self->plan.observer)
        self->plan.observer = observer_new(self->plan.problem, self->entrant->label);
    if (observer_add(self->plan.observer, profiler, host) != HD_OK)
        refuse(g_strdup_printf("profiler %s: %s", section->name, hd_last_error()->message));
}

/* The process ends with it, and that frees everything. */
static void run_heat(void *data)
{
    heat *self = data;
    hd_setup *setup = NULL;
    child_stage("loading");
    insist(hd_setup_create(self->entrant->config, &setup));
    redirect_outputs(self, setup);
    const hd_section *section;
    for (size_t i = 0; (section = hd_setup_section(setup, i)); i++) {
        if (g_str_equal(section->kind, "scheduler"))
            self->plan.host = load(self, section, &self->plan.scheduler);
        else if (is_loaded_profiler(section))
            add_profiler(self, section);
        else if (g_str_equal(section->kind, "runtime"))
            self->plan.seed = (uint64_t)setting_of(section, "seed")->integer;
    }
    outcome result = simulate(&self->plan);
    child_report(outcome_to_json(self->plan.problem, &result));
    self->plan.whereabouts->slot = SLOT_NONE;
    char *failure = self->plan.observer ? observer_close(self->plan.observer) : NULL;
    if (failure && !result.fault)
        child_report(json_pack("{so}", "error", text_to_json(failure)));
}

/* In the parent */

/* The scheduler could have written over any of it. */
static char *with_whereabouts(const char *mishap, const dag *graph, whereabouts where)
{
    static const char *const names[SLOT_COUNT] = {NULL,   "submitted", "ready",
                                                  "next", "finished",  "flush"};
    GString *text = g_string_new(mishap);
    if (where.slot == SLOT_NONE || where.slot >= SLOT_COUNT)
        return g_string_free(text, FALSE);
    g_string_append_printf(text, "; its last call was `%s`", names[where.slot]);
    if (where.task < graph->task_count) {
        g_autofree char *label = task_label(graph, where.task);
        g_string_append_printf(text, " with %s", label);
    }
    if (where.worker != HD_NO_WORKER)
        g_string_append_printf(text, " for worker %u", where.worker);
    return g_string_free(text, FALSE);
}

static json_t *run_entrant(const contest *self, const entrant *one, const problem *posed,
                           whereabouts *shared)
{
    json_t *result = json_pack("{sosn}", "scheduler", text_to_json(one->label), "makespan");
    heat job = {self,
                one,
                {.problem = posed, .window = (uint32_t)self->rules->window, .whereabouts = shared}};
    *shared = (whereabouts){0};
    g_autofree char *mishap =
        child_fork(run_heat, &job, &shared->progress, self->rules->timeout_seconds, result);
    if (mishap) {
        g_autofree char *text = with_whereabouts(mishap, posed->graph, *shared);
        json_object_set_new(result, "error", text_to_json(text));
    }
    return result;
}

json_t *contest_run(const contest *self, const problem *posed)
{
    whereabouts *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (shared == MAP_FAILED) {
        bad_input("cannot share memory with the simulations: %s", g_strerror(errno));
        return NULL;
    }
    child_catch_interruptions();
    json_t *results = json_array();
    for (guint i = 0; results && i < self->entrants->len; i++) {
        const entrant *one = &g_array_index(self->entrants, entrant, i);
        bool shows_progress = isatty(STDERR_FILENO) && posed->graph->task_count >= 1000000;
        if (shows_progress)
            (void)fprintf(stderr, "simulating %s\n", one->label);
        json_t *result = run_entrant(self, one, posed, shared);
        json_array_append_new(results, result);
        child_obey_interruption();
        if (json_object_get(result, "refused")) {
            bad_input("%s", text_at(result, "refused"));
            json_decref(g_steal_pointer(&results));
        }
    }
    munmap(shared, sizeof *shared);
    return results;
}
