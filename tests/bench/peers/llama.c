/* llama.cpp on random tokens, timed as its llama-bench times it: each measure starts from an empty
 * cache, after a warm-up, and nothing is sampled. */
#include "job.h"

#include <ggml-cpu.h>
#include <llama.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TOKENS = 2048
};

typedef struct settings {
    struct llama_model_params model;
    struct llama_context_params context;
    struct ggml_threadpool_params threads;
} settings;

static void pin(struct ggml_threadpool_params *threads)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        die("cannot read the affinity mask");
    for (int cpu = 0; cpu < GGML_MAX_N_THREADS; cpu++)
        threads->cpumask[cpu] = CPU_ISSET(cpu, &allowed);
#endif
    threads->strict_cpu = true;
}

static void choose(settings *chosen, const char *word)
{
    static const char batch[] = "batch=";
    if (strcmp(word, "no-flash") == 0)
        chosen->context.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    else if (strcmp(word, "f32-cache") == 0)
        chosen->context.type_k = chosen->context.type_v = GGML_TYPE_F32;
    else if (strncmp(word, batch, strlen(batch)) == 0)
        chosen->context.n_ubatch = (uint32_t)parse_count(word + strlen(batch), "the batch");
    else if (strcmp(word, "no-mmap") == 0)
        chosen->model.load_mode = LLAMA_LOAD_MODE_NONE;
    else if (strcmp(word, "no-repack") == 0)
        chosen->model.use_extra_bufts = false;
    else if (strcmp(word, "polling") == 0)
        chosen->threads.poll = 100;
    else if (strcmp(word, "pinned") == 0)
        pin(&chosen->threads);
    else
        die("'%s' is not a setting", word);
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused)
{
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR)
        (void)fputs(text, stderr);
}

/* Returns tokens a second, for `steps` batches of `width` tokens. */
static double feed(struct llama_context *context, int steps, int width)
{
    if (steps == 0 || width == 0)
        return 0;
    int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    llama_memory_clear(llama_get_memory(context), false);
    llama_pos position = 0;
    double begin = wall_seconds();
    for (int step = 0; step < steps; step++) {
        llama_batch_ext_clear(batch);
        for (int i = 0; i < width; i++, position++) {
            llama_token token = (llama_token)((unsigned)position * 2654435761U % vocabulary);
            if (llama_batch_ext_add_token(batch, 0, token) != i ||
                !llama_batch_ext_set_pos(batch, i, &position))
                die("llama.cpp refused the token at position %d", position);
        }
        if (!llama_batch_ext_set_output_logits(batch, width - 1, true) ||
            llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) != 0)
            die("llama.cpp failed before position %d", position);
        llama_synchronize(context);
    }
    double seconds = wall_seconds() - begin;
    if (!isfinite(*llama_get_logits_ith(context, -1)))
        die("the model's output is not finite");
    llama_batch_ext_free(batch);
    return position / seconds;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        die("usage: %s MODEL CONTEXT PREFILL DECODE [SETTING]...", argv[0]);
    uint64_t length = parse_count(argv[2], "CONTEXT");
    uint64_t prefill = parse_count(argv[3], "PREFILL");
    uint64_t decode = parse_count(argv[4], "DECODE");
    if (length > MAX_TOKENS || prefill > length || decode > length)
        die("CONTEXT must be at most %d, and hold PREFILL or DECODE tokens", MAX_TOKENS);

    settings chosen = {llama_model_default_params(), llama_context_default_params(),
                       ggml_threadpool_params_default(THREADS)};
    chosen.model.n_gpu_layers = 0;
    chosen.context.n_ctx = (uint32_t)length;
    chosen.context.n_threads = chosen.context.n_threads_batch = THREADS;
    chosen.context.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    for (int i = 5; i < argc; i++)
        choose(&chosen, argv[i]);

    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], chosen.model);
    struct llama_context *context = model ? llama_init_from_model(model, chosen.context) : NULL;
    struct ggml_threadpool *threads = ggml_threadpool_new(&chosen.threads);
    if (!context || !threads)
        die("llama.cpp cannot load %s", argv[1]);
    llama_attach_threadpool(context, threads, NULL);

    feed(context, 1, (int)prefill);
    double prefill_rate = feed(context, 1, (int)prefill);
    feed(context, decode ? 4 : 0, 1);
    double decode_rate = feed(context, (int)decode, 1);
    printf("{\"prefill_tokens_per_second\": %.2f, \"decode_tokens_per_second\": %.2f, "
           "\"peak_memory_bytes\": %zu}\n",
           prefill_rate, decode_rate, peak_resident_bytes());
    llama_free(context);
    llama_model_free(model);
    ggml_threadpool_free(threads);
    return EXIT_SUCCESS;
}
