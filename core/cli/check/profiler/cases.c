#include "../program.h"
#include "stage.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_FILE "with these options it writes no file in the working folder"

static const tale ordinary = {.tasks = 100, .batch = 64};

static stage *open_stage(const subject *tested, tale story)
{
    stage *opened = stage_new(tested, story);
    require_opened(stage_open(opened));
    return opened;
}

static void perform_and_close(stage *opened)
{
    hd_status status = stage_perform(opened);
    require(status == HD_OK, "\"consume\" gave %s", explain(status));
    status = stage_close(opened);
    require(status == HD_OK, "\"close\" gave %s", explain(status));
}

static const char *play(const subject *tested, tale story)
{
    perform_and_close(open_stage(tested, story));
    return NULL;
}

static const char *opens(const subject *tested)
{
    return play(tested, (tale){.batch = 1});
}

static const char *takes_its_events(const subject *tested)
{
    return play(tested, (tale){.tasks = 100, .batch = 4096});
}

static const char *takes_any_batch(const subject *tested)
{
    play(tested, (tale){.tasks = 30, .batch = 1});
    return play(tested, (tale){.tasks = 3000, .batch = 10000});
}

static const char *knows_device_lanes(const subject *tested)
{
    return play(tested, (tale){.tasks = 100, .batch = 64, .has_device = true});
}

static const char *skips_other_kinds(const subject *tested)
{
    return play(tested,
                (tale){.tasks = 100, .batch = 64, .has_device = true, .sends_all_kinds = true});
}

static const char *skips_unknown_kinds(const subject *tested)
{
    return play(tested, (tale){.tasks = 100,
                               .batch = 64,
                               .has_device = true,
                               .sends_all_kinds = true,
                               .is_from_future = true});
}

static const char *lets_batches_go(const subject *tested)
{
    return play(tested, (tale){.tasks = 100, .batch = 7, .guards_batches = true});
}

static const char *runs_on_any_thread(const subject *tested)
{
    return play(tested, (tale){.tasks = 100, .batch = 64, .changes_thread = true});
}

static const char *keeps_states_apart(const subject *tested)
{
    stage *first = open_stage(tested, ordinary);
    stage *second = open_stage(tested, (tale){.tasks = 50, .batch = 9, .has_device = true});
    perform_and_close(first);
    perform_and_close(second);
    return NULL;
}

/* What it has written */

typedef struct files {
    unsigned count, json_count;
    off_t bytes;
} files;

static files survey_files(void)
{
    files found = {0};
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        struct stat about;
        if (stat(name, &about) != 0 || !S_ISREG(about.st_mode))
            continue;
        g_autoptr(json_t) content = json_load_file(name, 0, NULL);
        found.count++;
        found.json_count += content != NULL;
        found.bytes += about.st_size;
    }
    return found;
}

static void move_to_new_folder(void)
{
    require(mkdir("again", 0700) == 0 && chdir("again") == 0, "it could not be tried: %s",
            g_strerror(errno));
}

static const char *escapes_names(const subject *tested)
{
    tale story = ordinary;
    play(tested, story);
    files plain = survey_files();
    move_to_new_folder();
    story.has_odd_names = true;
    play(tested, story);
    require(survey_files().json_count >= plain.json_count,
            "its file is no longer JSON once names have quotes, line breaks and stray bytes");
    return NULL;
}

static const char *fails_at_start_up(const subject *tested)
{
    play(tested, ordinary);
    if (!survey_files().count)
        return NO_FILE;
    /* Nobody can make a file in a folder that has been removed. */
    move_to_new_folder();
    if (rmdir("../again") != 0)
        return "this system cannot remove a working folder";
    stage *doomed = stage_new(tested, ordinary);
    take_cause();
    require(stage_open(doomed) != HD_OK, "\"open\" succeeded where its file cannot be made");
    require(take_cause(), "\"open\" failed without giving a cause to host->fail");
    stage_free(doomed);
    return NULL;
}

static const char *reports_a_full_disk(const subject *tested)
{
    stage *opened = open_stage(tested, ordinary);
    off_t at_first = survey_files().bytes;
    perform_and_close(opened);
    if (survey_files().bytes == at_first)
        return NO_FILE;

    move_to_new_folder();
    opened = open_stage(tested, ordinary);
    struct rlimit former;
    getrlimit(RLIMIT_FSIZE, &former);
    (void)signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, former.rlim_max});
    take_cause();
    bool failed = stage_perform(opened) != HD_OK;
    failed |= stage_close(opened) != HD_OK;
    setrlimit(RLIMIT_FSIZE, &former);
    require(failed, "its file could not grow, yet \"consume\" and \"close\" succeeded");
    require(take_cause(), "it failed without giving a cause to host->fail");
    return NULL;
}

static const check_case cases[] = {
    {"open", "It opens and closes, although no event comes", opens, .is_needed_by_the_rest = true},
    {"events", "It takes the events that it asks for, on every lane, the program's too",
     .run = takes_its_events},
    {"batches", "A batch may have any length, and may end among a task's events",
     .run = takes_any_batch},
    {"device-lanes", "Queued devices have lanes beyond the workers'", .run = knows_device_lanes},
    {"other-kinds", "Events that it did not ask for may arrive too", .run = skips_other_kinds},
    {"unknown-kinds", "The lists of event kinds, phases, statuses and ways grow",
     .run = skips_unknown_kinds},
    {"batch-lifetime", "Events may be read only during the call, and not written",
     .run = lets_batches_go},
    {"threads", "Calls may come from any thread", .run = runs_on_any_thread},
    {"names", "A name is the program's and must be escaped, and a buffer may have none",
     .run = escapes_names},
    {"two-at-once", TWO_AT_ONCE_RULE, .run = keeps_states_apart},
    {"bad-output", "An output that cannot be opened fails \"open\", with a cause",
     .run = fails_at_start_up},
    {"full-disk", "A write that fails is reported by \"consume\" or \"close\", with a cause",
     .run = reports_a_full_disk},
    {0},
};

const suite profiler_suite = {"profiler", (const check_case *const[]){cases, program_cases, NULL}};
