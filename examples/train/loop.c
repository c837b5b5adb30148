/* From the first step to the saved model. */
#include "../common/clock.h"
#include "../common/together.h"
#include "export.h"
#include "session.h"

#include <glib.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define SECONDS_BETWEEN_REDRAWS 0.1
#define SECONDS_BETWEEN_LINES 10

static atomic_bool is_told_to_stop;

static void note_signal(int number)
{
    (void)number;
    atomic_store(&is_told_to_stop, true);
}

/* A signal that was ignored, as under nohup, stays so. */
static void catch_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* the write then fails, and says why */
    (void)signal(SIGPIPE, SIG_IGN); /* Ctrl-C also ends a `tee` that reads the progress */
}

typedef struct loop {
    session *of;
    size_t pooled_steps; /* their losses are the whole batch's; later ones are this rank's */
    size_t saved_steps;
    bool must_stop;
    double began, shown_at;
    bool is_terminal, line_is_open;
} loop;

static void show_progress(loop *self)
{
    const session *run = self->of;
    size_t done = run->past.steps;
    size_t left = run->wanted->steps - done;
    double now = seconds_now();
    double pause = self->is_terminal ? SECONDS_BETWEEN_REDRAWS : SECONDS_BETWEEN_LINES;
    if (!is_leader(run->runtime) || !(self->is_terminal || run->wanted->shows_progress) ||
        (left && self->shown_at && now - self->shown_at < pause))
        return;
    double each = (now - self->began) / (double)(done - run->agreed.resumed_steps);
    (void)fprintf(stderr, "%sstep %zu of %zu: loss %.4f, %.1f ms a step, %.0f s left%s",
                  self->is_terminal ? "\r" : "", done, run->wanted->steps,
                  (double)run->past.losses[done - 1], 1e3 * each, each * (double)left,
                  self->is_terminal ? "\033[K" : "\n");
    self->shown_at = now;
    self->line_is_open = self->is_terminal;
}

/* Before any message. */
static void close_line(loop *self)
{
    if (self->line_is_open)
        (void)fputc('\n', stderr);
    self->line_is_open = false;
}

static outcome runtime_outcome(loop *self, hd_status status)
{
    if (status != HD_OK)
        close_line(self);
    return outcome_of(status);
}

/* The ranks pool their latest losses, and learn whether any of them was told to stop. */
static outcome meet(loop *self)
{
    session *run = self->of;
    float *losses = run->past.losses + self->pooled_steps;
    size_t count = run->past.steps - self->pooled_steps;
    g_autofree double *sums = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        sums[i] = losses[i];
    sums[count] = atomic_load(&is_told_to_stop);
    if (runtime_outcome(self, ranks_reduce(run->runtime, HD_SUM, sums, count + 1)) != FINE)
        return JOB_FAILED;
    self->must_stop = sums[count] > 0 && run->past.steps < run->wanted->steps;
    for (size_t i = 0; i < count; i++) {
        losses[i] = (float)sums[i];
        self->pooled_steps++;
        if (isfinite(losses[i]))
            continue;
        close_line(self);
        if (is_leader(run->runtime))
            complain((place){0}, "the loss of step %zu is not finite; try a lower --rate",
                     self->pooled_steps);
        return JOB_FAILED;
    }
    show_progress(self);
    return FINE;
}

static outcome save_checkpoint(loop *self)
{
    session *run = self->of;
    self->saved_steps = run->past.steps;
    if (self->line_is_open) /* a message would start on a clean line */
        (void)fputs("\r\033[K", stderr);
    self->line_is_open = false;
    self->shown_at = 0;
    return checkpoint_save(run->wanted->checkpoint_path, &run->worker, &run->data, &run->past);
}

static bool is_multiple(size_t step, size_t period)
{
    return period && step % period == 0;
}

static outcome take_step(loop *self)
{
    session *run = self->of;
    size_t step = run->past.steps + 1;
    size_t local_steps = run->agreed.plan.local_steps;
    bool ends_round = is_multiple(step, local_steps);
    bool is_due = is_multiple(step, run->agreed.checkpoint_every);
    double start = seconds_now();
    hd_status status = trainer_step(&run->worker, &run->data, step, &run->past.losses[step - 1]);
    if (status == HD_OK && ends_round)
        status = trainer_outer_step(&run->worker);
    outcome result = runtime_outcome(self, status);
    run->past.steps = step;
    /* DiLoCo's ranks do not wait for each other within a round. */
    bool is_alone = hd_rank_count(run->runtime) == 1;
    if (result == FINE &&
        (!local_steps || is_alone || ends_round || is_due || step == run->wanted->steps))
        result = meet(self);
    run->step_seconds[step - 1 - run->agreed.resumed_steps] = (float)(seconds_now() - start);
    return result == FINE && is_due ? save_checkpoint(self) : result;
}

/* A round that the run cut short is closed only now, so that the checkpoint can go on with it. */
static outcome save_model(session *run)
{
    size_t local_steps = run->agreed.plan.local_steps;
    if (local_steps && run->past.steps % local_steps && trainer_outer_step(&run->worker) != HD_OK)
        return runtime_failed();
    if (hd_wait_all(run->runtime, HD_FOREVER) != HD_OK)
        return runtime_failed();
    outcome result = FINE;
    if (is_leader(run->runtime) && run->wanted->output_path) {
        catch_signals();
        result = export_model(&run->worker, run->wanted->output_path);
    }
    return ranks_agree(run->runtime, result);
}

outcome session_train(session *run)
{
    const request *wanted = run->wanted;
    place checkpoint = {.name = wanted->checkpoint_path};
    bool saves = run->agreed.checkpoint_every > 0;
    loop self = {run, run->past.steps, run->agreed.resumes ? run->past.steps : SIZE_MAX,
                 .began = seconds_now(), .is_terminal = isatty(STDERR_FILENO)};
    if (saves)
        catch_signals();
    if (run->agreed.resumes && is_leader(run->runtime))
        complain(checkpoint, "resuming after step %zu", run->past.steps);
    outcome result = FINE;
    while (result == FINE && !self.must_stop && run->past.steps < wanted->steps)
        result = take_step(&self);
    close_line(&self);
    if (result == FINE && saves && self.saved_steps != run->past.steps)
        result = save_checkpoint(&self);
    run->seconds = seconds_now() - self.began;
    if (result != FINE || !self.must_stop)
        return result == FINE ? save_model(run) : result;
    if (is_leader(run->runtime))
        complain(checkpoint, "interrupted, and saved after step %zu; the same command goes on",
                 run->past.steps);
    return JOB_FAILED;
}
