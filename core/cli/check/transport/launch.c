#include "launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ranks report in lines of JSON on standard output, which every launcher forwards. */
#define MARK "heddle-rank "
#define STARTED "started"
#define MAY_END "may-end"
#define LOOK_EVERY_MS 10
/* Naming the host keeps it to this machine, and lets it have more ranks than cores. */
#define MPI_LAUNCHER \
    "mpiexec -host localhost:" G_STRINGIFY(OWN_RANK_COUNT) " -n " G_STRINGIFY(OWN_RANK_COUNT)

bool was_launched(unsigned long *rank)
{
    static const struct {
        const char *rank, *count;
        unsigned long least;
    } signs[] = {{"HEDDLE_RANK", "HEDDLE_RANK_COUNT", 1},
                 {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", 1},
                 {"PMI_RANK", "PMI_SIZE", 1},
                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", 2}}; /* a shell is a step of one */
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        const char *own = g_getenv(signs[i].rank);
        const char *count = g_getenv(signs[i].count);
        if (own && count && strtoul(count, NULL, 10) >= signs[i].least) {
            *rank = strtoul(own, NULL, 10);
            return true;
        }
    }
    return false;
}

/* A rank's side */

static int to_supervisor = -1;

static void tell(json_t *news)
{
    g_autofree char *text = json_dumps(news, JSON_COMPACT);
    dprintf(to_supervisor, MARK "%s\n", text);
    json_decref(news);
}

void rank_begin(const subject *tested)
{
    to_supervisor = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    alarm((unsigned)(3 * tested->patience_us / G_USEC_PER_SEC) + 2); /* should it be orphaned */
    tell(json_pack("{ss}", "result", STARTED));
}

void rank_expect_end(void)
{
    tell(json_pack("{ss}", "result", MAY_END));
}

/* A transport may leave its library to be shut down at exit, which would wait for the others. */
void rank_conclude(json_t *verdict)
{
    bool failed = g_str_equal(text_at(verdict, "result"), RESULT_FAIL);
    tell(verdict);
    (void)fflush(NULL);
    if (failed)
        _exit(EXIT_FAILURE);
    exit(EXIT_SUCCESS);
}

/* The supervisor's side */

typedef struct job {
    const subject *tested;
    const char *launcher; /* or NULL */
    GPid processes[OWN_RANK_COUNT];
    int statuses[OWN_RANK_COUNT];
    unsigned count, running;
    unsigned started, concluded;
    bool may_end, was_stopped;
    char *failure, *excuse;
} job;

static char **command_for(const job *self)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_auto(GStrv) launcher = NULL;
    if (self->launcher && g_shell_parse_argv(self->launcher, NULL, &launcher, NULL))
        g_strv_builder_addv(words, (const char **)launcher);
    g_autofree char *own = own_executable();
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *errand = g_strconcat("--as-rank=", self->tested->case_name, ":", folder, NULL);
    g_strv_builder_add_many(words, own, "check", errand, NULL);
    g_strv_builder_addv(words, (const char **)self->tested->arguments + 1);
    return g_strv_builder_end(words);
}

static void start_process(job *self, bool numbered, int output)
{
    g_auto(GStrv) words = command_for(self);
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *rank = g_strdup_printf("%u", self->count);
    g_autofree char *folder = g_get_current_dir();
    if (numbered) {
        environment = g_environ_setenv(environment, "HEDDLE_RANK", rank, TRUE);
        environment =
            g_environ_setenv(environment, "HEDDLE_RANK_COUNT", G_STRINGIFY(OWN_RANK_COUNT), TRUE);
        environment = g_environ_setenv(environment, "HEDDLE_RENDEZVOUS", folder, TRUE);
    }
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_fds(self->tested->first_folder, words, environment,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                &self->processes[self->count], -1, output, -1, &error)) {
        self->failure = g_strconcat("it could not be tried: ", error->message, NULL);
        return;
    }
    self->count++;
    self->running++;
}

static void take_news(job *self, const char *line)
{
    const char *mark = strstr(line, MARK);
    g_autoptr(json_t) news = mark ? json_loads(mark + strlen(MARK), 0, NULL) : NULL;
    const char *result = text_at(news, "result");
    if (!news) {
        (void)fprintf(stderr, "%s\n", line);
    } else if (g_str_equal(result, STARTED)) {
        self->started++;
    } else if (g_str_equal(result, MAY_END)) {
        self->may_end = true;
    } else {
        char **kept = g_str_equal(result, RESULT_FAIL) ? &self->failure : &self->excuse;
        if (!*kept && !g_str_equal(result, RESULT_PASS))
            *kept = g_strdup(text_at(news, "detail"));
        self->concluded++;
    }
}

/* False if nothing came. */
static bool listen_to_ranks(job *self, struct pollfd *source, GString *heard)
{
    char block[4096];
    if (poll(source, 1, self->running ? LOOK_EVERY_MS : 0) <= 0)
        return false;
    ssize_t length = read(source->fd, block, sizeof block);
    if (length <= 0) {
        source->fd = -1;
        return false;
    }
    g_string_append_len(heard, block, length);
    for (char *end; (end = memchr(heard->str, '\n', heard->len));) {
        *end = '\0';
        take_news(self, heard->str);
        g_string_erase(heard, 0, end + 1 - heard->str);
    }
    return true;
}

static void reap(job *self, int flags)
{
    for (unsigned i = 0; i < self->count; i++) {
        if (self->processes[i] && waitpid(self->processes[i], &self->statuses[i], flags) > 0) {
            self->processes[i] = 0;
            self->running--;
        }
    }
}

/* A launcher has to end its ranks, so it gets a signal that it can catch. */
static void stop(job *self)
{
    self->was_stopped = self->running > 0;
    for (unsigned i = 0; i < self->count; i++) {
        if (self->processes[i])
            kill(self->processes[i], self->launcher ? SIGTERM : SIGKILL);
    }
    reap(self, 0);
}

static void run_job(job *self, unsigned process_count)
{
    int ends[2];
    require(pipe(ends) == 0, "it could not be tried: %s", g_strerror(errno));
    while (self->count < process_count && !self->failure)
        start_process(self, process_count > 1, ends[1]);
    close(ends[1]);
    struct pollfd source = {.fd = ends[0], .events = POLLIN};
    g_autoptr(GString) heard = g_string_new("");
    gint64 deadline = g_get_monotonic_time() + self->tested->patience_us * 5 / 2;
    while (!self->failure && g_get_monotonic_time() < deadline &&
           (listen_to_ranks(self, &source, heard) || self->running))
        reap(self, WNOHANG);
    stop(self);
    close(ends[0]);
}

/* A crash comes first, since the other ranks' failures only follow from it. */
static const char *judge(const job *self)
{
    int worst = 0;
    for (unsigned i = 0; i < self->count; i++) {
        int status = self->statuses[i];
        bool by_us = WTERMSIG(status) == (self->launcher ? SIGTERM : SIGKILL);
        if (WIFSIGNALED(status) && !(by_us && (self->was_stopped || self->may_end)))
            broken("rank %u crashed: %s", i, g_strsignal(WTERMSIG(status)));
        worst = WIFEXITED(status) ? MAX(worst, WEXITSTATUS(status)) : worst;
    }
    require(!self->failure, "%s", self->failure);
    require(!self->was_stopped, "its ranks did not end");
    require(self->started, "\"%s\" started no rank, and exited with status %d",
            self->launcher ? self->launcher : "heddle", worst);
    require(self->may_end || (!worst && self->concluded == self->started),
            "%u of %u ranks got to the end, and the exit status was %d", self->concluded,
            self->started, worst);
    return self->excuse;
}

const char *run_on_lone_process(const subject *tested)
{
    job lone = {.tested = tested};
    run_job(&lone, 1);
    return judge(&lone);
}

const char *run_on_new_ranks(const subject *tested)
{
    child_stage("its ranks were running");
    job first = {tested, .launcher = tested->launcher};
    run_job(&first, tested->launcher ? 1 : OWN_RANK_COUNT);
    const char *excuse = judge(&first);
    if (tested->launcher || g_strcmp0(excuse, ONLY_ONE_RANK) != 0)
        return excuse;
    job second = {tested, .launcher = MPI_LAUNCHER};
    run_job(&second, 1);
    excuse = second.started ? judge(&second) : excuse;
    return g_strcmp0(excuse, ONLY_ONE_RANK) == 0
               ? "neither HEDDLE_RANK nor mpiexec gave it several ranks; use --launcher"
               : excuse;
}
