#include "devices.h"

#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define SEES_RACES true
#else
#define SEES_RACES false
#endif

#define ROOMY SIZE_MAX
/* No device here adds more than this to an allocation. */
#define MOST_PADDING 128

typedef struct mixer {
    program *whole;
    GRand *dice;
    size_t memory[MAX_QUEUED];
    int percent_sent;
} mixer;

static bool chance(const mixer *self, int percent)
{
    return g_rand_int_range(self->dice, 0, 100) < percent;
}

static int below(const mixer *self, int bound)
{
    return g_rand_int_range(self->dice, 0, bound);
}

static void add_device(mixer *self, int *boards)
{
    static const size_t limits[] = {ROOMY, ROOMY, 150, 450, 800, 1400, 2500};
    program *whole = self->whole;
    int index = whole->queued_count++;
    size_t limit = limits[below(self, G_N_ELEMENTS(limits))];
    g_autofree char *plugin = NULL;
    if (index == 0 && chance(self, 20)) {
        plugin = g_strdup_printf("\"ascend-sim\"; chip = \"%s\"", chance(self, 50) ? "a2" : "a5");
        g_strlcpy(whole->queued_names[index], "ascend-sim0", sizeof whole->queued_names[index]);
    } else {
        bool unified = chance(self, 15);
        limit = unified ? ROOMY : limit;
        plugin = g_strdup_printf("\"%s\"; queues = %d; unified = %s",
                                 chance(self, 15) ? "mute-board" : "board", 1 + below(self, 3),
                                 unified ? "true" : "false");
        g_snprintf(whole->queued_names[index], sizeof whole->queued_names[index], "board%d",
                   (*boards)++);
    }
    self->memory[index] = limit;
    size_t used = strlen(whole->queued_settings);
    g_snprintf(whole->queued_settings + used, sizeof whole->queued_settings - used,
               ", { plugin = %s; memory_limit = \"%zu B\"; }", plugin, limit == ROOMY ? 0 : limit);
}

/* More than the task can need, however its regions are laid out. */
static size_t most_memory(const program *whole, const step *task)
{
    size_t total = (task->scratch_size + MOST_PADDING) * block_count(task) + MOST_PADDING;
    for (int u = 0; u < task->use_count; u++)
        total += buffer_at(whole, task->uses[u].buffer)->size + MOST_PADDING;
    return total;
}

static bool has_mode(const step *task, hd_mode mode)
{
    bool found = false;
    for (int u = 0; u < task->use_count; u++)
        found |= task->uses[u].mode == mode;
    return found;
}

/* The others go wherever the scheduler puts them, and come back if they do not fit. */
static void place_task(const mixer *self, step *task)
{
    if (is_recorded(task) && task->origin != task->index) {
        task->needs_host = step_at(self->whole, task->origin)->needs_host;
        task->on_queued = step_at(self->whole, task->origin)->on_queued;
        return;
    }
    int wanted = below(self, self->whole->queued_count);
    if (!task->needs_host && chance(self, self->percent_sent) &&
        most_memory(self->whole, task) <= self->memory[wanted] && task->on_worker < 0 &&
        task->on_device < 0 && !has_mode(task, HD_UNTRACKED) &&
        !(task->blocks > 1 && has_mode(task, HD_REDUCE)))
        task->on_queued = self->whole->queued_names[wanted];
}

/* The model does not know that acquires in tight memory can be in each other's way. */
static void place_acquire(const mixer *self, step *acquire)
{
    int wanted = below(self, self->whole->queued_count);
    if (self->memory[wanted] == ROOMY && chance(self, 50))
        acquire->on_queued = self->whole->queued_names[wanted];
}

/* The replays of a graph share one recording, though their copies of a step may differ. */
static void mark_hosted(program *whole)
{
    for (int i = 0; i < step_count(whole); i++) {
        const step *one = step_at(whole, i);
        if (has_body(one) || one->defers || one->may_block)
            g_array_index(whole->steps, step, line_of(one)).needs_host = true;
    }
}

/* The copy for an untracked use may overlap a device's work on the same bytes. What it reads there
 * is discarded, which the plain build checks, but ThreadSanitizer cannot know. */
static void empty_untracked_uses(step *one)
{
    for (int u = 0; u < one->use_count; u++) {
        if (one->uses[u].mode == HD_UNTRACKED)
            one->uses[u].region = hd_range(NULL, 0, 0);
    }
}

void program_add_devices(program *self)
{
    mixer mix = {self, g_rand_new_with_seed(self->seed), {0}, 0};
    mix.percent_sent = 20 + 40 * below(&mix, 3);
    for (int boards = 0, left = chance(&mix, 50) ? 1 : 2 + chance(&mix, 25); left > 0; left--)
        add_device(&mix, &boards);
    if (chance(&mix, 50)) /* the one that chains */
        self->scheduler = "\"ws\"";
    else if (chance(&mix, 40)) /* those that prefetch */
        self->scheduler = chance(&mix, 50) ? "\"heft\"" : "\"scout\"";
    self->checks_access &= chance(&mix, 20);
    mark_hosted(self);
    for (int i = 0; i < step_count(self); i++) {
        step *one = &g_array_index(self->steps, step, i);
        if (SEES_RACES)
            empty_untracked_uses(one);
        if (one->kind == STEP_TASK)
            place_task(&mix, one);
        else if (one->kind >= STEP_ACQUIRE && one->kind <= STEP_ACQUIRE_ASYNC)
            place_acquire(&mix, one);
    }
    g_rand_free(mix.dice);
}
