/* A small program meets a failure, or the device's death, at each operation in turn. */
#include "site.h"

#define SIZE 64
#define BUFFERS 8

/* Buffers 0 and 1 are only read. */
static const struct line {
    int target, source;
    bool from_zero;
} program[] = {
    {2, 0, true},  {3, 1, true},  {2, 1, false}, {4, 2, true}, {4, 3, false}, {5, 3, true},
    {5, 0, false}, {4, 5, false}, {6, 0, true},  {3, 1, true}, {7, 6, false}, {6, 1, true},
};
#define LINES G_N_ELEMENTS(program)
#define HOSTS_LINE 5

typedef struct trial {
    const char *scheduler, *site_name;
    bool dies, replayed, tight;
    unsigned at;

    site on;
    hd_buffer *buffers[BUFFERS];
    hd_task tasks[LINES];
    detour to_board; /* while a board that is to die lives */
    trace traces[LINES];
    uint64_t faults_explained;
} trial;

#define check(self, condition)                                                            \
    do {                                                                                  \
        if (!(condition))                                                                 \
            fail_msg("%s is false for %s %u%s%s; the last error is: %s", #condition,      \
                     (self)->site_name, (self)->at, (self)->replayed ? ", replayed" : "", \
                     (self)->tight ? ", tight" : "", hd_last_error()->message);           \
    } while (0)

/* If the board is to die, any device may run any task. */
static void submit_program(trial *self)
{
    const site *on = &self->on;
    hd_graph *graph = self->replayed
                          ? begin_graph(&on->rig, .buffers = self->buffers, .buffer_count = BUFFERS)
                          : NULL;
    hd_task start = detour_prepare(&self->to_board, on, graph);
    for (size_t i = 0; i < LINES; i++) {
        const struct line *line = &program[i];
        hd_buffer *target = self->buffers[line->target];
        hd_where where = {.family = i == HOSTS_LINE ? "cpu" : "board"};
        self->tasks[i] = submit(
            on->runtime,
            STEP(on, .add = (uint8_t)i, .from_zero = line->from_zero, .trace = &self->traces[i]),
            HD_USES(line->from_zero ? hd_write(target) : hd_readwrite(target),
                    hd_read(self->buffers[line->source])),
            HD_AFTER(start), .where = self->dies ? NULL : &where, .record = graph);
    }
    if (graph) {
        assert_ok(hd_graph_end(graph));
        replay(&on->rig, .graph = graph, .buffers = self->buffers, .buffer_count = BUFFERS);
        hd_graph_drop(graph);
    }
    detour_begin(&self->to_board, on);
}

/* What the serial run leaves in a buffer. */
typedef struct fate {
    uint8_t value;
    uint64_t culprit; /* the task that spoiled it, or 0 */
    bool on_board;    /* its last writer ran there */
    bool pristine;    /* its value comes from buffers 0 and 1 alone */
} fate;

static void check_cause(const trial *self, hd_status status)
{
    check(self, status == (self->dies ? HD_DEVICE_LOST : HD_FAILED));
    check(self, strstr(hd_last_error()->message, self->dies ? "fell off the bus" : "hiccupped"));
    check(self, strstr(hd_last_error()->message, "board0"));
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : a | b;
}

/* Returns the task that is to blame for this one's outcome, or 0. */
static uint64_t judge_task(trial *self, size_t index, const fate *inputs)
{
    hd_task task = self->tasks[index];
    hd_status status = hd_wait(self->on.runtime, task, HD_FOREVER);
    if (status)
        check_cause(self, status);
    if (inputs->culprit) {
        check(self, status && hd_last_error()->task == inputs->culprit);
        return inputs->culprit;
    }
    if (!status) {
        check(self, self->traces[index].runs == 1 || (self->dies && self->traces[index].runs == 2));
        return 0;
    }
    check(self, hd_last_error()->task == task.id);
    check(self, !self->dies || inputs->on_board);
    self->faults_explained++;
    return task.id;
}

static void judge_program(trial *self, fate *fates)
{
    hd_status overall = hd_wait_all(self->on.runtime, HD_FOREVER);
    uint64_t reported = overall ? hd_last_error()->task : 0, first_cause = 0;
    if (overall)
        check_cause(self, overall);
    for (size_t i = 0; i < LINES; i++) {
        fate *target = &fates[program[i].target];
        const fate *source = &fates[program[i].source];
        fate old = program[i].from_zero ? (fate){.pristine = true} : *target;
        fate inputs = {.culprit = earlier(old.culprit, source->culprit),
                       .on_board = old.on_board || source->on_board};
        *target = (fate){.value = (uint8_t)(old.value + source->value + i),
                         .culprit = self->replayed ? 0 : judge_task(self, i, &inputs),
                         .on_board = self->traces[i].runs && self->traces[i].device == 1,
                         .pristine = program[i].from_zero && program[i].source < 2};
        first_cause = earlier(first_cause, target->culprit);
    }
    if (self->replayed)
        self->faults_explained += overall != HD_OK;
    else
        check(self, reported == first_cause);
}

/* Bytes that can be had are right, and those that cannot have an excuse. */
static void judge_buffer(trial *self, hd_buffer *buffer, const fate *expected)
{
    hd_access access;
    uint64_t faults = self->on.board->faults;
    hd_status status = hd_acquire(self->on.runtime, hd_read(buffer), NULL, &access);
    if (!self->dies && self->on.board->faults != faults) { /* this very copy; it loses nothing */
        check_cause(self, status);
        self->faults_explained++;
        status = hd_acquire(self->on.runtime, hd_read(buffer), NULL, &access);
    }
    if (!status) {
        check(self, !expected->culprit && operand_is_all(&access.operand, expected->value));
        release(&self->on, &access);
        return;
    }
    check_cause(self, status);
    if (self->dies)
        check(self,
              expected->culprit || expected->on_board || (self->replayed && !expected->pristine));
    else
        check(self, expected->culprit || (self->replayed && self->faults_explained));
}

static void assert_still_usable(const trial *self)
{
    const site *on = &self->on;
    hd_status left_over = hd_wait_all(on->runtime, HD_FOREVER);
    if (left_over)
        check_cause(self, left_over);
    for (size_t i = 2; i < BUFFERS; i++) {
        hd_buffer *buffer = self->buffers[i];
        submit(on->runtime, SET(on, 1), HD_USES(hd_write(buffer), hd_read(self->buffers[1])));
        submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(buffer)),
               HD_ON_FAMILY(self->dies ? "cpu" : "board"));
        assert_bytes(on, buffer, 2 + 11);
    }
}

static bool all_have_run(const trial *self)
{
    size_t i = 0;
    while (i < LINES && self->traces[i].runs)
        i++;
    return i == LINES;
}

/* False if the program has no such operation. */
static bool run_trial(trial self)
{
    self.on = site_open(
        self.scheduler, ONE_CPU BOARD("fail = \"%s\"; at = %u; die = %s; memory_limit = %d;"),
        self.site_name, self.at, self.dies ? "true" : "false", self.tight ? 3 * SIZE : 0);
    fate fates[BUFFERS];
    for (size_t i = 0; i < BUFFERS; i++) {
        fates[i] = (fate){.value = (uint8_t)(10 + i), .pristine = true};
        self.buffers[i] = make_filled(&self.on, SIZE, fates[i].value);
    }
    submit_program(&self);
    while (self.dies && !self.on.board->faults && !all_have_run(&self))
        g_usleep(100);
    detour_end(&self.to_board);

    judge_program(&self, fates);
    for (size_t i = 0; i < BUFFERS; i++)
        judge_buffer(&self, self.buffers[i], &fates[i]);
    bool struck = self.on.board->faults;
    check(&self, self.dies ? struck || !self.faults_explained : self.faults_explained == struck);
    if (struck)
        assert_still_usable(&self);
    site_close(&self.on);
    return struck;
}

static void sweep(const char *scheduler, bool dies)
{
    static const char *const sites[] = {"allocate", "copy", "copy-later", "launch", "launch-later"};
    for (unsigned variant = 0; variant < 4 * G_N_ELEMENTS(sites); variant++) {
        trial plan = {scheduler, sites[variant / 4], dies, variant & 1, variant & 2, .at = 1};
        while (run_trial(plan))
            plan.at++;
        check(&plan, plan.at > 3);
    }
}

static void each_operation_fails_in_turn(void **state)
{
    sweep(*state, false);
}

static void the_board_dies_at_each_operation_in_turn(void **state)
{
    sweep(*state, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_PARALLEL_SCHEDULERS(each_operation_fails_in_turn),
        UNDER_PARALLEL_SCHEDULERS(the_board_dies_at_each_operation_in_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
