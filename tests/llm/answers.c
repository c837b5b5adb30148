/* What the example computes and prints, on `cpu`. */
#include "command.h"

#include <math.h>

#define EXACT 1e-4
#define REPLACEMENT "\xef\xbf\xbd"

static const recipe llama = {"llama", .type = HD_F32};

static void assert_word(const json_t *object, const char *key, const char *word)
{
    const char *found = json_string_value(json_object_get(object, key));
    assert_string_equal(found ? found : "(none)", word);
}

static void agrees_with_the_plain_pass(void **state)
{
    g_autoptr(tiny) model = install_model(*(const recipe *)*state);
    bool exact = model->is.type == HD_F32;
    assert_perplexity(model, 70, "", exact ? EXACT : 0.02);
    g_autoptr(json_t) results = json_of("m.gguf -p 'Warp and weft' -n 40 --ignore-eos");
    assert_greedy(model, results, exact ? EXACT : 0.2);
    assert_int_equal(json_array_size(ids_in(results, 0)), 40);
    assert_word(results, "architecture", model->is.architecture);
    assert_word(results, "cache_type", exact ? "f32" : "f16");
}

static void options_keep_the_answer(void **state)
{
    (void)state;
    g_autoptr(tiny) model = install_model(llama);
    assert_perplexity(model, 50, "--cache-type f16", 2e-3);
    assert_perplexity(model, 50, "--cache-type bf16", 2e-2);
    assert_perplexity(model, 50, "--isa reference", EXACT);
    assert_perplexity(model, 50, "--isa portable", EXACT);
    g_autoptr(json_t) first = json_of("m.gguf --perplexity text --context 50 --chunks 1");
    assert_int_equal(number_in(first, "scored_tokens"), 24);
}

static void any_batch_equals_token_by_token(void **state)
{
    (void)state;
    g_autoptr(tiny) model = install_model(llama);
    const char *const prompts[] = {"-p 'Forty tokens make a page and some more.'", THREE_PROMPTS};
    /* With 1, 4 or 17, a batch holds parts of several prompts. */
    const int batches[] = {1, 4, 17, 256};
    for (size_t i = 0; i < G_N_ELEMENTS(prompts); i++)
        for (size_t k = 0; k < G_N_ELEMENTS(batches); k++) {
            g_autoptr(json_t) results =
                json_of("m.gguf %s -n 8 --ignore-eos --batch %d", prompts[i], batches[k]);
            assert_greedy(model, results, EXACT);
        }
}

/* The context ends the sequences at different steps. */
static void several_sequences_equal_each_alone(void **state)
{
    (void)state;
    g_autoptr(tiny) model = install_model(llama);
    g_auto(GStrv) words = NULL;
    assert_true(g_shell_parse_argv(THREE_PROMPTS, NULL, &words, NULL));
    const char *const options = "--context 100 -n 80 --ignore-eos";
    g_autoptr(json_t) greedy = json_of("m.gguf " THREE_PROMPTS " %s", options);
    assert_greedy(model, greedy, EXACT);
    /* Alone it runs a step ahead, but not past the context. */
    g_autoptr(json_t) ahead = json_of("m.gguf -p '%s' %s", words[1], options);
    assert_true(json_equal(sequence_in(ahead, 0), sequence_in(greedy, 0)));
    g_autoptr(json_t) together =
        json_of("m.gguf " THREE_PROMPTS " %s --temp 0.3 --seed 5", options);
    double decoded = 0;
    for (size_t i = 0; i < 3; i++) {
        const char *prompt = words[2 * i + 1];
        g_autoptr(json_t) alone =
            json_of("m.gguf -p '%s' %s --temp 0.3 --seed %zu", prompt, options, 5 + i);
        assert_true(json_equal(sequence_in(alone, 0), sequence_in(together, i)));
        assert_word(sequence_in(together, i), "stop", i == 1 ? "length" : "context");
        assert_int_equal(json_array_size(ids_in(together, i)), i == 1 ? 80 : 101 - strlen(prompt));
        decoded += number_in(alone, "decode_tokens");
    }
    assert_int_equal(number_in(together, "decode_tokens"), decoded);
}

static void a_seed_fixes_the_sample(void **state)
{
    (void)state;
    g_autoptr(tiny) model = install_model(llama);
    g_autoptr(json_t) first = json_of("m.gguf -p a -n 20 --ignore-eos --temp 1 --seed 1");
    g_autoptr(json_t) again = json_of("m.gguf -p a -n 20 --ignore-eos --temp 1 --seed 1");
    g_autoptr(json_t) other = json_of("m.gguf -p a -n 20 --ignore-eos --temp 1 --seed 2");
    g_autoptr(json_t) cold = json_of("m.gguf -p a -n 20 --ignore-eos --temp 1e-300");
    assert_true(json_equal(ids_in(first, 0), ids_in(again, 0)));
    assert_false(json_equal(ids_in(first, 0), ids_in(other, 0)));
    assert_greedy(model, cold, EXACT);
}

static void samples_follow_the_temperature(void **state)
{
    (void)state;
    enum {
        SAMPLES = 400
    };
    const double temperature = 0.5;
    g_autoptr(tiny) model = install_model(llama);
    g_autofree prediction *after = plain_predict(model, (const int[]){'a'}, 1);
    double moments[3] = {0};
    for (size_t id = 0; id < TINY_VOCABULARY; id++)
        for (int power = 0; power < 3; power++)
            moments[power] +=
                exp(-after->surprise[id] / temperature) * pow(after->surprise[id], power);
    double mean = moments[1] / moments[0];
    double error = sqrt((moments[2] / moments[0] - mean * mean) / SAMPLES);
    g_autoptr(GString) prompts = g_string_new(NULL);
    for (size_t i = 0; i < SAMPLES; i++)
        g_string_append(prompts, " -pa");
    g_autoptr(json_t) results = json_of("m.gguf %s -n 1 --temp %g", prompts->str, temperature);
    double sum = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        sum += after->surprise[json_integer_value(json_array_get(ids_in(results, i), 0))];
    assert_float_equal(sum / SAMPLES, mean, 4 * error);
}

/* A model whose layers add nothing, and that follows each of these tokens with the next. */
static void install_chain(const int *ids, size_t count)
{
    g_autoptr(tiny) model = tiny_new(llama);
    for (size_t layer = 0; layer < TINY_LAYERS; layer++) {
        memset(tiny_values(model, "blk.%zu.attn_output.weight", layer), 0,
               sizeof(float[TINY_WIDTH][TINY_WIDTH]));
        memset(tiny_values(model, "blk.%zu.ffn_down.weight", layer), 0,
               sizeof(float[TINY_WIDTH][TINY_HIDDEN]));
    }
    for (size_t i = 0; i + 1 < count; i++) {
        tiny_values(model, "token_embd.weight")[(size_t)ids[i] * TINY_WIDTH + i] = 1000;
        tiny_values(model, "output.weight")[(size_t)ids[i + 1] * TINY_WIDTH + i] = 1000;
    }
    tiny_save(model, "m.gguf");
}

static void assert_prints(const char *arguments, const char *text)
{
    g_autofree char *output = output_of("m.gguf %s", arguments);
    assert_string_equal(output, text);
}

static void text_is_whole_characters(void **state)
{
    (void)state;
    const int ids[] = {'a',  0xe2, 0x82, 0xac, '"',  '\\', '\n', 1,   0xff,     0xed,
                       0xa0, 'b',  0xf0, 0x9f, 0xa7, 0xb5, 0xc3, 'c', TINY_EOS, 'd'};
    install_chain(ids, G_N_ELEMENTS(ids));
#define TEXT "€\"\\\n\1" REPLACEMENT REPLACEMENT REPLACEMENT "b🧵" REPLACEMENT "c"
    assert_prints("-p a", TEXT "\n");
    assert_prints("-p a -n 2", REPLACEMENT "\n");
    assert_prints("-p a -n 19 --ignore-eos", TEXT "d\n");
    assert_prints("-p a -p b -p c",
                  "==> 1 <==\n" TEXT "\n\n==> 2 <==\n🧵" REPLACEMENT "c\n\n==> 3 <==\n\n");
    g_autoptr(json_t) results = json_of("m.gguf -p a");
    assert_word(sequence_in(results, 0), "text", TEXT);
    assert_word(sequence_in(results, 0), "stop", "eos");
    assert_int_equal(json_array_size(ids_in(results, 0)), 18);
}

static void assert_prompt(const char *arguments, const char *ids)
{
    g_autoptr(json_t) results = json_of("m.gguf -n 1 %s", arguments);
    g_autoptr(json_t) wanted = json_loads(ids, 0, NULL);
    assert_true(json_equal(json_object_get(sequence_in(results, 0), "prompt_ids"), wanted));
}

static void prompts_come_from_files(void **state)
{
    (void)state;
    tiny_free(install_model((recipe){"llama", .adds_bos = true}));
    write_file("text", "\xef\xbb\xbf"
                       "a\n<|im_end|>\r\n");
    assert_prompt("-f text -p b", "[256, 97, 10, 257]");
    assert_prompt("-f - <text", "[256, 97, 10, 257]");
    assert_prompt("-p ''", "[256]");
    assert_prompt("-p abc --context 4", "[256, 97, 98, 99]");
}

static void tokenizing_needs_no_weights_and_no_runtime(void **state)
{
    (void)state;
    g_autoptr(tiny) model = tiny_new((recipe){"unheard-of", .adds_bos = true});
    g_hash_table_remove_all(model->tensors);
    tiny_save(model, "m.gguf");
    write_file("run.conf", "scheduler = \"absent\";");
    write_file("text", "a<|im_end|>\n");
    assert_prints("--tokenize text", "97 60 124 105 109 95 101 110 100 124 62 10\n");
    assert_prints("--tokenize - --special --json <text", "{\"ids\": [97, 257, 10]}\n");
    assert_prints("--tokenize /dev/null", "\n");
}

static void the_benchmark_counts_what_it_reads(void **state)
{
    (void)state;
    const size_t layer = TINY_WIDTH * (2 + 3 * TINY_WIDTH + 3 * TINY_HIDDEN);
    const size_t floats = TINY_LAYERS * layer + TINY_WIDTH * (1 + TINY_VOCABULARY);
    for (int tied = 0; tied < 2; tied++) {
        tiny_free(install_model((recipe){"llama", .is_tied = tied}));
        g_autoptr(json_t) found =
            json_of("m.gguf --bench --prefill %d --decode 160 --rounds 2", tied ? 0 : 160);
        assert_int_equal(number_in(found, "weight_bytes_per_token"),
                         sizeof(float) * (floats + (tied ? 0 : TINY_WIDTH)));
        assert_int_equal(number_in(found, "prefill_tokens_per_second") > 0, !tied);
        assert_float_equal(number_in(found, "decode_tokens_per_second") *
                               number_in(found, "decode_seconds"),
                           160, 1e-3);
        assert_true(number_in(found, "peak_memory_bytes") > (double)(sizeof(float) * floats));
    }
}

#define MODEL(name, ...)                                        \
    {                                                           \
        name, agrees_with_the_plain_pass, NULL, NULL, &(recipe) \
        {                                                       \
            __VA_ARGS__                                         \
        }                                                       \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL("llama", "llama", .adds_bos = true),
        MODEL("llama, tied and scaled", "llama", .is_tied = true, .has_rope_divisors = true,
              .rope_stretch = 4),
        MODEL("llama with biases and a partial RoPE", "llama", .has_every_bias = true,
              .rope_size = 10),
        MODEL("qwen2", "qwen2", .is_tied = true),
        MODEL("qwen3", "qwen3", .head_size = 24),
        MODEL("llama in f16", "llama", .type = HD_F16),
        MODEL("qwen2 in q8_0", "qwen2", .type = HD_Q8_0),
        MODEL("qwen3 in two types", "qwen3", HD_Q4_0, HD_Q5_1, .head_size = 32),
        cmocka_unit_test(options_keep_the_answer),
        cmocka_unit_test(any_batch_equals_token_by_token),
        cmocka_unit_test(several_sequences_equal_each_alone),
        cmocka_unit_test(a_seed_fixes_the_sample),
        cmocka_unit_test(samples_follow_the_temperature),
        cmocka_unit_test(text_is_whole_characters),
        cmocka_unit_test(prompts_come_from_files),
        cmocka_unit_test(the_benchmark_counts_what_it_reads),
        /* Last, since it spoils the configuration. */
        cmocka_unit_test(tokenizing_needs_no_weights_and_no_runtime),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
