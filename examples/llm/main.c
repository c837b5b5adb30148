/* Runs a language model from a GGUF file. */
#include "report.h"

#include <stdlib.h>

#define MOST_BATCH 65536
#define MOST_ROUNDS 1000000

const char program_name[] = "llm";

static const char usage[] =
    "Usage: heddle run llm MODEL.gguf -p TEXT [-n N] [--temp T] [--seed S] [OPTION]...\n"
    "       heddle run llm MODEL.gguf --tokenize FILE | --perplexity FILE | --bench [OPTION]...\n"
    "\n"
    "Runs a Llama, Qwen2 or Qwen3 language model. The FILE - is standard input.\n"
    "\n";

typedef enum mode {
    GENERATE,
    TOKENIZE,
    PERPLEXITY,
    BENCH,
    MODE_COUNT
} mode;

static const char *const mode_names[MODE_COUNT] = {"a prompt", "--tokenize", "--perplexity",
                                                   "--bench"};

/* An option for each mode, or for running the model, which the other modes would ignore. */
typedef struct extras {
    bool of_mode[MODE_COUNT];
    bool of_engine;
} extras;

static outcome tokenize(session *self)
{
    const request *wanted = self->wanted;
    text input = {0};
    id_list ids = {0};
    outcome result = text_read(&input, wanted->tokenize_path);
    if (result == FINE)
        result = session_encode(self, text_source(wanted->tokenize_path), &input,
                                wanted->special ? ENCODE_SPECIALS : 0, &ids);
    if (result == FINE) {
        (void)fputs(wanted->json ? "{\"ids\": " : "", stdout);
        print_ids(&ids, wanted->json);
        results_end(self->wanted->json);
    }
    free(input.data);
    free(ids.items);
    return result;
}

static outcome choose_mode(const request *wanted, const extras *given, mode *chosen)
{
    static const char *const own_options[MODE_COUNT] = {"-n, --temp, --seed and --ignore-eos are",
                                                        "--special is", "--chunks is",
                                                        "--prefill, --decode and --rounds are"};
    const bool asked[MODE_COUNT] = {wanted->prompts.count > 0, wanted->tokenize_path != NULL,
                                    wanted->perplexity_path != NULL, wanted->bench};
    *chosen = MODE_COUNT;
    for (mode one = 0; one < MODE_COUNT; one++) {
        if (asked[one] && *chosen != MODE_COUNT)
            return bad_input((place){0}, "give %s or %s, not both", mode_names[*chosen],
                             mode_names[one]);
        *chosen = asked[one] ? one : *chosen;
    }
    if (*chosen == MODE_COUNT)
        return bad_input((place){0}, "give -p TEXT, -f FILE, --tokenize, --perplexity or --bench");
    for (mode one = 0; one < MODE_COUNT; one++)
        if (given->of_mode[one] && one != *chosen)
            return bad_input((place){0}, "%s for %s, not for %s", own_options[one], mode_names[one],
                             mode_names[*chosen]);
    if (given->of_engine && *chosen == TOKENIZE)
        return bad_input((place){0},
                         "--context, --batch, --cache-type and --isa are not for --tokenize");
    return FINE;
}

static outcome find_cache_type(const char *name, hd_type *type)
{
    static const hd_type types[] = {HD_F16, HD_F32, HD_BF16};
    for (size_t i = 0; name && i < sizeof types / sizeof types[0]; i++)
        if (strcmp(name, hd_type_describe(types[i]).name) == 0)
            *type = types[i];
    if (name && !*type)
        return bad_input((place){0}, "--cache-type: \"%s\" is not f16, f32 or bf16", name);
    return FINE;
}

static outcome run(request *wanted, const extras *given, char **operands)
{
    static outcome (*const modes[MODE_COUNT])(session *) = {generate, tokenize, measure_perplexity,
                                                            measure_speed};
    wanted->model_path = operands[0];
    if (!operands[0])
        return bad_input((place){0}, "name a model's GGUF file; --help says more");
    if (operands[1])
        return bad_input((place){0},
                         "expected one model, but \"%s\" follows \"%s\"; quote a prompt after -p",
                         operands[1], operands[0]);
    mode chosen = MODE_COUNT;
    if (choose_mode(wanted, given, &chosen) != FINE)
        return BAD_INPUT;
    session work;
    outcome result = session_open(&work, wanted);
    return session_close(&work, result == FINE ? modes[chosen](&work) : result);
}

static outcome obey(request *wanted, int argc, char **argv)
{
    extras given = {0};
    bool *generating = &given.of_mode[GENERATE];
    bool *timing = &given.of_mode[BENCH];
    const char *cache_type = NULL;
    const setting settings[] = {
        {"prompt", "the text to continue; several are decoded together", .letter = 'p',
         .list = &wanted->prompts, .value = "TEXT"},
        {"file", "a prompt from a file", .letter = 'f', .list = &wanted->prompts, .value = "FILE"},
        {"tokens", "the most tokens to add to each", .letter = 'n', .count = &wanted->new_tokens,
         .most = SIZE_MAX, .given = generating},
        {"temp", "the temperature; the default, 0, takes the likeliest token",
         .real = &wanted->temperature, .value = "T", .given = generating},
        {"seed", "for the first prompt; the next has S + 1 (default 0)", .count = &wanted->seed,
         .most = SIZE_MAX, .may_be_zero = true, .value = "S", .given = generating},
        {"ignore-eos", "go on past a token that ends the text", .flag = &wanted->ignore_eos,
         .given = generating},
        {"tokenize", "print the ids of a text", .text = &wanted->tokenize_path, .value = "FILE"},
        {"special", "with --tokenize, read <|im_start|> and the like as one token",
         .flag = &wanted->special, .given = &given.of_mode[TOKENIZE]},
        {"perplexity", "score a text", .text = &wanted->perplexity_path, .value = "FILE"},
        {"chunks", "with --perplexity, the most contexts to score", .count = &wanted->chunks,
         .most = SIZE_MAX, .given = &given.of_mode[PERPLEXITY]},
        {"bench", "time prefill and decode", .flag = &wanted->bench},
        {"prefill", "with --bench, the tokens to prefill", .count = &wanted->prefill,
         .most = MOST_CONTEXT, .may_be_zero = true, .given = timing},
        {"decode", "with --bench, the tokens to decode", .count = &wanted->decode,
         .most = MOST_CONTEXT, .may_be_zero = true, .given = timing},
        {"rounds", "with --bench, how many timings to take the median of", .count = &wanted->rounds,
         .most = MOST_ROUNDS, .given = timing},
        {"context", "the most tokens of a sequence (default: the model's; 512 for --perplexity)",
         .count = &wanted->context, .most = MOST_CONTEXT, .given = &given.of_engine},
        {"batch", "the most tokens to prefill at once", .count = &wanted->batch, .most = MOST_BATCH,
         .given = &given.of_engine},
        {"cache-type", "f16, f32 or bf16 (default: f32 for f32 weights, and otherwise f16)",
         .text = &cache_type, .value = "TYPE", .given = &given.of_engine},
        {"isa", "the CPU kernels, such as avx2, portable or reference (default: the best)",
         .text = &wanted->isa, .value = "NAME", .given = &given.of_engine},
        {0}};
    arguments found = {0};
    if (options_parse(argc, argv, settings, &found) != FINE ||
        find_cache_type(cache_type, &wanted->cache_type) != FINE)
        return BAD_INPUT;
    wanted->json = found.json;
    if (!found.help)
        return run(wanted, &given, found.operands);
    (void)fputs(usage, stdout);
    options_describe(settings);
    return FINE;
}

int main(int argc, char **argv)
{
    hd_ops_stop_blas_threads();
    request wanted = {.prompts.items = calloc((size_t)argc, sizeof(struct mention)),
                      .batch = 256,
                      .new_tokens = 128,
                      .prefill = 512,
                      .decode = 128,
                      .rounds = 1};
    outcome result = wanted.prompts.items ? obey(&wanted, argc, argv)
                                          : job_failed("out of memory for the options");
    free(wanted.prompts.items);
    return exit_status(result);
}
