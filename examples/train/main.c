/* Trains a small language model, on one rank or on many. */
#include "../common/together.h"
#include "session.h"

const char program_name[] = "train";

static const char usage[] =
    "Usage: heddle run train [TEXT] [--steps N] [OPTION]...\n"
    "\n"
    "Trains a small Llama to predict the next byte of the file TEXT, or of a built-in text. The\n"
    "TEXT - is standard input. Under mpirun, with the mpi transport, the ranks share each batch.\n"
    "\n";

static outcome run(const request *wanted, outcome options)
{
    session work;
    outcome result = session_open(&work, wanted, options);
    if (result == FINE)
        result = session_train(&work);
    if (result == FINE && is_leader(work.runtime))
        session_report(&work);
    return session_close(&work, result);
}

static outcome take_operands(request *wanted, char **operands)
{
    wanted->text_path = operands[0];
    if (operands[0] && operands[1])
        return bad_input((place){0}, "expected one text, but \"%s\" follows \"%s\"", operands[1],
                         operands[0]);
    return FINE;
}

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    request wanted = {usual_recipe, .steps = 200, .checkpoint_every = 100};
    bool has_period = false;
    bool given[INGREDIENT_COUNT] = {0};
    setting settings[MAX_SETTINGS + 1] = {
        {"steps", "the step to stop after, counting those of a checkpoint", .count = &wanted.steps,
         .most = MOST_STEPS, .may_be_zero = true},
        {"output", "save the model, as GGUF that llm runs", .letter = 'o',
         .text = &wanted.output_path, .value = "FILE"},
        {"checkpoint", "keep the run's state there, and resume from it if it exists",
         .text = &wanted.checkpoint_path, .value = "FILE"},
        {"checkpoint-every", "the steps between checkpoints", .count = &wanted.checkpoint_every,
         .most = MOST_STEPS, .given = &has_period},
        {"recompute", "save memory by running each layer again in the backward pass",
         .flag = &wanted.how.recomputes},
        {"eager", "submit each step anew, in place of replaying a recording",
         .flag = &wanted.how.is_eager},
        {"progress", "show progress even if standard error is not a terminal",
         .flag = &wanted.shows_progress},
        {"isa", "the CPU kernels, such as avx2, portable or reference (default: the best)",
         .text = &wanted.isa, .value = "NAME"}};
    setting *next = settings;
    while (next->name)
        next++;
    for (size_t i = 0; i < INGREDIENT_COUNT; i++)
        *next++ = recipe_option(&wanted.plan, i, &given[i]);

    arguments found = {0};
    complaints_hold(); /* so that a mistake that all ranks share is reported once */
    outcome options = options_parse(argc, argv, settings, &found);
    if (options == FINE && found.help) {
        complaints_release(true);
        (void)fputs(usage, stdout);
        options_describe(settings);
        return exit_status(FINE);
    }
    for (size_t i = 0; i < INGREDIENT_COUNT; i++)
        wanted.plan.given |= (uint64_t)given[i] << i;
    wanted.json = found.json;
    if (options == FINE)
        options = take_operands(&wanted, found.operands);
    if (options == FINE && has_period && !wanted.checkpoint_path)
        options = bad_input((place){0}, "--checkpoint-every needs --checkpoint");
    /* Even with bad options, since the other ranks must hear of it. */
    return exit_status(run(&wanted, options));
}
